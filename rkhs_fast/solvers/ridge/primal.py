"""The linear kernel, solved for its weights. That never squares the columns' range of scales."""

from __future__ import annotations

import math

import numpy as np
from scipy.linalg import lstsq

from rkhs_fast.aliases import Array
from rkhs_fast.solvers.conjugate_gradients import relative_residual
from rkhs_fast.solvers.lapack import stoppable


def solve_for_weights(
    points: Array, targets: Array, weights: Array, alpha: float
) -> tuple[Array, float]:
    """Return w [column, output] for f(x) = x·w at a positive alpha, and the relative residual."""
    roots, depth = np.sqrt(weights)[:, None], points.shape[1]
    matrix = np.vstack([roots * points, math.sqrt(alpha) * np.eye(depth)])
    right = np.vstack([roots * targets, np.zeros((depth, targets.shape[1]))])
    units = np.abs(matrix).max(axis=0)
    matrix /= units
    solution = stoppable(8 * matrix.size * depth, lstsq, matrix, right, cond=1e-14)[0]
    size = np.abs(right).max() or 1.0
    left = matrix.T @ (right - matrix @ solution)
    return solution / units[:, None], relative_residual(left / size, matrix.T @ right / size)
