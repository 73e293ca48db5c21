"""n·MSE over the asymptotic variance, and coverage, for each autoregression model and estimator.

    python -m experiments.autoregression_table --models M2 M7 --lengths 1000 --replications 20000

A figure is "ok" within its limit, and "near" if it is outside by no more than Monte Carlo error
explains. Further out it is a "FAIL", and the exit status is 1.
"""

import argparse
import math
import os
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import pandas as pd

import jaxsemi as js
from experiments.autoregression_cases import OTHER_LIMITS, OTHERS, REFERENCES, PlainAverages

AIM = 1.10
"""For the sieve one-step at n = 1000, on the reference models."""
OVER_LEAST_SQUARES = {("M1", 1000): 1.04, ("M5", 5000): 0.93}
"""Limits on the sieve one-step's MSE over that of least squares, on the same data."""
STANDARD_ERRORS = 4
OK, NEAR, FAIL = range(3)


class Arm(NamedTuple):
    """An estimator, with what is asked of it."""

    estimator: js.Estimator
    variance: float | None
    """The known asymptotic variance; without one, the computed `bound` stands in."""
    limit: float
    least_coverage: float = 0.91
    may_lack_bound: bool = False


def model_and_constraint(name: str) -> tuple[js.AutoregressionModel, js.OneStep]:
    if name in OTHERS:
        process, constraint = OTHERS[name]
        return js.AutoregressionModel(process), js.OneStep(**constraint)
    study = js.load(REFERENCES[name].config)
    return study.model, study.estimators.get(REFERENCES[name].one_step, js.OneStep())


def arms(name: str, one_step: js.OneStep, length: int, kernel: bool) -> dict[str, Arm]:
    reference = REFERENCES.get(name)
    plain, weighted, bound = reference.variances if reference else (None, None, None)
    own, shared = reference[3:] if reference else (OTHER_LIMITS, OTHER_LIMITS)
    column = int(length >= 5000)
    found = {
        # Under ARCH, rare bursts make up too much of its variance for that to be computed.
        "ls": Arm(js.LeastSquares(), plain, 1.2, may_lack_bound=not reference),
        "wls": Arm(js.WeightedLeastSquares(), weighted, shared[column]),
        "one-step": Arm(one_step, bound, own[column]),
    }
    if kernel and length <= 1000:
        found["wls-kernel"] = Arm(
            js.WeightedLeastSquares(variant="kernel"), weighted, shared[2], 0.9
        )
        by_kernel = js.replace(one_step, {"variant": js.Kernel()})
        found["one-step-kernel"] = Arm(by_kernel, bound, own[2], 0.9)
    return found


def build(name: str, length: int, options: argparse.Namespace) -> tuple[js.Study, dict[str, Arm]]:
    model, one_step = model_and_constraint(name)
    asked = arms(name, one_step, length, not options.no_kernel)
    estimators = {label: arm.estimator for label, arm in asked.items()}
    if (name, length) == ("M9", 1000):
        estimators["plain-averages"] = js.replace(one_step, {"variant": PlainAverages()})
    model = js.replace(model, {"observation.length": length})
    study = js.Study(model, estimators, replications=options.replications, baseline="ls")
    study.program()
    return study, asked


def verdict(figure: pd.Series, least: float = -math.inf, most: float = math.inf) -> int:
    """For a row of the summary. A figure that is missing fails."""
    excess = max(least - figure.value, figure.value - most)
    return OK if excess <= 0 else NEAR if excess <= STANDARD_ERRORS * figure.mcse else FAIL


def judge_arm(arm: Arm, own: pd.DataFrame, is_aimed: bool) -> tuple[str, int]:
    coverage, failures = own.filter(like="coverage[", axis=0), own.loc["failures"]
    verdicts = [verdict(row, arm.least_coverage, 0.98) for _, row in coverage.iterrows()]
    verdicts.append(verdict(failures, most=0.001 * failures.replications))
    counts = (
        f"{100 * coverage.value.min():.1f}-{100 * coverage.value.max():.1f} {failures.value:5.0f}"
    )
    if "bound" not in own.index:
        return f"{'none':>8}{'':23}{counts}", max(verdicts) if arm.may_lack_bound else FAIL
    computed = own.loc["bound"]
    variance = arm.variance or computed.value
    ratio = own.loc["scaled_mse", ["value", "mcse"]] / variance
    verdicts.append(verdict(ratio, 0.85, arm.limit))
    verdicts.append(verdict(computed, 0.99 * variance, 1.01 * variance))
    aim = f"  aim {AIM:.2f}: {(ratio.value - AIM) / ratio.mcse:+.1f} s.e." if is_aimed else ""
    ratios = f"{ratio.value:.3f} ({ratio.mcse:.3f}) {arm.limit:5.2f}"
    return f"{computed.value:8.4f}  {ratios}  {counts}{aim}", max(verdicts)


def judge(
    name: str, length: int, asked: dict[str, Arm], summary: pd.DataFrame
) -> Iterator[tuple[str, int]]:
    """A line of text for each check, and its verdict."""
    figures = summary.set_index(["estimator", "measure"]).sort_index()
    for label, arm in asked.items():
        is_aimed = (label, length) == ("one-step", 1000) and name in REFERENCES
        line, found = judge_arm(arm, figures.loc[label], is_aimed)
        yield f"{label:16}{line}", found
    if limit := OVER_LEAST_SQUARES.get((name, length)):
        ratio = figures.loc["one-step", "risk_ratio"]
        line = f"{'one-step / ls':26}{ratio.value:.3f} ({ratio.mcse:.3f}) {limit:5.2f}"
        yield line, verdict(ratio, most=limit)
    if ("plain-averages", "coverage") in figures.index:
        covered = figures.loc["plain-averages", "coverage"]
        line = f"{'plain-averages':47}{100 * covered.value:.1f}, and must be under 85"
        yield line, verdict(covered, most=0.85)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    names = [*REFERENCES, *OTHERS]
    parser.add_argument("--models", nargs="+", choices=names, default=names)
    parser.add_argument("--lengths", nargs="+", type=int, default=[1000, 5000])
    parser.add_argument("--replications", type=int, default=4000)
    parser.add_argument("--no-kernel", action="store_true", help="leave out the O(n²) variant")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="programs built at once")
    options = parser.parse_args()

    print("     model         n estimator        n·Var∞  ratio (s.e.)  limit   coverage failed")
    cases = [(name, length) for name in options.models for length in options.lengths]
    verdicts = []
    with ThreadPoolExecutor(options.jobs) as pool:
        built = pool.map(lambda case: build(*case, options), cases)
        for (name, length), (study, asked) in zip(cases, built, strict=True):
            for line, found in judge(name, length, asked, study.run().summary):
                print(f"{('ok', 'near', 'FAIL')[found]:5}{name:9}{length:6} {line}", flush=True)
                verdicts.append(found)
    print("{} checks are ok, {} near, and {} fail".format(*map(verdicts.count, (OK, NEAR, FAIL))))
    sys.exit(FAIL in verdicts)


if __name__ == "__main__":
    main()
