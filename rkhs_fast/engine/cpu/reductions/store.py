"""Writes the matrix to memory."""

from __future__ import annotations

from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rkhs_fast.aliases import Array
from rkhs_fast.engine.cpu.native.cache import compile_native
from rkhs_fast.engine.cpu.native.pointers import pointer, read, record_type
from rkhs_fast.engine.cpu.packing import TILE
from rkhs_fast.engine.cpu.threads import NativeJob, Task, open_patch
from rkhs_fast.engine.cpu.tiles import Tiles
from rkhs_fast.engine.cpu.walk import Source, fill, first_tile, next_tile
from rkhs_fast.runtime.jobs.job import run_in_batches


class _Job(NamedTuple):
    source: Any
    out: Any
    row_bytes: int


def store(tiles: Tiles, out: NDArray[Any]) -> Array:
    job, check = _Job(tiles.source(), out, out.strides[0]), np.zeros(1)
    run_in_batches(
        NativeJob(_task(tiles.dtype), job, tiles.plan(32), tiles.scratch_bytes, 1, check)
    )
    return check


@cache
def _task(dtype: np.dtype[Any]) -> Any:
    real, size, infinity = dtype.type, dtype.itemsize, dtype.type(np.inf)

    def store_block(task: Task) -> None:
        job = read(_Job, task.job)
        source = read(Source, job.source)
        entries, finite, tile = pointer(task.scratch, real), True, first_tile(source, task)
        while tile.height:
            row, column, height, width = tile
            fill(source, tile, task.scratch)
            for i in range(height):
                target = pointer(job.out + (row + i) * job.row_bytes + column * size, real)
                for j in range(width):
                    target[j] = entries[i * TILE + j]
                    finite &= abs(entries[i * TILE + j]) < infinity
            if source.symmetric:
                for j in range(width):
                    target = pointer(job.out + (column + j) * job.row_bytes + row * size, real)
                    for i in range(j if row == column else height):
                        target[i] = entries[i * TILE + j]
            tile = next_tile(source, task, tile, True)
        pointer(open_patch(task, 0, 0, 1, 1, 0), np.float64)[0] = 0.0 if finite else np.nan

    return compile_native(store_block, record_type(Task), dtype)
