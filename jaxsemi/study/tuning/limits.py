"""Constraints on other measures, such as `coverage >= 0.95`: reading them, and measuring them."""

import re
import tomllib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jaxsemi.core.errors import InputError
from jaxsemi.core.parameters.paths import describe
from jaxsemi.core.protocols import Statistic
from jaxsemi.study.cells import Cell
from jaxsemi.study.grids import as_on_the_grid
from jaxsemi.study.tuning.surface import Losses, Surface, mean_of

_FORM = re.compile(r"(.+?)\s*([<>])=?\s*([-+.\deE]+)(?:\s+where\s+(.+))?")


class Limit(NamedTuple):
    """A bound on the mean of a measure, in one cell."""

    text: str
    measure: str
    sign: float
    """1 for an upper bound, and −1 for a lower one."""
    bound: float
    cell: int
    is_singled_out: bool
    """Whether the constraint says `where` it holds."""

    def in_words(self, cells: Sequence[Cell]) -> str:
        """The constraint, with the cell that it is in."""
        cell = cells[self.cell]
        return f"{self.text.partition(' where ')[0]} where {cell}" if cell.point else self.text


def is_limit(text: str, adversary: Sequence[str]) -> bool:
    """Otherwise it constrains the adversary, whose paths end in these names."""
    return not set(adversary).intersection(re.findall(r"\w+", text.partition(" where ")[0]))


def limits_in(text: str, cells: Sequence[Cell]) -> list[Limit]:
    """One for each cell that a constraint applies to.

    >>> limits_in("coverage >= 0.95", [None])[0][1:4]
    ('coverage', -1.0, 0.95)
    """
    form = _FORM.fullmatch(text.strip())
    try:
        bound = float(form[3] if form else "")
        pairs = re.sub(r"([\w.*\[\]]+)\s*==?", r'"\1" =', (form and form[4]) or "")
        pairs = re.sub(r"(?<==)\s*(True|False)\b", lambda word: word[0].lower(), pairs)
        pairs = re.sub(r"=\s*(?!(?:true|false|inf)\b)([^\W\d]\w*)", r'= "\1"', pairs)
        where = tomllib.loads(f"where = {{{pairs.replace(' and ', ', ')}}}")["where"]
    except ValueError:
        raise InputError(
            f'write {text!r} as "coverage >= 0.95", or "rejection_rate <= 0.05 where effect = 0"'
        ) from None
    assert form
    where = as_on_the_grid(cells, where)
    chosen = [
        i for i, c in enumerate(cells) if all(describe(c.point[p]) == where[p] for p in where)
    ]
    if not chosen:
        raise InputError(f"{text!r}: the grid has no such cell")
    sign = 1.0 if form[2] == "<" else -1.0
    return [Limit(text, form[1], sign, bound, cell, bool(where)) for cell in chosen]


class LimitedMeasures:
    """By how much some values miss each limit: positive outside it, in standard deviations."""

    def __init__(self, limits: Sequence[Limit], surface: Surface, start: np.ndarray) -> None:
        self._limits, self._surface, self.replications = limits, surface, surface.replications
        signs, self._bounds = np.transpose([(limit.sign, limit.bound) for limit in limits])
        spreads = map(_spread, self._losses(start, range(self.replications)), self._bounds)
        self._scales = signs / list(spreads)

    def misses(self, values: np.ndarray, replications: range) -> np.ndarray:
        means = list(map(np.nanmean, self._losses(values, replications)))
        return self._scales * (means - self._bounds)

    def misses_and_slopes(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """On the study's replications, with a row of derivatives for each limit."""
        means, slopes = [], []
        for limit in self._limits:
            try:
                risk = self._surface.risk(limit.cell, values, limit.measure)
            except InputError:  # A rate that is 0 or 1 all around may have no step to choose.
                risk = self._surface.risk(limit.cell, values, limit.measure, with_gradient=False)
            means.append(risk.value)
            slopes.append(risk.gradient if len(risk.gradient) else np.zeros(len(values)))
        if not (np.isfinite(means).all() and np.isfinite(slopes).all()):
            raise InputError("a constraint's measure has no value here; start from other values")
        return self._scales * (means - self._bounds), self._scales[:, None] * slopes

    def on_fresh(self, values: np.ndarray) -> list[tuple[Limit, Statistic]]:
        """Each limit's measure, on replications that no search has seen."""
        means = map(mean_of, self._losses(values, self._surface.following))
        return list(zip(self._limits, means, strict=True))

    def _losses(self, values: np.ndarray, replications: range) -> list[Losses]:
        wanted = [(limit.cell, limit.measure) for limit in self._limits]
        return self._surface.losses_at(values, wanted, replications)


def _spread(losses: Losses, bound: float) -> float:
    """A rate's is taken at its bound, since at the start it may be 0 or 1."""
    present = losses[~np.isnan(losses)]
    if np.isin(present, (0, 1)).all() and 0 < bound < 1:
        return (bound * (1 - bound)) ** 0.5
    is_fixed = present.std() <= 1e-6 * abs(present.mean())  # What spread it has is rounding.
    return (abs(bound) / 10 or 1.0) if is_fixed else float(present.std())
