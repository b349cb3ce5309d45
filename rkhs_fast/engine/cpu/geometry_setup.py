"""Chooses the code for a geometry and prepares its operands. The accuracy promise is kept here.

Distances are computed from centred, scaled and rounded points, and mostly as
‖x‖² + ‖y‖² − 2⟨x, y⟩. Both steps lose digits when two points are close to each other compared
with their distance from the centre. The error of each step is bounded below, and entries that
it could spoil are recomputed from the raw points.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from rkhs_fast.engine.cpu import geometry_code as code
from rkhs_fast.engine.cpu.geometry_code import DEPTH_CHUNK, DOUBLE, FARTHEST, Operands
from rkhs_fast.engine.cpu.native import host
from rkhs_fast.engine.cpu.packing import Packed, pack, whole_tiles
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
from rkhs_fast.samples import Array

# The geometry's share of the promised 1e-12 and 1e-5, by item size. The profile has the rest.
_ERROR_BUDGET = {8: 0.75e-12, 4: 0.75e-5}
_EPSILON = {8: 2.0**-52, 4: 2.0**-23}
_DEEPEST_BY_DIFFERENCES = 4
_DEEPEST_WORTH_DIFFERENCES = 32


class Points(NamedTuple):
    """`columns` is `rows` itself in a symmetric matrix."""

    rows: Array
    columns: Array

    @property
    def depth(self) -> int:
        return int(self.rows.shape[1])

    def pack(self, *transform: Any) -> tuple[Packed, Packed]:
        columns = pack(self.columns, *transform)
        return columns if self.rows is self.columns else pack(self.rows, *transform), columns

    def per_column(self, values: Array | float) -> Array:
        return np.full(self.depth, values)


class Prepared(NamedTuple):
    """Operands, and the cycles that one entry costs.

    `exact_zeros`, where it differs, also gives equal points a distance of exactly 0. A sum can
    do without that, but a stored matrix should have exact ones on its diagonal.
    """

    operands: Operands
    cost: float
    exact_zeros: Any = None


def prepare(geometry: Geometry, points: Points, dtype: np.dtype[Any]) -> Prepared:
    match geometry:
        case Distance():
            return _distance(geometry, points, dtype)
        case DotProduct():
            rows, columns = points.pack(geometry.origin, geometry.scale, dtype)
            fill = code.dot_products(dtype, False)
            return Prepared(
                Operands(fill, points.depth, rows.panels, columns.panels), _cost(points, dtype, 1)
            )
        case NormSum():
            packed = points.pack(geometry.origin, geometry.scale, dtype)
            down, across = (np.sqrt(side.norms).astype(dtype) for side in packed)
            return Prepared(Operands(code.norm_sums(dtype), row_norms=down, column_norms=across), 0)
        case CoordinateProduct():
            return _coordinate_product(geometry, points, dtype)
        case Stored():
            size = len(geometry.matrix)
            padded = np.zeros((size, whole_tiles(size)))
            padded[:, :size] = geometry.matrix
            return Prepared(Operands(code.stored_entries(), padded.shape[1], padded), 0.5)
    raise NotImplementedError(f"the CPU has no code for {type(geometry).__name__}")


def _cost(points: Points, dtype: np.dtype[Any], instructions: float) -> float:
    return points.depth * instructions / (2 * host.lanes(dtype))


def _coordinate_product(
    geometry: CoordinateProduct, points: Points, dtype: np.dtype[Any]
) -> Prepared:
    factor = Formula(geometry.factor(Geometry()))
    error = points.depth * geometry.rounding * _EPSILON[dtype.itemsize]
    arithmetic = dtype if error < _ERROR_BUDGET[dtype.itemsize] else DOUBLE
    rows, columns = points.pack(0.0, 1.0, DOUBLE)
    operands = Operands(
        code.coordinate_products(dtype, arithmetic, factor.program),
        points.depth,
        rows.panels,
        columns.panels,
        scale=points.per_column(geometry.scale),
        numbers=np.array(factor.numbers, arithmetic),
    )
    return Prepared(operands, _cost(points, DOUBLE, 25))


def _distance(geometry: Distance, points: Points, dtype: np.dtype[Any]) -> Prepared:
    power, depth, size = geometry.power, points.depth, dtype.itemsize
    rows, columns = points.pack(middle_of(points.columns), geometry.scale, dtype, power)
    largest = max(rows.norms.max(), columns.norms.max())
    overflows = not largest < FARTHEST[size] / 4
    if overflows:
        _mark_overflowing(rows, FARTHEST[size] / 4)
        _mark_overflowing(columns, FARTHEST[size] / 4)

    # By dot products, a squared distance is off by at most `rounding` times the squared norm.
    rounding = _EPSILON[size] * (
        3 + 2 * math.sqrt(min(depth, DEPTH_CHUNK)) + math.sqrt(depth / DEPTH_CHUNK)
    )
    limit = _ERROR_BUDGET[size] / rounding
    by_dot_products = power == 2 and depth > _DEEPEST_BY_DIFFERENCES
    if by_dot_products and size == 4 and depth <= _DEEPEST_WORTH_DIFFERENCES:
        # Single precision would repair so many entries that differences are faster.
        by_dot_products = not geometry.relative and np.mean(columns.norms > limit) < 0.1
    if not by_dot_products:
        # By differences, a distance is off by at most two epsilons times the norm.
        limit = (_ERROR_BUDGET[size] / (2 * _EPSILON[size])) ** power
    # Past the limit an entry needs relative accuracy: profiles have |s·k'(s)| ≤ ½.
    share = 0.5 / limit if by_dot_products else 1 / limit
    if geometry.relative:
        limit = 0.0

    row_norms = rows.norms.astype(dtype, copy=False)
    operands = Operands(
        code.dot_products(dtype, True) if by_dot_products else code.differences(dtype, power),
        depth,
        rows.panels,
        columns.panels,
        row_norms,
        row_norms if rows is columns else columns.norms.astype(dtype, copy=False),
    )

    def repairing(share_within_limit: float) -> Operands:
        return operands._replace(
            scale=points.per_column(geometry.scale),
            numbers=np.array([limit, share, share_within_limit], dtype),
            repair=code.repair_distances(dtype, power),
            row_points=points.rows,
            column_points=points.columns,
            last_column=len(points.columns) - 1,
        )

    return Prepared(
        repairing(-1.0) if overflows or largest > limit else operands,
        _cost(points, dtype, 1 if by_dot_products else 2),
        (lambda: repairing(4 * rounding)) if by_dot_products else None,
    )


def _mark_overflowing(packed: Packed, largest: float) -> None:
    """Make every distance from these points NaN, so that it gets repaired."""
    indices = np.flatnonzero(~(packed.norms < largest))
    panel, lane = np.divmod(indices, packed.panels.shape[2])
    packed.panels[panel, 0, lane] = packed.norms[indices] = np.nan
