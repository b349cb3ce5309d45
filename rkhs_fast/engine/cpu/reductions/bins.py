"""Sums the upper triangle of a symmetric matrix between bins of consecutive rows."""

from __future__ import annotations

from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable
from numpy.typing import NDArray

from rkhs_fast.engine.blocks import Plan
from rkhs_fast.engine.cpu import profile_code
from rkhs_fast.engine.cpu.native.cache import compile_native
from rkhs_fast.engine.cpu.native.pointers import WORD, call, pointer, read, record_type
from rkhs_fast.engine.cpu.packing import TILE
from rkhs_fast.engine.cpu.threads import NativeJob, Task, open_patch
from rkhs_fast.engine.cpu.tiles import Tiles
from rkhs_fast.engine.cpu.walk import (
    Source,
    TilePlace,
    fill_geometries,
    first_tile,
    next_tile,
    trim,
)


class _Job(NamedTuple):
    source: Any
    edges: Any
    bin_count: int
    add_to_column_sums: Any
    column_sums_offset: int


def upper_bin_sums(tiles: Tiles, edges: NDArray[np.intp], diagonal: bool) -> NativeJob:
    edges, count, outputs = np.ascontiguousarray(edges, np.int64), len(edges) - 1, tiles.outputs
    add = profile_code.add_to_column_sums(tiles.dtype, tiles.program)
    job = _Job(tiles.source(diagonal=diagonal), edges, count, add, tiles.scratch_bytes)
    plan = tiles.plan(1)
    scratch_bytes = tiles.scratch_bytes + outputs * TILE * WORD
    partial_size = most_bins_met(edges, plan) ** 2 * outputs
    result = np.zeros((count, count, outputs)).transpose(2, 0, 1)
    return NativeJob(_task(tiles.dtype), job, plan, scratch_bytes, partial_size, result)


def most_bins_met(edges: NDArray[np.int64], plan: Plan) -> int:
    """A block meets one bin more than the edges inside it."""
    count = len(edges) - 1
    return count if count < 16 else int(np.bincount(edges[:-1] // plan.height).max()) + 1


@register_jitable
def bin_of(edges: Any, count: int, index: int) -> int:
    low, high = 0, count
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if edges[middle] <= index else (low, middle)
    return low


@register_jitable
def _move_to_bins(
    sums: Any, outputs: int, edges: Any, first_bin: int, tile: TilePlace, totals: Any
) -> None:
    """Add each of the tile's columns' sums to its bin's totals, and clear them."""
    bin_, start = first_bin, 0
    while start < tile.width:
        end = min(edges[bin_ + 1] - tile.column, tile.width)
        for output in range(outputs):
            total = 0.0
            for j in range(start, end):
                total += sums[output * TILE + j]
            totals[(bin_ - first_bin) * outputs + output] += total
        bin_, start = bin_ + 1, end
    for at in range(outputs * TILE):
        sums[at] = 0.0


@cache
def _task(dtype: np.dtype[Any]) -> Any:
    real = dtype.type

    def sum_block_by_bins(task: Task) -> None:
        job = read(_Job, task.job)
        source = read(Source, job.source)
        edges, outputs, tiles = pointer(job.edges, np.int64), source.outputs, task.scratch
        top = bin_of(edges, job.bin_count, task.row_start)
        left = bin_of(edges, job.bin_count, task.column_start)
        down = bin_of(edges, job.bin_count, task.row_stop - 1) + 1 - top
        across = bin_of(edges, job.bin_count, task.column_stop - 1) + 1 - left
        corner, stride = (top * job.bin_count + left) * outputs, job.bin_count * outputs
        patch = open_patch(task, 0, corner, down, across * outputs, stride)
        sums_address = tiles + job.column_sums_offset
        sums = pointer(sums_address, np.float64)
        for at in range(outputs * TILE):
            sums[at] = 0.0

        tile = first_tile(source, task)
        while tile.height:
            following, on_diagonal = next_tile(source, task, tile), tile.row == tile.column
            fill_geometries(source, tile, tiles)
            if on_diagonal:
                call(source.evaluate, (source.numbers, tiles, tile.height))
                trim(source, tile, tiles, real)
            start, row_bin = 0, bin_of(edges, job.bin_count, tile.row)
            while start < tile.height:
                end = min(edges[row_bin + 1] - tile.row, tile.height)
                if on_diagonal:
                    for output in range(outputs):
                        entries = pointer(tiles + output * source.tile_bytes, real)
                        for i in range(start, end):
                            for j in range(TILE):
                                sums[output * TILE + j] += entries[i * TILE + j]
                else:
                    call(job.add_to_column_sums, (source.numbers, tiles, start, end, sums_address))
                # The column sums go on into the next tile, if that starts in the same bin.
                if following.column != tile.column or following.row >= edges[row_bin + 1]:
                    column_bin = bin_of(edges, job.bin_count, tile.column)
                    cell = ((row_bin - top) * across + column_bin - left) * outputs
                    totals = pointer(patch + cell * WORD, np.float64)
                    _move_to_bins(sums, outputs, edges, column_bin, tile, totals)
                start, row_bin = end, row_bin + 1
            tile = following

    return compile_native(sum_block_by_bins, record_type(Task), dtype)
