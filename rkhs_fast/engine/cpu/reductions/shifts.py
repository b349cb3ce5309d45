"""Sums the product of two symmetric matrices, with the rows of the second shifted in many ways.

A tile pairs two orbits (engine/orbits.py), so its sums under all their shifts are one
cross-correlation, which the Walsh-Hadamard transform nearly diagonalises.
"""

from __future__ import annotations

import itertools
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable
from numpy.typing import NDArray

from rkhs_fast.engine.cpu.native import host
from rkhs_fast.engine.cpu.native.cache import compile_native
from rkhs_fast.engine.cpu.native.code import Code, Variable, vector_function
from rkhs_fast.engine.cpu.native.pointers import WORD, call, pointer, read, record_type
from rkhs_fast.engine.cpu.native.simd import Value
from rkhs_fast.engine.cpu.packing import TILE
from rkhs_fast.engine.cpu.threads import NativeJob, Task, open_patch
from rkhs_fast.engine.cpu.tiles import Tiles
from rkhs_fast.engine.cpu.walk import Source, fill, first_tile, next_tile
from rkhs_fast.engine.orbits import RUN


class _Job(NamedTuple):
    source: Any
    length: int
    sizes: Any
    shifts: Any
    draws: int
    margins: Any
    transform: Any
    correlate: Any


def upper_shifted_sums(
    tiles: Tiles, sizes: NDArray[np.int64], shifts: NDArray[np.uint8]
) -> NativeJob:
    dtype, length, count = tiles.dtype, tiles.shape[0], shifts.shape[1]
    passes = _margins(dtype), _transform(dtype), _correlate(dtype)
    shifts = np.ascontiguousarray(shifts)
    job = _Job(tiles.source(), length, sizes.astype(np.int64), shifts, count, *passes)
    plan, result = tiles.plan(20 + count / 400), np.zeros(2 * length + count)
    scratch_bytes = tiles.scratch_bytes + TILE * WORD
    return NativeJob(_task(dtype), job, plan, scratch_bytes, 4 * plan.height + count, result)


def _butterflies(values: list[Value]) -> list[Value]:
    """The Walsh-Hadamard transform of a list whose length is a power of two."""
    if len(values) == 1:
        return values
    low, high = _butterflies(values[: len(values) // 2]), _butterflies(values[len(values) // 2 :])
    pairs = list(zip(low, high, strict=True))
    return [a + b for a, b in pairs] + [a - b for a, b in pairs]


@vector_function
def _transform(code: Code, dtype: np.dtype[Any], *, tile: Value) -> None:
    """Transform each 16 × 16 square along both axes. Doing so twice multiplies it by 256."""
    entries, lanes = code.pointer(tile, dtype), host.lanes(dtype)
    together = max(8 * lanes // RUN, 1)  # rows whose runs fill eight registers
    with code.loop(0, TILE, together) as i, code.loop(0, TILE, RUN) as j:
        places = [
            entries + (i * TILE + j) + (row * TILE + at)
            for row in range(together)
            for at in range(0, RUN, lanes)
        ]
        across_lanes = [place.load(lanes).hadamard() for place in places]
        for place, value in zip(places, _butterflies(across_lanes), strict=True):
            place.store(value)
    with (
        code.loop(0, TILE, RUN) as top,
        code.loop(top, top + together) as i,
        code.loop(0, TILE, lanes) as j,
    ):
        places = [entries + (i * TILE + j) + row * TILE for row in range(0, RUN, together)]
        for place, value in zip(places, _butterflies([p.load(lanes) for p in places]), strict=True):
            place.store(value)


@vector_function
def _correlate(code: Code, dtype: np.dtype[Any], *, first: Value, second: Value) -> None:
    """Overwrite `first` with the cyclic correlation of the two tiles' 3 × 3 squares."""
    lanes, squares = host.lanes(dtype), list(itertools.product(range(3), repeat=2))
    with code.loop(0, RUN) as i, code.loop(0, RUN, lanes) as j:
        ks, ls = (
            {
                (p, q): code.pointer(tile, dtype) + (i * TILE + j) + (p * TILE + q) * RUN
                for p, q in squares
            }
            for tile in (first, second)
        )
        totals: dict[tuple[int, int], Value] = {}
        for p, q in squares:
            k = ks[p, q].load(lanes)
            for s, t in squares:
                term = k * ls[(p + s) % 3, (q + t) % 3].load(lanes)
                totals[s, t] = totals[s, t] + term if (s, t) in totals else term
        for square, total in totals.items():
            ks[square].store(total)


@vector_function
def _margins(code: Code, dtype: np.dtype[Any], *, tile: Value, down: Value, across: Value) -> None:
    """Add each row's sum to `down`, and each column's to `across`."""
    columns = Variable(code.constant(0.0, dtype, TILE))
    with code.loop(0, TILE) as i:
        row = (code.pointer(tile, dtype) + i * TILE).load(TILE)
        columns.value += row
        (code.pointer(down, np.float64) + i).accumulate(row.sum())
    code.pointer(across, np.float64).accumulate(columns.value)


@register_jitable
def _blank(tile: Any, height: int, width: int, on_diagonal: bool) -> None:
    """Zero the padding of smaller orbits, and each row's pair with itself."""
    if height < TILE or width < TILE or on_diagonal:
        for i in range(TILE):
            for j in range(width if i < height else 0, TILE):
                tile[i * TILE + j] = 0
            if on_diagonal:
                tile[i * TILE + i] = 0


@cache
def _task(dtype: np.dtype[Any]) -> Any:
    real = dtype.type

    def sum_block_under_shifts(task: Task) -> None:
        job = read(_Job, task.job)
        source, sizes = read(Source, job.source), pointer(job.sizes, np.int64)
        down, across = task.row_stop - task.row_start, task.column_stop - task.column_start
        row_sums = open_patch(task, 0, task.row_start, 2, down, job.length)
        column_sums = open_patch(task, 1, task.column_start, 2, across, job.length)
        sums = pointer(open_patch(task, 2, 2 * job.length, 1, job.draws, 0), np.float64)
        first, second = task.scratch, task.scratch + source.tile_bytes
        spare = second + source.tile_bytes  # a diagonal tile's column sums repeat its row sums
        tile = first_tile(source, task)
        while tile.height:
            row, column, on_diagonal = tile.row, tile.column, tile.row == tile.column
            fill(source, tile, first)
            for output in range(2):
                entries = first + output * source.tile_bytes
                _blank(
                    pointer(entries, real), sizes[row // TILE], sizes[column // TILE], on_diagonal
                )
                left = row_sums + (output * down + row - task.row_start) * WORD
                top = column_sums + (output * across + column - task.column_start) * WORD
                call(job.margins, (entries, left, spare if on_diagonal else top))
                call(job.transform, (entries,))
            call(job.correlate, (first, second))
            call(job.transform, (first,))
            table, weight = pointer(first, real), (0.5 if on_diagonal else 1.0) / RUN**2
            s = pointer(job.shifts + row // TILE * job.draws, np.uint8)
            t = pointer(job.shifts + column // TILE * job.draws, np.uint8)
            for draw in range(job.draws):
                sums[draw] += weight * table[np.int64(s[draw]) * TILE + np.int64(t[draw])]
            tile = next_tile(source, task, tile)

    return compile_native(sum_block_under_shifts, record_type(Task), dtype)
