"""The paper's conditions on the noise, computed for a given one."""

from typing import NamedTuple

import numpy as np

from jaxsemi.core.errors import InputError
from jaxsemi.core.limits import require_memory
from jaxsemi.core.tracing.arrays import on_host
from jaxsemi.periodic.estimators.shrinkage import Shrinkable
from jaxsemi.periodic.simulation.expansion import basis_cells, expand
from jaxsemi.periodic.simulation.variances import Kernels, unit_variances
from jaxsemi.periodic.theory.risks import SignalInNoise, exact_noise


class Conditions(NamedTuple):
    """Each is taken over the observed coefficients j ≤ J.

    >>> import jaxsemi as js
    >>> conditions = js.noise_conditions(js.PeriodicModel())
    >>> bool(conditions.kappa <= conditions.kappa_bound)
    True
    """

    kappa: float
    """The least κ_Q in (1.3) for f in their span: the largest eigenvalue of their covariance."""
    kappa_bound: float
    """The paper's 2σ_Q."""
    l1: float
    """L₁ = Σ|Eξ_j² − σ_Q| (4.8)."""
    l2: float
    """L₂ = the largest variance of Σx_jξ_j² over |x| ≤ 1 (4.9). It needs Π(x⁴)."""


def noise_conditions(model: SignalInNoise) -> Conditions:
    """κ_Q, L₁ and L₂, exactly.

    Args:
        model: a `PeriodicModel` whose noise has closed forms, as `OULevy`, `Levy` and `White` do.

    Returns:
        The constants of (1.3), (4.8) and (4.9), as named fields.

    >>> import numpy as np, jaxsemi as js
    >>> np.round(js.noise_conditions(js.PeriodicModel(noise=js.White(1.0))), 6).tolist()
    [1.0, 2.0, 0.0, 2.0]
    """
    require_conditions(model)
    noise, design = exact_noise(model), model.design()
    variance, kernels = noise.variance(), Kernels.of(noise.reversion, design, design.available)
    covariance = variance * kernels.products(1)
    # Rounded, so that noise with no reversion gives L₁ = 0 and not the sum of rounding errors.
    departures = np.round(unit_variances(noise.reversion, design, design.available) - 1, 14)
    l2 = cumulant = noise.jump_scale**4 * noise.jumps.fourth_cumulant() if noise.has_jumps() else 0
    if np.isfinite(cumulant):
        l2 = _largest(2 * covariance**2 + cumulant / design.periods * kernels.products(2))
    l1 = variance * abs(departures).sum()
    return Conditions(*map(float, (_largest(covariance), 2 * variance, l1, l2)))


def trace_margin(model: SignalInNoise, dimension: int) -> float:
    """l* = tr G − λ_max(G) (3.9), with G the covariance of ξ₁, …, ξ_d given the jumps.

    Args:
        model: a `PeriodicModel` whose noise has closed forms, as `OULevy`, `Levy` and `White` do.
        dimension: d, the number of coefficients that are shrunk.

    Returns:
        l*, which is exact.

    >>> import jaxsemi as js
    >>> round(js.trace_margin(js.PeriodicModel(noise=js.White(1.0)), 20), 6)
    19.0
    """
    noise, design = exact_noise(model), model.design()
    if not 0 < dimension <= design.available:
        raise InputError(f"the dimension must be from 1 to {design.available}, not {dimension}")
    given_jumps = noise.diffusion**2 * Kernels.of(noise.reversion, design, dimension).products(1)
    return float(np.trace(given_jumps) - _largest(given_jumps))


def shrinkage_is_proven(model: SignalInNoise, estimator: Shrinkable) -> bool:
    """Whether the model is among those that Theorem 3.1 covers, with the estimator's bounds."""
    design, noise = model.design(), on_host(model.noise).as_ou_levy()
    # Samples make θ̂ biased, and the proof has it centred on θ.
    if noise is None or design.samples_per_period or estimator.shrinkage != "paper":
        return False
    bounds = estimator.resolved(design)
    norm = expand(model.resolved_signal(), design).tail[0] ** 0.5
    lower, upper = np.array(
        [
            (noise.reversion, bounds.reversion_bound),
            (bounds.variance_floor, noise.diffusion**2),
            (noise.variance(), bounds.noise_bound),
            (norm, bounds.signal_bound),
        ]
    ).T
    has_moments = not noise.has_jumps() or noise.jumps.meets_conditions()
    return has_moments and bool(np.all(lower <= upper * (1 + 1e-9)))


def require_conditions(model: SignalInNoise) -> None:
    design = model.design()
    require_memory(
        100 * design.available * basis_cells(design, exact_noise(model).reversion),
        f"the conditions on {design.available:,} coefficients",
        "lower observation.periods, or keep fewer with observation.coefficients",
    )


def _largest(matrix: np.ndarray) -> float:
    return np.linalg.eigvalsh(matrix)[-1]
