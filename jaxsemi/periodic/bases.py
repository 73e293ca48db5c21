"""Orthonormal bases of L₂[0, 1] (3.1)."""

import math
from abc import abstractmethod
from typing import ClassVar

import jax
import numpy as np

from jaxsemi.core.errors import InputError
from jaxsemi.core.limits import require_memory
from jaxsemi.core.parameters.component import Component
from jaxsemi.core.parameters.functions import FromFunction
from jaxsemi.core.tracing.arrays import ArrayLike, namespace, power_of_two
from jaxsemi.core.tracing.internals import precision

TOLERANCE = 0.01
"""How far an inner product may be from 0 or 1."""


class Basis(Component):
    """Functions φ₁, φ₂, … that are orthonormal and bounded. For your own, define `evaluate`.

    >>> import numpy as np, jaxsemi as js
    >>> class Legendre(js.Basis):
    ...     def evaluate(self, times, count):
    ...         rows = np.polynomial.legendre.legvander(2 * times - 1, count - 1)
    ...         return rows * np.sqrt(2 * np.arange(count) + 1)
    >>> Legendre().evaluate(np.array([1.0]), 2).round(3).tolist()
    [[1.0, 1.732]]
    """

    default_kind: ClassVar[str] = "trigonometric"
    overridable: ClassVar = ("evaluate",)

    @abstractmethod
    def evaluate(self, times: np.ndarray, count: int) -> np.ndarray:
        """φ_j(t) for j ≤ count, with a row for each time."""

    def on_midpoints(self, cells: int, count: int) -> np.ndarray:
        require_table(cells, count)
        return self.evaluate(midpoints(cells), count)

    def flaw(self, cells: int, count: int) -> str | None:
        """The first inner product, as a mean over the cells' midpoints, that is wrong."""
        values = self.on_midpoints(cells, count)
        products = values.T @ values / cells
        wrong = np.argwhere(np.tril(~(np.abs(products - np.eye(count)) <= TOLERANCE)))
        if not len(wrong):
            return None
        j, i = wrong[0]
        return f"the mean of φ_{i + 1}·φ_{j + 1} is {products[i, j]:.3g}, not {int(i == j)}"


class Trigonometric(Basis):
    """1, √2 cos 2πt, √2 sin 2πt, √2 cos 4πt, and so on.

    >>> import numpy as np, jaxsemi as js
    >>> js.Trigonometric().evaluate(np.array([0.0]), 3).round(3).tolist()
    [[1.0, 1.414, 0.0]]
    """

    kind: ClassVar[str] = "trigonometric"

    def evaluate(self, times: np.ndarray, count: int) -> np.ndarray:
        angles = 2 * np.pi * np.outer(times, np.arange(count // 2 + 1))
        waves = np.stack([np.cos(angles), np.sin(angles)]).transpose(0, 2, 1)
        return by_index(waves * wave_norms(count // 2 + 1)[..., None])[:count].T

    def flaw(self, cells: int, count: int) -> str | None:
        return None if 2 * (count // 2) < cells else super().flaw(cells, count)


class Cosine(Basis):
    """1, √2 cos πt, √2 cos 2πt, and so on. It suits a signal whose two ends do not meet.

    >>> import jaxsemi as js
    >>> observation = js.Continuous(periods=100, basis=js.Cosine())
    """

    kind: ClassVar[str] = "cosine"

    def evaluate(self, times: np.ndarray, count: int) -> np.ndarray:
        return np.cos(np.outer(np.mod(times, 1), np.pi * np.arange(count))) * wave_norms(count)[0]

    def flaw(self, cells: int, count: int) -> str | None:
        return None if count <= cells else super().flaw(cells, count)


class Walsh(Basis):
    """Functions with values ±1, of which the j-th changes sign j − 1 times.

    >>> import numpy as np, jaxsemi as js
    >>> js.Walsh().evaluate((np.arange(4) + 0.5) / 4, 3).T.tolist()
    [[1.0, 1.0, 1.0, 1.0], [1.0, 1.0, -1.0, -1.0], [1.0, -1.0, -1.0, 1.0]]
    """

    kind: ClassVar[str] = "walsh"

    def evaluate(self, times: np.ndarray, count: int) -> np.ndarray:
        changes, places = np.arange(count), np.arange(count.bit_length())
        digits = np.floor(np.outer(times, 2.0 ** (places + 1))).astype(int) % 2
        gray_codes = changes ^ (changes >> 1)
        return 1.0 - 2 * (np.bitwise_count((digits @ 2**places)[:, None] & gray_codes) & 1)

    def flaw(self, cells: int, count: int) -> str | None:
        return None if cells % power_of_two(count) == 0 else super().flaw(cells, count)


class BasisOfFunction(Basis, FromFunction):
    """`function(j, t, **parameters)` returns φ_j(t), for j from 1 and an array of t in [0, 1)."""

    inputs: ClassVar[int] = 2

    def evaluate(self, times: np.ndarray, count: int) -> np.ndarray:
        times = np.mod(np.ravel(times), 1)
        with jax.core.eval_context(), precision(True), jax.disable_jit():
            columns = [np.asarray(self.apply(j + 1, times), float) for j in range(count)]
        if any(column.shape not in ((), times.shape) for column in columns):
            raise InputError("the basis function must return one value for each t")
        return np.column_stack(np.broadcast_arrays(times, *columns)[1:])


def require_table(cells: int, count: int) -> None:
    require_memory(
        40 * cells * count,
        f"{count:,} basis functions at {cells:,} points",
        "keep fewer with observation.coefficients, observe less, or use the trigonometric basis",
    )


def midpoints(cells: int) -> np.ndarray:
    """The midpoints of equal cells of [0, 1]."""
    return (np.arange(cells) + 0.5) / cells


def wave_norms(frequencies: int) -> np.ndarray:
    """The factors that make cos 2πkt (row 0) and sin 2πkt (row 1) orthonormal, from k = 0."""
    norms = np.full((2, frequencies), math.sqrt(2))
    norms[:, 0] = 1, 0
    return norms


def by_index(waves: ArrayLike) -> ArrayLike:
    """Rows of cosine and sine terms, as one sequence in the order j = 1, 2, 3, …"""
    # A choice, unlike a transposition, lets the compiler skip the terms that nothing reads.
    xp, rest = namespace(waves), waves.shape[2:]
    place = xp.arange(2 * waves.shape[1]).reshape(-1, 2, *(1 for _ in rest))
    pairs = xp.where((place & 1 == 0) | (place == 1), waves[0, :, None], waves[1, :, None])
    return pairs.reshape(-1, *rest)[1:]


def by_wave(coefficients: ArrayLike) -> ArrayLike:
    """The inverse of `by_index`, for an odd number of coefficients."""
    xp = namespace(coefficients)
    return xp.concatenate([coefficients[:1], xp.zeros(1), coefficients[1:]]).reshape(-1, 2).T


def angular_frequencies(count: int) -> np.ndarray:
    """2π⌊j/2⌋ for j ≤ count."""
    return 2 * np.pi * (np.arange(1, count + 1) // 2)


def quarter_turns(coefficients: ArrayLike, turns: int) -> ArrayLike:
    """An odd number of trigonometric coefficients, with each wave advanced as by a derivative.

    >>> quarter_turns(np.array([5, 1, 2]), 1).tolist()  # cos + 2 sin becomes 2 cos − sin
    [5, 2, -1]
    """
    xp, cosines, sines = namespace(coefficients), coefficients[1::2], coefficients[2::2]
    for _ in range(turns % 4):
        cosines, sines = sines, -cosines
    waves = xp.stack([cosines, sines], 1).reshape(coefficients[1:].shape)
    return xp.concatenate([coefficients[:1], waves])


def wave_means(values: ArrayLike, frequencies: int) -> ArrayLike:
    """The means over the midpoints (the last axis) of values·cos 2πkt, and of values·sin 2πkt."""
    xp, cells = namespace(values), values.shape[-1]
    shift = np.exp(1j * np.pi * np.arange(frequencies) / cells)
    means = xp.conj(xp.fft.rfft(values)[..., :frequencies]) * shift / cells
    return xp.stack([means.real, means.imag])


def trigonometric_coefficients(values: ArrayLike) -> ArrayLike:
    """The mean of values·φ_j over the cells' midpoints, for every j that the cells resolve."""
    frequencies = (len(values) + 1) // 2
    # Centring first keeps a large mean from leaking into the other terms through rounding.
    mean = values.mean()
    waves = wave_means(values - mean, frequencies) * wave_norms(frequencies)
    return namespace(values).concatenate([mean[None], by_index(waves)[1:]])
