"""Minimises the contrast over rotations of white data, which is indexed [component, row]."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize

from rkhs_fast.aliases import Array
from rkhs_fast.runtime.progress import still_working
from rkhs_fast.solvers.ica.contrast import Contrast
from rkhs_fast.solvers.ica.sweeps import entropies, search

_FIRST_STEP = 0.02  # radians: L-BFGS starts with a step of length 1, which must stay in the basin
_FINENESS = 32
_MORE_STARTS, _CLEARLY_LOWER = 3, 0.1  # nats
_CLEAR_DEPENDENCE = 100  # rows × contrast, for each pair of sources; chance gives about 10


class Descent(NamedTuple):
    rotation: Array
    bandwidth: float
    contrast: float
    iterations: int
    converged: bool


def refine(white: Array, bandwidths: Sequence[float], max_iter: int, tol: float) -> Descent:
    """Descend from sources that are nearly apart, at the widest bandwidth that resolves them.

    A kernel too wide for their modes follows noise, which raises their entropy. Chance alone
    costs about half a nat for each angle, over all rows. But if clear dependence is left, the
    data has no independent sources, and no bandwidth is the right one.
    """
    count, size = white.shape
    pairs = count * (count - 1) / 2
    allowed = entropies(white, _FINENESS).sum() + 2 * pairs / size
    tried = []
    for bandwidth in bandwidths:
        descent = _descend(white, Contrast(bandwidth, size), max_iter, tol)
        tried.append((entropies(descent.rotation @ white, _FINENESS).sum(), descent))
        if tried[-1][0] <= allowed or leaves_dependence(descent, size):
            break
    return min(tried, key=lambda entry: entry[0])[1]


def leaves_dependence(descent: Descent, rows: int) -> bool:
    return rows * descent.contrast > _CLEAR_DEPENDENCE * math.comb(len(descent.rotation), 2)


def separate(
    white: Array, bandwidths: Sequence[float], starts: int, max_iter: int, tol: float, rng: Any
) -> Descent:
    """Search and refine. Where that leaves clear dependence, a wider search may do better."""
    start = search(white, starts, rng)
    end = refine(start @ white, bandwidths, max_iter, tol)
    if leaves_dependence(end, white.shape[1]):
        other = search(white, _MORE_STARTS, rng)
        first, second = (entropies(each @ white, _FINENESS).sum() for each in (start, other))
        if second < first - _CLEARLY_LOWER:
            start, end = other, refine(other @ white, bandwidths, max_iter, tol)
    return end._replace(rotation=end.rotation @ start)


def _descend(white: Array, contrast: Contrast, max_iter: int, tol: float) -> Descent:
    count = len(white)
    if count == 1:
        return Descent(np.eye(1), contrast.bandwidth, 0.0, 1, True)
    options = {"maxiter": max_iter, "gtol": tol * _FIRST_STEP, "ftol": 0}
    start = np.zeros(count * (count - 1) // 2)
    end = minimize(turned, start, (white, contrast), "L-BFGS-B", jac=True, options=options)
    # Status 1 is the limit. A line search fails only where rounding hides any further descent.
    return Descent(
        _cayley(end.x, count), contrast.bandwidth, end.fun, max(end.nit, 1), end.status != 1
    )


def turned(angles: Array, white: Array, contrast: Contrast) -> tuple[float, Array]:
    """The contrast after a rotation by these angles, one for each plane, and its gradient."""
    rotation = _cayley(angles, len(white))
    value, slopes = contrast(rotation @ white)
    still_working(f"contrast {value:.6g}")
    inverse = (rotation + np.eye(len(white))).T / 2
    gradient = _FIRST_STEP * inverse @ (slopes @ white.T) @ inverse
    return value, (gradient - gradient.T)[np.triu_indices(len(white), 1)]


def _cayley(angles: Array, count: int) -> Array:
    """(I − A/2)⁻¹(I + A/2), for the skew matrix A of the angles, in units of the first step."""
    upper, identity = np.zeros((count, count)), np.eye(count)
    upper[np.triu_indices(count, 1)] = _FIRST_STEP * angles
    return np.asarray(2 * np.linalg.inv(identity - (upper - upper.T) / 2) - identity)
