"""Work on other threads and processes, which follows the caller's settings and stops with it."""

from __future__ import annotations

import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from rkhs_fast.runtime import machine
from rkhs_fast.runtime.config import get_config, using
from rkhs_fast.runtime.memory import memory_limit
from rkhs_fast.runtime.progress import Progress, still_working

_POLL_SECONDS = 0.1
_ROWS_WORTH_THREADS, _BYTES_A_ROW = 20_000, 32
_BLAS_THREADS = ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OMP_NUM_THREADS")
_CHILD = """if True:
    import ctypes, pickle, signal, sys
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(1, signal.SIGKILL)  # PR_SET_PDEATHSIG: end when the parent does
    sys.path[:] = pickle.load(sys.stdin.buffer)
    try:
        outcome = pickle.load(sys.stdin.buffer)()
    except Exception as error:
        outcome = error
    pickle.dump(outcome, sys.stdout.buffer, 5)
"""


class _CancelledError(Exception):
    """Unwinds a worker thread whose caller has stopped."""


def on_threads[T](
    work: Callable[[T], object], parts: Sequence[T], workers: int, progress: Progress | None = None
) -> None:
    """Do each part on one of `workers` threads. `progress` counts the parts."""
    config = replace(get_config(), threads=1, progress=False)
    errors, stopped = np.geterr(), threading.Event()

    def check() -> None:
        if stopped.is_set():
            raise _CancelledError

    def run(part: T) -> None:
        with using(config), np.errstate(**errors), Progress("", check=check):
            work(part)

    pool = ThreadPoolExecutor(workers)
    try:
        with machine.unpinned():
            futures = [pool.submit(run, part) for part in parts]
        for future in futures:
            _result_of(future)
            if progress is not None:
                progress.advance()
    finally:
        stopped.set()
        pool.shutdown(cancel_futures=True)


def map_on_threads[T, R](
    work: Callable[[T], R], parts: Sequence[T], rows: int, progress: Progress | None = None
) -> list[R]:
    """Each part's result. A part reads that many `rows`, and few are not worth the threads."""
    results: dict[int, R] = {}

    def run(at: int) -> None:
        results[at] = work(parts[at])

    workers = min(get_config().thread_count, int(memory_limit() / 4 / _BYTES_A_ROW / rows))
    if workers > 1 and rows >= _ROWS_WORTH_THREADS:
        on_threads(run, range(len(parts)), workers, progress)
    else:
        for at in range(len(parts)):
            run(at)
            progress.advance() if progress else still_working()
    return [results[at] for at in range(len(parts))]


def on_a_side_thread[T](work: Callable[[], T], cancel: Callable[[], object] | None = None) -> T:
    """Wait for work that no exception may enter, while Ctrl-C and progress go on working.

    If the wait is cut short, `cancel` ends the work. Without it, the work finishes unseen.
    """
    pool, must_end = ThreadPoolExecutor(1), True
    try:
        return _result_of(pool.submit(work))
    except BaseException:
        must_end = cancel is not None
        if cancel is not None:
            cancel()
        raise
    finally:
        pool.shutdown(wait=must_end)


def in_a_child_process[T](call: Callable[[], T], blas_threads: int) -> T:
    """Make a long native call that only a kill can stop. `call` and its result must pickle."""
    if not sys.executable or getattr(sys, "frozen", False):  # there is no Python to start
        return call()
    threads = dict.fromkeys(_BLAS_THREADS, str(blas_threads))
    with machine.unpinned():
        child: Any = subprocess.Popen(
            [sys.executable, "-P", "-c", _CHILD],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | threads,
        )

    def exchange() -> Any:
        with suppress(EOFError, BrokenPipeError, pickle.UnpicklingError):
            with child.stdin:
                pickle.dump(sys.path, child.stdin)
                pickle.dump(call, child.stdin, 5)
            return pickle.load(child.stdout)
        return RuntimeError(
            f"the process that ran LAPACK ended with the status {child.wait()}: "
            "the system may have run out of memory"
        )

    with child:
        outcome: T = on_a_side_thread(exchange, child.kill)
    if isinstance(outcome, Exception):
        raise outcome
    return outcome


def _result_of[T](future: Future[T]) -> T:
    while wait([future], _POLL_SECONDS).not_done:
        still_working()
    return future.result()
