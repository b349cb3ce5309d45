"""Preconditioned conjugate gradients, for several right-hand sides at once.

The names follow Algorithm 9.1 of Saad, Iterative Methods for Sparse Linear Systems (2003).
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from rkhs_fast.aliases import Array
from rkhs_fast.runtime.blas import blas_threads
from rkhs_fast.runtime.progress import Progress

Operator = Callable[[Array], Array]


def relative_residual(residual: Array, b: Array) -> float:
    """The worst column's."""
    sizes = np.linalg.norm(b, axis=0)
    return float((np.linalg.norm(residual, axis=0) / np.where(sizes > 0, sizes, 1)).max())


def conjugate_gradients(
    apply: Operator, precondition: Operator, b: Array, tolerance: float, max_iter: int
) -> Array:
    """Iterate on the columns of `b`. The caller checks the result's true residual."""

    def ratio(above: Array, below: Array) -> Array:
        return np.divide(above, below, out=np.zeros_like(above), where=below > 0)

    solution, direction = np.zeros_like(b), np.zeros_like(b)
    residual, rz = b.copy(), np.zeros(b.shape[1])
    # BLAS's idle threads would spin on the cores that the engine needs.
    with blas_threads(1), Progress("conjugate gradients") as progress:
        for iteration in range(1, max_iter + 1):
            if (size := relative_residual(residual, b)) <= tolerance:
                break
            progress.update(detail=f"iteration {iteration}, residual {size:.1e}")
            z = precondition(residual)
            last_rz, rz = rz, (residual * z).sum(axis=0)
            direction = z + ratio(rz, last_rz) * direction
            ap = apply(direction)
            step = ratio(rz, (direction * ap).sum(axis=0))
            solution += step * direction
            residual -= step * ap
    return solution
