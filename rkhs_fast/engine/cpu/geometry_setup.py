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
from rkhs_fast.samples import Array

# The geometry's share of the promised 1e-12 and 1e-5, by item size. The profile has the rest.
_ERROR_BUDGET = {8: 0.75e-12, 4: 0.75e-5}
_EPSILON = {8: 2.0**-52, 4: 2.0**-23}
# Differences are as fast as dot products up to the first depth. Up to the second, they beat dot
# products that need many repairs.
_DEEPEST_BY_DIFFERENCES = 3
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


def instructions(geometry: Geometry, depth: int) -> float:
    """About how many vector instructions an entry takes, whichever method a processor picks."""
    depth = depth if geometry.span is None else geometry.span[1] - geometry.span[0]
    if isinstance(geometry, Distance):
        return depth * (1 if geometry.power == 2 and depth > _DEEPEST_BY_DIFFERENCES else 2)
    return {DotProduct: depth, CoordinateProduct: 25 * depth}.get(type(geometry), 4)


def _dot_product_error(size: int, depth: int) -> float:
    """The error of a dot product, relative to the squared norms.

    Roundings add up like a random walk, and this allows some eight standard deviations.
    """
    steps = 3 + 2 * math.sqrt(min(depth, DEPTH_CHUNK)) + 2 * math.sqrt(depth // DEPTH_CHUNK)
    return steps * _EPSILON[size]


def _dot_product(geometry: DotProduct, points: Points, dtype: np.dtype[Any]) -> Operands:
    error = geometry.degree * _dot_product_error(dtype.itemsize, points.depth)
    arithmetic = dtype if error < _ERROR_BUDGET[dtype.itemsize] else DOUBLE
    width = panel_width(arithmetic, short_loops=points.depth <= _FEW_COLUMNS)
    rows, columns = points.pack(geometry.origin, geometry.scale, arithmetic, 2, width)
    fill = code.dot_products(dtype, arithmetic, False, width)
    return Operands(fill, points.depth, rows.panels, columns.panels)


def _norm_sum(geometry: NormSum, points: Points, dtype: np.dtype[Any]) -> Operands:
    usual = middle_of(np.abs(points.few - geometry.origin).max(axis=1) * geometry.scale)
    if 0 < usual < 1e6 * math.sqrt(np.finfo(dtype).tiny):
        raise ValueError(
            f"some rows are so much larger than the rest that {dtype} cannot hold the squares of "
            "both: look for a code that stands for missing values"
        )
    packed = points.pack(geometry.origin, geometry.scale, dtype)
    down, across = (np.sqrt(side.norms).astype(dtype) for side in packed)
    return Operands(code.norm_sums(dtype), row_norms=down, column_norms=across)


def _coordinate_product(
    geometry: CoordinateProduct, points: Points, dtype: np.dtype[Any]
) -> Operands:
    arithmetic, scale = DOUBLE, points.per_column(geometry.scale)
    if dtype != DOUBLE and not points.is_window:
        # Rounding the points moves the product by at most an epsilon times their L1 norms.
        rows, columns = points.pack(middle_of(points.few), scale, dtype, 1)
        roundings = points.depth * geometry.rounding + max(rows.norms.max(), columns.norms.max())
        if roundings * _EPSILON[dtype.itemsize] < _ERROR_BUDGET[dtype.itemsize]:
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


class _Accuracy(NamedTuple):
    """Which distances from a point can be trusted, given that point's norm (to the power).

    Up to a norm of `limit` all can. Past it, those above `share` times the norm: they have
    relative accuracy, which is enough because profiles have |s·k'(s)| ≤ ½. Below `noise` times
    the norm, a distance cannot be told from zero.
    """

    limit: float
    share: float
    noise: float

    @classmethod
    def of_differences(cls, size: int, power: int) -> _Accuracy:
        """Rounding the points moves a distance by at most two epsilons times the norm."""
        limit = (_ERROR_BUDGET[size] / (2 * _EPSILON[size])) ** power
        return cls(limit, 1 / limit, 0.0)

    @classmethod
    def of_dot_products(cls, size: int, depth: int) -> _Accuracy:
        error = _dot_product_error(size, depth)
        return cls(_ERROR_BUDGET[size] / error, 0.5 * error / _ERROR_BUDGET[size], 4 * error)


def _distance(geometry: Distance, points: Points, dtype: np.dtype[Any]) -> Operands:
    # The L1 norm bounds the rounding of a largest difference too.
    power, depth, size = 2 if geometry.power == 2 else 1, points.depth, dtype.itemsize
    centre, accuracy = middle_of(points.few), _Accuracy.of_dot_products(size, depth)
    by_dot_products = power == 2 and depth > _DEEPEST_BY_DIFFERENCES
    if by_dot_products and size == 4 and depth <= _DEEPEST_WORTH_DIFFERENCES:
        # Single precision can need so many repairs that differences are faster.
        with np.errstate(over="ignore"):
            norms = np.square((points.few - centre) * geometry.scale).sum(axis=1)
        by_dot_products = not geometry.relative and bool(np.mean(norms > accuracy.limit) <= 0.1)
    if by_dot_products:
        width = panel_width(dtype, short_loops=depth <= _FEW_COLUMNS)
        packed = points.pack(centre, geometry.scale * math.sqrt(2), dtype, 2, width)
        for side in packed[: 1 + (points.rows is not points.columns)]:
            side.norms[:] /= 2
        fill = code.dot_products(dtype, dtype, True, width)
    else:
        packed = points.pack(centre, geometry.scale, dtype, power)
        accuracy, fill = (
            _Accuracy.of_differences(size, power),
            code.differences(dtype, geometry.power),
        )
    return _distance_operands(geometry, points, packed, accuracy)._replace(fill=fill)


def _distance_operands(
    geometry: Distance, points: Points, packed: tuple[Packed, Packed], accuracy: _Accuracy
) -> Operands:
    (rows, columns), dtype = packed, packed[0].panels.dtype
    largest, farthest = max(rows.norms.max(), columns.norms.max()), FARTHEST[dtype.itemsize] / 4
    if largest > farthest:
        _mark_overflowing(rows, farthest)
        _mark_overflowing(columns, farthest)
    down, across = (side.norms.astype(dtype, copy=False) for side in packed)
    operands = Operands(0, points.depth, rows.panels, columns.panels, down, across)
    limit = 0.0 if geometry.relative else accuracy.limit
    exact_zeros = points.exact_zeros and accuracy.noise > 0
    if largest <= limit and not exact_zeros:
        return operands
    return operands._replace(
        scale=points.per_column(geometry.scale),
        numbers=np.array([limit, accuracy.share, accuracy.noise if exact_zeros else -1.0], dtype),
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
