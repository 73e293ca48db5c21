"""A study that compiles in a moment, and what its replications must be."""

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd

import jaxsemi as js


class Pair(js.Model):
    """Two uniform numbers about zero. Their mean's squared error has mean scale² / 24."""

    scale: float = js.parameter(1.0, "(0, inf)")

    def simulate(self, key):
        return self.scale * (jax.random.uniform(key, (2,)) - 0.5)

    def measure(self, estimate):
        if isinstance(estimate, tuple):
            return {"loss": estimate[0] ** 2, "spread": estimate[1]}
        return {"loss": estimate**2}


def mean(data):
    return (data[0] + data[1]) / 2


def first(data):
    return data[0], jnp.abs(data[0] - data[1])


def fragile(data):
    return jnp.where(data[0] > 0.45, jnp.nan, data[1])


def study(estimators=None, grid=None, replications=300, **more):
    grid = {"scale": [1, 2]} if grid is None else grid
    estimators = estimators or {"mean": mean}
    return js.Study(Pair(), estimators, grid, replications, **{"batch_size": 16} | more)


def stored(folder):
    """The folder's replications as pandas reads them, in order."""
    return in_order(pd.read_parquet(folder / "replications"))


def in_order(table):
    keys = list(table.columns[: list(table.columns).index("failed")])
    return table.sort_values(keys).reset_index(drop=True)


def assert_holds(folder, result):
    """The folder has just the result's replications: none lost, none doubled."""
    pd.testing.assert_frame_equal(stored(folder), in_order(result.replications), rtol=1e-5)


def assert_same(result, plain):
    pd.testing.assert_frame_equal(result.replications, plain.replications, rtol=1e-5)
    np.testing.assert_allclose(result.summary["value"], plain.summary["value"], rtol=1e-5)


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and ".locks" not in path.parts)
    return {path.relative_to(folder): path.read_bytes() for path in files}
