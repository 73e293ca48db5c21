"""A value that is set, or on the grid, is the value that is used, however its path is spelled."""

from functools import partial

import numpy as np
import pytest

import jaxsemi as js


def shifted(key, centre=0.0, spread=1.0):
    return centre + spread * js.normal(key, (4,)), centre


def scaled(data, factor=1.0, weights=(0.5, 0.5)):
    return factor * (weights[0] * data[0] + weights[1] * data[1])


def first(data, factor=1.0):
    return factor * data[0]


def study(grid, **options):
    estimators = {"a": scaled, "b": partial(first, factor=2.0)}
    return js.Study(partial(shifted, spread=3.0), estimators, grid, **options)


@pytest.mark.parametrize(
    ("grid", "path", "value", "read"),
    [
        ({"centre": [1, 2]}, "model.centre", 7.0, "centre"),
        ({"estimators.a.factor": [1, 2]}, "estimators.*.factor", 7.0, "estimators.a.factor"),
        ({"estimators.*.weights": [[1, 0], [0, 1]]}, "estimators.a.weights", [7, 7], None),
        ({"estimators.a.weights[1]": [1, 2]}, "estimators.a.weights", [7, 7], None),
        ({"estimators.a.weights[1]": [1, 2]}, "estimators.a.weights.1", 7.0, None),
    ],
)
def test_a_setting_takes_its_place_off_the_grid(grid, path, value, read):
    (cell,) = study(grid).set({path: value}).cells
    np.testing.assert_array_equal(cell.get(read or path), value)


@pytest.mark.parametrize(
    ("grid", "path"),
    [
        ({"estimators.*.factor": [1, 2]}, "estimators.a.factor"),
        ({"estimators.a.weights": [[1, 0], [0, 1]]}, "estimators.a.weights[0]"),
    ],
)
def test_a_setting_that_the_grid_would_undo_is_refused(grid, path):
    with pytest.raises(js.InputError, match="would have no effect"):
        study(grid).set({path: 7.0})


def test_two_axes_cannot_name_one_parameter():
    with pytest.raises(js.InputError, match="more than one axis"):
        study({"estimators.a.factor": [1, 2], "estimators.*.factor": [3]})


def test_a_gradient_in_every_estimator_needs_one_value():
    with pytest.raises(js.InputError, match="different values"):
        study({}, gradients=["estimators.*.factor"])
    study({"estimators.*.factor": [1, 2]}, gradients=["estimators.*.factor"])


def test_changing_a_function_keeps_the_parameters_that_are_shared():
    changes = {"model": f"{__name__}:shifted", "estimators.b.kind": f"{__name__}:scaled"}
    (cell,) = study({}).set(changes).cells
    assert (cell.get("spread"), cell.get("estimators.b.factor")) == (3, 2)
    assert cell.get("estimators.b.weights[0]") == 0.5


def test_names_may_be_numbers_and_a_grid_may_hold_numpy_scalars(recwarn):
    grid = {"centre": [np.float64(1), np.int64(2)]}
    built = js.Study(shifted, {5: first, 10: scaled}, grid, baseline=5)
    assert (list(built.estimators), built.baseline, recwarn.list) == (["5", "10"], "5", [])
