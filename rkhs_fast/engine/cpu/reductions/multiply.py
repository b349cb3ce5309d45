"""Multiplies the matrix by vectors."""

from __future__ import annotations

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from rkhs_fast.engine.cpu.native.cache import compile_native
from rkhs_fast.engine.cpu.native.code import Code, Variable, vector_function
from rkhs_fast.engine.cpu.native.pointers import (
    WORD,
    aligned_empty,
    call,
    read,
    record_type,
)
from rkhs_fast.engine.cpu.native.simd import Value
from rkhs_fast.engine.cpu.packing import TILE, panel_width, whole_tiles
from rkhs_fast.engine.cpu.threads import NativeJob, Task, open_patch
from rkhs_fast.engine.cpu.tiles import Source, Tiles, fill, trim
from rkhs_fast.samples import Array


class _Job(NamedTuple):
    source: Any
    vectors: Any
    vector_count: int
    vector_bytes: int
    result_length: int
    times_vector: Any
    vector_times: Any


def multiply(tiles: Tiles, vectors: Array) -> NativeJob:
    """The result holds the products with the rows of `vectors`, indexed [output, vector, row]."""
    (count, length), dtype = vectors.shape, tiles.dtype
    padded = aligned_empty((count, whole_tiles(length)), dtype)
    padded[:, :length], padded[:, length:] = vectors, 0
    result = np.zeros((tiles.outputs, count, whole_tiles(tiles.shape[0])))
    passes = _tile_times_vector(dtype), _vector_times_tile(dtype) if tiles.symmetric else 0
    job = _Job(tiles.source(), padded, count, padded.strides[0], result.shape[2], *passes)
    sides = 2 if tiles.symmetric else 1
    plan = tiles.plan(1.5 * sides * count)
    partial_size = sides * tiles.outputs * count * plan.height
    result = result[..., : tiles.shape[0]]
    return NativeJob(_task(dtype), job, plan, tiles.scratch_bytes, partial_size, result)


@vector_function
def _tile_times_vector(
    code: Code, dtype: np.dtype[Any], *, tile: Value, height: Value, vector: Value, sums: Value
) -> None:
    width = panel_width(dtype)
    weights = {j: (code.pointer(vector, dtype) + j).load(width) for j in range(0, TILE, width)}
    with code.loop(0, height) as i:
        row = code.pointer(tile, dtype) + i * TILE
        first, *others = ((row + j).load(width) * weight for j, weight in weights.items())
        (code.pointer(sums, np.float64) + i).accumulate(sum(others, first).sum())


@vector_function
def _vector_times_tile(
    code: Code, dtype: np.dtype[Any], *, tile: Value, height: Value, vector: Value, sums: Value
) -> None:
    total = Variable(code.constant(0.0, dtype, TILE))
    with code.loop(0, height) as i:
        row = code.pointer(tile, dtype) + i * TILE
        total.value += row.load(TILE) * code.pointer(vector, dtype)[i]
    code.pointer(sums, np.float64).accumulate(total.value)


@cache
def _task(dtype: np.dtype[Any]) -> Any:
    real, size = dtype.type, dtype.itemsize

    def multiply_block(task: Task) -> None:
        job = read(_Job, task.job)
        source = read(Source, job.source)
        products = source.outputs * job.vector_count
        down = task.row_stop - task.row_start
        across = (task.column_stop - task.column_start + TILE - 1) // TILE * TILE
        row_sums = open_patch(task, 0, task.row_start, products, down, job.result_length)
        mirrored = products * source.symmetric
        column_sums = open_patch(task, 1, task.column_start, mirrored, across, job.result_length)
        for column in range(task.column_start, task.column_stop, TILE):
            stop = min(task.row_stop, column + TILE) if source.symmetric else task.row_stop
            for row in range(task.row_start, stop, TILE):
                height = min(TILE, stop - row)
                fill(source, row, column, height, task.scratch)
                if source.symmetric and row == column:
                    trim(source, True, height, TILE, task.scratch, real)
                for product in range(products):
                    tile = task.scratch + product // job.vector_count * source.tile_bytes
                    vector = job.vectors + product % job.vector_count * job.vector_bytes
                    sums = row_sums + (product * down + row - task.row_start) * WORD
                    call(job.times_vector, (tile, height, vector + column * size, sums))
                    if source.symmetric:
                        sums = column_sums + (product * across + column - task.column_start) * WORD
                        call(job.vector_times, (tile, height, vector + row * size, sums))

    return compile_native(multiply_block, record_type(Task), dtype)
