"""The memory and the cores that this process may use, and refusing what cannot fit."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil

from jaxsemi.core.errors import InputError

PROCESS = Path("/proc/self")
_V1_MEMORY, _V1_QUOTA = "memory.limit_in_bytes", ("cpu.cfs_quota_us", "cpu.cfs_period_us")

LONGEST_PLAIN_SUM = 2**14
"""So many terms can be added one by one in float32, with a relative error of about 10⁻⁶."""


@cache
def host_limit() -> int:
    """The bytes that one table, or one replication, may take: a quarter of the memory."""
    caps = [*_cgroup_limits("memory", "memory.max"), *_cgroup_limits("memory", _V1_MEMORY)]
    return min([psutil.virtual_memory().total, *(cap for (cap,) in caps)]) // 4


@cache
def cores() -> int:
    """How many cores this process may run on, or has the quota of time for."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    quotas = [*_cgroup_limits("cpu", "cpu.max"), *_cgroup_limits("cpu", *_V1_QUOTA)]
    return min([allowed or 1, *(math.ceil(quota / period) for quota, period in quotas)])


def require_memory(needed: float, what: str, advice: str, limit: int | None = None) -> None:
    """Refuse `what` if it needs more bytes than the limit, and say what to change."""
    limit = host_limit() if limit is None else limit
    if needed > limit:
        raise InputError(
            f"{what} would need {needed / 2**30:,.1f} GiB, and the limit here is "
            f"{limit / 2**30:,.1f} GiB; {advice}"
        )


def _cgroup_limits(controller: str, *files: str) -> Iterator[list[int]]:
    """The numbers in these files, for each cgroup that has them. No limit is `max` or -1."""
    with suppress(OSError, ValueError):  # Only Linux has cgroups.
        for folder in _cgroups(controller):
            with suppress(OSError, ValueError):
                words = " ".join((folder / name).read_text() for name in files).split()
                if min(numbers := list(map(int, words))) > 0:
                    yield numbers


def _cgroups(controller: str) -> Iterator[Path]:
    """The folders of this process's cgroup and of those around it, in version 1 or 2."""
    memberships = [line.split(":", 2) for line in (PROCESS / "cgroup").read_text().splitlines()]
    for mount in (PROCESS / "mountinfo").read_text().splitlines():
        _, _, _, root, place, *_, kind, _, options = mount.split(" ")
        if kind == "cgroup2" or (kind == "cgroup" and controller in options.split(",")):
            listed = controller if kind == "cgroup" else ""
            paths = [Path(path) for _, names, path in memberships if listed in names.split(",")]
            for path in paths:
                # A container has its own cgroup mounted as the root.
                inner = path.relative_to(root) if path.is_relative_to(root) else Path()
                yield from (place / level for level in (inner, *inner.parents))
