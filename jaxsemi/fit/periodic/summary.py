"""A periodic fit as a record for `fit.json`, and in words."""

import math
from typing import Any

import numpy as np

from jaxsemi.fit.periodic.estimation.sampling import MOST_HARMONICS
from jaxsemi.fit.periodic.findings import PeriodicFindings
from jaxsemi.report.digits import rounded
from jaxsemi.series.wording import counted, listed, time_name

_ADVICE = (
    "the noise is richer than its model, or there is a second period",
    "the noise's s.d. above is only an average",
)


def record(fit: PeriodicFindings) -> dict[str, Any]:
    """The figures of a fit."""
    smooth, curve = fit.solution.smooth, fit.curve()
    jump_mean, _ = smooth.residuals.removed.mean(fit.solution.sampling)
    ends = fit.cycles[[0, -1]]
    first, last = fit.solution(ends) - fit.solution(ends, trend=False)
    # Where the data leave only isolated phases, no point of the grid need have an estimate.
    estimates = curve.set_index("phase")["estimate"].dropna()
    if estimates.empty:
        estimates = fit.fitted.set_index("phase").eval("fitted - trend")

    def extreme(phase: float) -> dict[str, Any]:
        value = np.mean(estimates[phase])
        return {"phase": phase, "at": fit.period.phase_name(phase), "value": value}

    return {
        "model": "periodic",
        "method": fit.method,
        "period": fit.period.text,
        "search": fit.search and fit.search.record(),
        "observations": len(fit.series),
        "cycles": float(np.ptp(fit.cycles)),
        "level": estimates.mean(),
        "range": estimates.max() - estimates.min(),
        "peak": extreme(estimates.idxmax()),
        "trough": extreme(estimates.idxmin()),
        "trend_change": last - first,
        "harmonics": smooth.curve.columns.harmonics,
        "effective_parameters": smooth.parameters,
        "noise": fit.noise._asdict(),
        "residual_sd": fit.fitted["residual"].std(),
        "skewed": smooth.filtered is not None,
        "residual_checks": fit.checks.record(),
        "jumps": {
            "detected": smooth.residuals.jumps.number,
            "filtered": smooth.residuals.removed.number,
            "added_to_level": fit.solution.unit * jump_mean,
        },
        "phases_without_data": [
            {
                "phases": gap,
                "from": fit.period.phase_name(gap[0]),
                "to": fit.period.phase_name(gap[1]),
            }
            for gap in fit.gaps
        ],
        "held_out": fit.held_out and fit.held_out._asdict(),
        "notes": fit.series.notes,
    }


def describe(fit: PeriodicFindings) -> str:
    """The summary: a line for each finding, then notes."""
    facts, series = record(fit), fit.series
    scale = facts["range"] + fit.noise.total

    def value(number: float) -> str:
        """As many digits as the curve's range calls for, however large the level."""
        return rounded(number, scale, 4)

    modulo = "" if series.times.dated else f", modulo {fit.period.text}"
    level, mean = " over the phases with data" if fit.gaps else "", series.values.mean()
    if facts["skewed"] and not fit.gaps and abs(mean - facts["level"]) > scale / 30:
        level = f" over a cycle; the rows, which crowd at some phases, have the mean {value(mean)}"
    lines = {
        "Data": f"{counted(len(series), 'row')} over {facts['cycles']:,.1f} cycles, "
        f"{series.times.name(0)} to {series.times.name(-1)}",
        **(fit.search.lines() if fit.search else {}),
        "Level": value(facts["level"]) + level,
        "Range": value(facts["range"]),
        "Peak": f"{value(facts['peak']['value'])} at {facts['peak']['at']}{modulo}",
        "Trough": f"{value(facts['trough']['value'])} at {facts['trough']['at']}{modulo}",
        "Trend": f"changes by {value(facts['trend_change'])} from the first row to the last",
        "Noise": _noise(fit, facts),
        "Jumps": _jumps(fit, facts["jumps"]),
        "Held out": _held_out(fit),
    }
    title = f"Periodic fit of {series.value_name}: period {fit.period.text}, method {fit.method}"
    findings = [f"  {name:<10}{text}" for name, text in lines.items()]
    checks = fit.checks.sentences(*_ADVICE)
    return "\n".join([title, *findings, *checks, *_cautions(fit, facts), *fit.series.notes])


def _noise(fit: PeriodicFindings, facts: dict[str, Any]) -> str:
    total, red, white, time = fit.noise
    split = f" (red {red:.3g}, white {white:.3g})" if red and white > red / 20 else ""
    memory = f"correlated over {time:.2g} periods" if red else "uncorrelated"
    parts = [f"s.d. {total:.3g}{split}, {memory}" + (", skewed" if facts["skewed"] else "")]
    if facts["jumps"]["filtered"] and facts["residual_sd"] > 1.02 * total:
        parts.append(
            f"that leaves out the filtered jumps, with which it is {facts['residual_sd']:.3g}"
        )
    if fit.series.errors is not None:
        parts.append(f"the median stated error is {np.median(fit.series.errors):.3g}")
    return "; ".join(parts)


def _jumps(fit: PeriodicFindings, jumps: dict[str, Any]) -> str:
    if not jumps["detected"]:
        return "none"
    time, size, _ = fit.jumps.iloc[0]
    found = f"{jumps['detected']:,}, the largest {size:+.3g} at {time_name(time)}"
    if not jumps["filtered"]:
        return f"{found}; counted as part of the curve"
    share = "all" if jumps["filtered"] == jumps["detected"] else f"{jumps['filtered']:,}"
    added = jumps["added_to_level"]
    mean = f", but for their mean, {added:+.3g}" if added else ""
    return f"{found}; {share} filtered out{mean}"


def _held_out(fit: PeriodicFindings) -> str:
    if fit.held_out is None:
        return "too few cycles to check"
    rmse, trend, shape, trend_shape, _ = fit.held_out
    overall = f"RMSE {rmse:.4g}, against {trend:.4g} for the trend alone"
    if math.isnan(shape):
        return overall
    return f"{overall}; within cycles {shape:.4g}, against {trend_shape:.4g}"


def _cautions(fit: PeriodicFindings, facts: dict[str, Any]) -> list[str]:
    gaps = [f"{gap['from']} to {gap['to']}" for gap in facts["phases_without_data"]]
    cautions = fit.search.cautions() if fit.search else []
    if gaps:
        cautions.append(f"There are no data from {listed(gaps, 7)}: the curve is withheld there.")
    if _adds_little(fit):
        cautions.append("On held-out cycles the curve adds little to the trend; check the period.")
    if facts["cycles"] < 4.5:
        cautions.append("With under five cycles the bands cannot allow for a shape that varies.")
    if facts["harmonics"] == MOST_HARMONICS:
        cautions.append(f"Detail finer than {MOST_HARMONICS} harmonics is not resolved.")
    return cautions


def _adds_little(fit: PeriodicFindings) -> bool:
    """Whether the curve cuts the held-out error by under 1%, and a flat line fits in its band.

    A clear curve in heavy noise passes the first test too.
    """
    check, smooth = fit.held_out, fit.solution.smooth
    phases = fit.curve().dropna()["phase"].to_numpy()
    if check is None or not len(phases):
        return False
    error, without = check.shape_rmse, check.trend_shape_rmse
    if math.isnan(error):
        error, without = check.rmse, check.trend_rmse
    clearest = smooth.filtered or smooth.curve
    centre, (below, above) = clearest(phases, trend=False), clearest.margins(phases, trend=False)
    return error > 0.99 * without and bool(np.max(centre - below) <= np.min(centre + above))
