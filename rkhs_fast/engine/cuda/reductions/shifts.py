"""Sums the product of two symmetric matrices, with the rows of the second shifted in many ways.

As on the CPU, a tile pairs two orbits (engine/orbits.py), and Walsh-Hadamard transforms give its
sums under all their shifts. Both outputs' tiles lie in shared memory, one below the other.
"""

from __future__ import annotations

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rkhs_fast.aliases import Array
from rkhs_fast.engine.cuda import layout
from rkhs_fast.engine.cuda.jobs import GpuJob, Grid
from rkhs_fast.engine.cuda.layout import Tile, natural, position_in
from rkhs_fast.engine.cuda.runtime import ALIGNMENT, cuda, inlined, on_gpu
from rkhs_fast.engine.cuda.tile_code import CompiledKernel, Variant, reduction
from rkhs_fast.engine.cuda.tiles import Tiles
from rkhs_fast.engine.orbits import ORBIT, RUN

_PITCH = ORBIT + 1  # odd, so that a column's entries lie in different banks
_PLANE = ORBIT * _PITCH


@on_gpu()
def upper_shifted_sums(tiles: Tiles, sizes: NDArray[np.int64], shifts: NDArray[np.uint8]) -> GpuJob:
    length, count = tiles.shape[0], shifts.shape[1]
    code, result = _code(tiles.variant(ORBIT // layout.EDGE)), np.zeros(2 * length + count)
    grid = Grid(tiles, code, 100 + count / 100, lambda side: 4 * side + count)
    pieces, points = grid.rows.pieces, grid.rows.points

    def add(task: int, sums: Array) -> None:
        margins = sums[: 4 * points].reshape(2, 2, points)
        for margin, rows in zip(margins, grid.block(task), strict=True):
            result[: 2 * length].reshape(2, -1)[:, rows] += margin[:, : rows.stop - rows.start]
        result[2 * length :] += sums[4 * points :].reshape(pieces, count).sum(axis=0)

    arrays = sizes.astype(np.int64), np.ascontiguousarray(shifts)
    given = *map(cuda.to_device, arrays), points
    return GpuJob(grid, given, (pieces, 4 * points + pieces * count), result, add)


@cache
def _correlation(dtype: np.dtype[Any], threads: int) -> Any:
    """Return f(shared, thread), which overwrites the first tile with 256 times the correlation."""
    zero = dtype.type(0)

    @inlined
    def transform(shared: Any, thread: int, planes: int, along: int, between: int) -> None:
        """Transform each run of 16 entries that lie `along` apart."""
        values = cuda.local.array(RUN, dtype)
        cuda.syncthreads()
        for run in range(thread, planes * 3 * ORBIT, threads):
            plane, third, line = run // (3 * ORBIT), run // ORBIT % 3, run % ORBIT
            start = natural(plane * _PLANE + line * between + third * RUN * along)
            for k in range(RUN):
                values[k] = shared[start + k * along]
            for level in range(4):
                for k in range(RUN):
                    if not k >> level & 1:
                        low, high = values[k], values[k | 1 << level]
                        values[k], values[k | 1 << level] = low + high, low - high
            for k in range(RUN):
                shared[start + k * along] = values[k]

    @inlined
    def correlate(shared: Any, thread: int) -> None:
        transform(shared, thread, 2, 1, _PITCH)
        transform(shared, thread, 2, _PITCH, 1)
        squares = cuda.local.array((2, 3, 3), dtype)
        cuda.syncthreads()
        for cell in range(thread, RUN * RUN, threads):
            start = natural(cell // RUN * _PITCH + cell % RUN)
            for p in range(3):
                for q in range(3):
                    at = start + (p * _PITCH + q) * RUN
                    squares[0, p, q], squares[1, p, q] = shared[at], shared[_PLANE + at]
            for s in range(3):
                for t in range(3):
                    total = zero
                    for p in range(3):
                        for q in range(3):
                            total += squares[0, p, q] * squares[1, (p + s) % 3, (q + t) % 3]
                    shared[start + (s * _PITCH + t) * RUN] = total
        transform(shared, thread, 1, 1, _PITCH)
        transform(shared, thread, 1, _PITCH, 1)
        cuda.syncthreads()

    return correlate


@cache
def _code(variant: Variant) -> CompiledKernel:
    side, threads, position = (
        variant.layout.side,
        variant.layout.threads,
        position_in(variant.layout),
    )
    dtype, evaluate, zero = variant.dtype, variant.evaluate, variant.dtype.type(0)
    correlate = _correlation(dtype, threads)

    @inlined
    def add_margins(tile: Tile, shared: Any, points: int, sums: Any) -> None:
        """Indexed [rows or columns, output, point]. On the diagonal, the rows are the columns."""
        for slot in range(tile.thread, (2 if tile.row == tile.column else 4) * ORBIT, threads):
            margin, line = slot // ORBIT, slot % ORBIT
            along, between = (1, _PITCH) if margin < 2 else (_PITCH, 1)
            total = zero
            for k in range(ORBIT):
                total += shared[natural(margin % 2 * _PLANE + line * between + k * along)]
            layer, first = (tile.across, tile.top) if margin < 2 else (tile.down, tile.left)
            sums[layer, margin * points + first + line] += total

    @inlined
    def add(tile: Tile, inputs: Any, numbers: Any, totals: Any, given: Any, sums: Any) -> None:
        sizes, shifts, points = given
        shared = cuda.shared.array(0, dtype, alignment=ALIGNMENT)
        first, second, count = tile.row // ORBIT, tile.column // ORBIT, shifts.shape[1]
        height, width = sizes[first], sizes[second]
        cuda.syncthreads()
        for i in range(side):
            for j in range(side):
                down, across = position(tile.y, i), position(tile.x, j)
                counts = (down < height) & (across < width) & ((first != second) | (down != across))
                values = evaluate(inputs, i, j, numbers)
                shared[down * _PITCH + across] = values[0] if counts else zero
                shared[_PLANE + down * _PITCH + across] = values[1] if counts else zero
        cuda.syncthreads()
        add_margins(tile, shared, points, sums)
        correlate(shared, tile.thread)
        weight = (0.5 if first == second else 1.0) / RUN**2
        for draw in range(tile.thread, count, threads):
            value = shared[np.int64(shifts[first, draw]) * _PITCH + np.int64(shifts[second, draw])]
            sums[tile.down, 4 * points + tile.across * count + draw] += weight * np.float64(value)

    return reduction(variant, add, 2 * _PLANE)
