"""Stopping at a relative standard error."""

import jax.numpy as jnp
import numpy as np
import pytest

import jaxsemi as js
from tests.checks import figures
from tests.study import toy


def beyond(data, threshold=0.0):
    """Its loss is a coin that shows 1 with probability 1/2 − threshold."""
    return jnp.where(data[0] > threshold, 1.0, 0.0)


def coins(thresholds, cap=100_000):
    grid = {"estimators.coin.threshold": thresholds}
    return toy.study({"coin": beyond}, grid, cap, relative_mcse=0.03)


def counts(result):
    return np.array([row.replications for row in result.rows if row.measure == "loss"])


def test_each_cell_stops_near_the_count_that_it_needs():
    result = coins([0.0, 0.4]).run()
    risks, errors = figures(result, "coin", "loss")
    assert np.all(errors / risks <= 0.03)
    needed = np.array([0.5 / 0.5, 0.9 / 0.1]) / 0.03**2
    assert np.all((needed * 0.7 < counts(result)) & (counts(result) < needed * 2.5))
    assert (result.run["programs"], result.run["complete"], result.caveats) == (1, True, {})


def test_a_rare_event_runs_to_the_cap_and_says_so():
    result = coins([0.0, 0.499999], cap=4000).run()
    assert counts(result)[0] < counts(result)[1] == 4000
    assert list(result.caveats) == [1]
    assert "relative_mcse" in result.caveats[1][0]


def test_interruptions_do_not_move_the_stop(tmp_path):
    study = coins([0.0, 0.3])
    runs = [study.run(out=tmp_path, time_limit=0).run for _ in range(4)]
    assert not any(run["complete"] for run in runs)
    toy.assert_same(study.run(out=tmp_path), study.run())
    assert study.run(out=tmp_path).run["computed"] == 0


def test_shards_cannot_stop_at_a_precision(tmp_path):
    with pytest.raises(js.InputError, match="--shard"):
        coins([0.0]).run(out=tmp_path, shard="0/2")
