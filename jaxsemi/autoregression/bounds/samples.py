"""Long simulations of the process, which stand for its stationary law."""

from functools import lru_cache, partial
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Array, Float

from jaxsemi.autoregression.process import Autoregression
from jaxsemi.autoregression.rows import AutoregressionDesign, Rows
from jaxsemi.core.parameters.component import has_user_code
from jaxsemi.core.parameters.paths import describe
from jaxsemi.core.tracing.arrays import on_host
from jaxsemi.core.tracing.closure import Closure
from jaxsemi.core.tracing.internals import precision
from jaxsemi.core.user.identity import Keyed, compiled, key_of

REPEATS, CHAINS, ROWS = 10, 1024, 128
FAR = 1e12
"""Lags are stretched by this, to see how a function of them grows."""
SHAPE_POINTS = np.array([-1.3, -0.4, 0.4, 1.3])


class StationarySample(NamedTuple):
    """Rows from the stationary law."""

    lags: Float[np.ndarray, "rows p"]
    derivatives: Float[np.ndarray, "d rows"]
    scales: Float[np.ndarray, " rows"]
    innovations: Float[np.ndarray, " rows"]
    far: Any = None
    """Some of the same rows, with their lags stretched by `FAR`."""
    excess: Any = None
    """If the shape moves: the score of η, less η. Given the lags, its mean square is J − 1."""
    shapes: Any = None
    """If the shape moves: the density of η at `SHAPE_POINTS`, for each row."""

    def chain_squares(self, columns: Float[np.ndarray, "*d rows"]) -> np.ndarray:
        """Each chain's mean of the squares."""
        chains = columns.reshape(*columns.shape[:-1], CHAINS, -1)
        return np.vecdot(chains, chains) / chains.shape[-1]

    def moment(self, columns: Float[np.ndarray, "d rows"]) -> Float[np.ndarray, "d d"]:
        """E[column·column], with each chain's mean η² as a control variate.

        A heavy-tailed law keeps part of its variance in draws too rare for any sample.
        """
        squares = self.chain_squares(self.innovations)
        weights = 1 + (1 - squares.mean()) * (squares - squares.mean()) / squares.var()
        return columns * weights.repeat(len(self.scales) // CHAINS) @ columns.T / len(self.scales)


def keyed(process: Autoregression) -> Keyed:
    """The process as a key for the caches: the cells of a grid over n share it."""
    process = on_host(process).refreshed()
    key: Any = repr(describe(process)), process.form, process.discarded
    if has_user_code(process.innovations):
        law = process.given_lags.at([np.zeros(())] * process.form.mean.order).refreshed()
        density = key_of(Closure.of(law.log_density, np.zeros(())))
        draws = key_of(Closure.of(law.standardised, jax.random.key(0), (2,)))
        key = key, draws, density, repr((law.fisher_information(), law.fourth_moment()))
    return Keyed(process, key)


@lru_cache(maxsize=1)
def stationary_samples(key: Keyed) -> list[StationarySample]:
    """Independent samples from a `keyed` process."""
    process, seeds = key.value, np.arange(REPEATS)
    with precision(True):
        draw = compiled(_draw, process, seeds[0], fresh=has_user_code(process))
        return [jax.device_get(draw(process, seed)) for seed in seeds]


def _draw(process: Autoregression, seed: Array) -> StationarySample:
    mean = process.form.mean
    # Shorter chains keep a model with many lags and parameters within a few hundred megabytes.
    length = ROWS >> ((mean.order + len(mean.names)) // 32).bit_length()

    def chain(key: Array) -> tuple[Array, Array]:
        rows = Rows(process.simulate(key, length), AutoregressionDesign(mean, length))
        return rows.lags, rows.response

    # A long burn-in is held in memory, so fewer chains run at once.
    at_once = max(1, CHAINS >> (process.discarded // 4096).bit_length())
    keys = jax.random.split(jax.random.key(seed), CHAINS)
    lags, response = jax.lax.map(chain, keys, batch_size=at_once)
    lags = lags.reshape(-1, mean.order)

    def at(lags: Any) -> tuple[Any, Any, Any]:
        scales = process.form.scale_at(list(lags.T), process.parameters)
        return lags, mean.derivatives(process.theta, lags), scales

    rows, far = at(lags), at(FAR * lags[::length])
    innovations: Any = (response.ravel() - mean(process.theta, lags)) / rows[2]
    sample = StationarySample(*rows, innovations, StationarySample(*far, innovations[::length]))
    if not process.form.shape:
        return sample

    def of_law(lags: Any, innovation: Array) -> tuple[Array, Array]:
        log_density = partial(process.given_lags.log_density, list(lags))
        excess = -jax.grad(log_density)(innovation) - innovation
        return excess, jax.numpy.exp(jax.vmap(log_density)(SHAPE_POINTS))

    excess, shapes = jax.vmap(of_law, out_axes=-1)(lags, innovations)
    far = sample.far._replace(excess=excess[::length])
    return sample._replace(far=far, excess=excess, shapes=shapes)
