"""Ridge regression on the span of a few centres.

That is ordinary ridge regression on Nyström features. Many rows are solved by conjugate gradients,
preconditioned on a sample, after Falkon (Rudi, Carratino and Rosasco, arXiv:1705.10958).
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import blas, cho_factor, cho_solve

from rkhs_fast.aliases import Array
from rkhs_fast.runtime.memory import require_memory
from rkhs_fast.runtime.progress import expect, seconds_for, still_working
from rkhs_fast.solvers.conjugate_gradients import conjugate_gradients, relative_residual
from rkhs_fast.solvers.lapack import stoppable
from rkhs_fast.solvers.low_rank import NOISE, Factor, NystromMap, pivoted_cholesky
from rkhs_fast.solvers.matrices import ALL
from rkhs_fast.solvers.ridge.problem import Ridge, RidgeFit

_SAMPLED_ROWS_A_CENTRE, _FEWEST_SAMPLED = 10, 10_000
_ROWS_AT_A_TIME = 4096
_FLOPS_AT_A_TIME = 2 * 10**10
_MOST_ADDITIONS = 5
_USUAL_PRODUCTS = 30
_ACCEPTED, _SOUGHT = 1e-6, 1e-7


def solve_at_rank(ridge: Ridge, rank: int) -> RidgeFit:
    """Choose up to `rank` centres from a sample of the rows, and fit all rows on them."""
    size = len(ridge.matrix)
    count = min(max(_SAMPLED_ROWS_A_CENTRE * rank, _FEWEST_SAMPLED), size)
    require_memory(8 * min(rank, size) * (count + 4 * min(rank, size)), f"rank={rank}", "lower it")
    used = min(rank, size)
    products = 2 * _USUAL_PRODUCTS * size * used * ridge.matrix.entry_flops
    expect(seconds_for(3 * count * used**2, "cpu") + seconds_for(products))
    if count == size:
        return solve_on_factor(
            ridge, pivoted_cholesky(ridge.matrix, ridge.weights, rank).definite()
        )
    sample, chances, factor = _sampled_factor(ridge, count, rank)
    if not len(factor.pivots):
        return _nothing(ridge)
    centres, nystrom = sample[factor.pivots], factor.nystrom_map
    estimate = _gram_of(factor.features, ridge.weights[sample] / chances)
    del factor
    forward, backward = ridge.matrix.block(ALL, centres), ridge.matrix.block(centres, ALL)

    def project(values: Array) -> Array:
        return nystrom.features(backward.multiply(ridge.weights * values.T)[0].T)

    def apply(w: Array) -> Array:
        return project(forward.multiply(nystrom.coefficients(w).T)[0].T) + ridge.alpha * w

    b, small = project(ridge.targets), _factored(estimate, ridge.alpha)
    budget = int(len(centres) / (ridge.matrix.entry_flops + 6 * b.shape[1]))
    w = conjugate_gradients(apply, lambda r: cho_solve(small, r), b, _SOUGHT, budget)
    if (residual := relative_residual(b - apply(w), b)) > _ACCEPTED:
        # The iterations have cost as much as forming the equations, so form them.
        estimate[:] = 0
        for rows, features in _all_features(ridge, centres, nystrom):
            estimate += _gram_of(features, ridge.weights[rows])
        w, residual = _solved(estimate, ridge.alpha, b)
    return RidgeFit(centres, nystrom.coefficients(w), residual, "nystrom")


def _sampled_factor(ridge: Ridge, count: int, rank: int) -> tuple[NDArray[Any], Array, Factor]:
    """Return rows drawn in proportion to weight, each one's chance of that, and their factor.

    If the sample needs fewer than `rank` centres, rare rows that it does not explain join it.
    """
    weights = ridge.weights
    keys = np.random.default_rng(0).exponential(size=len(weights)) / weights
    sample = np.argpartition(keys, count)[:count]
    chances = -np.expm1(-weights[sample] * keys[sample].max())
    for _ in range(_MOST_ADDITIONS):
        factor = pivoted_cholesky(ridge.matrix.subset(sample), weights[sample], rank).definite()
        if len(factor.pivots) == rank:
            break
        residual_diagonal = ridge.matrix.diagonal().copy()
        floor = 1000 * NOISE * residual_diagonal
        if len(factor.pivots):
            for rows, features in _all_features(ridge, sample[factor.pivots], factor.nystrom_map):
                residual_diagonal[rows] -= np.einsum("ij,ij->i", features, features)
        residual_diagonal[sample] = 0
        if not len(missed := np.flatnonzero(residual_diagonal > floor)):
            break
        missed = missed[
            np.argsort(-residual_diagonal[missed] * weights[missed])[: count // _MOST_ADDITIONS]
        ]
        sample, chances = np.append(sample, missed), np.append(chances, np.ones(len(missed)))
    return sample[: len(factor.features)], chances[: len(factor.features)], factor


def _all_features(
    ridge: Ridge, centres: NDArray[Any], nystrom: NystromMap
) -> Iterator[tuple[slice, Array]]:
    for start in range(0, len(ridge.matrix), _ROWS_AT_A_TIME):
        rows = slice(start, start + _ROWS_AT_A_TIME)
        yield rows, nystrom.features(ridge.matrix.block(centres, rows).store()).T
        still_working()


def solve_on_factor(ridge: Ridge, factor: Factor) -> RidgeFit:
    """Fit on a factor that covers all rows. It is overwritten."""
    if not len(factor.pivots):
        return _nothing(ridge)
    nystrom = factor.nystrom_map
    b = factor.features.T @ (ridge.weights[:, None] * ridge.targets)
    w, residual = _solved(_gram_of(factor.features, ridge.weights), ridge.alpha, b)
    return RidgeFit(factor.pivots, nystrom.coefficients(w), residual, "nystrom")


def _nothing(ridge: Ridge) -> RidgeFit:
    """The kernel is 0 on the data, and so is every function."""
    return RidgeFit(np.zeros(1, np.intp), np.zeros((1, ridge.targets.shape[1])), 0.0, "nystrom")


def _gram_of(features: Array, weights: Array) -> Array:
    """The upper triangle of featuresᵀ·weights·features. The features are overwritten."""
    features *= np.sqrt(weights)[:, None]
    rank = features.shape[1]
    upper, step = np.zeros((rank, rank), order="F"), max(_FLOPS_AT_A_TIME // rank**2, 64)
    for start in range(0, len(features), step):
        strip = features[start : start + step]
        if rank > _ROWS_AT_A_TIME * 2:  # OpenBLAS's dsyrk can crash at such sizes
            blas.dgemm(1, strip, strip, 1, upper, trans_a=1, overwrite_c=1)
        else:
            blas.dsyrk(1, strip, 1, upper, trans=1, overwrite_c=1)
        still_working()
    return upper


def _factored(upper: Array, alpha: float) -> tuple[Array, bool]:
    shifted = upper.copy(order="F")
    shifted[np.diag_indices_from(shifted)] = upper.diagonal() * (1 + 1e-14) + alpha
    factor: tuple[Array, bool] = stoppable(
        len(upper) ** 3 / 3, cho_factor, shifted, overwrite_a=True
    )
    return factor


def _solved(upper: Array, alpha: float, b: Array) -> tuple[Array, float]:
    w = cho_solve(_factored(upper, alpha), b)
    return w, relative_residual(b - blas.dsymm(1, upper, w) - alpha * w, b)
