"""n·MSE over the asymptotic variance, and coverage, for each autoregression model and estimator.

    python -m experiments.autoregression_table --models M2 M7 --lengths 1000 --replications 20000

Each figure is checked against its limit, and the exit status is 1 if one fails. The limits leave
four standard errors at 2000 replications.
"""

import argparse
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


class Arm(NamedTuple):
    """An estimator, with what is asked of it."""

    estimator: js.Estimator
    variance: float | None
    """The known asymptotic variance; without one, the computed `bound` stands in."""
    limit: float
    least_coverage: float = 0.91
    least_ratio: float = 0.85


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
        # Under ARCH, rare bursts make up much of its variance, and most series have none.
        "ls": Arm(js.LeastSquares(), plain, 1.2, least_ratio=0.85 if reference else 0.0),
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


def judge(
    name: str, length: int, asked: dict[str, Arm], summary: pd.DataFrame
) -> Iterator[tuple[str, bool]]:
    """A line of text for each check, and whether it passed."""
    figures = summary.set_index(["estimator", "measure"]).sort_index()
    for label, arm in asked.items():
        own = figures.loc[label]
        computed, coverage = own.value["bound"], own.value.filter(like="coverage[")
        variance = arm.variance or computed
        ratio, error = own.loc["scaled_mse", ["value", "mcse"]] / variance
        failures = int(own.value.get("failures", 0))
        aimed = (label, length) == ("one-step", 1000) and name in REFERENCES
        yield (
            f"{label:16}{computed:8.4f}  {ratio:.3f} ({error:.3f}) {arm.limit:5.2f}  "
            f"{100 * coverage.min():.1f}-{100 * coverage.max():.1f} {failures:5}"
            + (f"  aim {AIM:.2f}: {(ratio - AIM) / error:+.1f} s.e." if aimed else ""),
            arm.least_ratio <= ratio <= arm.limit
            and coverage.between(arm.least_coverage, 0.98).all()
            and abs(computed / variance - 1) < 0.01
            and failures <= 0.001 * own.replications["scaled_mse"],
        )
    if limit := OVER_LEAST_SQUARES.get((name, length)):
        ratio, error = figures.loc[("one-step", "risk_ratio"), ["value", "mcse"]]
        yield f"{'one-step / ls':26}{ratio:.3f} ({error:.3f}) {limit:5.2f}", ratio <= limit
    if ("plain-averages", "coverage") in figures.index:
        covered = figures.value["plain-averages", "coverage"]
        yield f"{'plain-averages':47}{100 * covered:.1f}, and must be under 85", covered < 0.85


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
            for line, passed in judge(name, length, asked, study.run().summary):
                print(f"{'ok' if passed else 'FAIL':5}{name:9}{length:6} {line}", flush=True)
                verdicts.append(passed)
    print(f"{sum(verdicts)} of {len(verdicts)} checks passed")
    sys.exit(not all(verdicts))


if __name__ == "__main__":
    main()
