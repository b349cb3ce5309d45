"""Device code that puts a geometry's values for one tile into the threads' registers."""

from __future__ import annotations

import math
import operator
from functools import cache
from typing import Any, Literal, NamedTuple

import numpy as np

from rkhs_fast.engine.accuracy import COLUMN_CHUNK, FARTHEST
from rkhs_fast.engine.cuda.layout import Layout, Tile, natural, position_in
from rkhs_fast.engine.cuda.operations import device_function, maximum, minimum
from rkhs_fast.engine.cuda.runtime import ALIGNMENT, cuda, inlined, unrolled
from rkhs_fast.engine.methods import Kind
from rkhs_fast.kernels.formula import Program


class Method(NamedTuple):
    """All that a geometry's code depends on.

    Columns pass through shared memory a `stage` at a time. `reach` says whether they all fit one
    stage, or one chunk (see `COLUMN_CHUNK`), or neither.
    """

    kind: Kind
    arithmetic: np.dtype[Any]
    stage: int
    reach: Literal["stage", "chunk", "deep"]
    power: float = 2
    factor: Program | None = None
    repairs: bool = False


class Operands(NamedTuple):
    """What a geometry's code reads. `packed` is indexed [column, point], and padded with zeros.

    `scale` and `numbers` serve the factors, or the repairs. Those read the raw points, whose
    columns `first` up to `stop` are the geometry's.
    """

    packed: Any
    norms: Any
    scale: Any
    numbers: tuple[Any, ...]
    first: int
    stop: int


@cache
def fill(method: Method, layout: Layout, dtype: np.dtype[Any], index: int) -> Any:
    """Return f(operands, points, tile, inputs), which writes inputs[index] in `dtype`."""
    side, position, real, arithmetic = (
        layout.side,
        position_in(layout),
        dtype.type,
        method.arithmetic,
    )
    from_norms, repairs = method.kind in ("norms", "norms less products"), method.repairs
    identity = arithmetic.type(method.kind == "factors")
    take_columns = (_in_chunks if method.reach == "deep" else _sweep)(method, layout)
    repair, stage, has_columns = _repair(method, layout), method.stage, method.kind != "norms"
    is_one_stage = method.reach == "stage"

    @inlined
    def fill_geometry(operands: Operands, points: Any, tile: Tile, inputs: Any) -> None:
        totals = cuda.local.array((side, side), arithmetic)
        for i in range(side):
            for j in range(side):
                totals[i, j] = identity
                if from_norms:
                    down = operands.norms[tile.row + position(tile.y, i)]
                    totals[i, j] = down + operands.norms[tile.column + position(tile.x, j)]
        if has_columns:
            take_columns(operands, tile, 0, stage if is_one_stage else len(operands.packed), totals)
        if repairs:
            repair(operands, points, tile, totals)
        for i in range(side):
            for j in range(side):
                inputs[index, i, j] = real(totals[i, j])

    return fill_geometry


def _combination(method: Method) -> Any:
    if method.kind == "factors":
        return operator.mul
    return maximum if method.power == math.inf else operator.add


@cache
def _magnitude(power: float) -> Any:
    return inlined(lambda t: t * t) if power == 2 else abs


def _step(method: Method) -> Any:
    """Return step(total, x, y, operands, k), which takes in column k."""
    if method.factor is not None:
        factor = device_function(method.factor, method.arithmetic, "t", "t")
        return inlined(
            lambda total, x, y, given, k: total * factor((y - x) * given.scale[k], given.numbers)[0]
        )
    if method.kind == "differences":
        combine, magnitude = _combination(method), _magnitude(method.power)
        return inlined(lambda total, x, y, given, k: combine(magnitude(y - x), total))
    accumulate = operator.add if method.kind == "products" else operator.sub
    return inlined(lambda total, x, y, given, k: accumulate(total, x * y))


def _sweep(method: Method, layout: Layout) -> Any:
    """The loop over columns that all geometries share."""
    side, size, threads, position = layout.side, layout.size, layout.threads, position_in(layout)
    arithmetic, stage, step = method.arithmetic, method.stage, _step(method)
    turns = -(-2 * size // threads)

    @inlined
    def take_column(k: int, operands: Operands, tile: Tile, start: int, totals: Any) -> None:
        staged = cuda.shared.array(0, arithmetic, alignment=ALIGNMENT)
        ys = cuda.local.array(side, arithmetic)
        for j in range(side):
            ys[j] = staged[2 * size * k + size + position(tile.x, j)]
        for i in range(side):
            x = staged[2 * size * k + position(tile.y, i)]
            for j in range(side):
                totals[i, j] = step(totals[i, j], x, ys[j], operands, natural(start + k))

    take_columns, is_long = unrolled(take_column, stage), method.factor is not None

    @inlined
    def sweep(operands: Operands, tile: Tile, first: int, stop: int, totals: Any) -> None:
        staged, packed = cuda.shared.array(0, arithmetic, alignment=ALIGNMENT), operands.packed
        for start in range(first, stop, stage):
            cuda.syncthreads()
            for turn in range(turns):
                slot = turn * threads + tile.thread
                if slot < 2 * size:
                    point = natural(slot + (tile.row if slot < size else tile.column - size))
                    for k in range(stage):
                        staged[2 * size * k + slot] = packed[natural(start) + k, point]
            cuda.syncthreads()
            if is_long:
                for k in range(stage):
                    take_column(k, operands, tile, start, totals)
            else:
                take_columns(operands, tile, start, totals)

    return sweep


def _in_chunks(method: Method, layout: Layout) -> Any:
    side, arithmetic, sweep = layout.side, method.arithmetic, _sweep(method, layout)
    identity, combine = arithmetic.type(method.kind == "factors"), _combination(method)
    chunk = COLUMN_CHUNK // method.stage * method.stage

    @inlined
    def in_chunks(operands: Operands, tile: Tile, first: int, stop: int, totals: Any) -> None:
        parts = cuda.local.array((side, side), arithmetic)
        for start in range(first, stop, chunk):
            for i in range(side):
                for j in range(side):
                    parts[i, j] = identity
            sweep(operands, tile, start, min(start + chunk, stop), parts)
            for i in range(side):
                for j in range(side):
                    totals[i, j] = combine(parts[i, j], totals[i, j])

    return in_chunks


def _repair(method: Method, layout: Layout) -> Any:
    """Recompute, from the raw points, the distances that `Accuracy.thresholds` does not trust."""
    side, position, dtype = layout.side, position_in(layout), method.arithmetic
    combine, magnitude = _combination(method), _magnitude(method.power)
    farthest = FARTHEST[dtype.itemsize]

    @inlined
    def threshold(operands: Operands, tile: Tile, i: int) -> Any:
        limit, past, within = operands.numbers
        norm = operands.norms[tile.row + position(tile.y, i)]
        return norm * (past if norm > limit else within)

    entries = side * side  # a local array's size must be a constant

    @inlined
    def exact(operands: Operands, points: Any, row: int, column: int) -> Any:
        total = 0.0
        for start in range(operands.first, operands.stop, COLUMN_CHUNK):
            part = 0.0
            for k in range(start, min(start + COLUMN_CHUNK, operands.stop)):
                t = (points[row, k] - points[column, k]) * operands.scale[k - operands.first]
                part = combine(magnitude(t), part)
            total = combine(part, total)
        return minimum(total, farthest)

    @inlined
    def repair(operands: Operands, points: Any, tile: Tile, totals: Any) -> None:
        trusted = True
        for i in range(side):
            least = threshold(operands, tile, i)
            for j in range(side):
                trusted &= totals[i, j] >= least
        if trusted:
            return
        # Registers have no addresses, so this rare loop works on a copy in memory.
        copy = cuda.local.array(entries, dtype)
        for i in range(side):
            for j in range(side):
                copy[i * side + j] = totals[i, j]
        for entry in range(entries):
            i, j = entry // side, entry % side
            if not copy[entry] >= threshold(operands, tile, i):
                row, column = tile.row + position(tile.y, i), tile.column + position(tile.x, j)
                last = len(points) - 1
                copy[entry] = exact(operands, points, min(row, last), min(column, last))
        for i in range(side):
            for j in range(side):
                totals[i, j] = copy[i * side + j]

    return repair
