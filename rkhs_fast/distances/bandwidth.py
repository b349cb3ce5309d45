"""Bandwidths chosen from the data.

They depend on the pooled rows as a set: never on the order of rows, nor on which sample a row
came from. A permutation test stays exact for that reason.
"""

from __future__ import annotations

import math
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from rkhs_fast.aliases import Array, Data
from rkhs_fast.data.rows import Pool, fits_in_memory, reordered, stacked
from rkhs_fast.data.samples import as_samples
from rkhs_fast.data.spread import centres_and_spreads
from rkhs_fast.engine import Gram
from rkhs_fast.kernels import Gaussian, Kernel, Stationary
from rkhs_fast.kernels.base import require_kernel
from rkhs_fast.kernels.formula import Formula
from rkhs_fast.kernels.geometry import Distance, power_of_two_near
from rkhs_fast.runtime.memory import panels, require_memory

_MEDIAN_ROWS = 1000
_FARTHEST_SPREADS = 4
_BYTES_A_ROW, _BYTES_A_COLUMN = 32, 64


def resolve_kernel(kernel: Kernel | None, *samples: Data) -> Kernel:
    """Return `kernel` with each "median" bandwidth replaced by its value on the pooled samples.

    The value is the median of the non-zero distances between rows: of all pairs up to 1000 rows,
    and beyond that of 1000 rows evenly spread from the centre outwards.

    Args:
        kernel: One from `rk.kernels`. None gives a Gaussian at the median distance, on columns
            scaled by their spread, so that no answer depends on their units.
        *samples: One or more samples, as in `mmd`.

    >>> resolve_kernel(Gaussian(), [0, 1], [4])
    Gaussian(bandwidth=3.0)
    """
    if not samples:
        raise TypeError("resolve_kernel needs at least one sample")
    named = {f"sample {n}": data for n, data in enumerate(samples, start=1)}
    return MedianHeuristic(stacked(*as_samples(in_place=True, **named)[0])).resolve(kernel)


class MedianHeuristic:
    """The median heuristic (Gretton et al., JMLR 2012) on checked rows. It keeps what it finds."""

    def __init__(self, points: Pool) -> None:
        self.points = points
        self._medians: dict[tuple[int, bool], float] = {}

    def resolve(self, kernel: Kernel | None) -> Kernel:
        if kernel is None:
            return self.on_scaled_columns(Gaussian())
        return require_kernel(kernel).map_terms(self._resolve_term)

    def on_scaled_columns(self, kernel: Stationary) -> Stationary:
        """Give each column a bandwidth of its spread times the median of the scaled distances."""
        bandwidths = self.spreads * self._median_distance(kernel.norm, scaled=True)
        return _with_bandwidth(kernel, bandwidths if len(bandwidths) > 1 else bandwidths[0])

    @property
    def centre(self) -> Array:
        """Each column's median."""
        return self._summary[0]

    @property
    def spreads(self) -> Array:
        """Each column's standard deviation, winsorised by 5% at each end, without far groups.

        Where that is 0 it is the plain standard deviation, and for a constant column it is 1.
        """
        return np.where(self._summary[1] > 0, self._summary[1], 1.0)

    def _resolve_term(self, kernel: Kernel) -> Kernel:
        if not isinstance(kernel, Stationary):
            return kernel
        if kernel.bandwidth == "median":
            return _with_bandwidth(kernel, self._median_distance(kernel.norm, scaled=False))
        if isinstance(kernel.bandwidth, tuple) and len(kernel.bandwidth) != self.points.shape[1]:
            raise ValueError(
                f"the kernel has {len(kernel.bandwidth)} bandwidths, "
                f"but the data has {self.points.shape[1]} columns"
            )
        return kernel

    @cached_property
    def _summary(self) -> tuple[Array, Array]:
        count, n_features = self.points.shape
        needed = _BYTES_A_ROW * count + _BYTES_A_COLUMN * n_features
        require_memory(
            needed, "choosing a bandwidth", "use fewer rows, or a kernel with a numeric one"
        )
        return centres_and_spreads(self.points)

    def clipped(self, rows: Array) -> Array:
        """The rows, with far values moved in to a few spreads from the centre."""
        reach = _FARTHEST_SPREADS * self.spreads
        return np.asarray(np.clip(rows, self.centre - reach, self.centre + reach))

    def _median_distance(self, norm: int, *, scaled: bool) -> float:
        if (norm, scaled) not in self._medians:
            unit = 1.0 if scaled else power_of_two_near(float(self._summary[1].max()))
            scale = 1 / self.spreads if scaled else np.full(len(self.centre), 1 / unit)
            rows = self._spread_rows(scale)
            median = _median_between(rows, norm, scale)
            # Codes in several columns can part most pairs of rows, and would set the scale.
            if scaled and median > _FARTHEST_SPREADS * len(scale) ** (1 / norm):
                median = _median_between(self.clipped(rows[:]), norm, scale)
            self._medians[norm, scaled] = unit * median
        return self._medians[norm, scaled]

    def _spread_rows(self, scale: Array) -> Pool:
        """Rows evenly spaced in the order of their distance from the centre."""
        count, n_features = self.points.shape
        if count <= _MEDIAN_ROWS:
            return self.points
        # Rounded distances come first. Ties fall to a projection on an arbitrary direction.
        keys = np.empty((count, 2), np.float32)
        direction = np.sqrt(np.arange(n_features) + math.pi)
        with np.errstate(over="ignore", invalid="ignore"):
            for rows in panels(count, n_features):
                offsets = (self.points[rows] - self.centre) * scale
                keys[rows, 0] = np.einsum("ij,j->i", offsets, direction)
                keys[rows, 1] = np.einsum("ij,ij->i", offsets, offsets)
        order = np.argsort(keys.view("<u8")[:, 0])
        chosen = order[np.linspace(0, count - 1, _MEDIAN_ROWS).astype(int)]
        return (
            self.points[chosen]
            if fits_in_memory(_MEDIAN_ROWS * n_features)
            else reordered(self.points, chosen)
        )


def _with_bandwidth(kernel: Any, bandwidth: Any) -> Stationary:
    changed: Stationary = replace(kernel, bandwidth=bandwidth)
    return changed


def _median_between(rows: Pool, norm: int, scale: Array) -> float:
    """The median of the non-zero distances between the rows, or 1 if there are none."""
    distance = Formula(Distance(norm, scale, relative=True))
    powers = Gram(distance, rows, precision="double", device="cpu").store().ravel()
    nonzero, root = np.count_nonzero(powers > 0), 1 / norm
    if nonzero == 0:
        return 1.0
    middle = len(powers) - nonzero // 2
    powers.partition(middle)
    return float(powers[:middle].max() ** root + powers[middle] ** root) / 2
