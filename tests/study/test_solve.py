"""Solving for a parameter, against exact power curves."""

import math
from functools import cache

import numpy as np
import pytest
from scipy import optimize, stats

import jaxsemi as js
from jaxsemi.cli.main import main
from jaxsemi.study.solving.search import Point, RootSearch

SEARCHES = 300
LEAST_COVERAGE = 0.95 - 4 * (0.95 * 0.05 / SEARCHES) ** 0.5


@cache
def power(n, effect=0.5):
    df, shift = 2 * n - 2, effect * (n / 2) ** 0.5
    return stats.nct.sf(stats.t.ppf(0.975, df), df, shift)


@pytest.mark.parametrize("most", [3000, 100_000])
@pytest.mark.parametrize(
    ("curve", "target", "bounds", "spread"),
    [
        (power, 0.8, (10, 300), None),
        (lambda c: math.erf(c / 2**0.5), 0.95, (0.5, 10.0), None),
        (lambda n: 1 / n, 0.013, (5, 1000), 1.4),
        (lambda x: math.exp(3 * x), 2.0, (-2.0, 2.0), 1.0),
    ],
)
def test_the_interval_covers_over_many_seeds(curve, target, bounds, spread, most):
    covered, errors, tried = searched(curve, target, bounds, spread, most)
    assert covered > LEAST_COVERAGE
    assert errors < (0.01 if most > 3000 else 0.04)
    assert tried < (7 if isinstance(bounds[0], int) else 12)


@pytest.mark.parametrize("most", [3000, 100_000])
@pytest.mark.parametrize(
    ("curve", "target", "spread"),
    [(lambda n: 0.95 - 1 / n, 0.9401, None), (lambda n: 0.5 + 20 / n, 0.6003, 1.0)],
)
def test_the_interval_covers_where_the_curve_levels_off(curve, target, spread, most):
    assert searched(curve, target, (5, 2000), spread, most)[0] > LEAST_COVERAGE


def searched(curve, target, bounds, spread, most):
    """The coverage, the relative error and the number of values tried, over many searches.

    The noise is drawn directly: binomial for a rate, and else normal.
    """
    is_whole, rng = isinstance(bounds[0], int), np.random.default_rng(0)
    truth = optimize.brentq(lambda x: curve(x) - target, *bounds)
    truth = math.ceil(truth) if is_whole else truth

    def search():
        seen = {}

        def evaluate(x, count):
            (total, held), mean = seen.get(x, (0, 0)), curve(x)
            new = max(count - held, 0)
            if spread:
                total += mean * (new + spread * new**0.5 * rng.normal())
            else:
                total += rng.binomial(new, mean)
            seen[x] = total, held + new
            value = total / (held + new)
            deviation = spread * abs(value) if spread else (value * (1 - value)) ** 0.5
            return Point(value, deviation / (held + new) ** 0.5, held + new, not spread)

        root = RootSearch(evaluate, target, bounds, is_whole, None, most).run()
        return root.lower <= truth <= root.upper, abs(root.value / truth - 1), len(seen)

    return np.mean([search() for _ in range(SEARCHES)], axis=0)


@js.python
def in_python(rng, n=10, effect=0.5):
    return effect + rng.normal() / n**0.5, effect


@pytest.mark.ci
def test_whole_numbers_in_each_cell_with_python_code():
    study = js.Study(in_python, {"mean": js.python(np.mean)}, {"effect": [0.0, 1.0], "n": [3]})
    solved = js.solve(study, "n", measure="rmse", target=0.41, bounds=(2, 50), tolerance=0.2)
    assert solved.table["effect"].tolist() == [0.0, 1.0]
    assert all(abs(n - 1 / 0.41**2) < 1.5 for n in solved.values["n"])
    with pytest.raises(js.InputError, match=r"out of reach: the measure stays above .* at 50"):
        js.solve(study, "n", measure="rmse", target=0.01, bounds=(2, 50))
    with pytest.raises(js.InputError, match="did you mean 'rmse'"):
        js.solve(study, "n", measure="rsme", target=0.5, bounds=(2, 50))
    with pytest.raises(js.InputError, match="'target' is required"):
        js.solve(study, "n", bounds=(2, 50))


def test_failures_are_counted_and_their_error_is_shown():
    def solve(estimator):
        study = js.Study(in_python, {"it": js.python(estimator)}, replications=10)
        return js.solve(study, "n", measure="rmse", target=0.3, bounds=(2, 50))

    (note,) = solve(lambda x: x / int(int(1e6 * x) % 2)).notes
    assert "gave no value, and are left out (ZeroDivisionError" in note
    with pytest.raises(js.InputError, match=r"at n = 6: every replication .* \(AttributeError"):
        solve(lambda x: x.maen())


def test_the_command_solves_for_a_real(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "z_test.py").write_text(
        "import jaxsemi as js\n"
        "def model(key, effect=1.0, sd=1.0): return effect + sd * js.normal(key), effect\n"
        "def z(x): return js.Estimate(x, 1.0)\n"
    )
    (tmp_path / "z.toml").write_text(
        'model = "z_test:model"\nestimators.z.kind = "z_test:z"\ngrid.sd = [1.0, 50.0]\n'
        '[solve]\nparameter = "effect"\nmeasure = "rejection_rate"\ntarget = 0.8\nbounds = [0, 9]'
    )
    with pytest.raises(SystemExit, match="0"):
        main(["solve", "z.toml"])
    assert "sd = 50: the target is out of reach" in capsys.readouterr().out
    first = (tmp_path / "results/z/solved.csv").read_text().splitlines()[1].split(",")
    assert float(first[2]) == pytest.approx(stats.norm.ppf([0.975, 0.8]).sum(), rel=0.025)
    assert (tmp_path / "results/z/solving.png").exists()
