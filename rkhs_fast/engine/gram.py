"""A Gram matrix that is computed tile by tile whenever it is reduced, and never kept."""

from __future__ import annotations

from functools import cache, cached_property, partial
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rkhs_fast.aliases import Array
from rkhs_fast.data.rows import Pool
from rkhs_fast.engine import linear
from rkhs_fast.engine.calls import run_sum
from rkhs_fast.engine.tasks import run_in_batches
from rkhs_fast.kernels import Kernel
from rkhs_fast.kernels.formula import Formula
from rkhs_fast.kernels.geometry import Distance, Frame, Stored
from rkhs_fast.runtime.config import Device, Precision, get_config

_SMALLEST_IN_SINGLE = 1e-25  # leaves room above float32's underflow for the digits promised


class Gram:
    """K[output, i, j] = formula(rows[i], columns[j]), for each of the formula's outputs.

    Without `columns` the matrix is symmetric, and reductions visit one triangle. The points are
    read again by every reduction, so they must not change while this object is in use.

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
        config = get_config()
        single = (precision or config.precision) == "single"
        self.dtype: np.dtype[Any] = np.dtype(np.float32 if single else np.float64)
        self.shape = (len(rows), len(rows if columns is None else columns))
        if single:
            _require_single_range(formula, rows, columns)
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
        no_points = np.empty((matrices.shape[1], 0))
        return cls(Formula(*map(Stored, matrices)), no_points, precision="double", device="cpu")

    def store(self, out: NDArray[Any] | None = None) -> NDArray[Any]:
        """Write the first output to `out`, which has this dtype and contiguous rows."""
        if out is None:
            out = np.empty(self.shape, self.dtype)
        tiles = self._device.Tiles(*self._contents, self.dtype, exact_zeros=True)
        self._finite(self._device.store(tiles, out))
        return out

    def multiply(self, vectors: Array) -> Array:
        """Return K @ v for each row v of `vectors`, indexed [output, vector, row]."""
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
        if self._is_linear:
            return self._finite(linear.bin_sums(*self._contents[:2], edges, diagonal))
        upper = self._sum("upper_bin_sums", edges, diagonal)
        return upper + upper.transpose(0, 2, 1)

    def column_sums(self, edges: NDArray[np.intp]) -> Array:
        """Sum a matrix that has `columns` over bins of rows, indexed [output, bin, column]."""
        return self._sum("column_sums", edges, cut=self.shape[1])

    def subset_sums(self, members: NDArray[np.uint8], *, diagonal: bool) -> tuple[Array, Array]:
        """Sum a symmetric matrix over S × S and over S × all rows, indexed [output, subset].

        Row i is in subset s if bit i % 8 of members[i // 8, s] is set.
        """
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
        sums, length = self._sum("upper_shifted_sums", sizes, shifts), 2 * self.shape[0]
        return 2 * sums[length:], sums[:length].reshape(2, -1)

    @staticmethod
    def permuted_sums(first: Array, second: Array, orders: NDArray[np.int64]) -> Array:
        """Like `shifted_sums`, for stored matrices and any permutations p, the rows of `orders`."""
        from rkhs_fast.engine import cpu

        return np.asarray(2 * run_sum(partial(cpu.upper_permuted_sums, first, second, orders)))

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
            advice = " or use precision='double'" if self.dtype == np.float32 else ""
            raise ValueError(
                f"the kernel overflows {self.dtype} or is undefined on this data: "
                f"rescale the data or the kernel{advice}"
            )
        return result


@cache
def _device_named(name: Device) -> Any:
    return import_module(f"rkhs_fast.engine.{name}")  # only now, since Numba is slow to import


def _job(matrix: Gram, reduction: str, *arguments: Any) -> Any:
    return getattr(matrix._device, reduction)(matrix._tiles, *arguments)


def _require_single_range(formula: Formula, *samples: Pool | None) -> None:
    """Overflow shows in the results, but underflow would give zeros in silence."""
    # One point usually settles it, and spares a pass over the data.
    given = [points for points in samples if points is not None]
    for tried in ([points[:1] for points in given], given):
        diagonals = [formula.diagonal(points) for points in tried]
        largest = np.abs(np.hstack(diagonals)).max(axis=1)
        if (largest >= _SMALLEST_IN_SINGLE).all():
            return
    if (too_small := largest[(largest > 0) & (largest < _SMALLEST_IN_SINGLE)]).size:
        raise ValueError(
            f"the kernel's values, at most {too_small[0]:.1e}, underflow float32: "
            "rescale the data or the kernel, or use precision='double'"
        )
