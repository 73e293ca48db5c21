"""The bundled configs show what the theorems claim."""

import numpy as np
import pytest

import jaxsemi as js
from tests.checks import TOLERANCE, assert_figures, figures, slow

SECTION_6 = {"noise": "ou-levy", "observation.periods": 100}


def test_shrinkage_gains_more_than_theorem_3_1_promises():
    result = js.load("shrinkage", SECTION_6).run()
    (changes, errors), bounds = (
        figures(result, "shrunk", "risk_difference"),
        figures(result, "shrunk", "shrinkage_bound")[0],
    )
    assert np.all(changes + TOLERANCE * errors < bounds)
    assert changes[2] == pytest.approx(-0.00125, abs=TOLERANCE * errors[2] + 5e-6)
    assert bounds[2] == pytest.approx(-(0.003457**2), rel=1e-3)


def test_selection_is_between_the_best_fixed_risk_and_the_oracle_bound():
    result = js.load("oracle", SECTION_6 | {"replications": 400_000}).run()
    (risk, _), (best, _), (ratio, error), (factor, _), (excess, _) = (
        figures(result, "selection", measure)
        for measure in ("risk", "best_fixed_risk", "oracle_ratio", "oracle_factor", "scaled_excess")
    )
    rho = (3 + np.log(100)) ** -2
    assert 1 + TOLERANCE * error < ratio < factor - TOLERANCE * error
    np.testing.assert_allclose(factor, (1 + 5 * rho) / (1 - rho))
    np.testing.assert_allclose([ratio, excess], [risk / best, 100 * (risk - best)])


@pytest.mark.parametrize("count", [2, slow(5)])
def test_the_efficiency_table(count):
    periods = [100 * 10**power for power in range(count)]
    changes = {"signal.kind": "least-favourable", "grid.observation.periods": periods}
    result = js.load("efficiency", changes).run()
    linear = [0.9981, 0.9981, 0.9993, 0.9998, 0.9999, 0.9297, 0.9524, 0.9828, 0.9967, 0.9989]
    selected = [1.298, 1.241, 1.146, 1.072, 1.036, 2.09, 1.85, 1.67, 1.44, 1.28]
    linear, selected = (row[:count] + row[5:][:count] for row in (linear, selected))
    assert_figures(result, "selection", "minimax_linear_ratio", linear, slack=1e-4)
    assert_figures(result, "selection", "pinsker_ratio", selected, slack=0.01)


@pytest.mark.ci
def test_the_conditions_hold_until_the_reversion_is_large_beside_d():
    result = js.load("conditions", {"observation.periods": 100}).run()
    kappa, bound, margin, floor, l1 = (
        figures(result, "projection", measure)[0]
        for measure in ("kappa", "kappa_bound", "l_star", "l_star_bound", "l1")
    )
    assert np.all(kappa < bound)
    assert (margin >= floor).tolist() == [True, True, True, False]
    assert (margin[0], l1[0]) == (pytest.approx(0.25 * 19), 0)


@pytest.mark.ci
def test_the_robust_risk_is_that_of_the_noise_with_no_reversion():
    study = js.load("robustness", {"noise.jumps": "compound-poisson", "controls": False})
    worst = [row for row in study.run().rows if row.measure == "worst_risk"]
    assert [study.cells[row.cell].point["noise.reversion"] for row in worst] == [0, 0]
    assert (
        abs(
            worst[1].value
            - js.exact_risk(js.PeriodicModel(noise=js.White(0.5**0.5)), js.Projection(5))
        )
        < TOLERANCE * worst[1].mcse
    )
