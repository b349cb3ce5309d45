"""Block Davidson (1975) iteration, started and preconditioned by a low-rank factor.

Each pass over K shrinks the residuals by about the part of K that the factor leaves out, over
the eigenvalue. Where the factor explains little, this is a restarted block Krylov method.
"""

from __future__ import annotations

import math

import numpy as np

from rkhs_fast.aliases import Array
from rkhs_fast.kernels.geometry import power_of_two_near
from rkhs_fast.runtime.memory import require_memory, share_of_memory
from rkhs_fast.runtime.progress import Progress, expect, seconds_for
from rkhs_fast.solvers.eigenpairs import (
    Eigenpairs,
    centred,
    of_stored_matrix,
    principal_axes,
    rounding_error,
)
from rkhs_fast.solvers.in_memory import held_if_cheaper
from rkhs_fast.solvers.lapack import eigh
from rkhs_fast.solvers.low_rank import Factor, pivoted_cholesky
from rkhs_fast.solvers.matrices import Block, KernelMatrix

_FACTOR_BYTES = 320e6
_RANK_A_ROOT_ROW = 2.25  # the factor then costs about as much as one pass
_ROWS_A_BASIS_VECTOR = 4
_USUAL_PASSES = 5
_JITTER = 1e-3
_LEAST_GAP = 0.05
_DEPENDENT = 1e-12


def leading_eigenpairs(
    matrix: KernelMatrix, count: int | None, tolerance: float, most_passes: int
) -> Eigenpairs:
    """Find `count` pairs or, for None, at least those whose eigenvalue is not 0."""
    size = len(matrix)
    if _ROWS_A_BASIS_VECTOR * basis_size(count or 1) > size:
        return of_stored_matrix(matrix, count or size)
    rank = int(min(_RANK_A_ROOT_ROW * math.sqrt(size), share_of_memory(_FACTOR_BYTES) / (8 * size)))
    if count is not None:
        matrix, rank = held_if_cheaper(matrix), max(rank, 3 * block_size(count))
        _require_room(size, count, rank)
        expect(seconds_for(_USUAL_PASSES * size**2 / 2 * (matrix.entry_flops + 4 * count)))
    factor = pivoted_cholesky(matrix, np.ones(size), rank)
    if count is None:
        count = len(factor.pivots)
        is_whole = count and factor.error == 0 and not factor.is_indefinite
        if not is_whole or _ROWS_A_BASIS_VECTOR * basis_size(count) > size:
            return of_stored_matrix(matrix, size)
        _require_room(size, count, count)
    return iterate(matrix.block(), factor, count, tolerance, most_passes)


def _require_room(size: int, count: int, rank: int) -> None:
    vectors = rank + 4 * basis_size(count)
    require_memory(8 * size * vectors, f"finding {count} components", "set n_components lower")


def block_size(count: int) -> int:
    """The extra vectors keep the last one wanted apart from close neighbours."""
    return count + 2 + count // 8


def basis_size(count: int) -> int:
    return max(4 * block_size(count), 120)


class _Model:
    """The centred factor, with the trace that it leaves out spread over all other directions."""

    def __init__(self, factor: Factor, width: int) -> None:
        self._features, self._width = factor.features, width
        size, rank = factor.features.shape
        self._values, self._axes = principal_axes(factor.features, rank)
        self._floor = factor.error / max(size - rank, 1)

    def start(self) -> Array:
        """The jitter leaves a residual along any eigenvector that the factor missed altogether."""
        size = len(self._features)
        vectors = np.random.default_rng(0).normal(0, _JITTER / size**0.5, (self._width, size))
        known = _unit_rows(self._axes[: self._width] @ self._features.T)
        vectors[: len(known)] += known
        return vectors

    def corrections(self, residuals: Array, values: Array) -> Array:
        """Apply a multiple of (value − model)⁻¹, outside the model's leading directions."""
        rest = self._width + np.flatnonzero(self._values[self._width :] > self._floor)
        known, axes = self._values[rest], self._axes[rest]
        gaps = np.maximum(values[:, None] - known, _LEAST_GAP * known)
        parts = residuals @ self._features @ axes.T * (1 - self._floor / known) / gaps
        return np.asarray(residuals + parts @ axes @ self._features.T)


def iterate(
    matrix: Block, factor: Factor, count: int, tolerance: float, most_passes: int
) -> Eigenpairs:
    """Stop once ‖HKHv − λv‖ ≤ tolerance·λ, or is rounding error, for `count` pairs."""
    size, width, room = len(factor.features), block_size(count), basis_size(count)
    model = _Model(factor, width)
    basis, images, used = np.empty((room, size)), np.empty((room, size)), 0
    projected = np.empty((room, room))
    new = _orthonormal(model.start(), basis[:0])
    with Progress("Eigenvectors") as progress:
        first = matrix.multiply(np.vstack([new, np.full(size, 1 / size)]))[0]
        products, row_means, passes = first[:-1], first[-1].copy(), 1
        while True:
            added, used = slice(used, used + len(new)), used + len(new)
            basis[added], images[added] = new, centred(products)
            projected[added, :used] = images[added] @ basis[:used].T
            values, mixes = eigh(projected[:used, :used], driver="evd")
            values, mixes = values[::-1], np.ascontiguousarray(mixes.T[::-1])
            leading, vectors = values[:width], mixes[:width] @ basis[:used]
            unit = power_of_two_near(np.abs(values).max())
            residuals = (mixes[:width] @ images[:used] - leading[:, None] * vectors) / unit
            # What lies within the basis comes from asymmetry in K's last digits, and cannot shrink.
            residuals -= residuals @ basis[:used].T @ basis[:used]
            errors = np.linalg.norm(residuals, axis=1) * unit
            allowed = tolerance * np.abs(leading) + rounding_error(values, row_means)
            unfinished = errors > allowed
            converged = not unfinished[:count].any()
            if converged or passes == most_passes:
                return Eigenpairs(values[:count], vectors[:count], row_means, passes, converged)
            excess = (errors / allowed)[:count].max()
            progress.update(detail=f"pass {passes}, residual {excess:.2g} times tol")

            if used + width > room:
                kept = room // 2
                basis[:kept] = mixes[:kept] @ basis[:used]
                images[:kept] = mixes[:kept] @ images[:used]
                projected[:kept, :kept], used = np.diag(values[:kept]), kept
            # An extra vector is worth a product only if it may yet overtake one that is wanted.
            unfinished[count:] &= (leading + errors)[count:] > leading[count - 1]
            new = model.corrections(residuals[unfinished], leading[unfinished])
            new = _orthonormal(new, basis[:used])
            products, passes = matrix.multiply(new)[0], passes + 1


def _orthonormal(vectors: Array, basis: Array) -> Array:
    """Rows that span what `vectors` add to the basis and the constant vector."""
    for _ in range(2):  # the second round removes the rounding errors of the first
        vectors = _unit_rows(centred(vectors - vectors @ basis.T @ basis))
        squares, mixes = eigh(vectors @ vectors.T, driver="evd")
        kept = squares > _DEPENDENT
        vectors = (mixes[:, kept] / np.sqrt(squares[kept])).T @ vectors
    return vectors


def _unit_rows(vectors: Array) -> Array:
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    return np.asarray(vectors / np.where(lengths > 0, lengths, 1))
