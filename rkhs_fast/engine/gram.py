"""A Gram matrix that is computed tile by tile whenever it is reduced, and never kept."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rkhs_fast.aliases import Array
from rkhs_fast.data.rows import Pool, stacked
from rkhs_fast.engine.checks import (
    finite,
    require_bins,
    require_no_underflow,
    require_shape,
    require_within,
)
from rkhs_fast.engine.device import Device, device_class
from rkhs_fast.engine.orbits import ORBIT
from rkhs_fast.engine.shortcuts import Shortcut
from rkhs_fast.kernels import Kernel
from rkhs_fast.kernels.formula import Formula
from rkhs_fast.kernels.geometry import DotProduct, Frame, NormSum
from rkhs_fast.runtime.config import DeviceName, Precision, get_config
from rkhs_fast.runtime.jobs import run_job
from rkhs_fast.runtime.jobs.descriptions import Description
from rkhs_fast.runtime.jobs.job import Job

_JOB_VERSION = 1
"""Raise it when a device cuts these jobs, or lays out their results, in another way."""


class Gram:
    """K[output, i, j] = formula(rows[i], columns[j]), for each of the formula's outputs.

    Without `columns` the matrix is symmetric, and reductions visit one triangle. The points are
    read again by every reduction, so they must not change while this object is in use.
    """

    def __init__(
        self,
        formula: Formula,
        rows: Pool,
        columns: Pool | None = None,
        *,
        precision: Precision | None = None,
        device: DeviceName | None = None,
    ) -> None:
        rows, columns = _as_readable(rows), None if columns is None else _as_readable(columns)
        if columns is not None:
            require_shape("the other points", columns, (len(columns), rows.shape[1]))
        config = get_config()
        single = (precision or config.precision) == "single"
        self.dtype: np.dtype[Any] = np.dtype(np.float32 if single else np.float64)
        self.shape = (len(rows), len(rows if columns is None else columns))
        if single or any(isinstance(each, DotProduct | NormSum) for each in formula.geometries):
            require_no_underflow(
                formula, [rows] if columns is None else [rows, columns], self.dtype
            )
        self._device_name, self._contents = device or config.device, (formula, rows, columns)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_device"}

    def description(self) -> Description:
        contents = dict(zip(("formula", "rows", "columns"), self._contents, strict=True))
        return Description("gram", contents | {"dtype": self.dtype, "device": self._device_name})

    @cached_property
    def _device(self) -> Device:
        """The points are packed once, for all the sums and products that follow."""
        return device_class(self._device_name)(*self._contents, self.dtype, exact_zeros=False)

    @property
    def _shortcut(self) -> Shortcut | None:
        return Shortcut.of(*self._contents) if self._device_name == "cpu" else None

    @classmethod
    def of_kernel(cls, kernel: Kernel, rows: Pool, columns: Pool | None = None) -> Gram:
        """The matrix of a kernel whose bandwidths are numbers."""
        frame = Frame((rows,) if columns is None else (rows, columns))
        return cls(Formula(kernel.expression(frame)), rows, columns)

    def store(self, out: NDArray[Any] | None = None) -> NDArray[Any]:
        """Write the first output to `out`, which has this dtype and contiguous rows."""
        if out is None:
            out = np.empty(self.shape, self.dtype)
        require_shape("the result", out, self.shape)
        if out.dtype != self.dtype or (out.strides[1] != out.itemsize and self.shape[1] > 1):
            raise ValueError(f"the result must have contiguous rows of {self.dtype}")
        device = device_class(self._device_name)(*self._contents, self.dtype, exact_zeros=True)
        finite(device.store(out), self.dtype)
        return out

    def multiply(self, vectors: Array) -> Array:
        """Return K @ v for each row v of `vectors`, indexed [output, vector, row]."""
        require_shape("the coefficients", vectors, (len(vectors), self.shape[1]))
        if shortcut := self._shortcut:
            return finite(shortcut.multiply(vectors), self.dtype)
        # Powers of two bring any vector into single precision's range, and round nothing.
        _, exponents = np.frexp(np.abs(vectors).max(axis=1, keepdims=True))
        units = np.ldexp(1.0, exponents.clip(-1000, 1000))
        return np.asarray(self._sum("product", _product, vectors / units) * units)

    def bin_sums(self, edges: NDArray[np.intp], *, diagonal: bool) -> Array:
        """Sum a symmetric matrix between bins of rows, indexed [output, bin, bin].

        Bin b holds rows edges[b] to edges[b + 1], and none is empty. `diagonal` says whether
        the pairs (i, i) count.
        """
        require_bins(edges, self.shape[0])
        if shortcut := self._shortcut:
            return finite(shortcut.bin_sums(edges, diagonal), self.dtype)
        upper = self._sum("bin_sums", _bin_sums, edges, diagonal)
        return upper + upper.transpose(0, 2, 1)

    def column_sums(self, edges: NDArray[np.intp]) -> Array:
        """Sum a matrix that has `columns` over bins of rows, indexed [output, bin, column]."""
        require_bins(edges, self.shape[0])
        return self._sum("column_sums", _column_sums, edges)

    def subset_sums(self, members: NDArray[np.uint8], *, diagonal: bool) -> tuple[Array, Array]:
        """Sum a symmetric matrix over S × S and over S × all rows, indexed [output, subset].

        Row i is in subset s if bit i % 8 of members[i // 8, s] is set.
        """
        require_shape("the subsets", members, (-(-self.shape[0] // 8), members.shape[1]))
        upper = self._sum("subset_sums", _subset_sums, members, diagonal)
        return 2 * upper[..., 0], upper[..., 1]

    def shifted_sums(
        self, sizes: NDArray[np.int64], shifts: NDArray[np.uint8]
    ) -> tuple[Array, Array]:
        """For symmetric outputs K and L, sum K[i, j]·L[p(i), p(j)] over i ≠ j, for many p.

        The rows come in orbits of 48 (see `orbits`), of which the first sizes[o] count. Under
        draw b, p shifts orbit o by shifts[o, b]. Returns a sum for each draw, and both outputs'
        row sums without the diagonal, indexed [output, row].
        """
        require_shape("the shifts", shifts, (self.shape[0] / ORBIT, shifts.shape[1]))
        require_shape("the orbits", sizes, shifts.shape[:1])
        require_within("a shift", shifts, ORBIT)
        sums, length = self._sum("shifted_sums", _shifted_sums, sizes, shifts), 2 * self.shape[0]
        return 2 * sums[length:], sums[:length].reshape(2, -1)

    def _sum(self, name: str, make: Callable[..., Job], *inputs: Any) -> Array:
        return finite(run_job(name, _JOB_VERSION, make, self, *inputs), self.dtype)


# Other ranks get a `Gram` with no device, and build its jobs through these.
def _product(matrix: Gram, vectors: Array) -> Job:
    return matrix._device.multiply(vectors)


def _column_sums(matrix: Gram, edges: NDArray[np.intp]) -> Job:
    return matrix._device.column_sums(edges)


def _bin_sums(matrix: Gram, edges: NDArray[np.intp], diagonal: bool) -> Job:
    return matrix._device.upper_bin_sums(edges, diagonal)


def _subset_sums(matrix: Gram, members: NDArray[np.uint8], diagonal: bool) -> Job:
    return matrix._device.upper_subset_sums(members, diagonal)


def _shifted_sums(matrix: Gram, sizes: NDArray[np.int64], shifts: NDArray[np.uint8]) -> Job:
    return matrix._device.upper_shifted_sums(sizes, shifts)


def _as_readable(points: Pool) -> Pool:
    if len(points.shape) != 2 or not len(points):
        raise ValueError(f"points must be the rows of a matrix, but have shape {points.shape}")
    return stacked(points) if isinstance(points, np.ndarray) else points
