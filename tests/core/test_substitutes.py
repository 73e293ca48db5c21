"""Each substitute against the step of JAX's that it stands for."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.random import split
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special

from jaxsemi.core.kernels.draws import to_normal
from jaxsemi.core.rewriting.rewriter import rewritten
from jaxsemi.core.rewriting.sorting import _stages
from jaxsemi.core.tracing.digests import library_function
from jaxsemi.core.tracing.internals import precision
from jaxsemi.core.user.equations import bodies
from jaxsemi.study.device.devices import compiler_options
from tests.checks import slow
from tests.quickly import quickly

RNG = np.random.default_rng(0)
SPECIAL = [0.0, -0.0, np.inf, -np.inf, np.nan, -np.nan, 1.0, -1.0, 2.0, 1e-300, 1e300, -1e-300]


def steps_of(jaxpr):
    for step in jaxpr.eqns:
        yield step.primitive.name
        for body in bodies(step):
            yield from steps_of(body)


def ours(function, *arrays, x64=True, without=None):
    """With the substitutes, which must have taken the place of the step named."""
    changed = rewritten(lambda *arrays: jax.tree.leaves(function(*arrays)), True, True)
    with precision(x64):
        assert without not in set(steps_of(jax.make_jaxpr(changed)(*arrays).jaxpr))
        program = jax.jit(changed).lower(*arrays)
        compiled = program.compile(compiler_options(jax.devices()[0], program, True))
        return list(map(np.asarray, compiled(*arrays)))


def theirs(function, *arrays, x64=True):
    with precision(x64):
        return jax.tree.leaves(quickly(function)(*arrays))


def test_the_network_sorts_every_pattern_of_zeros_and_ones():
    for size in range(2, 14):
        values = np.arange(2**size) >> np.arange(size)[:, None] & 1
        for partners in _stages(size):
            is_first = (partners > np.arange(size))[:, None]
            values = np.where(is_first, values & values[partners], values | values[partners])
        assert np.all(np.diff(values, axis=0) >= 0)


@pytest.mark.parametrize(
    ("dtype", "x64"),
    [("f8", True), slow("f4", False), slow("i8", True), slow("u8", True), slow("u4", False)],
)
def test_sorts_are_the_same_to_the_bit(dtype, x64):
    shape = (2, 37, 5, 61)
    if dtype[0] == "f":
        with np.errstate(over="ignore"):
            keys = RNG.choice([*SPECIAL, *RNG.normal(size=20)], shape).astype(dtype)
        keys[1] = 1 + RNG.integers(0, 9, shape[1:]) * np.finfo(dtype).eps  # Apart in the last bits.
    else:
        keys = RNG.integers(-20, 20, shape).astype(dtype)
        keys[1] = RNG.integers(0, 2**64, shape[1:], np.uint64).astype(dtype)

    def sort(keys):
        return lax.map(
            lambda x: lax.sort_key_val(x, lax.broadcasted_iota("i4", x.shape, 0), 0), keys
        )

    for mine, true in zip(ours(sort, keys, x64=x64), theirs(sort, keys, x64=x64), strict=True):
        assert mine.tobytes() == true.tobytes()
    assert_array_equal(ours(jnp.sort, keys, x64=x64, without="sort")[0], np.sort(keys))


@pytest.mark.parametrize(("size", "side"), [(37, "right"), slow(1, "left"), slow(64, "left")])
def test_searches(size, side):
    values = [*SPECIAL, *RNG.normal(size=9)]
    table, wanted = np.sort(RNG.choice(values, (64, size))), RNG.choice(values, (64, 64))
    search = partial(jnp.searchsorted, side=side)

    def searches(table, wanted):
        return jax.vmap(search)(table, wanted), jax.vmap(partial(search, table[0]))(wanted)

    each, shared = ours(searches, table, wanted, without="scan")
    assert_array_equal(each, [np.searchsorted(*x, side) for x in zip(table, wanted, strict=True)])
    assert_array_equal(shared, np.searchsorted(table[0], wanted, side))
    assert_array_equal(ours(jax.vmap(search, 1), table.T, wanted.T)[0], each)


@pytest.mark.slow
def test_sorts_by_two_keys_and_their_derivatives():
    x, groups = RNG.normal(size=(9, 300)).round(1), RNG.integers(0, 3, (9, 300))

    def sorts(x):
        slope = jax.grad(lambda x: jnp.sum(jnp.sort(x, descending=True) * jnp.arange(300)))(x)
        return jnp.lexsort([x, groups]), slope, jnp.median(x, axis=1)

    assert_allclose(*(np.hstack([x.ravel() for x in run(sorts, x)]) for run in (ours, theirs)))


@pytest.mark.parametrize(
    ("name", "truth", "tolerance"),
    [
        ("log", np.log, 3e-16),
        ("log1p", np.log1p, 5e-16),
        ("exp", np.exp, 3e-16),
        ("logistic", special.expit, 5e-16),
        ("sin", np.sin, 5e-16),
        ("cos", np.cos, 5e-16),
        ("tan", np.tan, 1e-15),
        ("erf", special.erf, 1e-14),
        ("erfc", special.erfc, 1e-13),
        ("erf_inv", special.erfinv, 1e-12),
    ],
)
def test_functions_of_a_number(name, truth, tolerance):
    tiny = 10 ** RNG.uniform(-20, 0, 500)
    x = np.r_[SPECIAL, RNG.uniform(-1, 1, 1000), tiny, 1 / tiny, 1 - tiny, 2.0 ** np.arange(60)]
    x = np.r_[RNG.normal(0, 8, 500), 709.7, -708.0, np.pi / 2 * np.arange(100), x]
    x = x[~(abs(x) > 2**20)] if name in ("sin", "cos", "tan") else x
    (mine,) = ours(getattr(lax, name), x, without=None if name in ("sin", "cos", "tan") else name)
    with np.errstate(all="ignore"):
        assert_allclose(mine, truth(x), tolerance, 1e-307)
        assert name != "log" or mine[-60:].tolist() == truth(x[-60:]).tolist()


@pytest.mark.slow
def test_the_incomplete_beta_function():
    shapes = [-1, 0, 0.01, 0.5, 1, 3, 40.5, 2000, np.inf, np.nan]
    grid = np.meshgrid(shapes, shapes, [-0.1, 0, 1e-9, 0.02, 0.5, 0.75, 0.999, 1, 2, np.nan])
    mine = ours(lax.betainc, *grid, without="regularized_incomplete_beta")
    assert_allclose(mine, theirs(lax.betainc, *grid), 1e-9, 1e-290)


SHAPES = np.array([0, 0.05, 0.5, 1, 1, 1, 2.5, 1e4, np.nan])


@pytest.mark.parametrize(
    ("draw", "x64"),
    [
        (lambda key: jax.random.randint(jax.random.fold_in(key, 3), (20, 9), -3, 10**5), True),
        slow(lambda key: jax.random.randint(key, (2000,), 0, 2**19), True),
        slow(lambda key: jax.vmap(lambda k: jax.random.choice(k, 7, (5,)))(split(key, 9)), True),
        slow(lambda key: jax.vmap(lambda k: jax.random.choice(k, 7, (5,)))(split(key, 16)), True),
        slow(lambda key: jax.random.randint(key, (200,), 0, 10**12), True),
        slow(lambda key: jax.random.randint(key, (200,), 0, np.arange(200)), True),
        slow(lambda key: jax.random.normal(jax.random.split(key, (2, 3))[1, 2], (200,)), True),
        slow(lambda key: jax.random.bits(key, (), np.uint8), False),
        slow(lambda key: jax.random.permutation(key, 50), False),
        slow(lambda key: jax.random.gamma(key, SHAPES, (300, 9)), True),
        slow(lambda key: jax.random.loggamma(key, SHAPES, (30, 9)), True),
        slow(lambda key: jax.jacfwd(partial(jax.random.t, key))(3.0), True),
        slow(lambda key: jax.random.poisson(key, np.array([0, 0.5, 9.9]), (50, 3)), False),
        slow(lambda key: jax.random.poisson(key, np.array([3, 10, 1e3]), (50, 3)), False),
    ],
)
def test_draws_are_those_of_jax(draw, x64):
    def many(key):
        return jax.vmap(draw)(jax.random.split(key, 16))

    key = jax.random.key(1)
    mine = ours(many, key, x64=x64, without="random_bits")
    assert_allclose(mine, theirs(many, key, x64=x64), *[1e-9 * (mine[0].dtype == float)] * 2)


def awkward(rows, size):
    """Random matrices, and then a zero one, one of lower rank, a graded one and one with NaN."""
    stack = RNG.normal(size=(12, rows, size))
    stack[-4], stack[-3, :, -1], stack[-1, -1, 0] = 0, stack[-3, :, 0], np.nan
    stack[-2] *= 10.0 ** -np.arange(size)
    return stack


@pytest.mark.parametrize("size", [slow(1), 4, slow(9)])
def test_small_factorisations(size):
    x = awkward(size, size)
    x[-3, :, -1] = 0
    square = x @ x.mT + np.eye(size)
    square[0] *= -1

    def factors(x, square):
        return lax.linalg.lu(x[:-1]), jnp.linalg.cholesky(square[:-1]), jnp.linalg.inv(square)

    pairs = ours(factors, x, square, without="lu"), theirs(factors, x, square)
    for mine, true in zip(*pairs, strict=True):
        assert_allclose(mine, true, 1e-10, 1e-14)


@pytest.mark.slow
@pytest.mark.parametrize("case", range(8))
def test_triangular_systems(case):
    options = {
        name: bool(case >> i & 1) for i, name in enumerate(["left_side", "lower", "transpose_a"])
    }
    solve = partial(lax.linalg.triangular_solve, **options, unit_diagonal=case % 3 == 0)
    a, b = RNG.normal(size=(2, 5, 3, 3)), RNG.normal(size=(2, 5, *([3, 7] if case & 1 else [7, 3])))
    assert_allclose(ours(solve, a, b, without="triangular_solve"), theirs(solve, a, b), 1e-10)


@pytest.mark.slow
@pytest.mark.parametrize("size", [1, 2, 7])
def test_eigenvalues(size):
    x, scales = awkward(size, size), 10.0 ** RNG.integers(-200, 200, (12, 1))
    x[0] = np.eye(size)

    def values(x):
        return lax.linalg.eigh_p.bind(
            x, lower=True, sort_eigenvalues=True, subset_by_index=None, algorithm=None
        )[1]

    (mine,) = ours(values, x * scales[..., None], without="eigh")
    assert_allclose(mine[:-1] / scales[:-1], np.linalg.eigvalsh(x[:-1]), atol=1e-13)
    assert np.isnan(mine[-1]).all()


@pytest.mark.slow
@pytest.mark.parametrize(("rows", "size"), [(3, 1), (4, 4), (60, 6)])
def test_least_squares_of_any_rank_and_condition(rows, size):
    x, y = awkward(rows, size), RNG.normal(size=(12, rows))
    x[0], x[1] = np.vander(np.linspace(1, 2, rows), size), 1e200 * x[1]
    fit = jax.vmap(jnp.linalg.lstsq)
    for mine, true in zip(ours(fit, x, y, without="svd"), theirs(fit, x, y), strict=True):
        assert_allclose(mine[:-1], true[:-1], 1e-7, 1e-13)


@pytest.mark.slow
@pytest.mark.parametrize("exponent", [-2.3, 1 / 3, 0.5, 3.0, np.nan, np.inf])
def test_powers(exponent):
    x = np.r_[SPECIAL, np.arange(3000.0)]
    tolerance = 1e-13 if exponent in (-2.3, 1 / 3) else 0
    assert_allclose(ours(lax.pow, x, exponent), theirs(lax.pow, x, exponent), tolerance)


def test_running_sums_and_extremes():
    x = RNG.normal(size=(4, 70, 1, 9))
    x[0, 4], x[1, 5] = np.nan, np.inf

    def runs(x):
        long = lax.cumsum(x.reshape(4, -1), 1, reverse=True).reshape(x.shape)
        return lax.cumsum(x, 1), lax.cummax(x, 3, reverse=True), long

    assert_allclose(ours(runs, x, without="cumsum"), theirs(runs, x), atol=1e-13)


def test_the_places_of_extremes():
    x = RNG.choice(SPECIAL, (200, 17))
    x[:100] = np.where(np.isnan(x[:100]), 0, x[:100])
    x[:50] = np.minimum(x[:50], 0)
    found = ours(lambda x: (x.argmin(1), x.argmax(1)), x, without="argmin")
    assert_allclose(found, (x.argmin(1), x.argmax(1)))


def test_a_repeated_step_is_taken_once_and_a_similar_one_twice():
    def repeating(x):
        return [jnp.sin(x + 0.0), jax.jit(lambda x: jnp.sin(x + 0.0))(x), jnp.sin(x + -0.0)]

    trace = jax.make_jaxpr(rewritten(repeating, True, True))(1.0)
    assert list(steps_of(trace.jaxpr)).count("sin") == 2


def test_products():
    x, y = RNG.normal(size=(3, 9, 30)), RNG.normal(size=(30, 2, 9))
    sums = "ibn,njb->bij", "ibn,ibn->bn"

    def products(x, y):
        return jnp.einsum(sums[0], x, y), jnp.einsum(sums[1], x, x)

    first, second = ours(products, x, y, without="dot_general")
    assert_allclose(first, np.einsum(sums[0], x, y))
    assert_allclose(second, np.einsum(sums[1], x, x))


def test_a_function_is_known_by_its_author_as_well_as_its_name():
    @jax.jit
    def _randint(key, low, high):
        return jax.random.randint(key, (50,), low, high + 1)

    def draws(key):
        return _randint(key, 1, 6), jax.random.randint(key, (), 0, np.inf)

    key = jax.random.key(0)
    np.testing.assert_equal(ours(draws, key), list(map(np.asarray, theirs(draws, key))))

    def calls(key):
        table = jnp.sort(to_normal(jax.random.bits(key, (4, 2), np.uint32)))
        counts = jax.random.randint(key, (), 0, 3), jax.random.poisson(key, 2.0)
        return counts, jnp.searchsorted(table[0], 0.0), jnp.linalg.lstsq(table, table[:, 0])

    steps = jax.make_jaxpr(jax.vmap(calls))(split(key, 3)).eqns
    names = {"to_normal", "_randint", "_poisson", "searchsorted", "_lstsq"}
    assert names <= set(map(library_function, steps))
