"""`d_risk[path]`: each replication's derivative of the loss, so that its mean has an error bar."""

from collections import OrderedDict
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import PRNGKeyArray

from jaxsemi.core.arrays import Table, is_traced
from jaxsemi.core.errors import InputError, located
from jaxsemi.study.cells import Cell
from jaxsemi.study.trial import Measures, Replicable, Trial

RELATIVE_STEP = 0.1
"""Of the central difference for a parameter that moves a count: far less noisy than its score."""


def real_paths(cell: Cell, paths: Sequence[str]) -> list[str]:
    """The real scalars that some paths name; a vector or a table stands for all of its entries."""
    found = []
    for path in paths:
        with located(path):
            value = cell.get(path)
            if isinstance(value, Mapping):
                found += real_paths(cell, [f"{path}.{name}" for name in value])
            elif not (eqx.is_inexact_array(value) and cell.declaration(path).differentiable):
                raise InputError(
                    f"it cannot be differentiated: it is {value!r}, not a real parameter; "
                    "give it a real value if it takes one, or compare its values in a grid"
                )
            else:
                found += [f"{path}[{i}]" for i in range(len(value))] if value.ndim else [path]
    return list(dict.fromkeys(found))


def prepare_cell(cell: Cell, names: Sequence[str], paths: Sequence[str]) -> Replicable:
    """The cell's trial for the named estimators, with a measure `d_risk[path]` for each path."""

    def trial_at(changes: Mapping[str, Any]) -> Trial:
        moved = cell.replace(changes)
        return Trial.prepare(moved.model, {name: moved.estimators[name] for name in names})

    paths = real_paths(cell, paths)
    discrete = [path for path in paths if cell.declaration(path).discrete]
    smooth = {path: cell.get(path) for path in paths if path not in discrete}
    trial: Replicable = _Pathwise.prepare(trial_at, smooth) if smooth else trial_at({})
    for path in discrete:
        low, high = _either_side(cell, path)
        trial = _Difference(trial, trial_at({path: low}), trial_at({path: high}), high - low, path)
    return trial


def _either_side(cell: Cell, path: str) -> list[Table]:
    value, allowed = cell.get(path), cell.declaration(path).range
    if value == 0:
        raise InputError(f"{path}: it cannot be differentiated at 0")
    ends = value + RELATIVE_STEP * abs(value) * np.array([-1, 1])
    return [end if end in allowed else value for end in ends]


class _Pathwise(eqx.Module):
    """Forward-mode derivatives with the random numbers held fixed.

    The tables are differentiated once, on the host in float64, and each replication pushes
    those tangents through the simulation and the estimators.
    """

    trial: Trial
    tangents: tuple[Table | None, ...]
    """For each of the trial's leaves that moves, its derivatives along a last axis."""
    paths: tuple[str, ...] = eqx.field(static=True)

    @classmethod
    def prepare(cls, trial_at: Callable[..., Trial], point: Mapping[str, Table]) -> "_Pathwise":
        def tables(values: jax.Array) -> tuple[list[Any], Trial]:
            trial = trial_at(dict(zip(point, values, strict=True)))
            leaves = jax.tree.leaves(trial)
            moving = [x if is_traced(x) and eqx.is_inexact_array(x) else None for x in leaves]
            return moving, trial

        with jax.enable_x64(), jax.default_device(jax.devices("cpu")[0]):
            values = jnp.array(list(point.values()))
            tangents, trial = eqx.filter_jacfwd(tables, has_aux=True)(values)
        return jax.device_get(cls(trial, tuple(tangents), tuple(point)))

    def footprint(self) -> int:
        return self.trial.footprint() * (1 + len(self.paths))

    def __call__(self, key: PRNGKeyArray) -> list[Measures]:
        leaves, structure = jax.tree.flatten(self.trial)

        def losses(step: jax.Array) -> tuple[jax.Array, list[Any]]:
            moved = [
                leaf if tangent is None else leaf + jnp.sum(tangent * step, axis=-1)
                for leaf, tangent in zip(leaves, self.tangents, strict=True)
            ]
            measures = jax.tree.unflatten(structure, moved)(key)
            in_order = [OrderedDict(own) for own in measures]
            return jnp.stack([own[self.trial.loss] for own in measures]), in_order

        slopes, measures = jax.jacfwd(losses, has_aux=True)(jnp.zeros(len(self.paths)))
        return [
            {**own, **{f"d_risk[{path}]": slope[i] for i, path in enumerate(self.paths)}}
            for own, slope in zip(measures, slopes, strict=True)
        ]


class _Difference(eqx.Module):
    """A central difference on the same keys."""

    trial: Replicable
    below: Trial
    above: Trial
    distance: Table
    path: str = eqx.field(static=True)

    def footprint(self) -> int:
        return self.trial.footprint() + self.above.footprint()

    def __call__(self, key: PRNGKeyArray) -> list[Measures]:
        loss = self.above.loss
        return [
            own | {f"d_risk[{self.path}]": (above[loss] - below[loss]) / self.distance}
            for own, below, above in zip(
                self.trial(key), self.below(key), self.above(key), strict=True
            )
        ]
