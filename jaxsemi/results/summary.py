"""From replications to figures, each with its Monte Carlo standard error."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from jaxsemi.core.controls import CONTROL, CONTROL_SLOPE, CONTROLLED
from jaxsemi.core.errors import InputError
from jaxsemi.core.limits import cores
from jaxsemi.core.performance import RESTS_ON, EstimandModel, columns_of
from jaxsemi.core.protocols import Estimator, Model, Statistic
from jaxsemi.core.user.code import blaming_user_code
from jaxsemi.results.controls import (
    controlled,
    controlled_mean,
    controlled_pair,
    controls_in,
)
from jaxsemi.results.derived import MissingColumn, own_summary, size_adjusted_power
from jaxsemi.results.outline import Outline
from jaxsemi.results.samples import TEXTS, Arm, Columns, Samples, paired, row_count, successes
from jaxsemi.results.slopes import SLOPE, STEP_ERROR, WEIGHT, slope

FEW = 5
"""A mean is in doubt if so many replications, or 1% if that is fewer, make up most of it."""
MOST_THREADS = 4


class Code(NamedTuple):
    """What the summary needs of a study besides its outline. An opened folder has none of it."""

    cells: Sequence[tuple[Model, Mapping[str, Estimator]]] = ()
    summaries: Mapping[str, Callable[[Any], Any]] = {}
    null_cells: Mapping[int, int] = {}
    """For each cell, its counterpart under the null hypothesis."""


class Row(NamedTuple):
    """One line of the summary."""

    cell: int
    estimator: str
    measure: str
    value: float
    mcse: float
    replications: int


class Summary(NamedTuple):
    """The figures, and for each cell that has any, the reasons to distrust them."""

    rows: list[Row]
    caveats: dict[int, list[str]]


@blaming_user_code()
def summarise(outline: Outline, samples: Samples, code: Code | None = None) -> Summary:
    """Every figure of every cell and estimator that has replications.

    Without the `code`, the figures and caveats that a model works out itself are left out.
    """
    order = {arm: position for position, arm in enumerate(outline.arms())}
    arms, code = [arm for arm in order if arm in samples], code or Code()
    troubles: list[tuple[int, str, Exception]] = []
    figures = (rows_of(outline, samples, arm, code, troubles) for arm in arms)
    if _suits_threads(samples, code):
        with ThreadPoolExecutor(min(cores(), MOST_THREADS)) as pool:
            figures = pool.map(list, figures)  # type: ignore[assignment]
    rows = list(chain.from_iterable(figures))
    rows += _worst_risks(outline, rows)
    rows.sort(key=lambda row: order[row.cell, row.estimator])

    counts = {cell: len(samples[cell, name]["failed"]) for cell, name in arms}
    caveats = {c: list(code.cells[c][0].caveats(counts[c])) if code.cells else [] for c in counts}
    for cell, name in arms:
        caveats[cell] += _carried_by_few(outline, name, successes(samples[cell, name]))
    shown = {row.measure.partition("[")[0] for row in rows} if troubles else ()
    for cell, name, error in troubles:
        # A summary of p-values, say, need not apply to every estimator.
        if not (isinstance(error, MissingColumn) and name in shown):
            caveats[cell].append(f"the summary {name!r} is left out: {error}")
    return Summary(rows, {cell: list(dict.fromkeys(x)) for cell, x in caveats.items() if x})


def _suits_threads(samples: Samples, code: Code) -> bool:
    """Whether the columns are long, and only this package's NumPy code works on them."""
    kinds = {(type(model).summarise, type(model).compare) for model, _ in code.cells}
    is_ours = not code.summaries and kinds <= {(EstimandModel.summarise, EstimandModel.compare)}
    return is_ours and row_count(samples) > 50_000 * len(samples)


def rows_of(
    outline: Outline, samples: Samples, arm: Arm, code: Code, troubles: list[Any]
) -> Iterator[Row]:
    """One arm's figures, the cheapest first. A user's summary that fails joins the `troubles`."""
    cell, name = arm
    model, estimators = code.cells[cell] if code.cells else (None, {})
    sample, total = successes(samples[arm]), len(samples[arm]["failed"])
    count, loss = len(sample["failed"]), outline.loss_in(sample)
    unlisted = {"replication", "failed", WEIGHT, STEP_ERROR, *TEXTS, *outline.unaveraged}
    unlisted |= {CONTROL, CONTROL_SLOPE}
    controls, adjusted = controls_in(samples[arm]), {}
    for measure, values in sample.items():
        stem = measure.partition("[")[0]
        if stem == SLOPE:
            figure = slope(samples[arm], str(loss), measure.removeprefix(stem))
            yield Row(*arm, measure, *figure, count)
        elif not {measure, stem} & unlisted or measure == outline.loss:
            present = _present(values)
            stand_ins = controlled(values, controls) if loss in (measure, stem) else values
            if stand_ins is values:
                yield Row(*arm, measure, *Statistic.mean_of(present), len(present))
            else:
                adjusted[measure] = stand_ins
                yield Row(*arm, measure, *controlled_mean(stand_ins, values.dtype), count)
    if loss in adjusted:
        yield Row(*arm, "plain_risk", *Statistic.mean_of(sample[str(loss)]), count)
    if model is not None and count:
        seen = sample | {CONTROLLED: adjusted[loss]} if loss in adjusted else sample
        for measure, figure in model.summarise(estimators[name], seen).items():
            stem, bracket, rest = measure.partition("[")
            column = sample.get(RESTS_ON.get(stem, stem) + bracket + rest, sample["failed"])
            yield Row(*arm, measure, *figure, len(_present(column)))

    if (null := (code.null_cells.get(cell, -1), name)) in samples:
        null_value, alpha = getattr(model, "null_value", float), 1 - outline.level
        powers = size_adjusted_power(samples[arm], samples[null], alpha, null_value)
        yield from (Row(*arm, measure, *figure, used) for measure, figure, used in powers)
        for suffix, rejections in columns_of(successes(samples[null]), "rejection_rate"):
            given = _present(rejections)
            yield Row(*arm, f"type_1_error{suffix}", *Statistic.mean_of(given), len(given))
    if outline.baseline not in (None, name) and (cell, outline.baseline) in samples:
        baseline = successes(samples[cell, str(outline.baseline)])
        if loss is not None and loss == outline.loss_in(baseline):
            is_whole = count == total == len(samples[cell, str(outline.baseline)]["failed"])
            is_whole &= count == len(baseline["failed"])
            yield from _comparisons(arm, *paired(sample, baseline), loss, model, is_whole)
    for label, function in code.summaries.items() if count else ():
        try:
            with blaming_user_code():
                figures = own_summary(function, sample)
        except (InputError, MissingColumn) as error:  # The replications are not lost for it.
            troubles.append((cell, label, error))
        else:
            yield from (Row(*arm, label + key, *figure, count) for key, figure in figures.items())
    yield Row(*arm, "failures", *Statistic.count_of(total - count, total), count)


def _comparisons(
    arm: Arm, sample: Columns, baseline: Columns, loss: str, model: Model | None, is_whole: bool
) -> Iterator[Row]:
    """If no replication is left out, both losses are regressed on the controls of both."""
    losses = sample[loss], baseline[loss]
    if (missing := np.isnan(losses[0] + losses[1])).any():
        losses = losses[0][~missing], losses[1][~missing]
    elif is_whole:
        losses = controlled_pair(*losses, controls_in(sample), controls_in(baseline))
    figures = {
        "risk_difference": Statistic.mean_of(np.subtract(*losses)),
        "risk_ratio": Statistic.ratio_of_means(*losses),
    }
    if model is not None and len(losses[0]):
        figures |= model.compare(sample, baseline)
    return (Row(*arm, measure, *figure, len(losses[0])) for measure, figure in figures.items())


def _present(values: np.ndarray) -> np.ndarray:
    """A replication that did not fail has NaN only for a measure that may be missing."""
    missing = np.isnan(values)
    return values[~missing] if missing.any() else values


def _carried_by_few(outline: Outline, name: str, sample: Columns) -> Iterator[str]:
    loss = outline.loss_in(sample)
    sizes = abs(_present(sample[loss])) if loss else np.zeros(0)
    few, total = min(FEW, len(sizes) // 100), sizes.sum(dtype=np.float64)
    # A rate of a rare event is no such case: its terms are bounded.
    if few and few * sizes.max() > total / 2 and not np.isin(sizes, (0, 1)).all():
        share = np.partition(sizes, -few)[-few:].sum() / total
        if share > 0.5:
            yield (
                f"{share:.0%} of the mean {loss} of {name!r} comes from {few} of {len(sizes):,} "
                "replications, so that mean and its standard error are unreliable, and may be "
                "infinite; a median or another quantile is safer"
            )


def _worst_risks(outline: Outline, rows: list[Row]) -> list[Row]:
    """The robust risk (1.5). Its row is that of the least favourable cell."""
    if not outline.worst_over:
        return []
    columns = outline.grid_columns()
    fixed = [values for path, values in columns.items() if path not in outline.worst_over]
    families: dict[tuple[object, ...], list[Row]] = {}
    arms = {(row.cell, row.estimator): row for row in rows if row.measure == "rejection_rate"}
    arms = arms if outline.loss == "mse" else {}
    arms |= {(row.cell, row.estimator): row for row in rows if row.measure == outline.loss}
    for row in arms.values():
        family = (row.estimator, *(values[row.cell] for values in fixed))
        families.setdefault(family, []).append(row)
    pick = np.argmin if outline.loss.partition("[")[0] == "coverage" else np.argmax
    worst = (members[pick([row.value for row in members])] for members in families.values())
    return [row._replace(measure="worst_risk") for row in worst]
