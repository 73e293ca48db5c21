"""A pair of normal laws whose centres, widths and weights move with b, by maximum likelihood.

Score matching is slow to learn modes that drift apart as b moves, since it must find them anew in
each range of b. This family follows them with a few coefficients, out to the rare values of b that
carry most of the information. It is only a candidate: its users keep as much of it as helps.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxsemi.autoregression.algebra.products import gram, matmul
from jaxsemi.autoregression.algebra.solvers import inverse_root
from jaxsemi.autoregression.smoothers.ranks import typical_variance
from jaxsemi.autoregression.smoothers.seldom import seldom
from jaxsemi.autoregression.smoothers.variant import Score

MOST_CONDITIONS = 3
TRIALS = 14
START = np.array([0.7, -0.7, -0.3, -0.45, 0.0])
"""The five roles: two centres, the logarithms of two widths, and the log-odds of the first law."""
RIDGES = np.array([[1e-3, 1, 1, 10, 10]] * 2 + [[0.5, 50, 10, 50, 3]] * 3)
"""For each role, on each kind of feature. A width that grows exponentially needs more evidence."""
MIRRORED = [0, 2]
"""A symmetric pair has one free centre and one free width."""


class MovingMixture:
    """The law of e given b. Each role is linear in a few smooth functions of b.

    Args:
        conditions: b, of which only the first few components are used.
        residuals: e, in any units.
        odd: whether the law must be symmetric.
    """

    def __init__(
        self, conditions: Float[Array, "q n"], residuals: Float[Array, " n"], odd: bool
    ) -> None:
        conditions = conditions[:MOST_CONDITIONS]
        self.centres = conditions.mean(axis=1, keepdims=True)
        self.spreads = jnp.sqrt(typical_variance(conditions - self.centres) + 1e-30)
        self.unit = jnp.sqrt(typical_variance(residuals))[0]
        self.free = MIRRORED if odd else list(range(5))
        self.coefficients = self._fit(self._features(conditions), residuals / self.unit)

    def _fit(
        self, features: Float[Array, "k n"], values: Float[Array, " n"]
    ) -> Float[Array, "roles k n"]:
        """Scoring steps, each cut if it does not climb. Gives the fit without each row in turn."""
        free, count = self.free, len(self.centres)
        ridges = np.repeat(RIDGES[free], [1, *[count] * 4], axis=1).ravel()
        start = np.outer(START[free], np.eye(len(features))[0]).ravel()

        def likelihood(roles: Array) -> Array:
            return _log_density(roles, values).sum()

        def attempt(state: tuple[Array, ...], _: None) -> tuple[tuple[Array, ...], None]:
            best, step, *rest = state
            tried, pull = best + step, ridges * (best + step - start)
            roles = matmul(tried.reshape(len(free), -1), features)
            height, slopes = jax.value_and_grad(likelihood)(roles)
            height -= matmul(pull, tried - start) / 2
            scores = (slopes[:, None] * features).reshape(len(start), -1)
            inverse = gram(inverse_root(gram(scores) + np.diag(ridges)).T)
            accepted = tried, matmul(inverse, scores.sum(axis=1) - pull), height, inverse, slopes
            pairs = zip(accepted, (best, step / 3, *rest), strict=True)
            return tuple(jnp.where(height > rest[0], *pair) for pair in pairs), None

        blanks = np.diag(0 * start), np.zeros((len(free), len(values)))
        first = tuple(jnp.asarray(part, float) for part in (start, 0 * start, -np.inf, *blanks))
        best, _, _, inverse, slopes = jax.lax.scan(attempt, first, length=TRIALS)[0]
        influences = matmul(inverse, (slopes[:, None] * features).reshape(len(start), -1))
        return (best[:, None] - influences).reshape(len(free), len(features), -1)

    def score(
        self, conditions: Float[Array, "q *m n"], errors: Float[Array, "*m n"]
    ) -> Float[Array, "*m n"]:
        """−∂ log f/∂e."""
        return -jax.grad(lambda errors: self.log_density(conditions, errors).sum())(errors)

    def log_density(
        self, conditions: Float[Array, "q *m n"], errors: Float[Array, "*m n"]
    ) -> Float[Array, "*m n"]:
        """log f, up to a constant. Along the last axis, point i has the fit without row i."""
        conditions = conditions[:MOST_CONDITIONS].reshape(len(self.centres), errors.size)
        features = self._features(conditions).reshape(
            -1, errors.size // errors.shape[-1], errors.shape[-1]
        )
        roles = jnp.sum(self.coefficients[:, :, None] * features, axis=1)
        roles = roles.reshape(len(self.free), *errors.shape)
        return _log_density(roles, errors / self.unit) - jnp.log(self.unit)

    def _features(self, conditions: Float[Array, "q m"]) -> Float[Array, "k m"]:
        """1; and for v, a standardised component: v, a step, and two ways to grow on both sides."""
        v = (conditions - self.centres) / self.spreads
        size = jnp.sqrt(1 + v**2)
        return jnp.vstack([jnp.ones(v.shape[1]), v, v / size, size - 1, jnp.log(size)])


def mixture_score(
    conditions: Float[Array, "q n"], scales: Array, odd: bool, z: Array, is_needed: Array
) -> Score:
    """The mixture's score for z = e/scales. It may be left at 0 unless it `is_needed`."""

    def fitted(conditions: Array, scales: Array, z: Array) -> Score:
        mixture = MovingMixture(conditions, scales * z, odd)

        def score(z: Array) -> Array:
            return scales * mixture.score(conditions, scales * z)

        return Score(*jax.jvp(score, (z,), (jnp.ones_like(z),)))

    return seldom(fitted)(is_needed, conditions, scales, z)


def _log_density(
    roles: Float[Array, "free *rows"], values: Float[Array, "*rows"]
) -> Float[Array, "*rows"]:
    def of_normal(centre: Array, logarithm: Array) -> Array:
        logarithm = logarithm.clip(-4, 4)
        return -logarithm - ((values - centre) * jnp.exp(-logarithm)) ** 2 / 2

    if len(roles) == len(MIRRORED):
        centre, width = jnp.unstack(roles)
        return jnp.logaddexp(of_normal(centre, width), of_normal(-centre, width)) - np.log(2)
    *normals, odds = jnp.unstack(roles)
    first, second = of_normal(*normals[::2]), of_normal(*normals[1::2])
    return jnp.logaddexp(first + odds, second) - jax.nn.softplus(odds)
