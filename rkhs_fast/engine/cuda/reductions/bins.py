"""Sums the upper triangle of a symmetric matrix between bins of consecutive rows.

Pieces end where bins do, so each has one sum for each output, and each thread a layer of it.
"""

from __future__ import annotations

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rkhs_fast.aliases import Array
from rkhs_fast.engine.cuda.jobs import GpuJob, Grid, by_bins
from rkhs_fast.engine.cuda.layout import Tile
from rkhs_fast.engine.cuda.runtime import cuda, inlined, on_gpu, unrolled
from rkhs_fast.engine.cuda.tile_code import CompiledKernel, Variant, reduction, trimming
from rkhs_fast.engine.cuda.tiles import Tiles


@on_gpu()
def upper_bin_sums(tiles: Tiles, edges: NDArray[np.intp], diagonal: bool) -> GpuJob:
    code, outputs = _code(tiles.variant()), tiles.outputs
    grid = Grid(tiles, code, outputs, lambda side: code.layout.threads * outputs, edges)
    pieces, result = grid.rows.pieces, np.zeros((outputs, len(edges) - 1, len(edges) - 1))

    def add(task: int, sums: Array) -> None:
        down, across = grid.cuts(task)
        rows, sums = by_bins(sums.reshape(outputs, pieces, pieces), 1, down, edges)
        columns, sums = by_bins(sums, 2, across, edges)
        result[:, rows[:, None], columns] += sums

    given = tiles.dtype.type(diagonal / 2), pieces
    return GpuJob(grid, given, (code.layout.threads, outputs * pieces**2), result, add)


@cache
def _code(variant: Variant) -> CompiledKernel:
    side, dtype, evaluate = variant.layout.side, variant.dtype, variant.evaluate
    outputs, (is_whole, trim) = len(variant.program.outputs), trimming(variant.layout, dtype)

    @inlined
    def add_row(
        i: int, trims: bool, tile: Tile, inputs: Any, numbers: Any, diagonal: Any, parts: Any
    ) -> None:
        for j in range(side):
            values = evaluate(inputs, i, j, numbers)
            for output in range(outputs):
                value = values[output]
                parts[output] += trim(value, tile, i, j, diagonal) if trims else value

    add_rows = unrolled(add_row, side)

    @inlined
    def add(tile: Tile, inputs: Any, numbers: Any, totals: Any, given: Any, sums: Any) -> None:
        parts = cuda.local.array(outputs, dtype)
        for output in range(outputs):
            parts[output] = 0
        if is_whole(tile):
            add_rows(False, tile, inputs, numbers, given[0], parts)
        else:
            add_rows(True, tile, inputs, numbers, given[0], parts)
        for output in range(outputs):
            totals[output] += parts[output]

    @inlined
    def finish(tile: Tile, totals: Any, given: Any, sums: Any) -> None:
        pieces = given[1]
        for output in range(outputs):
            sums[tile.thread, (output * pieces + tile.down) * pieces + tile.across] = totals[output]

    return reduction(variant, add, finish=finish)
