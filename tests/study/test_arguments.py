"""Distributions and tuples of sizes are parameters of a user's function, like numbers."""

from functools import partial

import jax.numpy as jnp
import numpy as np
import pytest
import scipy.stats

import jaxsemi as js
from jaxsemi import stats
from jaxsemi.config.load import from_config

NORMAL, SCIPYS_NORMAL = stats.norm(), scipy.stats.norm()


def sample(key, law=NORMAL, sizes=(2, 3), shifts=[0, 1]):  # noqa: B006
    return law.rvs(key, size=sum(sizes)), None


def study(grid, model=sample):
    return js.Study(model, {"sum": jnp.sum}, grid)


def assert_means(result, expected):
    rows = result.summary.query("measure == 'mean_estimate'")
    assert np.all(abs(rows.value - expected) < 5 * rows.mcse)


def test_distributions_and_sizes_on_a_grid(tmp_path):
    grid = {"law, sizes": [[stats.expon(scale=2), (1, 1)], ["uniform(1, 2)", [4, 1]]]}
    study(grid).run(out=tmp_path)
    result = js.open_result(tmp_path)
    assert_means(result, [4, 10])
    assert list(result.summary.law.unique()) == ["expon(scale=2)", "uniform(1, 2)"]


@pytest.mark.slow
def test_scipys_distributions_in_a_python_model():
    @js.python
    def draw(rng, law=SCIPYS_NORMAL):
        return law.rvs(size=2, random_state=rng), None

    grid = {"law": [scipy.stats.expon(scale=2), "uniform(2, 2)"]}
    assert_means(js.Study(draw, {"sum": js.python(np.sum)}, grid, 200).run(), [4, 6])


@pytest.mark.parametrize("law", [stats.t(4), scipy.stats.t(4), "t(4)", " t( 4 )"])
def test_a_distribution_is_of_the_library_of_the_default(law):
    for given in study({"law": [law]}), study({}, partial(sample, law=law)):
        model = given.cells[0].model
        assert type(model.law) is type(stats.t)
        assert model.law.args == (4,)
    assert given.config()["law"] == "t(4)"


def test_partial_may_give_a_distribution_where_the_default_is_none():
    given = study({}, partial(lambda key, law=None: (law.rvs(key), None), law=stats.t(4)))
    assert given.config()["law"] == "t(4)"


def test_text_gives_the_same_distribution_back():
    law = stats.t(np.inf, loc=np.array([0.1, -1 / 3]))
    again = study({"law": [repr(law)]}).cells[0].model.law
    assert again.args == (np.inf,)
    assert again.kwds == {"loc": [0.1, -1 / 3]}


@pytest.mark.parametrize(
    ("law", "message"),
    [
        ("normal", "did you mean 'norm'"),
        ("ols(1, 2)", "unknown distribution 'ols'"),
        ("t(n)", "write a name and its numbers"),
        ("t(-1)", "df must be positive"),
        (4, "expected a distribution"),
    ],
)
def test_what_is_no_distribution(law, message):
    with pytest.raises(js.InputError, match=message):
        study({"law": [law]})


def test_an_argument_that_is_no_parameter_is_explained():
    message = "shifts is an argument of sample, but its default"
    with pytest.raises(js.InputError, match=message):
        study({"shifts": [[1, 2]]})
    with pytest.raises(js.InputError, match=message):
        study({}).set({"shifts": [1, 2]})


def test_values_on_a_grid_may_have_names(tmp_path):
    def shifted(key, move):
        return move(js.uniform(key)), None

    named = study({"move": {"up": lambda u: u + 1, "down": lambda u: u - 1}}, shifted)
    named.run(out=tmp_path)
    result = js.open_result(tmp_path)
    assert_means(result, [1.5, -0.5])
    assert list(result.summary.move.unique()) == ["up", "down"]
    assert "up" not in result.table("mean_estimate", where={"move": "down"}).text()
    with pytest.raises(js.InputError, match="another design"):
        study({"move": {"up": lambda u: u + 2, "down": lambda u: u - 1}}, shifted).run(out=tmp_path)


def test_names_on_a_grid_outlast_a_config():
    grid = {"noise.reversion": {"slow": 0.1, "quick": 10}, "noise.diffusion": [1.0]}
    first = js.Study(js.PeriodicModel(), {"d5": js.Projection(5)}, grid)
    scenarios = first.set({"grid": [cell.point for cell in first.cells]})
    for again in from_config(first.config()), from_config(scenarios.config()):
        assert [cell.model.noise.reversion for cell in again.cells] == [0.1, 10]
        assert str(again.cells[1]) == 'noise.reversion = "quick", noise.diffusion = 1.0'
