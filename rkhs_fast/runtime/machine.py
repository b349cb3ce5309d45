"""This process's share of the machine, as the kernel, the scheduler and the launcher grant it."""

from __future__ import annotations

import ctypes
import math
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from rkhs_fast.runtime.loading import importing

if sys.platform != "win32":
    import resource

_MEMBERSHIP, _CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
_THREADS_GRANTED = ("OMP_NUM_THREADS", "SLURM_CPUS_PER_TASK")
_CORES_ON_NODE = ("SLURM_CPUS_ON_NODE", "NSLOTS", "LSB_DJOB_NUMPROC")
_RANKS_ON_NODE = (
    "OMPI_COMM_WORLD_LOCAL_SIZE",
    "MPI_LOCALNRANKS",
    "LOCAL_WORLD_SIZE",
    "SLURM_STEP_TASKS_PER_NODE",
)
_RANKS_IN_JOB = ("OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS")
_LOCAL_RANK = (
    "LOCAL_RANK",  # first: torchrun may itself be one rank of a launcher below
    "OMPI_COMM_WORLD_LOCAL_RANK",
    "MPI_LOCALRANKID",
    "MV2_COMM_WORLD_LOCAL_RANK",
    "PALS_LOCAL_RANKID",
    "SLURM_LOCALID",  # last: under mpiexec, all ranks on a node may inherit the same one
)
_OPENMP_BINDING = ("OMP_PLACES", "OMP_PROC_BIND", "GOMP_CPU_AFFINITY", "KMP_AFFINITY")
_SPARE_MEMORY = 0.7
_MEMORY_IF_UNKNOWN = 4e9


def cores() -> set[int]:
    """The cores that this process was given, even if OpenMP has since pinned the calling thread."""
    mask = _affinity()
    return _cores_before_pinning(frozenset(mask)) if openmp_pins_threads() else mask


def openmp_pins_threads() -> bool:
    """If so, the thread that loads an OpenMP library is pinned, and so is each one it starts."""
    return any(map(os.environ.get, _OPENMP_BINDING)) and hasattr(os, "sched_setaffinity")


@contextmanager
def unpinned() -> Iterator[None]:
    """Threads and processes that start inside the block may run on all of `cores()`."""
    if not openmp_pins_threads():
        yield
        return
    pinned = _affinity()
    os.sched_setaffinity(0, cores())
    try:
        yield
    finally:
        os.sched_setaffinity(0, pinned)


def _affinity(process: int = 0) -> set[int]:
    if hasattr(os, "sched_getaffinity"):
        with suppress(OSError):
            return os.sched_getaffinity(process)
    return set(range(os.cpu_count() or 1))


@cache
def _cores_before_pinning(mask: frozenset[int]) -> set[int]:
    """The library that pinned a thread to one of its places still lists all the others."""
    found = set(mask)
    with importing():
        from threadpoolctl import ThreadpoolController

    for library in ThreadpoolController().select(user_api="openmp").lib_controllers:
        with suppress(AttributeError):  # places came with OpenMP 4.5
            places = list(_places_of(library.dynlib))
            found = found.union(*places) if mask in places else found
    os.sched_setaffinity(0, mask)  # some libraries pin a thread when it first asks
    return found


def _places_of(openmp: ctypes.CDLL) -> Iterator[set[int]]:
    for place in range(openmp.omp_get_num_places()):
        members = (ctypes.c_int * openmp.omp_get_place_num_procs(place))()
        openmp.omp_get_place_proc_ids(place, members)
        yield set(members)


def thread_count(share: float | None = None) -> int:
    """Threads that crowd no one. `share` is this rank's part of its cores, where that is known."""
    mine, ranks = cores(), ranks_on_node()
    granted = list(_counts_in(_THREADS_GRANTED))
    if share is None:
        # A launcher that binds ranks gives each a mask unlike its own.
        is_shared = ranks > 1 and not granted and mine == _affinity(os.getppid())
        share = len(mine) / ranks if is_shared else len(mine)
    quota = min([_core_quota(), *_counts_in(_CORES_ON_NODE)])
    return max(int(min(share, quota / ranks, *granted)), 1)


def memory_bytes() -> float:
    """Most of this rank's share of the node's memory, under every limit that applies."""
    share = min([_all_memory(), *_scheduled_memory()]) / ranks_on_node()
    return _SPARE_MEMORY * min([share, *_room_under_ulimit()])


def ranks_on_node() -> int:
    return next(_counts_in(_RANKS_ON_NODE), 1)


def ranks_in_job() -> int:
    """How many processes the launcher says that it started."""
    return next(_counts_in(_RANKS_IN_JOB), 1)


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
    limits = [_installed_memory()]
    for folder in _cgroup_folders("memory"):
        for name in "memory.max", "memory.limit_in_bytes":
            with suppress(OSError, ValueError):
                limits.append(int((folder / name).read_text()))
    return min(limits)


def _installed_memory() -> float:
    with suppress(AttributeError, OSError, ValueError):
        if (size := os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")) > 0:
            return size
    if sys.platform == "win32":
        kilobytes = ctypes.c_ulonglong()
        ctypes.windll.kernel32.GetPhysicallyInstalledSystemMemory(ctypes.byref(kilobytes))
        return 1024 * kilobytes.value or _MEMORY_IF_UNKNOWN
    return _size_in("/proc/meminfo", "MemTotal") or _MEMORY_IF_UNKNOWN


def _scheduled_memory() -> Iterator[float]:
    """SLURM's grant for this node, which it may enforce by polling, with no cgroup."""
    yield from (2**20 * size for size in _counts_in(("SLURM_MEM_PER_NODE",)))
    for size in _counts_in(("SLURM_MEM_PER_CPU",)):
        for_ranks = ranks_on_node() * next(_counts_in(("SLURM_CPUS_PER_TASK",)), 1)
        yield 2**20 * size * next(_counts_in(("SLURM_CPUS_ON_NODE",)), for_ranks)


def _room_under_ulimit() -> Iterator[float]:
    """These limits count what the libraries have mapped too, which can be a gigabyte."""
    if sys.platform != "win32":
        for kind, field in (resource.RLIMIT_AS, "VmSize"), (resource.RLIMIT_DATA, "VmData"):
            if (limit := resource.getrlimit(kind)[0]) != resource.RLIM_INFINITY:
                yield max(limit - _size_in("/proc/self/status", field), 0)


def _size_in(path: str, field: str) -> int:
    """The bytes in a line such as "MemTotal: 1024 kB", or 0 if there is none."""
    with suppress(OSError, IndexError):
        return 1024 * int(Path(path).read_bytes().partition(f"{field}:".encode())[2].split()[0])
    return 0


def _cgroup_folders(controller: str) -> Iterator[Path]:
    """This process's cgroup and those above it, in version 1 or 2. Any of them may set a limit."""
    with suppress(OSError):
        for line in _MEMBERSHIP.read_text().splitlines():
            _, controllers, name = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                group = Path(name.lstrip("/"))
                yield from (_CGROUPS / controllers / each for each in (group, *group.parents))
