"""Multiplies the matrix by vectors: on the right, on the left, or both ways for one triangle."""

from __future__ import annotations

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rkhs_fast.aliases import Array
from rkhs_fast.engine.cuda.jobs import GpuJob, Grid, by_bins
from rkhs_fast.engine.cuda.layout import PADDING, Tile, natural, position_in
from rkhs_fast.engine.cuda.runtime import ALIGNMENT, cuda, inlined, on_gpu
from rkhs_fast.engine.cuda.tile_code import CompiledKernel, Variant, one_output, reduction
from rkhs_fast.engine.cuda.tiles import Tiles


@on_gpu()
def multiply(tiles: Tiles, vectors: Array) -> GpuJob:
    result = np.zeros((tiles.outputs, len(vectors), tiles.shape[0]))
    grid, given, shape = _set_up(tiles, vectors, True, tiles.symmetric)

    def add(task: int, sums: Array) -> None:
        sides = sums.reshape(*result.shape[:2], 1 + tiles.symmetric, -1)
        for side, points in enumerate(grid.block(task)[: sides.shape[2]]):
            result[..., points] += sides[:, :, side, : points.stop - points.start]

    return GpuJob(grid, given, shape, result, add)


@on_gpu()
def column_sums(tiles: Tiles, edges: NDArray[np.intp]) -> GpuJob:
    result = np.zeros((tiles.outputs, len(edges) - 1, tiles.shape[1]))
    grid, given, shape = _set_up(tiles, np.ones((1, tiles.shape[0])), False, True, edges)

    def add(task: int, sums: Array) -> None:
        (down, _), (_, columns) = grid.cuts(task), grid.block(task)
        bins, sums = by_bins(sums.reshape(shape[0], tiles.outputs, -1), 0, down, edges)
        result[:, bins, columns] += sums[..., : columns.stop - columns.start].swapaxes(0, 1)

    return GpuJob(grid, given, shape, result, add, apart=True)


def _set_up(
    tiles: Tiles, vectors: Array, of_rows: bool, of_columns: bool, edges: Any = None
) -> tuple[Grid, Any, tuple[int, int]]:
    """The sums are indexed [output, vector, side, point in the task], rows' before columns'."""
    code, (count, length) = _code(tiles.variant(), of_rows, of_columns), vectors.shape
    products = tiles.outputs * count * (of_rows + of_columns)
    grid = Grid(tiles, code, 2 * products, lambda side: products * side, edges)
    padded = np.zeros((count, length + PADDING), tiles.dtype)
    padded[:, :length] = vectors
    layers = max(grid.columns.pieces * of_rows, grid.rows.pieces * of_columns)
    points = max(grid.rows.points * of_rows, grid.columns.points * of_columns)
    return grid, (cuda.to_device(padded), tiles.first_column, points), (layers, products * points)


@cache
def _code(variant: Variant, of_rows: bool, of_columns: bool) -> CompiledKernel:
    layout, dtype, outputs = variant.layout, variant.dtype, len(variant.program.outputs)
    edge, side, size, threads = layout.edge, layout.side, layout.size, layout.threads
    position, write_output = position_in(layout), one_output(variant)
    sides, zero, half = of_rows + of_columns, dtype.type(0), dtype.type(0.5)
    row_slots = size * of_rows
    pitch = sides * size + layout.run  # lines that start in different banks

    @inlined
    def share(values: Any, weights: Any, start: int, line: int, place: int, turn: bool) -> None:
        """Write a thread's part of each of its rows' sums or, if `turn`, of its columns'."""
        shared, near = (
            cuda.shared.array(0, dtype, alignment=ALIGNMENT),
            cuda.local.array(side, dtype),
        )
        for j in range(side):
            near[j] = weights[natural(start) + position(line, j)]
        for i in range(side):
            total = zero
            for j in range(side):
                total += (values[j, i] if turn else values[i, j]) * near[j]
            shared[line * pitch + turn * row_slots + position(place, i)] = total

    @inlined
    def add(tile: Tile, inputs: Any, numbers: Any, totals: Any, given: Any, sums: Any) -> None:
        vectors, first_column, points = given
        shared = cuda.shared.array(0, dtype, alignment=ALIGNMENT)
        values = cuda.local.array((side, side), dtype)
        for output in range(outputs):
            write_output(tile, inputs, numbers, output, half, values)
            for vector in range(len(vectors)):
                cuda.syncthreads()
                if of_rows:
                    share(
                        values, vectors[vector], tile.column - first_column, tile.x, tile.y, False
                    )
                if of_columns:
                    share(values, vectors[vector], tile.row, tile.y, tile.x, True)
                cuda.syncthreads()
                start = (output * len(vectors) + vector) * sides * points
                for each in range(tile.thread, sides * size, threads):
                    slot, total = natural(each), zero
                    for line in range(edge):
                        total += shared[line * pitch + slot]
                    if slot < row_slots:
                        if slot < tile.height:
                            sums[tile.across, start + tile.top + slot] += total
                    elif slot - row_slots < tile.width:
                        at = start + (sides - 1) * points + tile.left + slot - row_slots
                        sums[tile.down, at] += total

    return reduction(variant, add, edge * pitch)
