"""What `fit_ar` does, with statsmodels: choose the order, then least squares, plain and weighted.

As a script, `ar_statsmodels.py FILE FOLDER` does the work of `jaxsemi fit ar`.
"""

import sys
from pathlib import Path

import numpy as np
from numpy.polynomial.legendre import legvander
from statsmodels.regression.linear_model import WLS
from statsmodels.tsa.ar_model import AutoReg, AutoRegResultsWrapper, ar_select_order


def fit(values: np.ndarray, order: int | None) -> tuple[AutoRegResultsWrapper, np.ndarray, float]:
    """Least squares, the weighted estimate with its standard errors, and the largest leverage."""
    if order is None:
        largest = min(int(12 * (len(values) / 100) ** 0.25), 30)
        order = max(ar_select_order(values, largest).ar_lags or [1])
    plain = AutoReg(values, order).fit("HC0")
    lags = [values[order - lag : -lag] for lag in range(1, order + 1)]
    design, response = np.column_stack([np.ones(len(lags[0])), *lags]), values[order:]
    ranks = [2 * (lag.argsort().argsort() + 0.5) / len(lag) - 1 for lag in lags]
    basis = np.column_stack([design[:, 0], *(legvander(rank, 4)[:, 1:] for rank in ranks)])
    smoother, residuals = np.linalg.solve(basis.T @ basis, basis.T), plain.resid
    for _ in range(2):
        logarithms = np.log(residuals**2 + 0.01 * plain.sigma2)
        weighted = WLS(response, design, np.exp(-basis @ (smoother @ logarithms))).fit(
            cov_type="HC0"
        )
        residuals = weighted.resid
    leverage = np.sum(np.linalg.qr(design)[0] ** 2, axis=1).max()
    return plain, np.array([weighted.params, weighted.bse]), leverage


def main(file: str, folder: str) -> None:
    import pandas as pd
    from matplotlib.figure import Figure
    from statsmodels.tsa.stattools import acf

    series = pd.read_csv(file, index_col="time", parse_dates=True)["value"]
    plain, weighted, _ = fit(series.to_numpy(), None)
    forecast = plain.get_prediction(len(series), len(series) + 9).summary_frame()
    print(plain.params, weighted, forecast)
    table = series[-plain.nobs :].to_frame().assign(fitted=plain.fittedvalues, residual=plain.resid)
    table.to_csv(Path(folder, "fitted.csv"))
    figure = Figure(figsize=(10, 6.5), layout="constrained")
    axes = figure.subplot_mosaic("aa;bc")
    axes["a"].plot(series[-320:])
    axes["b"].plot(table.residual[:: 1 + len(table) // 5000], ".")
    axes["c"].bar(range(1, 26), acf(plain.resid, nlags=25)[1:])
    figure.savefig(Path(folder, "fit.png"), dpi=130)


if __name__ == "__main__":
    main(*sys.argv[1:])
