"""LAPACK's drivers never return to Python midway, so long calls go where Ctrl-C can kill them."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from scipy import linalg

from rkhs_fast.aliases import Array
from rkhs_fast.runtime.background import in_a_child_process
from rkhs_fast.runtime.blas import blas_thread_count
from rkhs_fast.runtime.progress import Progress, expect, seconds_for

_FLOPS_IN_A_SECOND = 1e11
_EIGH_FLOPS = 8  # times the size cubed, at a matrix product's rate


def stoppable(flops: float, driver: Callable[..., Any], /, *arguments: Any, **options: Any) -> Any:
    """Call one of `scipy.linalg`'s functions, on finite arrays that it may overwrite."""
    call = partial(driver, *arguments, check_finite=False, **options)
    if flops < _FLOPS_IN_A_SECOND:
        return call()
    with Progress(f"LAPACK's {driver.__name__}"):
        expect(seconds_for(flops, "cpu"))
        return in_a_child_process(call, blas_thread_count())


def eigh(matrix: Array, **options: Any) -> tuple[Array, Array]:
    """A symmetric matrix's eigenvalues, ascending, and its eigenvectors as columns."""
    values, vectors = stoppable(eigh_flops(len(matrix)), linalg.eigh, matrix, **options)
    return values, vectors


def eigh_flops(size: int) -> float:
    return _EIGH_FLOPS * float(size) ** 3
