"""Devices work on raw pointers, so everything that reaches one is checked first."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rkhs_fast.aliases import Array
from rkhs_fast.data.rows import Pool
from rkhs_fast.engine.accuracy import DOUBLE
from rkhs_fast.kernels.formula import Formula

_SMALLEST = {4: 1e-25, 8: 1e-302}  # by item size: room above underflow for the digits promised


def require_shape(name: str, array: NDArray[Any] | Pool, shape: tuple[float, ...]) -> None:
    if array.shape != shape:
        raise ValueError(f"{name} must have shape {shape} to fit the points, not {array.shape}")


def require_within(name: str, indices: NDArray[Any], stop: int) -> None:
    if indices.min() < 0 or indices.max() >= stop:
        raise ValueError(f"{name} must lie from 0 to {stop - 1}")


def require_bins(edges: NDArray[np.intp], count: int) -> None:
    if edges[0] != 0 or edges[-1] != count or not (edges[1:] > edges[:-1]).all():
        raise ValueError(f"the edges of the bins must rise from 0 to {count}")


def out_of_range(fault: str, dtype: np.dtype[Any] = DOUBLE) -> ValueError:
    """`fault` is "overflows" or "underflows"."""
    return ValueError(
        f"the kernel {fault} {dtype}{' or is undefined' * (fault == 'overflows')} on this data: "
        "rescale the data or the kernel" + ", or use precision='double'" * (dtype != DOUBLE)
    )


def require_no_underflow(formula: Formula, samples: list[Pool], dtype: np.dtype[Any]) -> None:
    """Overflow shows in the results, but underflow would give zeros in silence."""
    # One point usually settles it, and spares a pass over the data.
    for tried in ([points[:1] for points in samples], samples):
        largest = np.abs(np.hstack([formula.diagonal(points) for points in tried])).max(axis=1)
        if not (is_small := largest < _SMALLEST[dtype.itemsize]).any():
            return
    if largest[is_small].any() or formula.could_be_nonzero(samples)[is_small].any():
        raise out_of_range("underflows", dtype)


def finite(result: Array, dtype: np.dtype[Any] = DOUBLE) -> Array:
    if not np.isfinite(result).all():
        raise out_of_range("overflows", dtype)
    return result
