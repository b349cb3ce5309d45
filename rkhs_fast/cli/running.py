"""Runs a command's work under its settings: on one process, or on all of a job's MPI ranks."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

from typer import BadParameter, Exit

from rkhs_fast.cli.printing import tell
from rkhs_fast.runtime import machine
from rkhs_fast.runtime.config import Config, using
from rkhs_fast.tables.messages import InputError


def run(work: Callable[[], Any], mpi: bool = False, **settings: Any) -> Any:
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
            return _together(work) if mpi else work()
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
    require_connected()
    return comm


def _together(work: Callable[[], Any]) -> Any:
    from rkhs_fast.runtime.jobs import collective

    @collective
    def command(arguments: list[str]) -> Any:
        return work()

    return command(sys.argv[1:])
