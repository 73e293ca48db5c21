"""Telling from a sample that an expectation is infinite, or rests on too rare events."""

from collections.abc import Callable

import numpy as np
from jaxtyping import Float

from jaxsemi.autoregression.bounds.samples import FAR, StationarySample
from jaxsemi.autoregression.process import Autoregression
from jaxsemi.noise.laws import Law

TAIL = 100
"""How many of the largest values a tail index is estimated from."""


def is_out_of_reach(
    process: Autoregression,
    samples: list[StationarySample],
    columns: Callable[[StationarySample], np.ndarray],
) -> bool:
    """Whether the samples cannot give E[column²] for one of these columns."""
    squares = np.hstack([sample.chain_squares(columns(sample)) for sample in samples])
    control = np.hstack([sample.chain_squares(sample.innovations) for sample in samples])
    # A column that grows faster than the lags needs more of η than the control's second moment.
    near, far = (abs(columns(sample)).max(axis=1) for sample in (samples[-1], samples[-1].far))
    is_steep = np.any(far > 100 * FAR * near)
    return has_long_tail(squares, control) or bool(is_steep and _has_heavy_law(process, samples))


def _has_heavy_law(process: Autoregression, samples: list[StationarySample]) -> bool:
    """If the shape moves, the draws are tested for a long tail, having no one law to match."""
    if not process.form.shape:
        return lacks_fourth_moment(process.innovations, np.hstack([s.innovations for s in samples]))
    squares = np.hstack([sample.chain_squares(sample.innovations) for sample in samples])
    return has_long_tail(
        np.hstack([s.chain_squares(s.innovations**2) for s in samples])[None], squares
    )


def has_long_tail(values: Float[np.ndarray, "d count"], control: np.ndarray) -> bool:
    """Whether over a tenth of a mean lies beyond the sample, if the tail goes on as a power law.

    What is linear in the control does not count. The share is overstated, most often severalfold.

    >>> uniform, control = np.random.default_rng(0).random((2, 10_000))
    >>> [has_long_tail(uniform[None] ** (-1 / index), control) for index in (1, 3)]
    [True, False]
    """
    centred, control = values - values.mean(axis=1, keepdims=True), control - control.mean()
    left = np.abs(centred - np.outer(centred @ control / (control @ control), control))
    largest = np.partition(left, -TAIL)[:, -TAIL:]
    hill_index = 1 / np.log(largest / largest[:, :1]).mean(axis=1)
    beyond = largest[:, 0] * TAIL ** (1 / hill_index) / np.maximum(hill_index - 1, 1e-9)
    return bool(np.any(beyond > 0.1 * values.sum(axis=1)))


def lacks_fourth_moment(law: Law, standardised: np.ndarray) -> bool:
    """Whether the draws miss the law's by over 3%, as they do for Student's t up to 6 or so."""
    squares = (law.mean() + law.variance() ** 0.5 * standardised) ** 2
    return bool(abs(np.mean(squares**2) / law.fourth_moment() - 1) > 0.03)
