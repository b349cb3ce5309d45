"""Searches over all pairs of points, for the transport solvers. They run on the CPU."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from rkhs_fast.aliases import Array
from rkhs_fast.engine.accuracy import DOUBLE
from rkhs_fast.engine.checks import require_shape
from rkhs_fast.kernels.formula import Formula
from rkhs_fast.kernels.geometry import Distance
from rkhs_fast.runtime.loading import importing


class Neighbours:
    """The distances between two sets of points, in double precision."""

    def __init__(self, distance: Distance, rows: Array, columns: Array) -> None:
        with importing():
            from rkhs_fast.engine.cpu import CpuDevice

        rows, columns = (np.require(side, DOUBLE, ["C", "A"]) for side in (rows, columns))
        require_shape("the other points", columns, (max(len(columns), 1), rows.shape[1]))
        self._device = CpuDevice(Formula(distance), rows, columns, DOUBLE, exact_zeros=False)
        self._is_squared = distance.power == 2

    def nearest(
        self, offsets: Array, count: int = 1, jitter: float = 0.0
    ) -> tuple[Array, NDArray[np.int64]]:
        """Find each row's `count` columns with the least distance + offset, the least first.

        Returns the distances (roots, if their power is 2) and the columns, indexed [rank, row].
        `jitter` adds up to that much noise to each pair's sum, so that rows break ties differently.
        """
        require_shape("the values", offsets, self._device.shape[1:])
        return self._device.nearest(self._is_squared, offsets, min(count, len(offsets)), jitter)
