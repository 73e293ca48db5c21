"""What is known of the innovations' law given the lags: constraints (1) and (2)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import jax
import numpy as np

from jaxsemi.autoregression.group import generate
from jaxsemi.autoregression.mean import evaluate, lag_names
from jaxsemi.core.arrays import Table, is_traced, matmul, namespace
from jaxsemi.core.errors import InputError, located
from jaxsemi.core.formula import Formula

DependsOn = tuple[str, ...] | Callable[..., Any] | None
Symmetries = tuple[tuple[str, ...], ...]


@dataclass(frozen=True)
class Constraint:
    """Partial independence, invariance under a group, both or neither. It is hashable.

    Args:
        order: p, the number of lags.
        depends_on: B(x), as formulas or a JAX function of the lags. The law depends on the lags
            only through it: `()` means independent innovations, and None no constraint.
        symmetries: generators of the group, each as the image of (x1, …, xp, e).

    >>> conditions, signs = Constraint(1, symmetries=(("-x1", "-e"),)).fold(np.array([[-2.0], [3]]))
    >>> conditions.tolist(), signs.tolist()
    ([[2.0, 3.0]], [-1.0, 1.0])
    """

    order: int
    depends_on: DependsOn = None
    symmetries: Symmetries = ()

    def __post_init__(self) -> None:
        with located("depends_on"):
            if not np.isfinite(self._probe(np.eye(self.order))).any(axis=1).all():
                raise InputError("it is nowhere finite")
        with located("symmetries"):
            for matrix in self._generators if self.depends_on else ():
                self._check_compatible(matrix)
            _ = self.has_flip

    @classmethod
    def symmetric(cls, order: int, depends_on: DependsOn = None) -> "Constraint":
        """The flip, (x, e) → (x, −e): given the lags, the innovation is symmetric."""
        return cls(order, depends_on, ((*lag_names(order), "-e"),))

    @property
    def is_empty(self) -> bool:
        return self.depends_on is None and len(self.signs) == 1

    @property
    def signs(self) -> np.ndarray:
        """sⱼ, for each element of the group."""
        return self._group[1]

    @cached_property
    def dimension(self) -> int:
        """q, the number of components of b."""
        return len(self._probe(np.eye(self.order)))

    @cached_property
    def has_flip(self) -> bool:
        """Whether some element fixes b and negates the innovation."""
        unmoved = self._probe(np.eye(self.order))
        negating = self._group[0][self.signs < 0]
        return any(np.allclose(self._probe(a), unmoved, equal_nan=True) for a in negating)

    def fold(self, lags: Table) -> tuple[Table, Table]:
        """b as (q, n), and the sign for each row's residual and D.

        Each row moves to the point of its orbit whose B(Aⱼx) is lexicographically largest. Rows
        then meet there as often as the process visits them, which weights each Aⱼx by the
        stationary density. A plain average over the group would be right only if that density
        were invariant too.
        """
        xp, (matrices, signs) = namespace(lags), self._group
        moving = np.unique(matrices.round(9), axis=0)
        if len(moving) == 1 or not self.dimension:
            return self._conditions(list(lags.T)), xp.ones(len(lags))
        product = matmul if is_traced(lags) else np.matmul
        images = self._conditions(list(product(matrices.transpose(1, 0, 2), lags.T)))
        leading, largest = xp.ones(images.shape[1:], bool), []
        for component in images:
            largest.append(xp.max(xp.where(leading, component, -np.inf), axis=0))
            leading &= component == largest[-1]
        chosen = xp.asarray(signs)[xp.argmax(leading, axis=0)]
        return xp.stack(largest), xp.ones(len(lags)) if self.has_flip else chosen

    def _conditions(self, lags: Sequence[Table]) -> Table:
        """B(x), with its components along the first axis."""
        xp, shape = namespace(lags), np.shape(lags[0])
        if self.depends_on is None:
            return xp.stack(lags)
        if callable(self.depends_on):
            values = xp.asarray(evaluate(self.depends_on, lags))
            return xp.moveaxis(values.reshape(*shape, -1), -1, 0)
        formulas = [Formula.parse(text, lag_names(self.order)) for text in self.depends_on]
        return xp.asarray([evaluate(formula, lags) for formula in formulas]).reshape(-1, *shape)

    @cached_property
    def _group(self) -> tuple[np.ndarray, np.ndarray]:
        return generate(self.symmetries, self.order)

    @property
    def _generators(self) -> np.ndarray:
        """The matrices of a set that generates the group: `generate` lists those first."""
        moved = self._group[0][1 : 1 + len(self.symmetries)]
        return moved[np.abs(moved - np.eye(self.order)).max(axis=(1, 2)) > 0]

    def _probe(self, matrix: np.ndarray) -> np.ndarray:
        """B(Ax) at fixed, scattered points x."""
        points = np.random.default_rng(0).normal(scale=2, size=(self.order, 4000))
        with jax.core.eval_context():
            return self._conditions(list(matrix @ points))

    def _check_compatible(self, matrix: np.ndarray) -> None:
        before, after = self._probe(np.eye(self.order)), self._probe(matrix)
        if not all(is_function_of(component, before) for component in after):
            raise InputError(
                "the group must map depends_on to a function of itself; "
                "add its images under the group to depends_on"
            )


def is_function_of(values: np.ndarray, conditions: np.ndarray) -> bool:
    """Whether scattered rows that are neighbours in `conditions` are neighbours in `values`."""
    if np.ptp(values) <= 1e-5 * np.abs(values).max():
        return True
    if not len(conditions):
        return False
    from scipy.spatial import KDTree

    def uniform(column: np.ndarray) -> np.ndarray:
        return np.searchsorted(np.sort(column), column) / len(column)

    points, levels = np.column_stack([uniform(c) for c in conditions]), uniform(values)
    # A tree cannot split tied points.
    points += np.random.default_rng(0).uniform(0, 1e-9, points.shape)
    distances, neighbours = KDTree(points).query(points, k=[2])
    return bool(np.abs(levels - levels[neighbours[:, 0]]).mean() < 0.005 + 3 * distances.mean())
