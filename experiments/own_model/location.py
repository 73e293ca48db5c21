"""Three estimators of a centre, when a share of the data comes from a wider normal law."""

import jax
import jax.numpy as jnp

import jaxsemi as js


def contaminated(key, size=100, centre=0.0, share=0.1, spread=5.0):
    noise_key, label_key = jax.random.split(key)
    scale = jnp.where(js.uniform(label_key, (size,)) < share, spread, 1.0)
    return centre + scale * js.normal(noise_key, (size,)), centre


def mean(x):
    return js.Estimate(x.mean(), standard_error=x.std(ddof=1) / len(x) ** 0.5)


def median(x):
    return js.median(x)


def huber(x, corner=js.parameter(1.345, "[0.1, 10]"), steps=10):
    centre = js.median(x)
    limit = corner * 1.4826 * js.median(jnp.abs(x - centre))
    for _ in range(steps):
        centre += jnp.clip(x - centre, -limit, limit).mean()
    pull, inside = jnp.clip(x - centre, -limit, limit), jnp.abs(x - centre) <= limit
    return js.Estimate(centre, standard_error=jnp.sqrt(jnp.sum(pull**2)) / inside.sum())
