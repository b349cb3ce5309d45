"""Sums each column of a matrix over bins of consecutive rows."""

from __future__ import annotations

from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rkhs_fast.engine.cpu import profile_code
from rkhs_fast.engine.cpu.native.cache import compile_native
from rkhs_fast.engine.cpu.native.pointers import WORD, call, pointer, read, record_type
from rkhs_fast.engine.cpu.packing import TILE, whole_tiles
from rkhs_fast.engine.cpu.reductions.bins import bin_of, most_bins_met
from rkhs_fast.engine.cpu.threads import NativeJob, Task, open_patch
from rkhs_fast.engine.cpu.tiles import Tiles
from rkhs_fast.engine.cpu.walk import Source, fill_geometries, first_tile, next_tile


class _Job(NamedTuple):
    source: Any
    edges: Any
    bin_count: int
    bin_stride: int
    add_to_column_sums: Any


def column_sums(tiles: Tiles, edges: NDArray[np.intp]) -> NativeJob:
    edges, count, outputs = np.ascontiguousarray(edges, np.int64), len(edges) - 1, tiles.outputs
    totals = np.zeros((count, whole_tiles(tiles.shape[1]) // TILE, outputs, TILE))
    add = profile_code.add_to_column_sums(tiles.dtype, tiles.program)
    job, plan = _Job(tiles.source(), edges, count, totals[0].size, add), tiles.plan(1)
    partial_size = most_bins_met(edges, plan) * outputs * min(plan.width, totals.shape[1] * TILE)
    result = totals.transpose(2, 0, 1, 3)
    return NativeJob(_task(), job, plan, tiles.scratch_bytes, partial_size, result, tiles.shape[1])


@cache
def _task() -> Any:
    def sum_columns_by_bins(task: Task) -> None:
        job = read(_Job, task.job)
        source = read(Source, job.source)
        edges, outputs = pointer(job.edges, np.int64), source.outputs
        top = bin_of(edges, job.bin_count, task.row_start)
        down = bin_of(edges, job.bin_count, task.row_stop - 1) + 1 - top
        across = (task.column_stop - task.column_start + TILE - 1) // TILE * TILE * outputs
        corner = top * job.bin_stride + task.column_start * outputs
        patch = open_patch(task, 0, corner, down, across, job.bin_stride)
        tile = first_tile(source, task)
        while tile.height:
            fill_geometries(source, tile, task.scratch)
            start, row_bin = 0, bin_of(edges, job.bin_count, tile.row)
            while start < tile.height:
                end = min(edges[row_bin + 1] - tile.row, tile.height)
                cell = (row_bin - top) * across + (tile.column - task.column_start) * outputs
                sums = patch + cell * WORD
                call(job.add_to_column_sums, (source.numbers, task.scratch, start, end, sums))
                start, row_bin = end, row_bin + 1
            tile = next_tile(source, task, tile)

    return compile_native(sum_columns_by_bins, record_type(Task))
