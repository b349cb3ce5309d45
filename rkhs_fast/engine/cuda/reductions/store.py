"""Writes the matrix to the host's memory, a task at a time."""

from __future__ import annotations

import math
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rkhs_fast.aliases import Array
from rkhs_fast.engine.cuda.jobs import Grid
from rkhs_fast.engine.cuda.layout import Tile, position_in
from rkhs_fast.engine.cuda.runtime import cuda, inlined, on_gpu
from rkhs_fast.engine.cuda.tile_code import CompiledKernel, Variant, one_output, reduction
from rkhs_fast.engine.cuda.tiles import Tiles
from rkhs_fast.runtime.progress import Progress

_TRANSFER_INSTRUCTIONS = 10_000  # what the GPU could do while an entry crosses the bus
_ROOM_AN_ENTRY = 16  # overstated, so that the host's copy of a task stays near 32 MB


@on_gpu()
def store(tiles: Tiles, out: NDArray[Any]) -> Array:
    code = _code(tiles.variant(2), tiles.symmetric)
    grid = Grid(tiles, code, _TRANSFER_INSTRUCTIONS, lambda side: _ROOM_AN_ENTRY * side**2)
    shape, check = (grid.rows.points, grid.columns.points), cuda.to_device(np.zeros(1))
    block = cuda.device_array(shape, tiles.dtype)
    spare = cuda.device_array(shape, tiles.dtype) if tiles.symmetric else block
    staging = np.empty(shape, tiles.dtype)

    def fetch(source: Any, target: NDArray[Any]) -> None:
        source.copy_to_host(staging)
        target[:] = staging[: len(target), : target.shape[1]]

    with Progress("Kernel values", grid.task_count) as progress:
        for task in range(grid.task_count):
            rows, columns = grid.block(task)
            is_mirrored = tiles.symmetric and rows != columns
            grid.launch(task, (block, spare if is_mirrored else block), check)
            fetch(block, out[rows, columns])
            if is_mirrored:
                fetch(spare, out[columns, rows])
            progress.update(task + 1)
    return np.asarray(check.copy_to_host())


@cache
def _code(variant: Variant, symmetric: bool) -> CompiledKernel:
    side, dtype, position = variant.layout.side, variant.dtype, position_in(variant.layout)
    write_output, one = one_output(variant), dtype.type(1)

    @inlined
    def add(tile: Tile, inputs: Any, numbers: Any, totals: Any, given: Any, check: Any) -> None:
        block, mirror = given
        values = cuda.local.array((side, side), dtype)
        write_output(tile, inputs, numbers, 0, one, values)
        for i in range(side):
            for j in range(side):
                down, across = position(tile.y, i), position(tile.x, j)
                is_upper = tile.row + down <= tile.column + across
                if is_upper and down < tile.height and across < tile.width:
                    block[tile.top + down, tile.left + across] = values[i, j]
                    if symmetric:
                        mirror[tile.left + across, tile.top + down] = values[i, j]
                    if not math.isfinite(values[i, j]):
                        check[0] = math.nan

    return reduction(variant, add)
