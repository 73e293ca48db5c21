"""Closed forms, against dense matrices and Monte Carlo."""

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import jaxsemi as js
from jaxsemi.periodic.bases import midpoints
from jaxsemi.periodic.signals.sobolev import ellipsoid_weights
from tests.checks import TOLERANCE, assert_figures, figures
from tests.periodic import brute_force


@given(
    st.sampled_from([1e-7, 0.1, 1, 20, 1e4]),
    st.integers(1, 9),
    st.integers(1, 12),
    st.sampled_from(["trigonometric", "cosine"]),
)
def test_sampled_moments_are_those_of_dense_matrices(reversion, periods, samples, basis):
    noise = js.OULevy(reversion, 0.6, 0.8, js.CompoundPoisson(0.5))
    model = js.PeriodicModel(js.Coefficients([0]), noise, js.Folded(periods, samples, basis=basis))
    count = model.design().available
    table = model.observation.basis.evaluate(midpoints(samples), count)
    covariance = brute_force.covariance(reversion, periods, table)
    squares = brute_force.kernels(reversion, periods, table) ** 2
    cumulants = 0.8**4 * 6 * brute_force.cell_integral(reversion, samples, 4) * squares.T @ squares
    eigenvalues = np.linalg.eigvalsh(covariance)
    l1, l2 = abs(np.diag(covariance) - 1).sum(), np.linalg.eigvalsh(2 * covariance**2 + cumulants)

    close = {"rtol": 1e-6, "atol": 1e-11}
    np.testing.assert_allclose(
        periods * js.coefficient_variances(model), np.diag(covariance), **close
    )
    np.testing.assert_allclose(
        js.noise_conditions(model), [eigenvalues[-1], 2, l1, l2[-1]], **close
    )
    np.testing.assert_allclose(
        js.trace_margin(model, count), 0.36 * eigenvalues[:-1].sum(), **close
    )


def test_continuous_variances_are_the_limit_of_fine_samples():
    model = js.PeriodicModel(noise=js.OULevy(2.0, 1.0, 0.0), observation=js.Continuous(5))
    dense = brute_force.covariance(2.0, 5, js.Trigonometric().evaluate(midpoints(200), 5))
    np.testing.assert_allclose(5 * js.coefficient_variances(model), np.diag(dense), rtol=1e-4)


def test_l2_of_levy_noise_is_twice_the_squared_variance_plus_the_fourth_cumulant():
    noise = js.Levy(0.6, 0.8, js.VarianceGamma(2.0))
    l2 = js.noise_conditions(js.PeriodicModel(noise=noise)).l2
    assert l2 == pytest.approx(2 + 0.8**4 * 6, rel=1e-3)
    heavy = js.Levy(jumps=js.CompoundPoisson(size=js.StudentT(4)))
    assert js.noise_conditions(js.PeriodicModel(noise=heavy)).l2 == np.inf


@pytest.mark.parametrize(
    ("law", "fourth_moment"),
    [
        (js.Normal(), stats.norm.moment(4)),
        (js.Laplace(), stats.laplace(scale=0.5**0.5).moment(4)),
        (js.Uniform(), stats.uniform(-(3**0.5), 12**0.5).moment(4)),
        (js.StudentT(7), stats.t(7).moment(4)),
        (js.Gamma(2.5), stats.gamma(2.5).moment(4)),
        (js.NormalMixture([1, 1], [0, 2], [1, 3]), (3 + stats.norm(2, 3).moment(4)) / 2),
    ],
)
def test_fourth_moments_are_scipys(law, fourth_moment):
    assert law.fourth_moment() == pytest.approx(fourth_moment)


def test_the_best_fixed_risks_of_section_6():
    found = [js.best_fixed_risk(cell.model, js.Selection()) for cell in js.load("paper").cells]
    np.testing.assert_allclose(
        found, [[0.02520, 0], [0.01626, 0], [0.009061, 0], [0.005721, 0]], 3e-4
    )


def test_the_robust_best_fixed_risk_is_a_minimum_of_maxima():
    selection = js.Selection(radii=6, max_smoothness=2)
    models = [js.PeriodicModel(signal=js.Expression(f)) for f in ("0", "0.1*sin(2*pi*t)")]
    models[0] = js.replace(models[0], {"noise.diffusion": 1.0})
    radii = np.arange(1, 7) / np.log(101)
    risks = np.array(
        [
            [js.exact_risk(model, js.Pinsker(beta, r)) for model in models]
            for beta in (1, 2)
            for r in radii
        ]
    )
    assert js.best_fixed_risk(models, selection).value == pytest.approx(risks.max(1).min())
    assert risks.max(1).min() > risks.min(0).max()


def white_by_hand(key, periods, samples, scale=0.5**0.5):
    return scale * jax.random.normal(key, (periods * samples,)) / samples**0.5


def test_the_best_fixed_risk_in_a_users_noise_is_that_of_its_closed_form():
    own, exact = (
        js.best_fixed_risk(
            js.PeriodicModel(noise=noise, observation=js.Folded(100, 16)), js.Selection()
        )
        for noise in (white_by_hand, js.White(0.5**0.5))
    )
    assert 0 < own.mcse < 0.02 * exact.value
    assert abs(own.value - exact.value) < TOLERANCE * own.mcse


@pytest.mark.ci
def test_under_shrinkage_the_best_fixed_risk_is_the_least_simulated_one():
    model = js.PeriodicModel(js.Expression("0.02"), js.White(0.7))
    grid = {"radius_step": 20.0, "radii": 3, "max_smoothness": 1}
    study = js.Study(
        model, {"a": js.Pinsker(shrinkage=0.04)}, {"estimators.a.radius": [20, 40, 60]}, 20_000
    )
    risks, errors = figures(study.run(), "a", "risk")
    best = js.best_fixed_risk(model, js.Selection(shrinkage=0.04, **grid), 20_000)
    allowed = TOLERANCE * np.hypot(best.mcse, errors.max())
    assert abs(best.value - risks.min()) < allowed
    assert abs(best.value - js.best_fixed_risk(model, js.Selection(**grid)).value) > 2 * allowed


def test_the_best_fixed_risk_stays_exact_where_no_shrunk_candidate_can_win():
    model = js.PeriodicModel(observation=js.Continuous(100_000))
    plain, shrunk = (
        js.best_fixed_risk(model, js.Selection(shrinkage=c)) for c in ("none", "paper")
    )
    assert shrunk == plain


def test_squared_bias_and_variance_are_their_closed_forms_and_sum_to_the_risk():
    model = js.PeriodicModel(js.Coefficients([1, 0.2, 0.1]), js.White(1.0), measures=["bias"])
    estimators = {"half": js.Weighted([1, 0.5]), "unbiased": js.Projection(3)}
    result = js.Study(model, estimators, replications=4000).run()
    for name, squared_bias, variance in [("half", 0.02, 0.0125), ("unbiased", 0.0, 0.03)]:
        assert_figures(result, name, "squared_bias", squared_bias)
        assert_figures(result, name, "variance", variance)
        values = [figures(result, name, m)[0][0] for m in ("squared_bias", "variance", "risk")]
        assert values[0] + values[1] == pytest.approx(values[2])
    assert not any(row.measure.startswith("error") for row in result.rows)


@given(st.integers(1, 4), st.floats(0.01, 100), st.integers(2, 10**6))
def test_the_hardest_signals_lie_on_the_ball_and_attain_the_linear_bound(k, radius, periods):
    spread = js.LeastFavourable(k, radius).squares(periods)
    for squares in (spread, js.SingleCoefficient(k, radius).squares(periods)):
        assert squares @ ellipsoid_weights(k, len(squares)) == pytest.approx(radius)
    # A saddle point: the weights that are best for this signal do no worse anywhere on the ball.
    gamma = np.append(spread / (spread + 0.5 / periods), 0)
    worst_bias = radius * np.max((1 - gamma) ** 2 / ellipsoid_weights(k, len(gamma)))
    worst = worst_bias + 0.5 / periods * gamma @ gamma
    assert js.minimax_linear_risk(k, radius, periods, 0.5) == pytest.approx(worst)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (js.PeriodicModel(measures=["efficiency"]), "least-favourable"),
        (
            js.PeriodicModel(noise=white_by_hand, observation="path", measures=["conditions"]),
            "ou-levy",
        ),
        (js.PeriodicModel(observation=js.Continuous(10**6), measures=["conditions"]), "GiB"),
    ],
)
def test_figures_that_cannot_be_had_are_refused_before_the_run(model, message):
    with pytest.raises(js.InputError, match=f"measures: .*{message}"):
        model.prepare()


def test_shrinkage_has_no_closed_form():
    with pytest.raises(js.InputError, match="closed form"):
        js.exact_risk(js.PeriodicModel(), js.Projection(20, shrinkage="paper"))


@given(st.sampled_from([0.1, 1, 10, 30, 100]), st.floats(0, 1), st.integers(7, 30))
def test_l_star_holds_over_the_whole_family(largest, share, dimension):
    model = js.PeriodicModel(noise=js.OULevy(share * largest), observation=js.Continuous(30))
    bound = js.Pinsker(reversion_bound=largest).trace_bound(dimension, model.design())
    assert bound <= min(js.trace_margin(model, dimension) + 1e-3, 0.25 * (dimension - 6) / 2)


@pytest.mark.parametrize(
    ("changes", "settings", "is_shown"),
    [
        ({}, {}, True),
        ({"noise.reversion": 100.0}, {}, False),
        ({"noise.reversion": 100.0}, {"reversion_bound": 100.0}, True),
        ({"noise.diffusion": 0.4}, {}, False),
        ({"noise.jump_scale": 0.6}, {}, False),
        ({"noise.jumps.size": js.StudentT(8)}, {}, False),
        ({"noise.jumps": js.Renewal()}, {}, False),
        ({"observation": js.Folded(100, 32)}, {}, False),
        ({"loss_derivative": 1}, {}, False),
        ({}, {"signal_bound": 0.3}, False),
    ],
)
def test_the_shrinkage_bound_is_shown_only_where_the_theorem_holds(changes, settings, is_shown):
    model = js.replace(js.PeriodicModel(measures=["shrinkage"]), changes)
    found = model.summarise(js.Projection(20, shrinkage="paper", **settings), {})
    assert found["shrinkage_constant"].value > 0
    assert ("shrinkage_bound" in found) == is_shown
