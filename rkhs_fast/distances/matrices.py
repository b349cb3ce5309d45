"""Gram matrices, stored or as linear operators."""

from __future__ import annotations

import math
from copy import copy
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rkhs_fast.aliases import Data
from rkhs_fast.data.rows import Borrowed, Pool, Rows, stacked
from rkhs_fast.data.samples import as_points
from rkhs_fast.distances.bandwidth import MedianHeuristic
from rkhs_fast.engine import Gram
from rkhs_fast.kernels import Kernel
from rkhs_fast.runtime.config import get_config, using
from rkhs_fast.runtime.jobs import collective
from rkhs_fast.runtime.loading import importing
from rkhs_fast.runtime.memory import require_memory, rows_at_a_time


def gram(
    x: Data, y: Data = None, *, kernel: Kernel | None, out: NDArray[Any] | None = None
) -> NDArray[Any]:
    """Return the matrix K[i, j] = kernel(x[i], y[j]); without `y`, that of `x` with itself.

    A median bandwidth comes from `y` alone, so `gram(test, train)` matches `gram(train)`. The
    result is float64, or float32 in single precision. Time is O(m·n·d), and half that without `y`.

    Args:
        x, y: The samples, as in `mmd`.
        kernel: A kernel or None, as in `resolve_kernel`.
        out: An array of floats to receive the matrix. It may be a memory map.

    >>> from rkhs_fast.kernels import Gaussian
    >>> gram([0, 1], kernel=Gaussian(1.0)).round(4)
    array([[1.    , 0.6065],
           [0.6065, 1.    ]])
    """
    rows, columns = _checked(x, y)
    kernel = MedianHeuristic(rows if columns is None else columns).resolve(kernel)
    matrix = Gram.of_kernel(kernel, rows, columns)
    if out is None:
        require_memory(
            math.prod(matrix.shape) * matrix.dtype.itemsize,
            f"a {matrix.shape[0]:,} × {matrix.shape[1]:,} Gram matrix",
            "use gram_operator, which stores none, or pass a memory map as `out`",
        )
        return matrix.store()
    columns = rows if columns is None else columns
    _require_suitable(out, matrix.shape, rows, columns)
    if out.dtype == matrix.dtype and out.flags.aligned and out.strides[1] == out.itemsize:
        return matrix.store(out)
    step = rows_at_a_time(len(columns))
    for start in range(0, len(rows), step):
        block = slice(start, start + step)
        values = Gram.of_kernel(kernel, rows[block], columns).store()
        if (largest := float(max(values.max(), -values.min()))) > np.finfo(out.dtype).max.item():
            raise ValueError(f"the kernel reaches {largest:.3g}, which overflows out's {out.dtype}")
        out[block] = values
    return out


def gram_operator(x: Data, y: Data = None, *, kernel: Kernel | None) -> Any:
    """Return `gram(x, y)` as a SciPy `LinearOperator` that stores no matrix.

    It keeps the precision and device in force now, and a copy of the points if they fit in memory.
    A product with t vectors takes O(m·n·(d + t)) time and O((m + n)·t) memory, and is float64.

    Args:
        x, y, kernel: As in `gram`.

    >>> from rkhs_fast.kernels import Linear
    >>> gram_operator([1, 2], [3, 4], kernel=Linear()) @ [1.0, 1.0]
    array([ 7., 14.])
    """
    with importing():
        from scipy.sparse.linalg import LinearOperator

    rows, columns = _checked(x, y)
    rows, columns = copy(rows), copy(columns)
    resolved, config = _agreed_kernel(kernel, rows if columns is None else columns), get_config()
    forward, borrowed = Gram.of_kernel(resolved, rows, columns), Borrowed(rows, columns)

    @cache
    def backward() -> Gram:
        with using(precision=config.precision, device=config.device):
            return forward if columns is None else Gram.of_kernel(resolved, columns, rows)

    def product(vectors: NDArray[Any]) -> Any:
        borrowed.require_unchanged()
        return _multiply(forward, vectors)

    def transposed_product(vectors: NDArray[Any]) -> Any:
        borrowed.require_unchanged()
        return _multiply(backward(), vectors)

    return LinearOperator(
        forward.shape,
        matvec=product,
        matmat=product,
        rmatvec=transposed_product,
        rmatmat=transposed_product,
        dtype=np.float64,
    )


def _checked(x: Data, y: Data) -> tuple[Pool, Pool | None]:
    rows, like = as_points(x, "x", in_place=True)
    if y is None or y is x:
        return stacked(rows), None
    return stacked(rows), stacked(as_points(y, "y", like, in_place=True)[0])


@collective
def _agreed_kernel(kernel: Kernel | None, points: Pool) -> Kernel:
    """Ranks on different processors could round a bandwidth differently."""
    return MedianHeuristic(points).resolve(kernel)


def _require_suitable(out: NDArray[Any], shape: tuple[int, int], *inputs: Pool) -> None:
    if not isinstance(out, np.ndarray) or out.dtype.kind != "f":
        found = out.dtype if isinstance(out, np.ndarray) else type(out).__name__
        raise TypeError(f"out must be a NumPy array of floats, not {found}")
    if out.shape != shape:
        raise ValueError(f"out has shape {out.shape}, but the matrix has shape {shape}")
    if not out.flags.writeable:
        raise ValueError("out is read-only")
    arrays = (
        part for each in inputs for part in (each.parts if isinstance(each, Rows) else [each])
    )
    if any(np.may_share_memory(out, points) for points in arrays):
        raise ValueError("out shares memory with the points, which it would overwrite")


@collective
def _multiply(matrix: Gram, vectors: NDArray[Any]) -> Any:
    if np.iscomplexobj(vectors):
        return _multiply(matrix, vectors.real) + 1j * _multiply(matrix, vectors.imag)
    checked, _ = as_points(vectors, "the vector")
    needed = 8 * (4 * matrix.shape[0] + 4 * matrix.shape[1]) * checked.shape[1]
    require_memory(needed, f"a product with {checked.shape[1]} vectors", "take fewer at a time")
    return matrix.multiply(checked.T)[0].T
