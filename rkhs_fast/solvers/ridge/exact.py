"""Kernel ridge regression on all rows: minimise Σ wᵢ (yᵢ − f(xᵢ))² + alpha·‖f‖².

The coefficients are Sz, where S² holds the weights and (SKS + alpha·I) z = S·targets. Conjugate
gradients are preconditioned by a low-rank factor (Díaz et al., arXiv:2304.12465).
"""

from __future__ import annotations

import math

import numpy as np
from scipy.linalg import cho_factor, cho_solve, lstsq

from rkhs_fast.aliases import Array
from rkhs_fast.runtime.blas import blas_threads
from rkhs_fast.runtime.memory import memory_limit, require_memory, share_of_memory
from rkhs_fast.runtime.progress import expect, seconds_for
from rkhs_fast.solvers import cholesky
from rkhs_fast.solvers.conjugate_gradients import conjugate_gradients, relative_residual
from rkhs_fast.solvers.lapack import stoppable
from rkhs_fast.solvers.low_rank import NOISE, Factor, pivoted_cholesky
from rkhs_fast.solvers.products import scatter
from rkhs_fast.solvers.ridge.nystrom import solve_on_factor
from rkhs_fast.solvers.ridge.problem import Ridge, RidgeFit, require_alpha_above

_ACCEPTED, _SOUGHT = 1e-7, 1e-9
_FEWEST_PRODUCTS_WORTH_TRYING = 30
_USUAL_PRODUCTS, _MOST_PRODUCTS = 60, 2000
_PRECONDITIONER_BYTES = 1e9
_ERROR_IN_ALPHAS = 100  # an unexplained trace this small leaves few iterations


def solve_exactly(ridge: Ridge, solver: str) -> RidgeFit:
    """ "auto" iterates for as long as that could beat a factorisation, and then factors."""
    system, size = _System(ridge), len(ridge.matrix)
    fits = cholesky.bytes_needed(size) <= memory_limit()
    product_flops = size**2 / 2 * (ridge.matrix.entry_flops + 6 * ridge.targets.shape[1]) + 3e7
    budget = int(size**3 / 3 / product_flops) if solver == "auto" and fits else _MOST_PRODUCTS
    found, flops = None, _USUAL_PRODUCTS * product_flops
    if solver == "cholesky":
        require_memory(cholesky.bytes_needed(size), "solver='cholesky'", "use solver='cg'")
    if solver == "cholesky" or (fits and size**3 / 3 < flops):
        flops = size**3 / 3
    expect(seconds_for(flops))
    if solver != "cholesky" and budget >= _FEWEST_PRODUCTS_WORTH_TRYING and ridge.alpha > 0:
        # The preconditioner may cost as much as some ten products.
        rank = min(
            math.sqrt(10 * product_flops / size), share_of_memory(_PRECONDITIONER_BYTES) / 8 / size
        )
        trace_tolerance = _ERROR_IN_ALPHAS * ridge.alpha
        factor = pivoted_cholesky(ridge.matrix, ridge.weights, max(int(rank), 1), trace_tolerance)
        found = system.iterate(factor, budget)
        del factor
    if found is None and (solver == "cholesky" or (solver == "auto" and fits)):
        found = system.factorise()
    return found or _in_the_numerical_range(ridge)


def _in_the_numerical_range(ridge: Ridge) -> RidgeFit:
    """When alpha is lost in K's rounding, the coefficients along K's null space are huge and
    predict nothing. A factor that spans the rest gives the same function without them."""
    size = len(ridge.matrix)
    require_alpha_above(NOISE * float(ridge.matrix.diagonal().max()), ridge.alpha)
    factor = pivoted_cholesky(ridge.matrix, ridge.weights, int(memory_limit() / 32 / size))
    if factor.definite().error > 0:
        raise np.linalg.LinAlgError(
            f"the ridge system is too ill-conditioned at alpha={ridge.alpha:g}: "
            "raise alpha, or set rank"
        )
    return solve_on_factor(ridge, factor)


class _System:
    def __init__(self, ridge: Ridge) -> None:
        self._ridge, self._roots = ridge, np.sqrt(ridge.weights)[:, None]
        self._b, self._lazy = self._roots * ridge.targets, ridge.matrix.block()

    @blas_threads(1)
    def iterate(self, factor: Factor, max_iter: int) -> RidgeFit | None:
        alpha, features = self._ridge.alpha, factor.features
        features *= self._roots
        shift = alpha + factor.error / len(features)
        core = scatter(features)
        core[np.diag_indices_from(core)] += shift
        try:
            small = cho_factor(core)
        except np.linalg.LinAlgError:
            return None

        def precondition(residual: Array) -> Array:
            return np.asarray(
                (residual - features @ cho_solve(small, features.T @ residual)) / shift
            )

        found = conjugate_gradients(self._apply, precondition, self._b, _SOUGHT, max_iter)
        return self._checked(found, "cg")

    def factorise(self) -> RidgeFit | None:
        matrix, is_weighted = self._ridge.matrix, bool((self._roots != 1).any())

        def block(rows: slice, columns: slice) -> Array:
            part: Array = matrix.block(columns, None if rows == columns else rows).store().T
            if is_weighted:
                part *= self._roots[rows]
                part *= self._roots[columns].T
            if rows == columns:
                np.einsum("ii->i", part)[:] += self._ridge.alpha
            return part

        try:
            solution = cholesky.Cholesky(len(matrix), block).solve(self._b)
        except np.linalg.LinAlgError:
            return None
        return self._checked(solution, "cholesky")

    def _apply(self, z: Array) -> Array:
        product = self._lazy.multiply((self._roots * z).T)[0].T
        return np.asarray(self._roots * product + self._ridge.alpha * z)

    def _checked(self, z: Array, solver: str) -> RidgeFit | None:
        if not np.isfinite(z).all():
            return None
        residual = relative_residual(self._b - self._apply(z), self._b)
        is_good = residual <= _ACCEPTED
        return RidgeFit(np.arange(len(z)), self._roots * z, residual, solver) if is_good else None


def solve_for_weights(
    points: Array, targets: Array, weights: Array, alpha: float
) -> tuple[Array, float]:
    """Return w [column, output] for f(x) = x·w at a positive alpha, and the relative residual.

    Solving the linear kernel for its weights never squares the columns' range of scales.
    """
    roots, n_features = np.sqrt(weights)[:, None], points.shape[1]
    matrix = np.vstack([roots * points, math.sqrt(alpha) * np.eye(n_features)])
    b = np.vstack([roots * targets, np.zeros((n_features, targets.shape[1]))])
    units = np.abs(matrix).max(axis=0)
    matrix /= units
    solution = stoppable(8 * matrix.size * n_features, lstsq, matrix, b, cond=1e-14)[0]
    size = np.abs(b).max() or 1.0
    left = matrix.T @ (b - matrix @ solution)
    return solution / units[:, None], relative_residual(left / size, matrix.T @ b / size)
