"""What a device does for `Gram`. The CPU and the GPU each have one class that does it."""

from __future__ import annotations

from functools import cache
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from rkhs_fast.aliases import Array
from rkhs_fast.data.rows import Pool
from rkhs_fast.kernels.formula import Formula
from rkhs_fast.runtime.config import DeviceName
from rkhs_fast.runtime.jobs.job import Job
from rkhs_fast.runtime.loading import importing


class Device(Protocol):
    """A formula and its points, packed where the sums will run.

    Devices work on raw pointers, and trust the shapes that `Gram` has checked. The `upper_` sums
    cover one triangle of a symmetric matrix, and count the pairs (i, i) by half, or not at all.
    """

    def __init__(
        self,
        formula: Formula,
        rows: Pool,
        columns: Pool | None,
        dtype: np.dtype[Any],
        *,
        exact_zeros: bool,
    ) -> None:
        """`exact_zeros` asks for a distance of exactly 0 between equal points."""

    def store(self, out: NDArray[Any]) -> Array:
        """Fill `out` with the first output. Returns a number that is finite if all entries are."""

    def multiply(self, vectors: Array) -> Job:
        """The products with the rows of `vectors`, indexed [output, vector, row]."""

    def column_sums(self, edges: NDArray[np.intp]) -> Job:
        """Indexed [output, bin, column]."""

    def upper_bin_sums(self, edges: NDArray[np.intp], diagonal: bool) -> Job:
        """Indexed [output, bin, bin]."""

    def upper_subset_sums(self, members: NDArray[np.uint8], diagonal: bool) -> Job:
        """Indexed [output, subset, kind].

        Kind 0 takes the pairs with both ends in the subset, and kind 1 each pair once for each end.
        """

    def upper_shifted_sums(self, sizes: NDArray[np.int64], shifts: NDArray[np.uint8]) -> Job:
        """Both outputs' row sums, and then half the sum for each draw."""


@cache
def device_class(name: DeviceName) -> type[Device]:
    """Imports the device on first use, since Numba is slow to import."""
    with importing():
        if name == "cuda":
            from rkhs_fast.engine.cuda import CudaDevice

            return CudaDevice
        from rkhs_fast.engine.cpu import CpuDevice

        return CpuDevice
