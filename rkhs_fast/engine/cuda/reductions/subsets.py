"""Sums the upper triangle of a symmetric matrix over many subsets of its rows at once.

The tile goes to shared memory, and each thread then takes whole subsets. All threads read the
same entry at the same time, which costs one broadcast.
"""

from __future__ import annotations

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rkhs_fast.aliases import Array
from rkhs_fast.engine.cuda.jobs import GpuJob, Grid
from rkhs_fast.engine.cuda.layout import PADDING, Tile, natural, position_in
from rkhs_fast.engine.cuda.runtime import ALIGNMENT, LOAD_BYTES, cuda, inlined, on_gpu
from rkhs_fast.engine.cuda.tile_code import CompiledKernel, Variant, one_output, reduction
from rkhs_fast.engine.cuda.tiles import Tiles


@on_gpu()
def upper_subset_sums(tiles: Tiles, members: NDArray[np.uint8], diagonal: bool) -> GpuJob:
    totals = np.zeros((tiles.outputs, 2, members.shape[1]))
    code = _code(tiles.variant(2))  # a row of such a tile fits one thread's registers
    grid = Grid(tiles, code, totals.size, lambda side: totals.size)
    padded = np.zeros((len(members) + PADDING // 8, members.shape[1]), np.uint8)
    padded[: len(members)] = members

    def add(task: int, sums: Array) -> None:
        totals[:] += sums.reshape(totals.shape)

    given = cuda.to_device(padded), tiles.dtype.type(diagonal / 2), grid.rows.pieces
    return GpuJob(grid, given, (grid.rows.pieces**2, totals.size), totals.transpose(0, 2, 1), add)


@cache
def _code(variant: Variant) -> CompiledKernel:
    layout, dtype, outputs = variant.layout, variant.dtype, len(variant.program.outputs)
    side, size, threads, position = layout.side, layout.size, layout.threads, position_in(layout)
    write_output, zero, one = one_output(variant), dtype.type(0), dtype.type(1)
    pitch = size + LOAD_BYTES // dtype.itemsize  # each row's total follows its entries

    @inlined
    def weight(members: Any, point: int, subset: int) -> Any:
        return one if int(members[natural(point >> 3), subset]) >> (point & 7) & 1 else zero

    @inlined
    def subset_sums(tile: Tile, shared: Any, members: Any, subset: int) -> tuple[float, float]:
        chosen = cuda.local.array(size, dtype)
        for j in range(size):
            chosen[j] = weight(members, tile.column + j, subset)
        both_ends = each_end = zero  # one tile's sums can stay in its own precision
        for row in range(tile.height):
            i = natural(row)
            total, mine = zero, weight(members, tile.row + i, subset)
            for j in range(size):
                total += shared[i * pitch + j] * chosen[j]
            both_ends += mine * total
            each_end += mine * shared[i * pitch + size] + total
        return both_ends, each_end

    @inlined
    def add(tile: Tile, inputs: Any, numbers: Any, totals: Any, given: Any, sums: Any) -> None:
        members, diagonal, pieces = given
        count, layer = members.shape[1], tile.down * pieces + tile.across
        shared = cuda.shared.array(0, dtype, alignment=ALIGNMENT)
        values = cuda.local.array((side, side), dtype)
        for output in range(outputs):
            write_output(tile, inputs, numbers, output, diagonal, values)
            cuda.syncthreads()
            for i in range(side):
                for j in range(side):
                    shared[position(tile.y, i) * pitch + position(tile.x, j)] = values[i, j]
            cuda.syncthreads()
            for i in range(tile.thread, size, threads):
                total = zero
                for j in range(size):
                    total += shared[natural(i) * pitch + j]
                shared[i * pitch + size] = total
            cuda.syncthreads()
            for subset in range(tile.thread, count, threads):
                both_ends, each_end = subset_sums(tile, shared, members, natural(subset))
                sums[layer, 2 * output * count + subset] += both_ends
                sums[layer, (2 * output + 1) * count + subset] += each_end

    return reduction(variant, add, size * pitch)
