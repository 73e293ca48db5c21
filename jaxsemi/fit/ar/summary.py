"""An autoregression's fit as text."""

from jaxsemi.fit.ar.estimation.estimates import AREstimate, Estimation
from jaxsemi.fit.ar.findings import ARFindings
from jaxsemi.fit.forecast_tables import forecast_text
from jaxsemi.report.columns import aligned
from jaxsemi.report.digits import rounded


def summarise(fit: ARFindings, horizon: int) -> str:
    title = f"Autoregression of order {fit.order} for {fit.process.label}"
    formula = "" if fit.model.linear else f", with mean {fit.model.formula}"
    parts = [
        "\n".join(fit.notes),
        f"{title}{formula}: {fit.observations:,} equations. Standard errors are in brackets.",
        _estimates_table(fit.estimation),
        "\n".join(
            f"Test of {name}: chi-square {test.statistic:.1f} on {test.degrees_of_freedom} degrees "
            f"of freedom, p = {test.p_value:.2g}. The data "
            f"{'contradict' if test.contradicted else 'do not contradict'} it."
            for name, test in fit.tests.items()
        ),
        "\n".join(fit.checks.sentences(*_advice(fit))),
        "\n".join(f"Warning: {warning}" for warning in fit.warnings),
    ]
    if fit.without_drivers:
        them = "that row" if len(fit.drivers) == 1 else "those rows"
        parts += [f"Without {them}: {len(fit.without_drivers.ends):,} equations."]
        parts += [_estimates_table(fit.without_drivers)]
    if horizon and fit.can_forecast:
        name = fit.process.series.value_name
        parts += [f"Forecasts of {name} by {fit.preferred}, with 95% intervals:"]
        parts += [forecast_text(fit.forecast(horizon))]
    return "\n\n".join(filter(None, parts))


def _advice(fit: ARFindings) -> tuple[str, str]:
    """For leftover correlation, and for a variance that changes."""
    correlated = "try a higher --order, or `fit periodic` for a season"
    changing, process = "forecast intervals may be too wide or too narrow", fit.process
    if not process.transform.logarithmic and process.series.values.min() > 0:
        name = "log-diff" if process.transform.differences else "log"
        changing += f", and --transform {name} may help"
    return correlated, changing


def _estimates_table(estimation: Estimation) -> str:
    columns = [_column(estimate) for estimate in estimation.estimates.values()]
    labels = dict.fromkeys(label for column in sorted(columns, key=len)[::-1] for label in column)
    rows = [[label, *(column.get(label, "none") for column in columns)] for label in labels]
    return aligned([["", *estimation.estimates], *rows])


def _column(estimate: AREstimate) -> dict[str, str]:
    rows = zip(estimate.names, estimate.values, estimate.standard_errors, strict=True)
    pairs = {name: (value, error) for name, value, error in rows}
    if estimate.mean:
        pairs["mean"] = estimate.mean
    column = {
        name: "{} ({})".format(*(rounded(x, pair[1], 3) for x in pair))
        for name, pair in pairs.items()
    }
    return column | {"innovation variance": f"{estimate.innovation_variance:.4g}"}
