"""Vector code that fills a tile with a geometry's values.

Each function takes (operands, row, column, height, tile), and fills at least the first `height`
rows of the tile whose corner is the pair (row, column).
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from rkhs_fast.engine.accuracy import COLUMN_CHUNK, DOUBLE, FARTHEST
from rkhs_fast.engine.cpu.native import host
from rkhs_fast.engine.cpu.native.code import Code, Pointer, Variable, vector_function
from rkhs_fast.engine.cpu.native.pointers import CACHE_LINE
from rkhs_fast.engine.cpu.native.simd import Value, maximum, minimum, where
from rkhs_fast.engine.cpu.native.vector_math import OPERATIONS
from rkhs_fast.engine.cpu.packing import TILE, panel_width
from rkhs_fast.kernels.formula import Program


class Operands(NamedTuple):
    """What a geometry's code reads. Each function uses only some of the fields."""

    fill: Any
    n_features: int = 0
    row_panels: Any = 0
    column_panels: Any = 0
    row_norms: Any = 0
    column_norms: Any = 0
    scale: Any = 0
    numbers: Any = 0
    repair: Any = 0
    row_points: Any = 0
    column_points: Any = 0
    last_column: int = 0

    def starting_at(self, row: int, column: int) -> Operands:
        """Addresses by which the whole matrix's indices find a window's points."""
        moved = {"last_column": self.last_column + column}
        for side, start in ("row", row), ("column", column):
            for field, values in (
                ("panels", self.n_features),
                ("norms", 1),
                ("points", self.n_features),
            ):
                if isinstance(array := getattr(self, f"{side}_{field}"), np.ndarray):
                    moved[f"{side}_{field}"] = array.ctypes.data - start * values * array.itemsize
        return self._replace(**moved)


class _RegisterLoop(NamedTuple):
    """A loop over columns that keeps `rows` rows of one panel's results in registers.

    `step(total, x, y, k)` takes in column k. With `from_norms`, totals start from the two norms.
    """

    packed: np.dtype[Any]
    width: int
    rows: int
    step: Callable[[Value, Value, Value, Value], Value]
    identity: float = 0.0
    combine: Callable[[Value, Value], Value] = operator.add
    from_norms: bool = False


def rows_in_registers(dtype: np.dtype[Any], width: int, spare: int) -> int:
    """How many rows of results fit beside one row of a panel and `spare` other registers."""
    fitting = (host.VECTOR_REGISTERS - spare) // (width // host.lanes(dtype)) - 1
    return max(rows for rows in range(1, fitting + 1) if width % rows == 0)


def _fill(
    code: Code,
    block: _RegisterLoop,
    operands: Any,
    row: Value,
    column: Value,
    height: Value,
    tile: Pointer,
) -> None:
    """The loop nest that all geometries share."""
    n_features, width = operands.n_features, block.width
    row_panels = code.pointer(operands.row_panels, block.packed) + row * n_features
    column_panels = code.pointer(operands.column_panels, block.packed) + column * n_features
    row_norms = code.pointer(operands.row_norms, block.packed) + row
    column_norms = code.pointer(operands.column_norms, block.packed) + column
    identity = code.constant(block.identity, block.packed, width)

    def initial(i: Value, j: Value) -> Value:
        return (column_norms + j).load(width) + row_norms[i] if block.from_norms else identity

    def next_chunk(start: Value | int, stop: Value, i: Value, j: Value) -> tuple[Pointer, int]:
        """This block's share of the panels that the next chunk reads, as a start and a stride.

        After the last chunk comes the first one of the tile below.
        """
        blocks_a_panel = TILE // block.rows // 2
        number = j / width * (TILE // block.rows) + i / block.rows
        panel, stride = number / blocks_a_panel, width // blocks_a_panel
        is_last = stop.equals(n_features)
        rows = (row_panels + where(is_last, n_features * TILE, 0)).address
        side = code.pointer(where((panel & 1).equals(0), rows, column_panels.address), block.packed)
        chunk = side + ((panel >> 1) * n_features + where(is_last, 0, stop)) * width
        return chunk + ((number - panel * blocks_a_panel) * COLUMN_CHUNK - start) * stride, stride

    def sweep(start: Value | int, stop: Value, *, in_chunks: bool) -> None:
        with (
            code.loop(0, TILE, width) as j,
            code.loop(0, height, width) as panel,
            code.loop(panel, minimum(panel + width, height), block.rows) as i,
        ):
            xs, ys = row_panels + (panel * n_features - panel) + i, column_panels + j * n_features
            rows = range(block.rows)
            totals = [Variable(identity if in_chunks else initial(i + r, j)) for r in rows]
            ahead, stride = next_chunk(start, stop, i, j) if in_chunks else (None, 0)
            with code.loop(start, stop) as k:
                if ahead is not None:
                    (ahead + k * stride).prefetch()
                y = (ys + k * width).load(width)
                for r, total in enumerate(totals):
                    total.value = block.step(total.value, (xs + k * width)[r], y, k)
            for r, total in enumerate(totals):
                target, result = tile + j + i * TILE + r * TILE, total.value
                if in_chunks:
                    stored = target.load(width, result.lanes).astype(block.packed)
                    result = block.combine(result, stored)
                target.store(result)

    with code.either(n_features <= COLUMN_CHUNK) as (shallow, deep):
        with shallow:
            sweep(0, n_features, in_chunks=False)
        with deep:
            # Each chunk starts afresh, which also keeps rounding errors from growing.
            with code.loop(0, TILE) as i, code.loop(0, TILE, width) as j:
                (tile + (i * TILE + j)).store(initial(i, j))
            with code.loop(0, n_features, COLUMN_CHUNK) as start:
                sweep(start, minimum(start + COLUMN_CHUNK, n_features), in_chunks=True)


def _magnitude(difference: Value, power: float) -> Value:
    return difference * difference if power == 2 else abs(difference)


def _combination(power: float) -> Callable[[Value, Value], Value]:
    return maximum if power == math.inf else operator.add


@vector_function
def differences(
    code: Code,
    dtype: np.dtype[Any],
    power: float,
    *,
    operands: Value,
    row: Value,
    column: Value,
    height: Value,
    tile: Value,
) -> None:
    """Σ |xᵢ − yᵢ|^power, or the largest |xᵢ − yᵢ|."""
    combine = _combination(power)

    def step(total: Value, x: Value, y: Value, _: Value) -> Value:
        return combine(_magnitude(y - x, power), total)

    width = panel_width(dtype)
    block = _RegisterLoop(dtype, width, rows_in_registers(dtype, width, 3), step, combine=combine)
    fields = code.read(Operands, operands)
    _fill(code, block, fields, row, column, height, code.pointer(tile, dtype))


@vector_function
def dot_products(
    code: Code,
    dtype: np.dtype[Any],
    arithmetic: np.dtype[Any],
    as_distances: bool,
    width: int,
    *,
    operands: Value,
    row: Value,
    column: Value,
    height: Value,
    tile: Value,
) -> None:
    """⟨x, y⟩, or else ‖x − y‖²/2 = ‖x‖²/2 + ‖y‖²/2 − ⟨x, y⟩ given the halved squared norms."""

    def step(total: Value, x: Value, y: Value, _: Value) -> Value:
        return total - x * y if as_distances else total + x * y

    block = _RegisterLoop(
        arithmetic, width, rows_in_registers(arithmetic, width, 1), step, from_norms=as_distances
    )
    fields = code.read(Operands, operands)
    _fill(code, block, fields, row, column, height, code.pointer(tile, dtype))


@vector_function
def coordinate_products(
    code: Code,
    dtype: np.dtype[Any],
    arithmetic: np.dtype[Any],
    factor: Program,
    *,
    operands: Value,
    row: Value,
    column: Value,
    height: Value,
    tile: Value,
) -> None:
    """Π factor((xᵢ − yᵢ)·scaleᵢ), from points packed in the type of `arithmetic`."""
    fields = code.read(Operands, operands)
    scale, stored = (code.pointer(at, arithmetic) for at in (fields.scale, fields.numbers))
    numbers = [stored[index] for index in range(factor.number_count)]

    def step(total: Value, x: Value, y: Value, k: Value) -> Value:
        t = (y - x) * scale[k]
        return total * factor.run([t], [t.filled(number) for number in numbers], OPERATIONS)[0]

    block = _RegisterLoop(arithmetic, panel_width(arithmetic), 2, step, 1.0, operator.mul)
    _fill(code, block, fields, row, column, height, code.pointer(tile, dtype))


@vector_function
def norm_sums(
    code: Code,
    dtype: np.dtype[Any],
    *,
    operands: Value,
    row: Value,
    column: Value,
    height: Value,
    tile: Value,
) -> None:
    fields = code.read(Operands, operands)
    across = (code.pointer(fields.column_norms, dtype) + column).load(TILE)
    with code.loop(0, height) as i:
        down = code.pointer(fields.row_norms, dtype)[row + i]
        (code.pointer(tile, dtype) + i * TILE).store(across + down)


@vector_function
def stored_entries(
    code: Code, *, operands: Value, row: Value, column: Value, height: Value, tile: Value
) -> None:
    """Copies from the matrix in `row_panels`, whose rows hold `n_features` values."""
    fields = code.read(Operands, operands)
    with code.loop(0, height) as i:
        source = code.pointer(fields.row_panels, DOUBLE) + ((row + i) * fields.n_features + column)
        target, last = code.pointer(tile, DOUBLE) + i * TILE, fields.n_features - column - 1
        with code.either(last >= TILE - 1) as (whole, partly):
            with whole:
                target.store(source.load(TILE))
                for line in range(0, TILE, CACHE_LINE // DOUBLE.itemsize):
                    (
                        source + fields.n_features * TILE + line
                    ).prefetch()  # the tile below comes next
            with partly, code.loop(0, TILE) as j:
                target[j] = source[minimum(j, last)]


@vector_function
def repair_distances(
    code: Code,
    dtype: np.dtype[Any],
    power: float,
    *,
    operands: Value,
    row: Value,
    column: Value,
    height: Value,
    tile: Value,
) -> None:
    """Recompute, from the raw points, each distance that is NaN or below its row's threshold.

    `numbers` holds (limit, share past it, share within it): the threshold is a share of the
    row's norm.
    """
    fields = code.read(Operands, operands)
    n_features, scale = fields.n_features, code.pointer(fields.scale, DOUBLE)
    limit, past, within = (code.pointer(fields.numbers, dtype)[index] for index in range(3))
    step, combine = 2 * host.lanes(DOUBLE), _combination(power)
    with code.loop(0, height) as i:
        norm = code.pointer(fields.row_norms, dtype)[row + i]
        entries = code.pointer(tile, dtype) + i * TILE
        suspect = ~(entries.load(TILE) >= norm * where(norm > limit, past, within))
        with code.when(suspect.any(), likely=False), code.each_bit(suspect.to_bits()) as j:
            x = code.pointer(fields.row_points, DOUBLE) + (row + i) * n_features
            y = code.pointer(fields.column_points, DOUBLE)
            y += minimum(column + j, fields.last_column) * n_features
            partial = Variable(code.constant(0.0, DOUBLE, step))
            with code.loop(0, n_features - (step - 1), step) as k:
                t = ((x + k).load(step) - (y + k).load(step)) * (scale + k).load(step)
                partial.value = combine(partial.value, _magnitude(t, power))
            total = Variable(partial.value.reduce(combine))
            with code.loop(n_features / step * step, n_features) as k:
                total.value = combine(total.value, _magnitude((x[k] - y[k]) * scale[k], power))
            entries[j] = minimum(total.value, FARTHEST[dtype.itemsize])
