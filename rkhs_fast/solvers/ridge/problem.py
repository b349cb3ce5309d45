"""A ridge problem and its answer."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rkhs_fast.aliases import Array
from rkhs_fast.solvers.matrices import KernelMatrix

_VANISHING = 1e-7


class Ridge(NamedTuple):
    """`targets` has a column for each output, and the weights are positive."""

    matrix: KernelMatrix
    targets: Array
    weights: Array
    alpha: float


class RidgeFit(NamedTuple):
    """Coefficients [centre, output] of the points `centres`, and the checked relative residual."""

    centres: NDArray[Any]
    coefficients: Array
    residual: float
    solver: str


def require_alpha_above(noise: float, alpha: float) -> None:
    """Directions below the kernel's rounding are dropped. That is what a vanishing alpha asks
    for, but beside a real alpha it means that huge kernel values hide directions that matter."""
    if _VANISHING < alpha < 1000 * noise:
        raise np.linalg.LinAlgError(
            f"alpha={alpha:g} is lost in the rounding of this kernel's values: "
            "scale the columns, or raise alpha"
        )


def at_unit_scale(solve: Callable[[Ridge], RidgeFit], ridge: Ridge) -> RidgeFit:
    """Solve for targets rescaled by powers of two, so that their squares stay in range."""
    _, exponents = np.frexp(np.abs(ridge.targets).max(axis=0))
    fit = solve(ridge._replace(targets=np.ldexp(ridge.targets, -exponents)))
    return fit._replace(coefficients=np.ldexp(fit.coefficients, exponents))
