"""Geometries: the ways in which a kernel reduces two points to one number.

They are the inputs of a kernel's expression. Below, t = (x − y)·scale, column by column.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from rkhs_fast.aliases import Array
from rkhs_fast.data.rows import Pool
from rkhs_fast.kernels.expression import Expression
from rkhs_fast.runtime.jobs.descriptions import Description
from rkhs_fast.runtime.memory import panels


@dataclass(frozen=True)
class Frame:
    """Where the data sits, for the kernels that measure from an origin."""

    samples: tuple[Pool, ...]
    origin: Array | float = 0.0

    @cached_property
    def unit(self) -> float:
        """A power of two that puts the largest coordinate near 2⁴⁸.

        No square then overflows even float32, and the most room is left for small ones.
        """
        parts = (points[rows] for points in self.samples for rows in panels(*points.shape))
        largest = max(float(np.abs(part - self.origin).max()) for part in parts)
        return power_of_two_near(largest * 2.0**-48)


def few_of(points: Pool) -> Array:
    """Up to 65 evenly spaced rows."""
    return points[:: len(points) // 65 + 1]


def middle_of(points: Pool) -> Array:
    """A cheap centre that outliers do not move: the column medians of a few rows."""
    sample = np.sort(few_of(points), axis=0)
    return np.asarray(sample[len(sample) // 2])


def power_of_two_near(length: float) -> float:
    """A unit that rescales data without rounding it, and whose reciprocal is finite."""
    return math.ldexp(1.0, min(max(math.frexp(length)[1], -1000), 1000))


class Geometry(Expression):
    """A function of two points whose cost grows with the number of columns.

    It reads the columns from `span[0]` up to `span[1]`, or all of them.
    """

    span: tuple[int, int] | None = None

    def __init__(self, scale: Array | float = 1.0, origin: Array | float = 0.0) -> None:
        super().__init__("input")
        self.scale = scale
        self.origin = origin

    def description(self) -> Description:
        return self._described("input")

    def _described(self, name: str, **fields: Any) -> Description:
        place = {"scale": self.scale, "origin": self.origin}
        return Description(name, place | fields | {"span": self.span})

    def columns_of(self, points: Array) -> Array:
        return points if self.span is None else points[:, slice(*self.span)].copy()

    def diagonal(self, points: Array) -> Array:
        """The value for each point paired with itself."""
        raise NotImplementedError

    def leaves_the_origin(self, points: Pool) -> bool:
        parts = (self.columns_of(points[rows]) for rows in panels(*points.shape))
        return any((part != self.origin).any() for part in parts)

    def _squared_norms(self, points: Array) -> Array:
        return np.asarray(np.square((points - self.origin) * self.scale).sum(axis=1))


class Distance(Geometry):
    """Σ |tᵢ|^power for power 1 or 2, and max |tᵢ| for an infinite power.

    The engine may trade digits of a small distance for speed where the profile's slope is at
    most about 1. A profile that is steeper near 0, like a square root, asks for `relative`
    accuracy. One that `is_shared` stands for several that differ only in scale.
    """

    is_shared = False

    def __init__(self, power: float, scale: Array | float, *, relative: bool = False) -> None:
        super().__init__(scale)
        self.power = power
        self.relative = relative

    def description(self) -> Description:
        return self._described(
            "distance", power=self.power, relative=self.relative, shared=self.is_shared
        )

    def diagonal(self, points: Array) -> Array:
        return np.zeros(len(points))


class DotProduct(Geometry):
    """⟨x − origin, y − origin⟩·scale². The `degree` it will be raised to multiplies its error."""

    def __init__(self, scale: float, origin: Array | float, degree: int = 1) -> None:
        super().__init__(scale, origin)
        self.degree = degree

    def description(self) -> Description:
        return self._described("dot product", degree=self.degree)

    def diagonal(self, points: Array) -> Array:
        return self._squared_norms(points)


class NormSum(Geometry):
    """(‖x − origin‖ + ‖y − origin‖)·scale."""

    def diagonal(self, points: Array) -> Array:
        return 2 * np.sqrt(self._squared_norms(points))

    def description(self) -> Description:
        return self._described("norm sum")


class CoordinateProduct(Geometry):
    """Π factor(tᵢ), where factor(0) = 1 and one factor is off by at most `rounding` epsilons.

    The attribute `factor` is an expression whose one input is t.
    """

    def __init__(
        self, factor: Callable[[Expression], Expression], scale: Array | float, rounding: float
    ) -> None:
        super().__init__(scale)
        self.factor = factor(Geometry())
        self.rounding = rounding

    def description(self) -> Description:
        return self._described("coordinate product", factor=self.factor, rounding=self.rounding)

    def diagonal(self, points: Array) -> Array:
        return np.ones(len(points))
