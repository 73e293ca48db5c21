"""`tune` for numbers: descents, between which an adversary may answer.

It minimises the largest objective over the adversary's answers so far (an exchange method).
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from jaxsemi.core.errors import InputError, at_key
from jaxsemi.study.tuning import notes
from jaxsemi.study.tuning.leaps import clearly_better
from jaxsemi.study.tuning.limits import LimitedMeasures
from jaxsemi.study.tuning.objective import highest
from jaxsemi.study.tuning.optimisers.constrained import descend_within
from jaxsemi.study.tuning.optimisers.descent import Descent, ScaledObjective, ValueAndGrad, descend
from jaxsemi.study.tuning.problem import Problem
from jaxsemi.study.tuning.result import Found, Visit
from jaxsemi.study.tuning.surface import Surface

MOST_ROUNDS, MOST_LEAPS, STEPS = 10, 3, 200
ANSWERED = 2e-3
"""The search ends when the adversary can raise the objective by no more than this fraction."""


def search(
    problem: Problem, surface: Surface, optimizer: Any, report: Callable[[Visit], object]
) -> Found:
    """The tuned values, on the study's own replications."""
    tuner, opponent, game = problem.tuner, problem.opponent, _Game(problem, surface, report)
    box, steps, measures = tuner.coordinates, problem.study.tune.steps or STEPS, None
    if problem.limits:
        if optimizer is not None:
            raise InputError("optimizer: constraints on measures have their own; leave it out")
        with at_key("tune.constraints"):
            measures = LimitedMeasures(problem.limits, surface, tuner.start)

    def walk(start: np.ndarray) -> Descent:
        if not tuner.paths:
            return Descent(start, game.visit(start), settled=True)
        if measures:
            return descend_within(measures, game.visit, box, start, steps)
        return descend(ScaledObjective(game.visit, box, start), steps, optimizer)

    def lower(start: np.ndarray) -> Descent:
        descent, last = walk(start), start
        for _ in range(MOST_LEAPS if descent.settled and optimizer is None else 0):
            afar = clearly_better(problem, surface, measures, descent.values, game.answers[-1])
            if afar is None or np.array_equal(afar, last):
                break
            descent, last = min(descent, walk(afar), key=lambda x: x.objective.value), afar
        return descent

    descent = game.play(lower)
    limits = measures.on_fresh(descent.values) if measures else []
    against_all = partial(game.against, answers=game.answers)
    remarks = list(notes.on_the_values(problem, descent, game.answers[-1], against_all))
    first, last = opponent.named(game.answers[0]), opponent.named(game.answers[-1])
    return Found(tuner.named(descent.values), first, last, limits, game.visits, remarks)


@dataclass
class _Game:
    """The objective in both sides' values, with the record of the search."""

    problem: Problem
    surface: Surface
    report: Callable[[Visit], object]
    answers: list[np.ndarray] = field(default_factory=list)
    """The adversary's values: first against the start, and last against the tuned values."""
    visits: list[Visit] = field(default_factory=list)

    def play(self, lower: Callable[[np.ndarray], Descent]) -> Descent:
        """Take turns, until the adversary has no better answer."""
        values = self.problem.tuner.start
        self._answer(values)
        for _ in range(MOST_ROUNDS):
            descent = lower(values)
            values, reached = descent.values, descent.objective.value
            if not (self.problem.adversary and len(values)):
                return descent
            self._answer(values)
            if self.against(values, self.answers[-1:]).value <= reached + ANSWERED * abs(reached):
                return descent
        return descent._replace(settled=False)

    def against(self, values: np.ndarray, answers: Sequence[np.ndarray]) -> ValueAndGrad:
        """The largest objective over some answers, with its gradient in the tuned values."""
        top = highest([self._objective(values, answer) for answer in answers])
        return top._replace(gradient=top.gradient[: len(values)])

    def visit(self, values: np.ndarray) -> ValueAndGrad:
        """The same over all the answers so far, as a step of the search."""
        found = self.against(values, self.answers)
        self._record(found, values, self.answers[-1])
        return found

    def _answer(self, values: np.ndarray) -> None:
        def raised(answer: np.ndarray) -> ValueAndGrad:
            found = self._objective(values, answer)
            if not len(values):  # With nothing to tune, the adversary's steps are the search.
                self._record(found, values, answer)
            return found._replace(gradient=found.gradient[len(values) :])

        adversary, start = self.problem.adversary, self.problem.opponent.start
        self.answers.append(adversary.worst(raised, self.answers) if adversary else start)

    def _objective(self, values: np.ndarray, answer: np.ndarray) -> ValueAndGrad:
        moved = np.concatenate([values, answer])
        risks = [self.surface.risk(index, moved) for index in self.problem.counted]
        return self.problem.objective.of(risks)

    def _record(self, found: ValueAndGrad, values: np.ndarray, answer: np.ndarray) -> None:
        problem, turn = self.problem, max(len(self.answers) - 1, 0)
        named = problem.tuner.named(values) | problem.opponent.named(answer)
        self.visits.append(Visit(turn, problem.objective.sign * found.value, named))
        self.report(self.visits[-1])
