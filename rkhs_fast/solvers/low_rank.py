"""Randomly pivoted Cholesky in blocks (Chen, Epperly, Tropp and Webber, arXiv:2207.06503)."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import blas, lapack, solve_triangular

from rkhs_fast.aliases import Array
from rkhs_fast.runtime.blas import blas_threads
from rkhs_fast.runtime.progress import still_working
from rkhs_fast.solvers.matrices import ALL, KernelMatrix
from rkhs_fast.solvers.products import in_parallel, pieces

_FIRST_BLOCK, _LARGEST_BLOCK = 32, 160
NOISE = 1e-12  # of a diagonal entry: what is left of it below this is rounding error
_CLEARLY_NEGATIVE = 1e-6
_WEAKEST_IN_A_BLOCK = 1e-2


class NystromMap(NamedTuple):
    """Features L⁻¹·k(centres, x), where k(centres, centres) = LLᵀ (Williams and Seeger, 2001)."""

    triangle: Array

    def features(self, values: Array) -> Array:
        """From kernel values indexed [centre, point], which may be overwritten."""
        found = blas.dtrsm(1, self.triangle, values.T, side=1, lower=1, trans_a=1, overwrite_b=1)
        return np.asarray(found.T)

    def coefficients(self, weights: Array) -> Array:
        """The function with these weights on the features, as an expansion on the centres."""
        options = {"lower": True, "trans": 1, "check_finite": False}
        return np.asarray(solve_triangular(self.triangle, weights, **options))

    def matrix(self) -> Array:
        """L⁻¹, for products whose bits do not depend on the number of threads."""
        return np.asarray(lapack.dtrtri(self.triangle, lower=1)[0])


class Factor(NamedTuple):
    """K ≈ features·featuresᵀ, exactly so in the rows `pivots`, where `features` is triangular.

    `error` is the weighted trace of the difference. It is 0 if only rounding error is left.
    """

    features: Array
    pivots: NDArray[Any]
    error: float
    is_indefinite: bool

    @property
    def nystrom_map(self) -> NystromMap:
        """Gives any point its features, with the pivots as the centres."""
        return NystromMap(self.features.T.take(self.pivots, axis=1).T)

    def definite(self) -> Factor:
        """The factor, for a use in which it must stand for the matrix."""
        if self.is_indefinite:
            raise np.linalg.LinAlgError(
                "the kernel matrix is not positive semi-definite, so no features can stand for it"
            )
        return self


@blas_threads(1)
def pivoted_cholesky(
    matrix: KernelMatrix, weights: Array, max_rank: int, trace_tolerance: float = 0.0
) -> Factor:
    """Add pivots, drawn in proportion to weight times unexplained variance, until the error is
    within `trace_tolerance` or the rank is `max_rank`. The draws have a fixed seed."""
    rng, size = np.random.default_rng(0), len(matrix)
    diagonal = matrix.diagonal()
    residual_diagonal, pivots, is_indefinite = diagonal.copy(), np.empty(0, np.intp), False
    features = np.empty((size, min(max_rank, size)), order="F")  # pages cost nothing until written
    while True:
        is_indefinite |= bool(residual_diagonal.min() < -_CLEARLY_NEGATIVE * np.abs(diagonal).max())
        residual_diagonal[residual_diagonal <= NOISE * diagonal] = 0
        rank, error = len(pivots), float((weights * residual_diagonal).sum())
        if rank == features.shape[1] or error <= trace_tolerance:
            return Factor(features[:, :rank], pivots, error, is_indefinite)
        count = min(max(rank, _FIRST_BLOCK), _LARGEST_BLOCK, features.shape[1] - rank)
        drawn = np.unique(rng.choice(size, count, p=weights * residual_diagonal / error))
        known = features[drawn, :rank]

        # Pivots drawn together may explain one another: keep those that still add something.
        lengths = np.sqrt(residual_diagonal[drawn])
        core = (matrix.block(drawn).store() - known @ known.T) / lengths / lengths[:, None]
        triangle, order, kept, _ = lapack.dpstrf(core, _WEAKEST_IN_A_BLOCK, lower=True)
        if kept == 0:
            residual_diagonal[drawn] = 0
            continue
        order = order[:kept] - 1
        new, triangle = drawn[order], np.tril(triangle[:kept, :kept]) * lengths[order, None]
        _add_columns(
            features,
            rank,
            matrix.block(new, ALL).store(),
            known[order],
            triangle,
            residual_diagonal,
        )
        features[pivots, rank : rank + kept], features[new, rank : rank + kept] = 0, triangle
        residual_diagonal[new], pivots = 0, np.append(pivots, new)
        still_working(f"factor of rank {len(pivots):,}")


def _add_columns(
    features: Array,
    rank: int,
    values: Array,
    known: Array,
    triangle: Array,
    residual_diagonal: Array,
) -> None:
    """Turn the new pivots' rows of the matrix into features, and update the residual diagonal."""
    # A block's pivots are far from dependent, so the triangle's inverse is accurate.
    inverse = NystromMap(triangle).matrix()

    def add(rows: slice) -> None:
        columns = features.T[rank : rank + len(known), rows]
        np.matmul(inverse, values[:, rows] - known @ features.T[:rank, rows], out=columns)
        residual_diagonal[rows] -= np.einsum("ij,ij->j", columns, columns)

    in_parallel(add, pieces(len(features), 2 * len(known) * (rank + len(known))))
