"""The process Xᵢ = r_θ(x) + scale(x)·ηᵢ, where x = (x1, …, xp) holds the latest values."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any, NamedTuple, Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from jaxsemi.autoregression.continuity import has_jump, if_continuous
from jaxsemi.autoregression.innovations import Innovations, formulas_of
from jaxsemi.autoregression.mean import (
    LARGEST_ORDER,
    LagFunction,
    Mean,
    deepest_lag,
    evaluate,
    identified,
    lag_names,
)
from jaxsemi.autoregression.stationarity import CHAINS, DECILES, Settled, is_settled, settle
from jaxsemi.core.errors import InputError, located
from jaxsemi.core.formula import Formula
from jaxsemi.core.kernels import draws, threefry
from jaxsemi.core.parameters.component import Component, parameter
from jaxsemi.core.parameters.given import Given
from jaxsemi.core.tracing.arrays import ArrayLike, guard, is_traced, namespace, revealed
from jaxsemi.noise.laws import Law

UNMEASURED_BURN_IN = 512
"""For a process that is built from traced values, and so cannot be given a trial run."""
GPU_STEPS = 8
"""Steps to a turn of the loop, since launching a GPU's kernel takes far longer than a step.

No more: XLA may work out each step again for every reader, so 32 of them can cost 2³².
"""


class Form(NamedTuple):
    """The functions that make a process."""

    mean: Mean
    scale: LagFunction
    names: tuple[str, ...]
    """Every parameter: of the mean, of the scale and of the shape."""
    shape: tuple[tuple[str, Formula], ...] = ()
    """The formulas among the parameters of the innovations' law, each with the name of its own."""

    def mean_at(self, lags: list[ArrayLike], values: dict[str, ArrayLike]) -> ArrayLike:
        return evaluate(self.mean.function, lags, values)

    def scale_at(self, lags: list[ArrayLike], values: dict[str, ArrayLike]) -> ArrayLike:
        if isinstance(self.scale, Formula):
            return evaluate(self.scale, lags, values)
        return evaluate(self.scale, lags)

    def jumping(self) -> str | None:
        """The name of a function that is not continuous in the lags, if there is one."""
        generic = dict(zip(self.names, np.linspace(0.37, 0.83, len(self.names)), strict=True))
        for name, function in [("the mean", self.mean_at), ("the scale", self.scale_at)]:
            if has_jump(partial(function, values=generic), self.mean.order):
                return name
        for name, formula in self.shape:
            if has_jump(lambda x, f=formula: evaluate(f, x, generic), self.mean.order):  # type: ignore[misc]
                return f"innovations.{name}"
        if self.mean.is_linear:
            return None
        # A kink that θ moves, as in maximum(x1 - c, 0), is a jump in D.
        theta = np.array([generic[name] for name in self.mean.names])
        derivatives = jax.jit(self.mean.derivatives)

        def derivative(index: int, lags: list[ArrayLike]) -> ArrayLike:
            return np.asarray(derivatives(theta, np.stack(lags, axis=-1)))[index]

        for index, name in enumerate(self.mean.names):
            if has_jump(partial(derivative, index), self.mean.order):
                return f"the mean's derivative in {name}"
        return None


class Autoregression(Component):
    """A stationary nonlinear autoregression with a conditional scale.

    >>> import jax, jaxsemi as js
    >>> process = js.Autoregression(mean="a*x1 + b*x2", parameters={"a": 0.5, "b": -0.2})
    >>> process.simulate(jax.random.key(0), length=100).shape
    (102,)
    """

    mean: Callable[..., Any] | str = parameter(
        help="r_θ: a formula in the lags x1, x2, … and the parameters, or a JAX function "
        "`mean(x, theta)` of the vector of lags and the table of parameters."
    )
    parameters: dict[str, float] = parameter(
        help="The true values, by name. Those in the mean are θ; other formulas may use more."
    )
    scale: Callable[..., Any] | str = parameter(
        "1", help="The conditional standard deviation: a formula, or a JAX function `scale(x)`."
    )
    innovations: Given[Law] = parameter(
        "normal",
        help="The law of η, centred and scaled to variance 1. Any of its real parameters may be a "
        "formula, as `scale` may.",
    )
    order: int | None = parameter(
        None, (1, LARGEST_ORDER), "p. By default the furthest lag in the formulas."
    )
    burn_in: int | None = parameter(
        None, (0, 10**7), "Steps discarded after a start at 0. By default set by a trial run."
    )
    pinned: Form | None = eqx.field(static=True, default=None, kw_only=True, repr=False)
    """The form for the length of one run, which saves tracing a user's functions at every use."""

    @property
    def form(self) -> Form:
        """The mean and scale as functions, which hold no parameter's value."""
        if self.pinned:
            return self.pinned
        mean, scale, lags = self.mean, self.scale, np.zeros(self.order or 0)
        if self.order is None and (callable(mean) or callable(scale)):
            raise InputError("'order' is required with a JAX function: the number of lags it takes")
        if callable(mean):
            mean = identified(mean, "mean(x, theta)", lags, dict.fromkeys(self.parameters, lags[0]))
        if callable(scale):
            scale = identified(scale, "scale(x)", lags)
        shape = formulas_of(self.innovations)
        return _parse(mean, scale, shape, tuple(sorted(self.parameters)), self.order)

    @property
    def given_lags(self) -> Innovations:
        """The law of η, as a function of the lags."""
        return Innovations(self.innovations, self.form.shape, self.parameters)

    @property
    def theta(self) -> Float[ArrayLike, " d"]:
        """θ, in the order of `form.mean.names`."""
        values = [self.parameters[name] for name in self.form.mean.names]
        return namespace(values).stack(values)

    @property
    def discarded(self) -> int:
        """The length of the burn-in."""
        return int(self.sized_for or UNMEASURED_BURN_IN) if self.burn_in is None else self.burn_in

    def __check_init__(self) -> None:
        _ = self.form

    def sizing(self) -> float:
        return 4 * self.trial_run().time

    def refreshed(self) -> Self:
        pinned = self._with(pinned=self.form)
        if not pinned.form.shape:
            return super(Autoregression, pinned).refreshed()
        pinned.given_lags.check_moments(pinned.form.mean.order)
        rest = super(Autoregression, pinned._with(innovations=None)).refreshed()
        return rest._with(innovations=self.innovations)

    def trial_run(self) -> Settled:
        form, values = self.form, self.parameters
        with jax.ensure_compile_time_eval():
            settled = settle(
                lambda lags: np.asarray(form.mean_at(lags, values)),
                lambda lags: np.asarray(form.scale_at(lags, values)),
                form.mean.order,
            )
            self.given_lags.require_in_range(settled.lags)
        return settled

    def simulate(self, key: PRNGKeyArray, length: int) -> Float[Array, " values"]:
        """`length` + p values. A longer series from the same key begins the same."""
        form, order = self.form, self.form.mean.order
        past_key, key = threefry.split(key)
        # The past is drawn backwards, so a longer burn-in only adds to its far end.
        law = self.given_lags
        sources = [law.sources(past_key, self.discarded + order)[::-1], law.sources(key, length)]
        series = self._from_zero(jnp.concatenate(sources), law.draw)
        return if_continuous(series[self.discarded :], form.jumping)

    def guarded(self) -> "Autoregression":
        """The process, with an error if values that no trial run saw need a longer burn-in."""
        if self.burn_in is not None or not is_traced(revealed(self.parameters)):
            return self
        innovations = draws.normal(jax.random.key(0), (CHAINS, self.discarded))
        chains = jax.vmap(jax.lax.stop_gradient(self)._from_zero)
        # Both runs end on the same innovations, so that chance alone does not part them.
        ends = [chains(innovations[:, first:])[:, -1] for first in (self.discarded // 2, 0)]
        half, whole = jnp.nanquantile(jnp.stack(ends), DECILES, axis=1).T
        parameters = guard(self.parameters, ~is_settled(half, whole), "autoregression's memory")
        return self._with(parameters=parameters)

    def _from_zero(
        self, sources: Array, draw: Callable[[Array, list[Array]], Array] = lambda drawn, _: drawn
    ) -> Float[Array, " steps"]:
        """`draw` gives η from a step's source and its lags."""
        form, order = self.form, self.form.mean.order

        def advance(lags: list[Array], source: Array) -> tuple[list[Array], Array]:
            noise = form.scale_at(lags, self.parameters) * draw(source, lags)
            value = form.mean_at(lags, self.parameters) + noise
            return [value, *lags[:-1]], value

        def run(unroll: int) -> Array:
            return jax.lax.scan(advance, [jnp.zeros(())] * order, sources, unroll=unroll)[1]

        return jax.lax.platform_dependent(cpu=partial(run, 1), default=partial(run, GPU_STEPS))


def _formula(text: str, names: tuple[str, ...], order: int | None) -> Formula:
    order = order or min(max(1, deepest_lag(Formula.parse(text).names)), LARGEST_ORDER)
    return Formula.parse(text, [*names, *lag_names(order)])


@lru_cache(maxsize=256)
def _parse(mean: Any, scale: Any, shape: Any, names: tuple[str, ...], order: int | None) -> Form:
    if deepest_lag(names):
        raise InputError(f"parameters: x{deepest_lag(names)} is a lag; choose another name")
    with located("scale"):
        scale = scale if callable(scale) else _formula(scale, names, order)
    in_noise = scale.names if isinstance(scale, Formula) else ()
    formulas = []
    for name, text in shape:
        with located(f"innovations.{name}"):
            formulas.append((name, _formula(text, names, order)))
        in_noise += formulas[-1][1].names
    with located("mean"):
        if callable(mean):
            mean = Mean(mean, tuple(name for name in names if name not in in_noise), order or 1)
        else:
            mean = Mean.parse(mean, order or max(1, deepest_lag(in_noise)))
        if order is not None and mean.order > order:
            raise InputError(f"it uses x{mean.order}, but the order is {order}")
        for name in set(mean.names).difference(names):
            raise InputError(f"{name!r} is neither a lag (x1, x2, …) nor given in 'parameters'")
    for name in set(names).difference(mean.names, in_noise):
        raise InputError(f"parameters: neither the mean nor the scale uses {name!r}; remove it")
    return Form(mean, scale, names, tuple(formulas))
