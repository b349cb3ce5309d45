"""Holds BLAS to a call's threads."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from rkhs_fast.runtime import machine
from rkhs_fast.runtime.config import get_config
from rkhs_fast.runtime.loading import fork_safe_lock, importing

_OWN_LIMITS = ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")

# BLAS has one limit for the process. It is the least of each thread's innermost block.
_lock = fork_safe_lock()
_wanted: dict[object, tuple[int, int]] = {}
_callers: list[int] = []


@contextmanager
def blas_threads(count: int | None = None) -> Iterator[None]:
    """Hold BLAS to the configured threads, or to `count`, but no more than the caller gave it."""
    block, most, libraries = object(), get_config().thread_count, _libraries()
    with _lock:
        if not _wanted:
            _callers[:] = [library.get_num_threads() for library in libraries]
        _wanted[block] = threading.get_ident(), min(count or most, most)
        _apply()
    try:
        yield
    finally:
        with _lock:
            del _wanted[block]
            _apply()


def blas_thread_count() -> int:
    return min((library.get_num_threads() for library in _libraries()), default=1)


def _apply() -> None:
    innermost = dict(_wanted.values()).values()
    for library, before in zip(_libraries(), _callers, strict=True):
        if (count := min([before, *innermost])) != library.get_num_threads():
            with machine.unpinned():  # this may start threads
                library.set_num_threads(count)


@cache
def _libraries() -> list[Any]:
    with importing():
        import scipy.linalg  # noqa: F401  (loads SciPy's own BLAS, so that it is found)
        from threadpoolctl import ThreadpoolController

    libraries = list(ThreadpoolController().select(user_api="blas").lib_controllers)
    if machine.openmp_pins_threads() and not any(map(os.environ.get, _OWN_LIMITS)):
        with machine.unpinned():  # one that a pinned thread loaded has counted a single core
            for library in libraries:
                if library.get_num_threads() == 1:
                    library.set_num_threads(machine.thread_count())
    return libraries


def _forget_other_threads() -> None:
    """A forked child has none of them, so their blocks would never end."""
    if others := [
        block for block, (thread, _) in _wanted.items() if thread != threading.get_ident()
    ]:
        for block in others:
            del _wanted[block]
        _apply()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_other_threads)
