"""`Gram`'s sums for matrices that are already in memory. They run on the CPU."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from rkhs_fast.aliases import Array
from rkhs_fast.engine.accuracy import DOUBLE
from rkhs_fast.engine.checks import finite, require_shape, require_within
from rkhs_fast.runtime.jobs import run_job
from rkhs_fast.runtime.jobs.job import run_in_batches
from rkhs_fast.runtime.loading import importing


class StoredMatrices:
    """Symmetric matrices, indexed [output, row, column].

    One pass over them is quicker than sending them to other ranks or saving its progress.
    """

    def __init__(self, matrices: Array) -> None:
        with importing():
            from rkhs_fast.engine.cpu import CpuDevice

        self._size = matrices.shape[1]
        require_shape("a stored matrix", matrices[0], (self._size, self._size))
        self._matrices = np.require(matrices, DOUBLE, ["C", "A"])
        self._device = CpuDevice.of_stored(self._matrices)

    def multiply(self, vectors: Array) -> Array:
        require_shape("the coefficients", vectors, (len(vectors), self._size))
        return finite(run_in_batches(self._device.multiply(vectors)))

    def subset_sums(self, members: NDArray[np.uint8], *, diagonal: bool) -> tuple[Array, Array]:
        require_shape("the subsets", members, (-(-self._size // 8), members.shape[1]))
        upper = finite(run_in_batches(self._device.upper_subset_sums(members, diagonal)))
        return 2 * upper[..., 0], upper[..., 1]

    def permuted_sums(self, orders: NDArray[np.int64]) -> Array:
        """For outputs K and L, sum K[i, j]·L[p(i), p(j)] over i ≠ j, for each row p of `orders`."""
        with importing():
            from rkhs_fast.engine.cpu.reductions.permutations import upper_permuted_sums

        first, second = self._matrices
        require_shape("the orders", orders, (len(orders), self._size))
        require_within("an order", orders, self._size)
        return np.asarray(
            2 * run_job("permuted_sums", 1, upper_permuted_sums, first, second, orders)
        )
