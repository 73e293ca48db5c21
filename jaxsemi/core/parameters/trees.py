"""Parameters that are whole pytrees, such as a network, and the files of their weights."""

import zipfile
from io import BytesIO
from os import PathLike
from typing import Annotated, Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from jaxsemi.core.errors import InputError
from jaxsemi.core.tracing.digests import digest_of
from jaxsemi.core.user.code import user_file

Tree = Annotated[Any, "a pytree of arrays, or the .npz file of its weights"]
"""The annotation that a parameter gets if it is an `eqx.Module`, a JAX array, or holds some."""


def is_tree(value: Any) -> bool:
    """Whether it has weights: real JAX arrays that are no scalars, or any in an `eqx.Module`."""
    if any(map(_is_component, jax.tree.leaves(value, _is_component))):
        return False
    if isinstance(value, eqx.Module):
        return bool(weights_of(value))
    return any(isinstance(x, jax.Array) and x.ndim for x in weights_of(value).values())


def _is_component(value: Any) -> bool:
    """Its parameters are declared one by one."""
    return isinstance(value, eqx.Module) and hasattr(value, "sized_for")


def like(old: Any, new: Any) -> Any:
    """New weights, as an array of the old ones' kind and precision."""
    with jax.enable_x64():
        return jnp.asarray(new, old.dtype) if isinstance(old, jax.Array) else old.dtype.type(new)


def weights_of(tree: Any) -> dict[str, Any]:
    """Its real arrays, by the way to each, such as `.layers[0].bias`."""
    leaves = jax.tree.leaves_with_path(tree)
    return {jax.tree_util.keystr(way) or ".": x for way, x in leaves if eqx.is_inexact_array(x)}


def with_weights(tree: Any, weights: Any) -> Any:
    """The tree with other real arrays, which are in the order of `weights_of`."""
    supply = iter(weights)
    return jax.tree.map(lambda leaf: next(supply) if eqx.is_inexact_array(leaf) else leaf, tree)


def in_short(tree: Any) -> str:
    """How a config names it. The check is the same in either precision."""
    weights = [np.asarray(x, np.float32) for x in weights_of(tree).values()]
    return f"{sum(x.size for x in weights):,} weights, check {digest_of(weights)[:8]}"


def as_file(tree: Any) -> bytes:
    """The weights, in NumPy's `.npz` format."""
    buffer = BytesIO()
    np.savez(buffer, **weights_of(tree))
    return buffer.getvalue()


def resolved(value: Any, tree: Any) -> Any:
    """A new value for a tree: the name of a file stands for that tree with its weights."""
    if not (isinstance(value, str | PathLike) and is_tree(tree)):
        return value
    if value == in_short(tree):
        return tree
    path, wanted = user_file(value), weights_of(tree)
    try:
        with np.load(path) as file:
            stored = dict(file)
    except (OSError, ValueError, TypeError, EOFError, zipfile.BadZipFile):
        raise InputError(f"{str(value)!r} is not a file of weights, as `tune` saves") from None
    for way in {**wanted, **stored}:
        there, here = (getattr(each.get(way), "shape", "missing") for each in (stored, wanted))
        if there != here:
            raise InputError(f"{path} is of another structure: {way} is {there} there, {here} here")
    return with_weights(tree, (like(old, stored[way]) for way, old in wanted.items()))
