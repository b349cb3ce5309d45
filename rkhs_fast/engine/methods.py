"""How each geometry is computed and its points packed, on any device.

The choices rest on the error bounds in `accuracy`, and on a few of the matrix's columns, so that
every window of a matrix gets the same values.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np

from rkhs_fast.aliases import Array
from rkhs_fast.engine import accuracy
from rkhs_fast.engine.accuracy import DOUBLE, FARTHEST, Accuracy
from rkhs_fast.kernels.formula import Formula, Program
from rkhs_fast.kernels.geometry import (
    CoordinateProduct,
    Distance,
    DotProduct,
    Geometry,
    NormSum,
    middle_of,
)

Kind = Literal["differences", "norms less products", "products", "factors", "norms"]

_TERMS_A_PART = 32  # a norm summed in parts keeps its digits over thousands of columns


class NormRule(NamedTuple):
    """weight·Σ |coordinate|^power, or its root. A point whose norm is over `limit` becomes NaN."""

    power: float = 2.0
    weight: float = 1.0
    takes_root: float = 0.0
    limit: float = math.inf


class Packing(NamedTuple):
    """The points (x − origin)·scale in the type `arithmetic`, for one kind of loop."""

    kind: Kind
    arithmetic: np.dtype[Any]
    origin: Array | float = 0.0
    scale: Array | float = 1.0
    norm: NormRule = NormRule()

    def transform(self, n_features: int) -> Array:
        """The origin and the scale, as two rows."""
        rows = np.empty((2, n_features))
        rows[0], rows[1] = self.origin, self.scale
        return rows


class Packer[Packed](Protocol):
    """A device's own layout of the points.

    Attributes:
        differences_up_to: The most columns in which differences beat dot products that need many
            repairs.
    """

    differences_up_to: float

    def pack(self, packing: Packing) -> Packed: ...

    def largest_norm(self, packed: Packed) -> float:
        """NaN if any norm is."""


@dataclass(frozen=True)
class Prepared[Packed]:
    """A geometry's packed points, and what its loop reads besides.

    Attributes:
        scale: For each column: multiplies a difference in a factor, or in a repair.
        numbers: Those of the `factor`, or the thresholds below which distances are repaired.
    """

    packing: Packing
    packed: Packed
    scale: Array | float = 1.0
    numbers: list[float] = field(default_factory=list)
    power: float = 2
    factor: Program | None = None

    @property
    def repairs(self) -> bool:
        return self.factor is None and bool(self.numbers)


def prepare[Packed](
    geometry: Geometry,
    packer: Packer[Packed],
    few: Array,
    dtype: np.dtype[Any],
    *,
    exact_zeros: bool,
    is_window: bool = False,
) -> Prepared[Packed]:
    """`few` and the packer's points hold only the columns that the geometry reads."""
    match geometry:
        case Distance():
            return _distance(geometry, packer, few, dtype, exact_zeros)
        case CoordinateProduct():
            return _coordinate_product(geometry, packer, few, DOUBLE if is_window else dtype)
        case DotProduct():
            arithmetic = accuracy.dot_product_arithmetic(geometry, few.shape[1], dtype)
            packing = Packing("products", arithmetic, geometry.origin, geometry.scale)
        case NormSum():
            accuracy.require_norms_in_range(geometry, few, dtype)
            packing = Packing(
                "norms", dtype, geometry.origin, geometry.scale, NormRule(takes_root=1.0)
            )
        case _:
            raise NotImplementedError(f"the engine has no code for {type(geometry).__name__}")
    return Prepared(packing, packer.pack(packing))


def _distance[Packed](
    geometry: Distance, packer: Packer[Packed], few: Array, dtype: np.dtype[Any], exact_zeros: bool
) -> Prepared[Packed]:
    bounds = Accuracy.of(geometry, few, dtype.itemsize, packer.differences_up_to)
    norm = NormRule(float(bounds.power), limit=FARTHEST[dtype.itemsize] / 4)
    if bounds.by_dot_products:
        stretched, halved = geometry.scale * math.sqrt(2), norm._replace(weight=0.5)
        packing = Packing("norms less products", dtype, middle_of(few), stretched, halved)
    else:
        packing = Packing("differences", dtype, middle_of(few), geometry.scale, norm)
    packed = packer.pack(packing)
    thresholds = bounds.thresholds(packer.largest_norm(packed), exact_zeros) or []
    return Prepared(packing, packed, geometry.scale, thresholds, geometry.power)


def _coordinate_product[Packed](
    geometry: CoordinateProduct, packer: Packer[Packed], few: Array, dtype: np.dtype[Any]
) -> Prepared[Packed]:
    factor = Formula(geometry.factor)
    if dtype != DOUBLE:
        packing = Packing("factors", dtype, middle_of(few), geometry.scale, NormRule(1.0))
        packed = packer.pack(packing)
        if accuracy.can_round_points(geometry, few.shape[1], packer.largest_norm(packed), dtype):
            return Prepared(packing, packed, 1.0, factor.numbers, factor=factor.program)
    packing = Packing("factors", DOUBLE)
    return Prepared(
        packing, packer.pack(packing), geometry.scale, factor.numbers, factor=factor.program
    )


def pack_point(
    point: Any, origin: Any, scale: Any, n_features: int, rule: NormRule, target: Any, stride: int
) -> float:
    """Write one point to target[0], target[stride] and so on, and return its norm.

    Both devices compile this.
    """
    norm = 0.0
    for start in range(0, n_features, _TERMS_A_PART):
        part = 0.0
        for k in range(start, min(start + _TERMS_A_PART, n_features)):
            target[k * stride] = (point[k] - origin[k]) * scale[k]
            rounded = np.float64(target[k * stride])
            part += rounded * rounded if rule.power == 2 else abs(rounded)
        norm += part
    norm *= rule.weight
    if norm > rule.limit:  # every distance from this point then gets repaired
        norm = math.nan
        for k in range(n_features):
            target[k * stride] = math.nan
    return math.sqrt(norm) if rule.takes_root else norm
