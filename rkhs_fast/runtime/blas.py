"""Holds BLAS to a call's threads."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from rkhs_fast.runtime.config import get_config

# BLAS has one limit for the process. It is the least of each thread's innermost block.
_lock = threading.Lock()
_wanted: dict[object, tuple[int, int]] = {}
_callers: list[int] = []


@contextmanager
def blas_threads(count: int | None = None) -> Iterator[None]:
    """Hold BLAS to the configured threads, or to `count`, but no more than the caller gave it."""
    block, most = object(), get_config().thread_count
    with _lock:
        if not _wanted:
            _callers[:] = [library.get_num_threads() for library in _libraries()]
        _wanted[block] = threading.get_ident(), min(count or most, most)
        _apply()
    try:
        yield
    finally:
        with _lock:
            del _wanted[block]
            _apply()


def _apply() -> None:
    innermost = dict(_wanted.values()).values()
    for library, before in zip(_libraries(), _callers, strict=True):
        if (count := min([before, *innermost])) != library.get_num_threads():
            library.set_num_threads(count)


@cache
def _libraries() -> list[Any]:
    import scipy.linalg  # noqa: F401  (loads SciPy's own BLAS, so that it is found)
    from threadpoolctl import ThreadpoolController

    return list(ThreadpoolController().select(user_api="blas").lib_controllers)
