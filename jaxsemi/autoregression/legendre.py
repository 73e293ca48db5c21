"""The basis Ψ: products of Legendre polynomials in the ranks of the conditioning variables."""

import itertools
from functools import cache

import numpy as np
from jaxtyping import Array, Float

from jaxsemi.core.either import library

MOST_INTERACTING = 3
"""With more variables than this, the basis is additive."""


@cache
def exponents(variables: int, degree: int, joint_degree: int) -> np.ndarray:
    """For each column, its degree in each variable; the constant comes first, then by total.

    A column in one variable has degree up to `degree`; one in two, up to `joint_degree` in all.

    >>> exponents(2, 2, 2).tolist()
    [[0, 0], [1, 0], [0, 1], [2, 0], [0, 2], [1, 1]]
    """
    units = np.eye(variables, dtype=int)
    rows = [np.zeros(variables, int), *(k * unit for k in range(1, degree + 1) for unit in units)]
    if variables <= MOST_INTERACTING:
        for first, second in itertools.combinations(units, 2):
            pairs = itertools.product(range(1, joint_degree), repeat=2)
            rows += [j * first + k * second for j, k in pairs if j + k <= joint_degree]
    return np.array(sorted(rows, key=sum))


def basis(ranks: Float[Array, "q n"], degrees: np.ndarray) -> Float[Array, "k n"]:
    """The columns with these `exponents`, which are orthonormal for independent uniform ranks."""
    if not len(ranks):
        return library(ranks).ones((1, ranks.shape[1]))
    table = _polynomials(2 * ranks - 1, int(degrees.max()))
    # No column has more than two factors, and polynomial 0 of any variable is the constant.
    factors = np.argsort(-degrees, axis=1)[:, :2]
    powers = np.take_along_axis(degrees, factors, axis=1)
    columns = table[powers[:, 0], factors[:, 0]]
    return columns * table[powers[:, 1], factors[:, 1]] if powers[:, 1:].any() else columns


def _polynomials(points: Float[Array, "q n"], degree: int) -> Float[Array, "degree+1 q n"]:
    """√(2k + 1)·Pₖ, by Bonnet's recursion."""
    xp = library(points)
    found = [xp.ones_like(points), points]
    for k in range(1, degree):
        found.append((2 * k + 1) / (k + 1) * points * found[k] - k / (k + 1) * found[k - 1])
    return xp.stack([(2 * k + 1) ** 0.5 * found[k] for k in range(degree + 1)])
