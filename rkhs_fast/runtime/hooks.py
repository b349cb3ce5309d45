"""The two changes to other libraries that settings need. Each is made once, on first need."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Sized
from typing import Any

from rkhs_fast.runtime.loading import importing


@functools.cache
def carry_into_joblib(wrapper_now: Callable[[], Callable[[Any], Any] | None]) -> None:
    """Pass each joblib task through `wrapper_now()`, asked on the thread that starts the tasks.

    joblib has no hook for this. Its workers outlive a call, and its tasks are made and pickled
    on its own threads, so neither the environment nor an estimator could carry the settings.
    """
    with importing():
        from joblib import Parallel

    usual = Parallel.__call__

    @functools.wraps(usual)
    def call(self: Any, iterable: Any) -> Any:
        if (wrap := wrapper_now()) is None:
            return usual(self, iterable)
        tasks = ((wrap(function), *arguments) for function, *arguments in iterable)
        return usual(self, list(tasks) if isinstance(iterable, Sized) else tasks)

    Parallel.__call__ = call


@functools.cache
def abort_ranks_on_error() -> None:
    """End the whole MPI job when one rank dies of an exception, or the others would wait for it."""
    usual = sys.excepthook

    def report(kind: Any, error: BaseException, traceback: Any) -> None:
        from mpi4py.run import set_abort_status

        usual(kind, error, traceback)
        if not hasattr(sys, "ps1"):  # an interactive session goes on
            set_abort_status(error)

    sys.excepthook = report
