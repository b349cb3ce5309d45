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
from rkhs_fast.engine.cpu.tiles import Source, Tiles, fill_geometries


class _Job(NamedTuple):
    source: Any
    edges: Any
    bin_count: int
    bin_stride: int
    add_to_column_sums: Any


def column_sums(tiles: Tiles, edges: NDArray[np.intp]) -> NativeJob:
    """The result is indexed [output, bin, tile, column in the tile], with the last tile padded."""
    edges, count, outputs = np.ascontiguousarray(edges, np.int64), len(edges) - 1, tiles.outputs
    totals = np.zeros((count, whole_tiles(tiles.shape[1]) // TILE, outputs, TILE))
    add = profile_code.add_to_column_sums(tiles.dtype, tiles.program)
    job, plan = _Job(tiles.source(), edges, count, totals[0].size, add), tiles.plan(1)
    partial_size = most_bins_met(edges, plan) * outputs * min(plan.width, totals.shape[1] * TILE)
    result = totals.transpose(2, 0, 1, 3)
    return NativeJob(_task(), job, plan, tiles.scratch_bytes, partial_size, result)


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
        for column in range(task.column_start, task.column_stop, TILE):
            row_bin = top
            for row in range(task.row_start, task.row_stop, TILE):
                start, height = 0, min(TILE, task.row_stop - row)
                fill_geometries(source, row, column, height, task.scratch)
                while start < height:
                    end = min(edges[row_bin + 1] - row, height)
                    cell = (row_bin - top) * across + (column - task.column_start) * outputs
                    sums = patch + cell * WORD
                    call(job.add_to_column_sums, (source.numbers, task.scratch, start, end, sums))
                    row_bin, start = row_bin + (row + end == edges[row_bin + 1]), end

    return compile_native(sum_columns_by_bins, record_type(Task))
