"""What an estimator is given: the design in advance, then the rows."""

from dataclasses import dataclass
from typing import Any

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxsemi.autoregression.linear_mean import fewest_rows
from jaxsemi.autoregression.mean import AnyMean
from jaxsemi.core.errors import InputError
from jaxsemi.core.kernels.fusion import materialise


@dataclass(frozen=True)
class AutoregressionDesign:
    """The form of the mean and the number of rows: never a true value."""

    mean: AnyMean
    length: int


class Rows(eqx.Module):
    """A series of length n + p, seen as n responses with their lags.

    An estimator in the autoregression model is given one.

    >>> import jax, jaxsemi as js
    >>> process = js.Autoregression("theta*x1", {"theta": 0.5})
    >>> model = js.AutoregressionModel(process, js.Stretch(length=50))
    >>> rows = model.simulate(jax.random.key(0))
    >>> rows.series.shape, rows.response.shape
    ((51,), (50,))
    """

    # A batch is simulated time first, and XLA would transpose it again for every reader.
    series: Float[Array, " values"] = eqx.field(converter=materialise)
    """All n + p values, in order of time."""
    design: AutoregressionDesign = eqx.field(static=True)

    @classmethod
    def of(cls, series: Any, mean: AnyMean) -> "Rows":
        """From the data of any model, which must be one series."""
        if getattr(series, "ndim", None) != 1:
            shape = getattr(series, "shape", None)
            given = f"a {type(series).__name__}" if shape is None else f"an array of shape {shape}"
            raise InputError(f"an autoregression is fitted to one series, a vector; not to {given}")
        if len(series) < (fewest := mean.order + fewest_rows(len(mean.names))):
            raise InputError(f"the series has {len(series)} values, and this mean needs {fewest}")
        return cls(jnp.asarray(series, float), AutoregressionDesign(mean, len(series) - mean.order))

    @property
    def response(self) -> Float[Array, " n"]:
        return self.series[self.design.mean.order :]

    @property
    def lags(self) -> Float[Array, "n p"]:
        """Column j holds the value j + 1 steps before the response."""
        lags = range(1, self.design.mean.order + 1)
        return jnp.stack([self.series[len(lags) - lag : -lag] for lag in lags]).T
