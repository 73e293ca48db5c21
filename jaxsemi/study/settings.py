"""A config's `[tune]` and `[solve]` tables. They change no replication."""

from typing import Any, Literal

from jaxsemi.core.errors import InputError
from jaxsemi.core.parameters.component import Component, parameter

declare = parameter
"""Its name inside a class that has a field called `parameter`."""


class Tuning(Component):
    """What `tune` moves, and to what end.

    >>> import jaxsemi as js
    >>> js.load("tune-shrinkage").tune.parameters
    ('estimators.tuned.shrinkage',)
    """

    estimator: str | None = parameter(
        None, help="Whose measure is tuned; by default the one that the parameters are in."
    )
    parameters: tuple[str, ...] = parameter(
        (), help="Paths of the reals to tune. A path may also name a vector, or a whole pytree."
    )
    measure: str | None = parameter(None, help="Any measure that is a mean; by default the risk.")
    maximise: bool | None = parameter(
        None, help="By default only `coverage` and `rejection_rate` are made large."
    )
    objective: Literal["mean", "worst"] = parameter(
        "mean", help="The mean or the worst of the measure over the grid's cells."
    )
    prior: tuple[float, ...] = parameter(
        (), "[0, inf)", "A weight for each cell in that mean; by default they are equal."
    )
    per_cell: bool | tuple[str, ...] = parameter(
        False, help="Tune each cell apart; or with a list of grid paths, each of their values."
    )
    adversary: tuple[str, ...] = parameter(
        (), help="Paths that are moved to raise the risk, as in the least favourable noise (1.5)."
    )
    constraints: tuple[str, ...] = parameter(
        (),
        help="Bounds on other measures, such as `coverage >= 0.95`; or inequalities that the "
        "adversary keeps, such as `diffusion**2 + jump_scale**2 <= 0.5` (2.4).",
    )
    bounds: dict[str, tuple[float, ...]] = parameter(
        {}, "[-inf, inf]", "[low, high] for any of these paths, to narrow its own range."
    )
    steps: int | None = parameter(
        None, "[1, 1e7]", "By default at most 200 in a descent, and 4000 to train a pytree."
    )
    batch: int | None = parameter(
        None,
        "[1, 65536]",
        "A training step's replications in each cell; by default up to 4096 in all.",
    )
    held_out: dict[str, tuple[Any | Component, ...]] = parameter(
        {}, help="Other values for the grid's axes, on which every estimator is then run."
    )

    def __check_init__(self) -> None:
        for path, ends in self.bounds.items():
            if len(ends) != 2 or not ends[0] < ends[1]:
                raise InputError(f"bounds: {path}: expected [low, high], with low below high")
        if len(self.prior) and (self.objective == "worst" or self.per_cell or not any(self.prior)):
            raise InputError("prior: it needs a positive weight, and the mean over all the cells")


class Solving(Component):
    """What `solve` moves, and to what end.

    It is the `[solve]` table of a config.

    >>> import jaxsemi as js
    >>> js.Solving(parameter="n", measure="rejection_rate", target=0.8, bounds=(10, 300)).parameter
    'n'
    """

    parameter: str | None = declare(None, help="The path of the one number to find.")
    measure: str | None = declare(None, help="Any figure of the summary; by default the risk.")
    target: float | None = declare(
        None, help="The value that the measure should reach.", differentiable=False
    )
    bounds: tuple[float, ...] = declare((), help="[low, high], between which to search.")
    estimator: str | None = declare(None, help="By default each that the parameter can move.")
    tolerance: float | None = declare(
        None,
        "(0, inf)",
        "The half-width of the 95% interval to aim for; by default 1% of the answer.",
        differentiable=False,
    )
    replications: int | None = declare(
        None, "[2, 1e7]", "The most at one value; by default 100 times the study's."
    )

    def __check_init__(self) -> None:
        if self.bounds and (len(self.bounds) != 2 or not self.bounds[0] < self.bounds[1]):
            raise InputError("bounds: expected [low, high], with low below high")
