"""The memory and the BLAS threads that a solver may use."""

from __future__ import annotations

import os
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import cache
from pathlib import Path
from typing import Any


@cache
def memory_limit() -> float:
    """Bytes that one matrix may take: most of the machine's memory, or of the cgroup's."""
    limits = [float("inf")]
    with suppress(AttributeError, ValueError):
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    with suppress(OSError, ValueError):
        limits.append(int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return 0.7 * min(limits)


def require_memory(needed: float, purpose: str, alternative: str) -> None:
    if needed > memory_limit():
        raise MemoryError(
            f"{purpose} needs {needed / 1e9:.3g} GB, and {memory_limit() / 1e9:.3g} GB can be "
            f"spared: {alternative}"
        )


def blas_threads(count: int | None) -> AbstractContextManager[Any]:
    """Limit BLAS inside a `with` block. None leaves it as it is."""
    return nullcontext() if count is None else _controller().limit(limits=count, user_api="blas")


@cache
def _controller() -> Any:
    import scipy.linalg  # noqa: F401  (loads SciPy's own BLAS, so that it is found)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
