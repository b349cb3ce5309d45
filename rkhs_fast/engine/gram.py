"""A Gram matrix that is computed tile by tile whenever it is reduced, and never kept."""

from __future__ import annotations

from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from rkhs_fast.config import Precision, get_config
from rkhs_fast.kernels import Kernel
from rkhs_fast.kernels.formula import Formula
from rkhs_fast.kernels.geometry import Distance, Frame, Stored
from rkhs_fast.samples import Array

if TYPE_CHECKING:
    from rkhs_fast.engine.cpu import Tiles

_SMALLEST_IN_SINGLE = 1e-25  # leaves room above float32's underflow for the digits promised


class Gram:
    """K[output, i, j] = formula(rows[i], columns[j]), for each of the formula's outputs.

    Without `columns` the matrix is symmetric, and reductions visit one triangle. The points are
    read again by every reduction, so they must not change while this object is in use.
    """

    def __init__(
        self,
        formula: Formula,
        rows: Array,
        columns: Array | None = None,
        *,
        precision: Precision | None = None,
    ) -> None:
        from rkhs_fast.engine import cpu  # imports Numba, which is slow

        single = (precision or get_config().precision) == "single"
        self.dtype: np.dtype[Any] = np.dtype(np.float32 if single else np.float64)
        self.shape = (len(rows), len(rows if columns is None else columns))
        if single:
            _require_single_range(formula, rows, columns)
        self._device, self._formula = cpu, formula
        self._new_tiles = partial(cpu.Tiles, formula, rows, columns, self.dtype)

    @cached_property
    def _tiles(self) -> Tiles:
        """Packed once, for all the sums and products that follow."""
        return self._new_tiles(exact_zeros=False)

    @classmethod
    def of_kernel(cls, kernel: Kernel, rows: Array, columns: Array | None = None) -> Gram:
        """The matrix of a kernel whose bandwidths are numbers."""
        frame = Frame((rows,) if columns is None else (rows, columns))
        return cls(Formula(kernel.expression(frame)), rows, columns)

    @classmethod
    def of_matrices(cls, matrices: Array) -> Gram:
        """Symmetric matrices that are already in memory, one for each output."""
        no_points = np.empty((matrices.shape[1], 0))
        return cls(Formula(*map(Stored, matrices)), no_points, precision="double")

    def store(self, out: NDArray[Any] | None = None) -> NDArray[Any]:
        """Write the first output to `out`, which has this dtype and contiguous rows."""
        if out is None:
            out = np.empty(self.shape, self.dtype)
        self._finite(self._device.store(self._new_tiles(exact_zeros=True), out))
        return out

    def multiply(self, vectors: Array) -> Array:
        """Return K @ v for each row v of `vectors`, indexed [output, vector, row]."""
        # Powers of two bring any vector into single precision's range, and round nothing.
        _, exponents = np.frexp(np.abs(vectors).max(axis=1, keepdims=True))
        products = self._device.multiply(self._tiles, np.ldexp(vectors, -exponents))
        return np.ldexp(self._finite(products), exponents)

    def bin_sums(self, edges: NDArray[np.intp], *, diagonal: bool) -> Array:
        """Sum a symmetric matrix between bins of rows, indexed [output, bin, bin].

        Bin b holds rows edges[b] to edges[b + 1], and none is empty. `diagonal` says whether
        the pairs (i, i) count.
        """
        upper = self._finite(self._device.upper_bin_sums(self._tiles, edges, diagonal))
        return upper + upper.transpose(0, 2, 1)

    def subset_sums(self, members: NDArray[np.uint8], *, diagonal: bool) -> tuple[Array, Array]:
        """Sum a symmetric matrix over S × S and over S × all rows, indexed [output, subset].

        Row i is in subset s if bit i % 8 of members[i // 8, s] is set.
        """
        upper = self._finite(self._device.upper_subset_sums(self._tiles, members, diagonal))
        return 2 * upper[..., 0], upper[..., 1]

    def nearest(
        self, offsets: Array, count: int = 1, blur: float = 0.0
    ) -> tuple[Array, NDArray[np.int64]]:
        """Find each row's `count` columns with the least distance + offset, the least first.

        The formula is a bare `Distance` between two samples, in double precision. Returns the
        distances (roots, if its power is 2) and the columns, indexed [rank, row]. `blur` adds
        up to that much noise to each pair's sum, so that rows break ties in different ways.
        """
        (distance,) = self._formula.geometries
        assert isinstance(distance, Distance)
        count = min(count, self.shape[1])
        return self._device.nearest(self._tiles, distance.power == 2, offsets, count, blur)

    def _finite(self, result: Array) -> Array:
        if not np.isfinite(result).all():
            advice = " or use precision='double'" if self.dtype == np.float32 else ""
            raise ValueError(
                f"the kernel overflows {self.dtype} or is undefined on this data: "
                f"rescale the data or the kernel{advice}"
            )
        return result


def _require_single_range(formula: Formula, *samples: Array | None) -> None:
    """Overflow shows in the results, but underflow would give zeros in silence."""
    # One point usually settles it, and spares a pass over the data.
    for count in (1, None):
        diagonals = [formula.diagonal(points[:count]) for points in samples if points is not None]
        largest = np.abs(np.hstack(diagonals)).max(axis=1)
        if (largest >= _SMALLEST_IN_SINGLE).all():
            return
    if (too_small := largest[(largest > 0) & (largest < _SMALLEST_IN_SINGLE)]).size:
        raise ValueError(
            f"the kernel's values, at most {too_small[0]:.1e}, underflow float32: "
            "rescale the data or the kernel, or use precision='double'"
        )
