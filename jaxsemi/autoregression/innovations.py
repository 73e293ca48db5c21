"""The law of η given the lags: a law whose real parameters may be formulas in them."""

from collections.abc import Sequence
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from jaxsemi.autoregression.mean import evaluate, place_name
from jaxsemi.autoregression.stationarity import is_bounded
from jaxsemi.core.errors import InputError
from jaxsemi.core.formula import Formula
from jaxsemi.core.kernels import threefry
from jaxsemi.core.parameters.component import declarations
from jaxsemi.core.tracing.arrays import ArrayLike, is_traced, namespace
from jaxsemi.noise.laws import Law


def formulas_of(law: Law) -> tuple[tuple[str, str], ...]:
    """Each formula's text, after the name of its parameter."""
    pairs = ((name, entry) for name, entries in law.formulas().items() for entry in entries)
    return tuple((name, str(entry)) for name, entry in pairs if isinstance(entry, str))


class Innovations(NamedTuple):
    """At any lags, η has mean 0 and variance 1. Only its shape moves."""

    law: Law
    shape: tuple[tuple[str, Formula], ...]
    parameters: dict[str, ArrayLike]
    """Those of the process, which the formulas may use."""

    def values(self, lags: Sequence[ArrayLike]) -> list[ArrayLike]:
        """Of each formula."""
        return [evaluate(formula, lags, self.parameters) for _, formula in self.shape]

    def at(self, lags: Sequence[ArrayLike]) -> Law:
        """The law at one row's lags. A value outside its parameter's range becomes NaN."""
        values, fields = iter(self.values(lags)), {}
        for name, entries in self.law.formulas().items():
            found = [next(values) if isinstance(entry, str) else entry for entry in entries]
            xp, allowed = namespace(found), declarations(type(self.law))[name].range
            vector = xp.where(allowed.holds(xp.stack(found)), xp.stack(found), np.nan)
            fields[name] = vector if isinstance(getattr(self.law, name), tuple) else vector[0]
        return self.law._with(**fields)

    def sources(self, key: PRNGKeyArray, count: int) -> Array:
        """For each step, its η; or a key for `draw`, if η has to wait for its lags."""
        return threefry.split(key, count) if self.shape else self.law.standardised(key, (count,))

    def draw(self, source: Array, lags: Sequence[Array]) -> Array:
        return self.at(lags).standardised(source, (1,))[0] if self.shape else source

    def log_density(self, lags: Sequence[Array], value: Float[ArrayLike, ""]) -> Float[Array, ""]:
        """Of η, at one row."""
        law = self.at(lags)
        spread = law.variance() ** 0.5
        return law.log_density(law.mean() + spread * value) + jnp.log(spread)

    def require_in_range(self, lags: Sequence[np.ndarray]) -> None:
        rows = np.column_stack(lags)
        rows = rows[is_bounded(rows).all(axis=1)]
        for (name, formula), values in zip(self.shape, self.values(list(rows.T)), strict=True):
            allowed = declarations(type(self.law))[name].range
            for row in np.flatnonzero(~allowed.holds(values))[:1]:
                raise InputError(
                    f"innovations.{name}: {formula.text!r} is {values[row]:.3g} at "
                    f"{place_name(rows[row])}, where the process goes; keep it in {allowed}"
                )

    def check_moments(self, order: int) -> None:
        """A user's law has no time to be measured at every step, so it must state them."""
        if not self.law.states_moments():
            name = type(self.law).__name__
            raise InputError(f"{name} takes formulas only if it defines mean() and variance()")
        if not is_traced(self.law, self.parameters):
            self.at([np.zeros(())] * order).refreshed()
