"""Preconditioned conjugate gradients, for several right-hand sides at once."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from rkhs_fast.aliases import Array
from rkhs_fast.runtime.blas import blas_threads
from rkhs_fast.runtime.progress import Progress

Operator = Callable[[Array], Array]


def relative_residual(residual: Array, right: Array) -> float:
    """The worst column's."""
    sizes = np.linalg.norm(right, axis=0)
    return float((np.linalg.norm(residual, axis=0) / np.where(sizes > 0, sizes, 1)).max())


def conjugate_gradients(
    apply: Operator, precondition: Operator, right: Array, tolerance: float, most: int
) -> Array:
    """Iterate on the columns of `right`. The caller checks the result's true residual."""

    def ratio(above: Array, below: Array) -> Array:
        return np.divide(above, below, out=np.zeros_like(above), where=below > 0)

    solution, direction = np.zeros_like(right), np.zeros_like(right)
    residual, energy = right.copy(), np.zeros(right.shape[1])
    # BLAS's idle threads would spin on the cores that the engine needs.
    with blas_threads(1), Progress("conjugate gradients") as progress:
        for iteration in range(1, most + 1):
            if (size := relative_residual(residual, right)) <= tolerance:
                break
            progress.update(detail=f"iteration {iteration}, residual {size:.1e}")
            corrected = precondition(residual)
            previous, energy = energy, (residual * corrected).sum(axis=0)
            direction = corrected + ratio(energy, previous) * direction
            image = apply(direction)
            step = ratio(energy, (direction * image).sum(axis=0))
            solution += step * direction
            residual -= step * image
    return solution
