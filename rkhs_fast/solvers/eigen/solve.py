"""Chooses the eigensolver."""

from __future__ import annotations

import math

import numpy as np

from rkhs_fast.runtime.memory import require_memory, share_of_memory
from rkhs_fast.runtime.progress import expect, seconds_for
from rkhs_fast.solvers.eigen.davidson import basis_size, block_size, iterate
from rkhs_fast.solvers.eigen.direct import of_stored_matrix
from rkhs_fast.solvers.eigen.pairs import Eigenpairs
from rkhs_fast.solvers.in_memory import held_if_cheaper
from rkhs_fast.solvers.low_rank import pivoted_cholesky
from rkhs_fast.solvers.matrices import KernelMatrix

_FACTOR_BYTES = 320e6
_RANK_A_ROOT_ROW = 2.25  # the factor then costs about as much as one pass
_ROWS_A_BASIS_VECTOR = 4
_USUAL_PASSES = 5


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
