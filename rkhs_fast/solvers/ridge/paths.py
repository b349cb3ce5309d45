"""Choosing alpha: by leave-one-out error, or to meet a limit on the function's norm."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cache

import numpy as np
from scipy.optimize import brentq

from rkhs_fast.aliases import Array
from rkhs_fast.data.samples import ROUNDING
from rkhs_fast.kernels.geometry import power_of_two_near
from rkhs_fast.runtime.memory import require_memory
from rkhs_fast.runtime.progress import expect, seconds_for
from rkhs_fast.solvers.lapack import eigh, eigh_flops
from rkhs_fast.solvers.products import product
from rkhs_fast.solvers.ridge.problem import Ridge, RidgeFit, require_alpha_above

_KERNEL_ERROR = 1e-12  # the engine's promise, relative to the diagonal


def leave_one_out_errors(ridge: Ridge, alphas: Array) -> Array:
    """Return each row's residual when it is left out, indexed [row, output, alpha].

    The closed form is from Rifkin and Lippert (2007). A weight above 1 counts as repeated rows,
    of which one is left out.
    """
    size = len(ridge.matrix)
    needed = 32 * size * (size + len(alphas) * ridge.targets.shape[1])
    require_memory(needed, "exact leave-one-out", "choose alpha on a sample of the rows")
    expect(seconds_for(eigh_flops(size), "cpu"))
    roots = np.sqrt(ridge.weights)[:, None]
    matrix = ridge.matrix.block().store()
    matrix *= roots
    matrix *= roots.T
    values, vectors = eigh(matrix.T, overwrite_a=True, driver="evd")
    noise = ROUNDING * math.sqrt(size) * values[-1]
    require_alpha_above(noise, float(alphas.max()))
    values[np.abs(values) < noise] = 0
    # The share of each eigenvector that the fit leaves in the residual.
    shares = alphas / (values[:, None] + alphas)
    parts = product(vectors.T, roots * ridge.targets)[:, :, None] * shares[:, None, :]
    residuals = product(vectors, parts.reshape(size, -1)).reshape(parts.shape) / roots[:, :, None]
    unexplained = product(np.square(vectors, out=vectors), shares)  # 1 − leverage
    removed = 1 / np.maximum(ridge.weights, 1)[:, None]
    return np.asarray(residuals / (1 - removed + removed * unexplained)[:, None, :])


def solve_within_norm(
    ridge: Ridge, limit: float, solve: Callable[[Ridge], RidgeFit]
) -> tuple[RidgeFit, float]:
    """Minimise one output's squared error subject to ‖f‖ ≤ limit. Returns its alpha too."""
    unit = power_of_two_near(np.abs(ridge.targets).max())  # keeps the squares in range
    fit, alpha = _within_norm(ridge._replace(targets=ridge.targets / unit), limit / unit, solve)
    return fit._replace(coefficients=fit.coefficients * unit), alpha


def _within_norm(
    ridge: Ridge, limit: float, solve: Callable[[Ridge], RidgeFit]
) -> tuple[RidgeFit, float]:
    diagonal = ridge.matrix.diagonal()

    @cache
    def attempt(log_alpha: float) -> tuple[RidgeFit, float]:
        fit = solve(ridge._replace(alpha=math.exp(log_alpha)))
        values = ridge.matrix.block(fit.centres).multiply(fit.coefficients.T)[0].T
        # Large coefficients cancel, and the norm must hold whichever way the kernel rounded.
        doubt = _KERNEL_ERROR * float(fit.coefficients[:, 0] ** 2 @ diagonal[fit.centres])
        if (squared := float((fit.coefficients * values).sum()) + doubt) < 0:
            raise np.linalg.LinAlgError("the kernel is not positive definite, so f has no norm")
        return fit, math.sqrt(max(squared, 1e-300))

    def excess(log_alpha: float) -> float:
        return math.log(attempt(log_alpha)[1] / limit)

    # ‖f‖² ≤ Σ w y² / (4·alpha), and the norm grows as alpha falls.
    sum_of_squares = float((ridge.weights * ridge.targets[:, 0] ** 2).sum())
    trace = float((ridge.weights * diagonal).sum())
    if sum_of_squares == 0 or trace == 0:
        return solve(ridge._replace(alpha=1.0)), 0.0
    high, floor = math.log(sum_of_squares) - 2 * math.log(limit), math.log(1e-15 * trace)
    high = max(high, floor)
    while excess(low := high - 3) < 0:
        if low < floor:
            return attempt(low)[0], 0.0
        high = low
    log_alpha = brentq(excess, low, high, xtol=1e-9)
    fit, norm = attempt(log_alpha)
    return fit._replace(coefficients=fit.coefficients * min(limit / norm, 1)), math.exp(log_alpha)
