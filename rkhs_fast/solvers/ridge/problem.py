"""A ridge problem and its answer."""

from __future__ import annotations

from typing import Any, NamedTuple

from numpy.typing import NDArray

from rkhs_fast.samples import Array
from rkhs_fast.solvers.matrices import KernelMatrix


class Ridge(NamedTuple):
    """`targets` has a column for each output, and the weights are positive."""

    matrix: KernelMatrix
    targets: Array
    weights: Array
    alpha: float


class Fit(NamedTuple):
    """Coefficients [centre, output] of the points `centres`, and the checked relative residual."""

    centres: NDArray[Any]
    coefficients: Array
    residual: float
    solver: str
