"""Nyström features from a few rows of the data.

The rows are drawn uniformly from all there are, so neither they nor a bandwidth chosen on them
can depend on labels or on a pairing. That keeps a permutation test exact.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from rkhs_fast.aliases import Array
from rkhs_fast.data.rows import Pool
from rkhs_fast.distances.bandwidth import MedianHeuristic
from rkhs_fast.kernels import Constant, Kernel
from rkhs_fast.runtime.blas import blas_threads
from rkhs_fast.runtime.config import get_config
from rkhs_fast.runtime.jobs.descriptions import Description
from rkhs_fast.runtime.memory import panels, require_memory
from rkhs_fast.solvers.in_memory import held_if_cheaper
from rkhs_fast.solvers.low_rank import Factor, pivoted_cholesky
from rkhs_fast.solvers.matrices import OnPoints
from rkhs_fast.solvers.products import product

_FEWEST_CANDIDATES, _CANDIDATES_A_LANDMARK = 1000, 4
# Features past this share of the trace would mostly magnify the kernel's rounding errors.
_NEGLIGIBLE = {"double": 1e-11, "single": 1e-6}


def candidates(points: Pool, rank: int, rng: np.random.Generator) -> Array:
    """Rows in random order: trace_tolerance to choose bandwidths and landmarks from."""
    count = min(max(_CANDIDATES_A_LANDMARK * rank, _FEWEST_CANDIDATES), len(points))
    needed = 8 * count * (3 * min(rank, count) + 9 * points.shape[1])
    purpose = f"choosing {rank} features among {count} rows of {points.shape[1]} columns"
    require_memory(needed, purpose, "lower rank, or raise memory")
    rows = some_rows(points, count, rng)
    (constant,) = np.nonzero((rows == rows[0]).all(axis=0))
    if count == len(points) or not len(constant):
        return rows
    # A column that is almost constant would get no scale and no landmark, so its rare rows join.
    rare = np.concatenate(
        [
            part.start
            + np.flatnonzero((points[part][:, constant] != rows[0, constant]).any(axis=1))
            for part in panels(*points.shape)
        ]
    )
    return np.vstack([rows, points[rng.permutation(rare)[: count // 4]]])


def some_rows(points: Pool, most: int, rng: np.random.Generator) -> Array:
    return points[rng.choice(len(points), min(most, len(points)), replace=False)]


def landmarks_for(kernels: Sequence[Kernel], rows: Array, rank: int) -> Array:
    """One set for all kernels, so that a pass over the data computes each distance once."""
    total: Kernel = Constant(0.0)
    for kernel in kernels:
        if (size := OnPoints(kernel, rows, kernel.origin_for(rows)).diagonal().mean()) > 1e-305:
            total += kernel / size
    pivots = _factor(OnPoints(total, rows, total.origin_for(rows), "double"), rank).pivots
    return np.asarray(rows[pivots] if len(pivots) else rows[:1])


def _factor(matrix: OnPoints, rank: int) -> Factor:
    trace_tolerance = _NEGLIGIBLE[get_config().precision] * matrix.diagonal().sum()
    held = held_if_cheaper(matrix) if len(matrix) <= 2 * rank else matrix
    return pivoted_cholesky(held, np.ones(len(matrix)), rank, max(trace_tolerance, 0)).definite()


@dataclass(frozen=True, eq=False)
class Features:
    """Coordinates of k(·, x)'s projection on the landmarks' span, less a constant.

    The landmarks are rows `pivots` of those that were offered, and `centre` is the mean of those
    rows' kernel values with them.
    """

    landmarks: OnPoints
    pivots: NDArray[np.intp]
    inverse: Array
    centre: Array

    @classmethod
    def of(
        cls, points: Pool, kernel: Kernel | None, rank: int, rng: np.random.Generator
    ) -> Features:
        rows = candidates(points, rank, rng)
        kernel = MedianHeuristic(rows).resolve(kernel)
        return cls.among(rows, kernel, kernel.origin_for(rows), rank)

    @classmethod
    def among(cls, rows: Array, kernel: Kernel, origin: Array | float, rank: int) -> Features:
        matrix = OnPoints(kernel, rows, origin, "double")
        factor = _factor(matrix, rank)
        if not len(pivots := factor.pivots):  # the kernel is 0 on these rows
            pivots, inverse, centre = np.zeros(1, np.intp), np.zeros((1, 1)), np.zeros(1)
        else:
            with blas_threads(1):
                inverse = factor.nystrom_map.matrix()
                centre = factor.features[pivots] @ factor.features.mean(axis=0)
        return cls(replace(matrix.subset(pivots), precision=None), pivots, inverse, centre)

    @property
    def kernel(self) -> Kernel:
        return self.landmarks.kernel

    def __len__(self) -> int:
        return len(self.pivots)

    def description(self) -> Description:
        fields = {"landmarks": self.landmarks, "pivots": self.pivots}
        return Description("nystrom features", fields | {"map": self.inverse, "mean": self.centre})

    def __call__(self, points: Array) -> Array:
        return self.whiten(self.centred_values(points)[:, :-1])

    def centred_values(self, points: Array) -> Array:
        """The kernel's values with the landmarks less `centre`, and then a column of ones."""
        values, block = np.empty((len(points), len(self) + 1)), self.landmarks.against(points)
        if block.dtype == values.dtype:
            block.store(values[:, :-1])
        else:
            values[:, :-1] = block.store()
        values[:, -1] = 1
        values -= np.append(self.centre, 0)
        return values

    def whiten(self, values: Array) -> Array:
        """Turn rows of kernel values with the landmarks, or sums of such rows, into features."""
        return product(values, self.inverse.T)
