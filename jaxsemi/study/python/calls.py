"""One replication of plain Python code. Workers run this, so it imports no JAX."""

import copy
import pickle
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from jaxsemi.core.controls import as_vector
from jaxsemi.core.errors import InputError
from jaxsemi.core.user.python import data_and_truth
from jaxsemi.study.python.generators import ESTIMATOR_STREAM, MODEL_STREAM, seed_generators

LONGEST_MESSAGE = 500
SAME_IN_A_ROW = 10
IN_THE_MODEL = "in the model: "


class Outcome(NamedTuple):
    """What a call returned, or what it raised; and its warnings, one a line."""

    value: Any = None
    error: str | None = None
    warnings: str | None = None
    controls: Any = None

    def after(self, earlier: "Outcome") -> "Outcome":
        """With the warnings and control variates of the model that drew its data."""
        lines = filter(None, (earlier.warnings, self.warnings))
        return self._replace(warnings="\n".join(lines) or None, controls=earlier.controls)


class Function(NamedTuple):
    """A user's function, with its parameters' values."""

    name: str
    call: Callable[..., Any]
    takes_rng: bool = False


@dataclass
class PythonCell:
    """The plain Python in one cell. Without a `model`, the data come from JAX."""

    model: Function | None
    estimators: Mapping[str, Function]
    seed: int
    level: float
    optional: tuple[str, ...] | None
    """The measures that may be missing; None if only the model's JAX code can measure."""
    returns_data: bool
    """Whether JAX estimators want them too."""
    uses_controls: bool = True
    raises: bool = False
    """Whether exceptions and warnings take their usual course, as for a debugger."""
    _last_data: bytes | None = b""
    _repeats: int = 0

    def draw(self, replication: int) -> Outcome:
        """Its value is the pair of the data and the truth."""
        model, stream = self.model, (self.seed, replication, MODEL_STREAM)
        assert model is not None
        seed_generators(stream)
        rng = np.random.default_rng(stream)
        before = self._last_data is not None and rng.bit_generator.state
        drawn = self._guarded(lambda: model.call(rng), IN_THE_MODEL)
        if drawn.error is None:
            data, truth, controls = data_and_truth(drawn.value, model.name)
            controls = as_vector(controls) if self.uses_controls else None
            drawn = drawn._replace(value=(data, truth), controls=controls)
            if before:
                self._refuse_constant(data, rng.bit_generator.state != before)
        return drawn

    def estimate(self, name: str, replication: int, drawn: Outcome) -> Outcome:
        """Each estimator has its own copy of the data, and the same random stream."""
        if drawn.error:
            return drawn
        estimator, stream = self.estimators[name], (self.seed, replication, ESTIMATOR_STREAM)
        seed_generators(stream)
        keywords = {"rng": np.random.default_rng(stream)} if estimator.takes_rng else {}
        outcome = self._guarded(lambda: estimator.call(copy.deepcopy(drawn.value[0]), **keywords))
        if outcome.value is None and outcome.error is None:
            outcome = outcome._replace(error="the estimator returned None")
        return outcome.after(drawn)

    def _guarded(self, call: Callable[[], Any], prefix: str = "") -> Outcome:
        if self.raises:
            return Outcome(call())
        value = failure = None
        with warnings.catch_warnings(record=True) as caught:
            try:
                value = call()
            except (Exception, SystemExit) as error:
                failure = prefix + _one_line(error)
        lines = dict.fromkeys(prefix + _one_line(warning.message) for warning in caught)
        return Outcome(value, failure, "\n".join(list(lines)[:10]) or None)

    def _refuse_constant(self, data: Any, used_rng: bool) -> None:
        """Watch the first replications, until they show that the data are random."""
        is_random = used_rng or any(each.takes_rng for each in self.estimators.values())
        pickled = None if is_random else self._guarded(lambda: pickle.dumps(data)).value
        self._last_data = pickled if self._last_data in (b"", pickled) else None
        self._repeats += 1
        if self._last_data and self._repeats == SAME_IN_A_ROW:
            raise InputError(
                "the model does not use its rng, and every replication has the same data; draw "
                "from its first argument, as in rng.normal(size=n), and set no seed of your own"
            )


def _one_line(error: Any) -> str:
    text = " ".join(f"{type(error).__name__}: {error}".split()).removesuffix(":")
    return text[:LONGEST_MESSAGE].encode(errors="replace").decode()
