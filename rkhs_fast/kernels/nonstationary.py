"""Kernels that depend on where the origin is."""

from __future__ import annotations

import math
from dataclasses import dataclass
from numbers import Real

from rkhs_fast.data.parameters import checked_number
from rkhs_fast.kernels.base import Kernel
from rkhs_fast.kernels.expression import Expression, sqrt
from rkhs_fast.kernels.geometry import Distance, DotProduct, Frame, NormSum
from rkhs_fast.kernels.support import Extent, Support


@dataclass(frozen=True)
class Linear(Kernel):
    """k = ⟨x, y⟩. Its MMD is the distance between the means."""

    def expression(self, frame: Frame) -> Expression:
        return DotProduct(1.0, frame.origin)

    @property
    def has_shift_invariant_mmd(self) -> bool:
        return True

    @property
    def linear_factor(self) -> float | None:
        return 1.0

    def _support(self) -> Support:
        return Support(Extent.ZERO, frozenset([1]))


@dataclass(frozen=True)
class Polynomial(Kernel):
    """k = (scale·⟨x, y⟩ + offset)^degree. Its MMD sees moments up to its degree.

    Args:
        degree: A positive integer.
        offset: At least 0. With 0, the MMD sees only the moments of that very degree.
        scale: A positive factor on the dot product.
    """

    degree: int = 3
    offset: float = 1.0
    scale: float = 1.0

    def __post_init__(self) -> None:
        if not (isinstance(self.degree, Real) and self.degree >= 1 and self.degree % 1 == 0):
            raise ValueError(f"degree must be a positive integer, not {self.degree!r}")
        self._store("degree", int(self.degree))
        self._store("offset", checked_number(self.offset, "offset", zero_allowed=True))
        self._store("scale", checked_number(self.scale, "scale"))

    def expression(self, frame: Frame) -> Expression:
        product = DotProduct(math.sqrt(self.scale), frame.origin, self.degree)
        return (product + self.offset) ** self.degree

    @property
    def has_shift_invariant_mmd(self) -> bool:
        return self.degree == 1

    def _support(self) -> Support:
        lowest = 0 if self.offset else self.degree
        return Support(Extent.ZERO, frozenset(range(lowest, self.degree + 1)))


@dataclass(frozen=True)
class Energy(Kernel):
    """k = (‖x‖ + ‖y‖ − ‖x − y‖) / 2. Its MMD² is half the energy distance (Székely, 2004)."""

    def expression(self, frame: Frame) -> Expression:
        scale = 1 / frame.unit
        distance = sqrt(Distance(2, scale, relative=True))
        return (NormSum(scale, frame.origin) - distance) * (frame.unit / 2)

    @property
    def has_shift_invariant_mmd(self) -> bool:
        return True

    def _support(self) -> Support:
        """Like Gaussian·Linear, it misses only a mass at the origin."""
        return Support(Extent.ALL, frozenset([1]))
