"""This process's share of the machine, as the kernel, the scheduler and the launcher grant it."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

_MEMBERSHIP, _CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
_THREADS_GRANTED = ("OMP_NUM_THREADS", "SLURM_CPUS_PER_TASK")
_RANKS_ON_NODE = ("OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS", "SLURM_STEP_TASKS_PER_NODE")
_LOCAL_RANK = (
    "OMPI_COMM_WORLD_LOCAL_RANK",
    "MPI_LOCALRANKID",
    "MV2_COMM_WORLD_LOCAL_RANK",
    "PALS_LOCAL_RANKID",
    "SLURM_LOCALID",  # last: under mpiexec, all ranks on a node may inherit the same one
)
_SPARE_MEMORY = 0.7


def cores(process: int = 0) -> set[int]:
    """The cores that a process may run on."""
    if hasattr(os, "sched_getaffinity"):
        with suppress(OSError):
            return os.sched_getaffinity(process)
    return set(range(os.cpu_count() or 1))


def thread_count(share: float | None = None) -> int:
    """Threads that crowd no one. `share` is this rank's part of its cores, where that is known."""
    mine, ranks = cores(), ranks_on_node()
    granted = list(_counts_in(_THREADS_GRANTED))
    if share is None:
        # A launcher that binds ranks gives each a mask unlike its own.
        is_shared = ranks > 1 and not granted and mine == cores(os.getppid())
        share = len(mine) / ranks if is_shared else len(mine)
    return max(int(min(share, _core_quota() / ranks, *granted)), 1)


def memory_bytes() -> float:
    """Most of the machine's memory or the cgroup's, split between the ranks on this node."""
    return _SPARE_MEMORY * _all_memory() / ranks_on_node()


def ranks_on_node() -> int:
    return next(_counts_in(_RANKS_ON_NODE), 1)


def local_rank() -> int:
    """This rank's number among those on its node."""
    return next(_counts_in(_LOCAL_RANK, least=0), 0)


def _counts_in(variables: tuple[str, ...], least: int = 1) -> Iterator[int]:
    """The first number in each, as in "4", "4,2" or "4(x2)"."""
    for text in filter(None, map(os.environ.get, variables)):
        first = text.partition(",")[0].partition("(")[0].strip()
        if first.isdecimal() and int(first) >= least:
            yield int(first)


@cache
def _core_quota() -> float:
    quotas = [math.inf]
    for folder in _cgroup_folders("cpu"):
        for names in ("cpu.max",), ("cpu.cfs_quota_us", "cpu.cfs_period_us"):
            with suppress(OSError, ValueError):
                allowed, period = " ".join((folder / name).read_text() for name in names).split()
                quotas += [math.ceil(int(allowed) / int(period))] if int(allowed) > 0 else []
    return min(quotas)


@cache
def _all_memory() -> float:
    limits = [math.inf]
    with suppress(AttributeError, ValueError):
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    for folder in _cgroup_folders("memory"):
        for name in "memory.max", "memory.limit_in_bytes":
            with suppress(OSError, ValueError):
                limits.append(int((folder / name).read_text()))
    return min(limits)


def _cgroup_folders(controller: str) -> Iterator[Path]:
    """This process's cgroup and those above it, in version 1 or 2. Any of them may set a limit."""
    with suppress(OSError):
        for line in _MEMBERSHIP.read_text().splitlines():
            _, controllers, name = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                group = Path(name.lstrip("/"))
                yield from (_CGROUPS / controllers / each for each in (group, *group.parents))
