"""Sums the upper triangle of a symmetric matrix between bins of consecutive rows."""

from __future__ import annotations

from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable
from numpy.typing import NDArray

from rkhs_fast.engine.cpu import profile_code
from rkhs_fast.engine.cpu.native.cache import compile_native
from rkhs_fast.engine.cpu.native.pointers import WORD, call, pointer, read, record_type
from rkhs_fast.engine.cpu.packing import TILE
from rkhs_fast.engine.cpu.threads import NativeJob, Task, open_patch
from rkhs_fast.engine.cpu.tiles import Source, Tiles, fill_geometries, trim
from rkhs_fast.engine.tasks import Plan


class _Job(NamedTuple):
    source: Any
    edges: Any
    bin_count: int
    add_to_column_sums: Any
    column_sums_offset: int


def upper_bin_sums(tiles: Tiles, edges: NDArray[np.intp], diagonal: bool) -> NativeJob:
    """The result is indexed [output, bin, bin], counting the pairs (i, i) by half, or not."""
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
    sums: Any, outputs: int, edges: Any, first_bin: int, column: int, stop: int, totals: Any
) -> None:
    """Add each column's sums to its bin's totals, and clear them."""
    bin_, start = first_bin, column
    while start < stop:
        end = min(edges[bin_ + 1], stop)
        for output in range(outputs):
            total = 0.0
            for j in range(start - column, end - column):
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

        for column in range(task.column_start, task.column_stop, TILE):
            column_bin, row_bin = bin_of(edges, job.bin_count, column), top
            column_stop = min(column + TILE, task.column_stop)
            stop = min(task.row_stop, column_stop)
            for row in range(task.row_start, stop, TILE):
                height = min(TILE, stop - row)
                fill_geometries(source, row, column, height, tiles)
                if row == column:
                    call(source.evaluate, (source.numbers, tiles, height))
                    trim(source, True, height, TILE, tiles, real)
                start = 0
                while start < height:
                    end = min(edges[row_bin + 1] - row, height)
                    if row == column:
                        for output in range(outputs):
                            tile = pointer(tiles + output * source.tile_bytes, real)
                            for i in range(start, end):
                                for j in range(TILE):
                                    sums[output * TILE + j] += tile[i * TILE + j]
                    else:
                        call(
                            job.add_to_column_sums,
                            (source.numbers, tiles, start, end, sums_address),
                        )
                    if row + end == min(edges[row_bin + 1], stop):
                        cell = ((row_bin - top) * across + column_bin - left) * outputs
                        totals = pointer(patch + cell * WORD, np.float64)
                        _move_to_bins(sums, outputs, edges, column_bin, column, column_stop, totals)
                        row_bin += 1
                    start = end

    return compile_native(sum_block_by_bins, record_type(Task), dtype)
