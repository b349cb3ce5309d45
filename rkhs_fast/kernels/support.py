"""Where a kernel's spectrum lies, and how that passes through sums and products.

Multiplied out, a kernel is a sum of terms ψ(x − y)·⟨x, y⟩^degree, some with `Energy` as a factor.
A signed measure μ is invisible to the sum exactly when it is invisible to every term. A term
misses μ when the Fourier transform of x^α·μ vanishes on ψ's spectrum for all |α| = degree.
"""

from __future__ import annotations

import math
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from rkhs_fast.aliases import Array
from rkhs_fast.kernels import stationary
from rkhs_fast.kernels.base import Constant, Kernel, Product, Scaled, Sum
from rkhs_fast.kernels.nonstationary import Energy, Linear, Polynomial

_EVERY_FREQUENCY = (
    stationary.Gaussian,
    stationary.Laplacian,
    stationary.Matern,
    stationary.InverseMultiquadric,
    stationary.BSpline,
)
_DEGREE_0, _DEGREE_1 = frozenset([0]), frozenset([1])


class Extent(IntEnum):
    """The frequencies in a spectrum. A union, or a Minkowski sum, has the larger extent."""

    EMPTY = 0
    ZERO = 1
    BAND = 2
    ALL = 3
    UNKNOWN = 4
    """A formula that may not be positive definite, and so may cancel the other terms."""


class Support(NamedTuple):
    """What a kernel's terms have between them.

    Attributes:
        degrees: Those of the terms. Without degree 0, the kernel is 0 at the origin.
        band: The half-widths of a box that holds a bounded spectrum; NaN for "median".
    """

    extent: Extent
    degrees: frozenset[int] = _DEGREE_0
    band: Array | float = 0.0


def support_of(kernel: Kernel) -> Support:
    """A sum's support is the union of its parts', and a product's is their Minkowski sum."""
    # Exact types, since a subclass may have another formula.
    if type(kernel) in _EVERY_FREQUENCY:
        return Support(Extent.ALL)
    if type(kernel) is stationary.Sinc:
        bandwidth = math.nan if kernel.bandwidth == "median" else kernel.bandwidth
        return Support(Extent.BAND, band=1 / np.array(bandwidth))
    if type(kernel) is Constant:
        return Support(Extent.ZERO) if kernel.value else Support(Extent.EMPTY, frozenset())
    if type(kernel) is Linear:
        return Support(Extent.ZERO, _DEGREE_1)
    if type(kernel) is Polynomial:
        lowest = 0 if kernel.offset else kernel.degree
        return Support(Extent.ZERO, frozenset(range(lowest, kernel.degree + 1)))
    if type(kernel) is Energy:  # like Gaussian·Linear, it misses only a mass at the origin
        return Support(Extent.ALL, _DEGREE_1)
    if type(kernel) is Scaled:
        return support_of(kernel.kernel)
    if type(kernel) is Sum or type(kernel) is Product:
        left, right = support_of(kernel.left), support_of(kernel.right)
        extent = max(left.extent, right.extent)
        if type(kernel) is Sum:
            return Support(extent, left.degrees | right.degrees, np.maximum(left.band, right.band))
        degrees = frozenset(i + j for i in left.degrees for j in right.degrees)
        if degrees:
            return Support(extent, degrees, left.band + right.band)
        return Support(Extent.EMPTY, degrees)
    return Support(Extent.UNKNOWN)
