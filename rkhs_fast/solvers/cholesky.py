"""A Cholesky factorisation in square blocks, each overwritten in place.

Only the lower triangle's blocks exist, which halves the memory. Small calls also keep clear of
OpenBLAS, whose threaded routines crash on matrices of some 20,000 rows, and of 32-bit indices.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable

import numpy as np
from scipy.linalg import blas, lapack

from rkhs_fast.aliases import Array
from rkhs_fast.runtime.progress import Progress

_BLOCK = 2048


def bytes_needed(size: int) -> int:
    return 4 * size * (size + min(size, _BLOCK))


class Cholesky:
    """Factors the matrix whose blocks `block(rows, columns)` returns, in Fortran order.

    Raises `LinAlgError` if it is not positive definite.
    """

    def __init__(self, size: int, block: Callable[[slice, slice], Array]) -> None:
        edges = np.linspace(0, size, -(-size // _BLOCK) + 1).astype(int).tolist()
        self._spans = list(itertools.starmap(slice, itertools.pairwise(edges)))
        self._blocks: dict[tuple[int, int], Array] = {}
        done = self._blocks
        # All blocks come first, since BLAS's threads and the engine's are slow to take turns.
        for i, j in itertools.combinations_with_replacement(range(len(self._spans)), 2):
            done[j, i] = block(self._spans[j], self._spans[i])
        with Progress("Cholesky", sum(j + 1 for _, j in done)) as progress:
            for (i, j), part in done.items():
                for k in range(j):
                    if i == j:
                        blas.dsyrk(-1, done[i, k], 1, part, lower=1, overwrite_c=1)
                    else:
                        blas.dgemm(-1, done[i, k], done[j, k], 1, part, trans_b=1, overwrite_c=1)
                    progress.advance()
                if i != j:
                    blas.dtrsm(1, done[j, j], part, side=1, lower=1, trans_a=1, overwrite_b=1)
                elif lapack.dpotrf(part, lower=1, clean=0, overwrite_a=1)[1]:
                    raise np.linalg.LinAlgError("the matrix is not positive definite")
                progress.advance()

    def solve(self, b: Array) -> Array:
        """Solve for each column of `b`."""
        parts, blocks = [b[span] for span in self._spans], self._blocks
        for i in range(len(parts)):
            rest = parts[i] - sum(blocks[i, k] @ parts[k] for k in range(i))
            parts[i] = blas.dtrsm(1, blocks[i, i], rest, lower=1)
        for i in reversed(range(len(parts))):
            rest = parts[i] - sum(blocks[k, i].T @ parts[k] for k in range(i + 1, len(parts)))
            parts[i] = blas.dtrsm(1, blocks[i, i], rest, lower=1, trans_a=1)
        return np.vstack(parts)
