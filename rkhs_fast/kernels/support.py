"""Where a kernel's spectrum lies, and how that passes through sums and products.

Multiplied out, a kernel is a sum of terms ψ(x − y)·⟨x, y⟩^degree, some with `Energy` as a factor.
A signed measure μ is invisible to the sum exactly when it is invisible to every term. A term
misses μ when the Fourier transform of x^α·μ vanishes on ψ's spectrum for all |α| = degree. See
Sriperumbudur et al. (JMLR 2010), Theorem 9.
"""

from __future__ import annotations

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from rkhs_fast.aliases import Array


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
    degrees: frozenset[int] = frozenset([0])
    band: Array | float = 0.0

    def of_sum(self, other: Support) -> Support:
        """The union of the two."""
        band = np.maximum(self.band, other.band)
        return Support(max(self.extent, other.extent), self.degrees | other.degrees, band)

    def of_product(self, other: Support) -> Support:
        """Their Minkowski sum."""
        if degrees := frozenset(i + j for i in self.degrees for j in other.degrees):
            return Support(max(self.extent, other.extent), degrees, self.band + other.band)
        return Support(Extent.EMPTY, degrees)
