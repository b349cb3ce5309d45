"""Runs a command's work under its settings: on one process, or on all of a job's MPI ranks."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable
from typing import Any

from typer import BadParameter, Exit

from rkhs_fast.cli.messages import InputError, tell
from rkhs_fast.runtime import machine
from rkhs_fast.runtime.config import Config, get_config, using

_PAIRS_A_SECOND = 3e10  # on one thread, times the columns and the profile's worth of them
_PROFILE_COLUMNS = 80
_TRIAL_SECONDS, _LONG_SECONDS = 0.3, 10


def run(work: Callable[[], None], mpi: bool = False, **settings: Any) -> None:
    """Under MPI, rank 0 reads, prints and writes. The others only compute for it."""
    try:
        Config(**settings)
    except ValueError as error:
        raise BadParameter(str(error)) from None
    if mpi:
        settings["comm"] = _world()
    elif machine.ranks_in_job() > 1:
        tell("warning: without --mpi, each rank does the whole job by itself")
    with using(**settings):
        try:
            _together(work) if mpi else work()
        except Exception:
            if mpi and settings["comm"].rank:
                raise Exit(1) from None
            raise


def _world() -> Any:
    from rkhs_fast.runtime.jobs.ranks import require_connected, world

    try:
        comm = world()
    except (ImportError, RuntimeError) as error:
        raise InputError(
            "--mpi needs mpi4py and an MPI library, as from `pip install mpi4py mpich`: "
            + str(error).partition("\n")[0]
        ) from None
    try:
        require_connected()
    except RuntimeError as error:
        raise InputError(str(error)) from None
    return comm


def _together(work: Callable[[], None]) -> None:
    from rkhs_fast.runtime.jobs import collective

    @collective
    def command(arguments: list[str]) -> None:
        work()

    try:
        command(sys.argv[1:])
    except ValueError as error:
        raise InputError(str(error)) from None


def announce_if_long(trial: Callable[[int], object], rows: int, n_features: int) -> None:
    """Before a job on all pairs of rows. `trial(step)` does the same for every step-th row."""
    from rkhs_fast.runtime.progress import duration

    guess = (
        rows**2 / 2 * (n_features + _PROFILE_COLUMNS) / _PAIRS_A_SECOND / get_config().thread_count
    )
    if guess < _LONG_SECONDS / 2:
        return
    step = round((guess / _TRIAL_SECONDS) ** 0.5)
    with using(checkpoint=None, progress=False):
        trial(3 * step)  # compiles
        started = time.perf_counter()
        trial(step)
    if (seconds := (time.perf_counter() - started) * step**2) > _LONG_SECONDS:
        tell(
            f"The exact test takes about {duration(seconds)} from start to finish. "
            "--rank 256 approximates it in time linear in the rows, at the same level."
        )
