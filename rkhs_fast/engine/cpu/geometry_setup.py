"""Chooses the code for a geometry and prepares its operands, within the bounds of `accuracy`."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from rkhs_fast.aliases import Array
from rkhs_fast.engine.accuracy import (
    DOUBLE,
    FARTHEST,
    Accuracy,
    can_round_points,
    dot_product_arithmetic,
    require_norms_in_range,
)
from rkhs_fast.engine.cpu import geometry_code as code
from rkhs_fast.engine.cpu.geometry_code import Operands
from rkhs_fast.engine.cpu.native import host
from rkhs_fast.engine.cpu.packing import Packed, pack, panel_width
from rkhs_fast.kernels.formula import Formula
from rkhs_fast.kernels.geometry import (
    CoordinateProduct,
    Distance,
    DotProduct,
    Geometry,
    NormSum,
    Stored,
    middle_of,
)

_DEEPEST_WORTH_DIFFERENCES = math.inf if host.ADDS_BESIDE_MULTIPLIES else 32
_FEW_COLUMNS = 40


class Points(NamedTuple):
    """`columns` is `rows` itself in a symmetric matrix.

    `exact_zeros` asks for a distance of exactly 0 between equal points. A sum can do without
    that, but a stored matrix should have exact ones on its diagonal. `few` are some of
    the whole matrix's columns. Choices of method rest on them, so that a window of the matrix
    gets the same values however far it reaches.
    """

    rows: Array
    columns: Array
    few: Array
    exact_zeros: bool
    is_window: bool = False

    def read_by(self, geometry: Geometry) -> Points:
        if geometry.span is None:
            return self
        columns, few = geometry.columns_of(self.columns), geometry.columns_of(self.few)
        rows = columns if self.rows is self.columns else geometry.columns_of(self.rows)
        return self._replace(rows=rows, columns=columns, few=few)

    @property
    def depth(self) -> int:
        return int(self.rows.shape[1])

    def pack(self, *transform: Any) -> tuple[Packed, Packed]:
        columns = pack(self.columns, *transform)
        return columns if self.rows is self.columns else pack(self.rows, *transform), columns

    def per_column(self, values: Array | float) -> Array:
        return np.full(self.depth, values)


def prepare(geometry: Geometry, points: Points, dtype: np.dtype[Any]) -> Operands:
    points = points.read_by(geometry)
    match geometry:
        case Distance():
            return _distance(geometry, points, dtype)
        case DotProduct():
            return _dot_product(geometry, points, dtype)
        case NormSum():
            return _norm_sum(geometry, points, dtype)
        case CoordinateProduct():
            return _coordinate_product(geometry, points, dtype)
        case Stored():
            matrix = np.require(geometry.matrix, DOUBLE, ["C", "A"])
            return Operands(code.stored_entries(), len(matrix), matrix)
    raise NotImplementedError(f"the CPU has no code for {type(geometry).__name__}")


def _dot_product(geometry: DotProduct, points: Points, dtype: np.dtype[Any]) -> Operands:
    arithmetic = dot_product_arithmetic(geometry, points.depth, dtype)
    width = panel_width(arithmetic, short_loops=points.depth <= _FEW_COLUMNS)
    rows, columns = points.pack(geometry.origin, geometry.scale, arithmetic, 2, width)
    fill = code.dot_products(dtype, arithmetic, False, width)
    return Operands(fill, points.depth, rows.panels, columns.panels)


def _norm_sum(geometry: NormSum, points: Points, dtype: np.dtype[Any]) -> Operands:
    require_norms_in_range(geometry, points.few, dtype)
    packed = points.pack(geometry.origin, geometry.scale, dtype)
    down, across = (np.sqrt(side.norms).astype(dtype) for side in packed)
    return Operands(code.norm_sums(dtype), row_norms=down, column_norms=across)


def _coordinate_product(
    geometry: CoordinateProduct, points: Points, dtype: np.dtype[Any]
) -> Operands:
    arithmetic, scale = DOUBLE, points.per_column(geometry.scale)
    if dtype != DOUBLE and not points.is_window:
        rows, columns = points.pack(middle_of(points.few), scale, dtype, 1)
        largest = max(rows.norms.max(), columns.norms.max())
        if can_round_points(geometry, points.depth, largest, dtype):
            arithmetic, scale = dtype, np.ones(points.depth, dtype)
    if arithmetic == DOUBLE:
        rows, columns = points.pack(0.0, 1.0, DOUBLE)
    factor = Formula(geometry.factor)
    return Operands(
        code.coordinate_products(dtype, arithmetic, factor.program),
        points.depth,
        rows.panels,
        columns.panels,
        scale=scale,
        numbers=np.array(factor.numbers, arithmetic),
    )


def _distance(geometry: Distance, points: Points, dtype: np.dtype[Any]) -> Operands:
    centre, depth = middle_of(points.few), points.depth
    accuracy = Accuracy.of(geometry, points.few, dtype.itemsize, _DEEPEST_WORTH_DIFFERENCES)
    if accuracy.by_dot_products:
        width = panel_width(dtype, short_loops=depth <= _FEW_COLUMNS)
        packed = points.pack(centre, geometry.scale * math.sqrt(2), dtype, 2, width)
        for side in packed[: 1 + (points.rows is not points.columns)]:
            side.norms[:] /= 2
        fill = code.dot_products(dtype, dtype, True, width)
    else:
        packed = points.pack(centre, geometry.scale, dtype, accuracy.power)
        fill = code.differences(dtype, geometry.power)
    return _distance_operands(geometry, points, packed, accuracy)._replace(fill=fill)


def _distance_operands(
    geometry: Distance, points: Points, packed: tuple[Packed, Packed], accuracy: Accuracy
) -> Operands:
    (rows, columns), dtype = packed, packed[0].panels.dtype
    largest, farthest = max(rows.norms.max(), columns.norms.max()), FARTHEST[dtype.itemsize] / 4
    if largest > farthest:
        _mark_overflowing(rows, farthest)
        _mark_overflowing(columns, farthest)
    down, across = (side.norms.astype(dtype, copy=False) for side in packed)
    operands = Operands(0, points.depth, rows.panels, columns.panels, down, across)
    if (thresholds := accuracy.thresholds(largest, points.exact_zeros)) is None:
        return operands
    return operands._replace(
        scale=points.per_column(geometry.scale),
        numbers=np.array(thresholds, dtype),
        repair=code.repair_distances(dtype, geometry.power),
        row_points=points.rows,
        column_points=points.columns,
        last_column=len(points.columns) - 1,
    )


def _mark_overflowing(packed: Packed, largest: float) -> None:
    """Make every distance from these points NaN, so that it gets repaired."""
    indices = np.flatnonzero(~(packed.norms < largest))
    panel, lane = np.divmod(indices, packed.panels.shape[2])
    packed.panels[panel, :, lane] = packed.norms[indices] = np.nan
