"""The kernel generalised variance, on Nyström factors with fixed centres."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from rkhs_fast.aliases import Array
from rkhs_fast.kernels import Gaussian
from rkhs_fast.runtime.progress import still_working
from rkhs_fast.solvers.matrices import OnPoints

_REACH = 4.0  # of the centres, in standard deviations
_VALUES_AT_A_TIME = 1 << 19


def centres(bandwidth: float) -> Array:
    """A column of points, one bandwidth apart."""
    steps = int(np.ceil(_REACH / bandwidth))
    return np.asarray(bandwidth * np.arange(-steps, steps + 1)[:, None], np.float64)


class Contrast:
    """−½ log(det C / Π det Cᵢᵢ), where C is the covariance of all sources' features, plus ridge·I.

    It is 0 when the features of different sources are uncorrelated. The centres do not move with
    the sources, so the contrast is a smooth function of them and its gradient is exact.
    """

    def __init__(self, bandwidth: float, size: int) -> None:
        # Few rows and narrow kernels have more chance correlations to hold down.
        self.bandwidth, self.ridge = bandwidth, max(5 / size, 1e-3) / bandwidth**2
        self.centres = centres(bandwidth)

    def __call__(self, sources: Array) -> tuple[float, Array]:
        """The value, and its gradient in `sources`, which is indexed [source, row]."""
        (count, size), rank = sources.shape, len(self.centres)
        means, covariance = np.zeros(rank * count), np.zeros((rank * count, rank * count))
        for _, features in self._features(sources):
            means += features.sum(axis=1) / size
            covariance += features @ features.T / size
        # A ridge of the centres' own matrix stands for whitening the features by it.
        covariance += self.ridge * np.kron(self._kernel(self.centres), np.eye(count))
        covariance -= np.outer(means, means)
        apart = covariance * np.kron(np.ones((rank, rank)), np.eye(count))
        (joint_log, joint_inverse), (apart_log, apart_inverse) = map(_invert, (covariance, apart))
        weights = (apart_inverse - joint_inverse) / (size * self.bandwidth**2)
        gradient = np.empty_like(sources)
        for rows, features in self._features(sources):
            pulls = weights @ features
            pulls -= (weights @ means)[:, None]
            pulls *= features
            totals, moments = np.vander(self.centres[:, 0], 2, True).T @ pulls.reshape(rank, -1)
            gradient[:, rows] = (moments - totals * sources[:, rows].ravel()).reshape(count, -1)
        return (apart_log - joint_log) / 2, gradient

    def _features(self, sources: Array) -> Iterator[tuple[slice, Array]]:
        """k(centre, source) for some rows at a time, indexed [centre and source, row]."""
        width = len(self.centres) * len(sources)
        step = max(_VALUES_AT_A_TIME // width, 1024)
        for start in range(0, sources.shape[1], step):
            rows = slice(start, start + step)
            yield rows, self._kernel(sources[:, rows].reshape(-1, 1)).reshape(width, -1)
            still_working()

    def _kernel(self, points: Array) -> Array:
        matrix = OnPoints(Gaussian(self.bandwidth), points, precision="double")
        return matrix.against(self.centres).store()


def _invert(matrix: Array) -> tuple[float, Array]:
    """The log determinant and the inverse of a positive definite matrix."""
    return float(np.linalg.slogdet(matrix)[1]), np.asarray(np.linalg.inv(matrix))
