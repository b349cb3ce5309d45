"""A Gram matrix that is computed tile by tile whenever it is reduced, and never kept."""

from __future__ import annotations

from functools import cache, partial
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rkhs_fast.aliases import Array
from rkhs_fast.data.rows import Pool, stacked
from rkhs_fast.engine import linear
from rkhs_fast.engine.accuracy import DOUBLE
from rkhs_fast.engine.calls import run_sum
from rkhs_fast.engine.orbits import ORBIT
from rkhs_fast.engine.tasks import run_in_batches
from rkhs_fast.kernels import Kernel
from rkhs_fast.kernels.formula import Formula
from rkhs_fast.kernels.geometry import Distance, DotProduct, Frame, NormSum, Stored
from rkhs_fast.runtime.config import Device, Precision, get_config
from rkhs_fast.runtime.loading import cached_property, importing

_SMALLEST = {4: 1e-25, 8: 1e-302}  # by item size: room above underflow for the digits promised


class Gram:
    """K[output, i, j] = formula(rows[i], columns[j]), for each of the formula's outputs.

    Without `columns` the matrix is symmetric, and reductions visit one triangle. The points are
    read again by every reduction, so they must not change while this object is in use.

    Devices work on raw pointers, so every shape is checked here.
    A device is a package with `Tiles`, `store`, and a function that makes the `Job` for each sum.
    """

    def __init__(
        self,
        formula: Formula,
        rows: Pool,
        columns: Pool | None = None,
        *,
        precision: Precision | None = None,
        device: Device | None = None,
    ) -> None:
        rows, columns = _as_readable(rows), None if columns is None else _as_readable(columns)
        if columns is not None:
            _require_shape("the other points", columns, (len(columns), rows.shape[1]))
        config = get_config()
        single = (precision or config.precision) == "single"
        self.dtype: np.dtype[Any] = np.dtype(np.float32 if single else np.float64)
        self.shape = (len(rows), len(rows if columns is None else columns))
        if single or any(isinstance(each, DotProduct | NormSum) for each in formula.geometries):
            _require_no_underflow(
                formula, [rows] if columns is None else [rows, columns], self.dtype
            )
        self._device_name, self._contents = device or config.device, (formula, rows, columns)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_tiles"}

    @property
    def _device(self) -> Any:
        return _device_named(self._device_name)

    @property
    def _is_linear(self) -> bool:
        return self._device_name == "cpu" and linear.is_linear(self._contents[0])

    @cached_property
    def _tiles(self) -> Any:
        """Packed once, for all the sums and products that follow."""
        return self._device.Tiles(*self._contents, self.dtype, exact_zeros=False)

    @classmethod
    def of_kernel(cls, kernel: Kernel, rows: Pool, columns: Pool | None = None) -> Gram:
        """The matrix of a kernel whose bandwidths are numbers."""
        frame = Frame((rows,) if columns is None else (rows, columns))
        return cls(Formula(kernel.expression(frame)), rows, columns)

    @classmethod
    def of_matrices(cls, matrices: Array) -> Gram:
        """Symmetric matrices that are already in memory, one for each output."""
        _require_shape("a stored matrix", matrices[0], (matrices.shape[1],) * 2)
        no_points = np.empty((matrices.shape[1], 0))
        return cls(Formula(*map(Stored, matrices)), no_points, precision="double", device="cpu")

    def store(self, out: NDArray[Any] | None = None) -> NDArray[Any]:
        """Write the first output to `out`, which has this dtype and contiguous rows."""
        if out is None:
            out = np.empty(self.shape, self.dtype)
        _require_shape("the result", out, self.shape)
        if out.dtype != self.dtype or (out.strides[1] != out.itemsize and self.shape[1] > 1):
            raise ValueError(f"the result must have contiguous rows of {self.dtype}")
        tiles = self._device.Tiles(*self._contents, self.dtype, exact_zeros=True)
        self._finite(self._device.store(tiles, out))
        return out

    def multiply(self, vectors: Array) -> Array:
        """Return K @ v for each row v of `vectors`, indexed [output, vector, row]."""
        _require_shape("the coefficients", vectors, (len(vectors), self.shape[1]))
        if self._is_linear:
            return self._finite(linear.multiply(*self._contents, vectors))
        # Powers of two bring any vector into single precision's range, and round nothing.
        _, exponents = np.frexp(np.abs(vectors).max(axis=1, keepdims=True))
        units = np.ldexp(1.0, exponents.clip(-1000, 1000))
        return np.asarray(self._sum("multiply", vectors / units, cut=self.shape[0]) * units)

    def bin_sums(self, edges: NDArray[np.intp], *, diagonal: bool) -> Array:
        """Sum a symmetric matrix between bins of rows, indexed [output, bin, bin].

        Bin b holds rows edges[b] to edges[b + 1], and none is empty. `diagonal` says whether
        the pairs (i, i) count.
        """
        _require_bins(edges, self.shape[0])
        if self._is_linear:
            return self._finite(linear.bin_sums(*self._contents[:2], edges, diagonal))
        upper = self._sum("upper_bin_sums", edges, diagonal)
        return upper + upper.transpose(0, 2, 1)

    def column_sums(self, edges: NDArray[np.intp]) -> Array:
        """Sum a matrix that has `columns` over bins of rows, indexed [output, bin, column]."""
        _require_bins(edges, self.shape[0])
        return self._sum("column_sums", edges, cut=self.shape[1])

    def subset_sums(self, members: NDArray[np.uint8], *, diagonal: bool) -> tuple[Array, Array]:
        """Sum a symmetric matrix over S × S and over S × all rows, indexed [output, subset].

        Row i is in subset s if bit i % 8 of members[i // 8, s] is set.
        """
        _require_shape("the subsets", members, (-(-self.shape[0] // 8), members.shape[1]))
        upper = self._sum("upper_subset_sums", members, diagonal)
        return 2 * upper[..., 0], upper[..., 1]

    def shifted_sums(
        self, sizes: NDArray[np.int64], shifts: NDArray[np.uint8]
    ) -> tuple[Array, Array]:
        """For symmetric outputs K and L, sum K[i, j]·L[p(i), p(j)] over i ≠ j, for many p.

        The rows come in orbits of 48 (see `orbits`), of which the first sizes[o] count. Under
        draw b, p shifts orbit o by shifts[o, b]. Returns a sum for each draw, and both outputs'
        row sums without the diagonal, indexed [output, row].
        """
        _require_shape("the shifts", shifts, (self.shape[0] / ORBIT, shifts.shape[1]))
        _require_shape("the orbits", sizes, shifts.shape[:1])
        _require_within("a shift", shifts, ORBIT)
        sums, length = self._sum("upper_shifted_sums", sizes, shifts), 2 * self.shape[0]
        return 2 * sums[length:], sums[:length].reshape(2, -1)

    @staticmethod
    def permuted_sums(first: Array, second: Array, orders: NDArray[np.int64]) -> Array:
        """Like `shifted_sums`, for stored matrices and any permutations p, the rows of `orders`."""
        _require_shape("the first matrix", first, (orders.shape[1],) * 2)
        _require_shape("the second matrix", second, first.shape)
        _require_within("an order", orders, len(first))
        job = partial(_device_named("cpu").upper_permuted_sums, first, second, orders)
        return np.asarray(2 * run_sum(job))

    def nearest(
        self, offsets: Array, count: int = 1, blur: float = 0.0
    ) -> tuple[Array, NDArray[np.int64]]:
        """Find each row's `count` columns with the least distance + offset, the least first.

        The formula is a bare `Distance` between two samples, in double precision on the CPU.
        Returns the distances (roots, if its power is 2) and the columns, indexed [rank, row].
        `blur` adds up to that much noise to each pair's sum, so that rows break ties differently.
        """
        (distance,) = self._contents[0].geometries
        assert isinstance(distance, Distance)
        _require_shape("the values", offsets, self.shape[1:])
        count = min(count, self.shape[1])
        return self._device.nearest(self._tiles, distance.power == 2, offsets, count, blur)  # type: ignore[no-any-return]

    def _sum(self, reduction: str, *arguments: Any, cut: int | None = None) -> Array:
        """With `cut`, the result's axes from the third on are one, padded beyond that length."""
        recipe = partial(_job, self, reduction, *arguments)
        is_stored = not self._contents[1].shape[1]  # and so quicker to sum than to send or save
        result = run_in_batches(recipe()) if is_stored else run_sum(recipe)
        if cut is not None:
            result = np.ascontiguousarray(result).reshape(*result.shape[:2], -1)[..., :cut]
        return self._finite(result)

    def _finite(self, result: Array) -> Array:
        if not np.isfinite(result).all():
            raise out_of_range("overflows", self.dtype)
        return result


@cache
def _device_named(name: Device) -> Any:
    with importing():
        return import_module(f"rkhs_fast.engine.{name}")  # only now, since Numba is slow to import


def _job(matrix: Gram, reduction: str, *arguments: Any) -> Any:
    return getattr(matrix._device, reduction)(matrix._tiles, *arguments)


def _as_readable(points: Pool) -> Pool:
    if len(points.shape) != 2 or not len(points):
        raise ValueError(f"points must be the rows of a matrix, but have shape {points.shape}")
    return stacked(points) if isinstance(points, np.ndarray) else points


def _require_shape(name: str, array: NDArray[Any] | Pool, shape: tuple[float, ...]) -> None:
    if array.shape != shape:
        raise ValueError(f"{name} must have shape {shape} to fit the points, not {array.shape}")


def _require_within(name: str, indices: NDArray[Any], stop: int) -> None:
    if indices.min() < 0 or indices.max() >= stop:
        raise ValueError(f"{name} must lie from 0 to {stop - 1}")


def _require_bins(edges: NDArray[np.intp], count: int) -> None:
    if edges[0] != 0 or edges[-1] != count or not (edges[1:] > edges[:-1]).all():
        raise ValueError(f"the edges of the bins must rise from 0 to {count}")


def out_of_range(fault: str, dtype: np.dtype[Any] = DOUBLE) -> ValueError:
    """`fault` is "overflows" or "underflows"."""
    return ValueError(
        f"the kernel {fault} {dtype}{' or is undefined' * (fault == 'overflows')} on this data: "
        "rescale the data or the kernel" + ", or use precision='double'" * (dtype != DOUBLE)
    )


def _require_no_underflow(formula: Formula, samples: list[Pool], dtype: np.dtype[Any]) -> None:
    """Overflow shows in the results, but underflow would give zeros in silence."""
    # One point usually settles it, and spares a pass over the data.
    for tried in ([points[:1] for points in samples], samples):
        largest = np.abs(np.hstack([formula.diagonal(points) for points in tried])).max(axis=1)
        if not (is_small := largest < _SMALLEST[dtype.itemsize]).any():
            return
    if largest[is_small].any() or formula.could_be_nonzero(samples)[is_small].any():
        raise out_of_range("underflows", dtype)
