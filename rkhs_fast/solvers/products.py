"""Dense products whose bits do not depend on the number of threads.

BLAS cuts a product differently for each thread count, which changes its rounding. Here the shapes
alone decide the pieces, and each is one single-threaded call.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from rkhs_fast.aliases import Array
from rkhs_fast.runtime.background import on_threads
from rkhs_fast.runtime.blas import blas_threads
from rkhs_fast.runtime.config import get_config

_FLOPS_A_PIECE, _FEWEST_ROWS, _MOST_PIECES = 2e7, 128, 64


def pieces(count: int, flops_each: float, fewest: int = _FEWEST_ROWS) -> list[slice]:
    """Cut a range into parts that are each worth a thread."""
    parts = max(int(min(count * flops_each / _FLOPS_A_PIECE, count / fewest, _MOST_PIECES)), 1)
    step = max(-(-count // (parts + parts % 2 * (parts > 1))), 1)
    return [slice(start, min(start + step, count)) for start in range(0, count, step)]


def in_parallel[T](work: Callable[[T], object], parts: Sequence[T]) -> None:
    """NumPy's products release the GIL. SciPy's BLAS wrappers do not, so they gain nothing here."""
    workers = min(get_config().thread_count, len(parts))
    with blas_threads(1):
        if workers > 1:
            on_threads(work, parts, workers)
        else:
            for part in parts:
                work(part)


def product(left: Array, right: Array) -> Array:
    """left @ right, cut along the result's longer side."""
    result = np.empty((len(left), right.shape[1]))
    if len(left) >= right.shape[1]:
        parts = pieces(len(left), 2 * right.size)
        in_parallel(lambda at: np.matmul(left[at], right, out=result[at]), parts)
    else:
        parts = pieces(right.shape[1], 2 * left.size)
        in_parallel(lambda at: np.matmul(left, right[:, at], out=result[:, at]), parts)
    return result


def scatter(features: Array) -> Array:
    """featuresᵀ·features, for half the work of a product."""
    result = np.empty((features.shape[1],) * 2)

    def fill(at: slice) -> None:
        strip, before = features[:, at], slice(at.start)
        result[at, at], result[at, before] = strip.T @ strip, strip.T @ features[:, before]
        result[before, at] = result[at, before].T

    in_parallel(fill, pieces(len(result), features.size, _FEWEST_ROWS // 2)[::-1])
    return result
