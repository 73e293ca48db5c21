"""Choosing devices, and sizing batches for them."""

import math
import re
from typing import Any

import jax
import jaxlib
from jax.extend.backend import backends

from jaxsemi.core.errors import InputError, unknown
from jaxsemi.core.limits import LONGEST_PLAIN_SUM, cores, host_limit, require_memory
from jaxsemi.core.tracing.arrays import power_of_two

Device = Any

CPU_BATCH_BYTES = 5 * 2**20
"""About a core's share of the cache."""
GPU_BATCH_BYTES = 2**31
"""On an H100, smaller batches are slower, and larger ones gain little."""

CPU_OPTIONS = {
    "xla_cpu_prefer_vector_width": 512,
    # Higher levels take a fifth longer to compile, and run no faster.
    "xla_backend_optimization_level": 1,
    # Every core already runs batches of its own.
    "xla_disable_hlo_passes": "cpu-parallel-task-assigner",
    # A threaded FFT waits for XLA's other threads. With one on every core, all would wait for ever.
    "xla_cpu_multi_thread_eigen": False,
}


def find_devices(kind: str | None = None) -> list[Device]:
    """All local devices of a kind; with no kind, the GPUs if there are any."""
    if kind not in (None, "cpu", "gpu"):
        raise unknown("device", kind, ("cpu", "gpu"))
    try:
        return jax.local_devices(backend=kind)
    except RuntimeError:
        raise InputError(
            f"JAX finds no {str(kind).upper()} here; use the CPU, or check the NVIDIA driver and "
            "install jaxsemi with its cuda12 or cuda13 extra"
        ) from None


def default_device() -> Device:
    """The one that `jax.default_device` has chosen, or else the first."""
    chosen = jax.default_device.value
    return find_devices(chosen)[0] if isinstance(chosen, str | None) else chosen


def host_devices() -> list[Device]:
    """The CPU; or the accelerators, if `JAX_PLATFORMS` has left JAX with nothing else."""
    return find_devices("cpu" if "cpu" in backends() else None)


def backend_name(device: Device) -> str:
    """Such as "cuda" or "rocm", where a device's own `platform` says only "gpu"."""
    return next(name for name, client in backends().items() if client is device.client)


def describe_devices(devices: list[Device]) -> str:
    """For example `cpu`, or `gpu (2 × NVIDIA H100)`."""
    if devices[0].platform == "cpu":
        return "cpu"
    return f"gpu ({len(devices)} × {devices[0].device_kind})"


def batch_size(footprint: int, replications: int, device: Device) -> int:
    """How many replications to run at once: a power of two, sized for cache or for memory."""
    on_cpu = device.platform == "cpu"
    limit = host_limit() if on_cpu else (device.memory_stats() or {}).get("bytes_limit")
    require_memory(footprint, "one replication", "use less data, or smaller arrays", limit)
    budget = CPU_BATCH_BYTES if on_cpu else min(GPU_BATCH_BYTES, (limit or math.inf) / 8)
    fitting = 2 ** math.floor(math.log2(max(budget / max(footprint, 1), 1)))
    return min(fitting, 256 if on_cpu else 2**16, power_of_two(replications))


def lanes(footprint: int, device: Device) -> int:
    """XLA spreads a small batch poorly over cores, so each core runs batches of its own."""
    fitting = max(2 * host_limit() // max(footprint, 1), 1)
    return min(cores(), fitting) if device.platform == "cpu" else 1


def short_run_options() -> dict[str, Any]:
    """For the code of a short run, which takes longer to compile than to run."""
    # Its executables are compiled side by side already.
    options: dict[str, Any] = {"xla_cpu_parallel_codegen_split_count": max(cores() // 4, 1)}
    if jaxlib.__version__.startswith("0.10."):  # Its older code generator is the quicker.
        options["xla_cpu_use_fusion_emitters"] = False
    return options


def compiler_options(
    device: Device, program: jax.stages.Lowered, is_users: bool
) -> dict[str, Any] | None:
    """For a program that runs in `lanes`, less what this release of JAX would get wrong."""
    if device.platform != "cpu":
        return None
    options, text = dict(CPU_OPTIONS), program.as_text()
    # Sums in pairs are slower to compile and to run, and only long ones in float32 need them.
    # Ours run along one axis, and a user's may run along any.
    axes = map(int, set(re.findall(r"[<x](\d+)(?=x[\dx]*f32>)", text)))
    if jax.enable_x64.value or (not is_users and max(axes, default=0) <= LONGEST_PLAIN_SUM):
        options["xla_disable_hlo_passes"] = "cpu-parallel-task-assigner,tree_reduction_rewriter"
    if jax.__version_info__ < (0, 11, 1):  # Its fused sums over long arrays are wrong, or crash.
        options["xla_cpu_experimental_ynn_fusion_type"] = "LIBRARY_FUSION_TYPE_INDIVIDUAL_DOT"
    if jax.__version_info__ < (0, 12, 2) and "atan" in text:
        del options["xla_cpu_prefer_vector_width"]  # Its arctangent of 512 bits is wrong.
    return options
