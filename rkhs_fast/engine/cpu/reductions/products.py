"""Multiplies the matrix by vectors."""

from __future__ import annotations

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from rkhs_fast.aliases import Array
from rkhs_fast.engine.cpu.geometry_code import rows_in_registers
from rkhs_fast.engine.cpu.native import host
from rkhs_fast.engine.cpu.native.cache import compile_native
from rkhs_fast.engine.cpu.native.code import Code, Pointer, Variable, vector_function
from rkhs_fast.engine.cpu.native.pointers import WORD, aligned_empty, call, read, record_type
from rkhs_fast.engine.cpu.native.simd import Value
from rkhs_fast.engine.cpu.packing import TILE, panel_width, whole_tiles
from rkhs_fast.engine.cpu.threads import NativeJob, Task, open_patch
from rkhs_fast.engine.cpu.tiles import Tiles
from rkhs_fast.engine.cpu.walk import Source, fill, first_tile, next_tile, trim

_GROUP_BYTES = 32  # several vectors are padded to whole groups, alike on every processor


class _Job(NamedTuple):
    source: Any
    vectors: Any
    stride: int
    result_length: int
    forward: Any
    backward: Any


def multiply(tiles: Tiles, vectors: Array) -> NativeJob:
    """In memory, vectors and results go tile by tile.

    Within a tile, a few vectors follow one another, and many lie side by side.
    """
    (count, length), dtype = vectors.shape, tiles.dtype
    group = _GROUP_BYTES // dtype.itemsize
    is_few = count < group
    stride, sides = count if is_few else -(-count // group) * group, 1 + tiles.symmetric
    in_tile, axes = ((stride, TILE), (1, 0, 2)) if is_few else ((TILE, stride), (2, 0, 1))
    padded = np.zeros((stride, whole_tiles(length)), dtype)
    padded[:count, :length] = vectors
    packed = aligned_empty((whole_tiles(length) // TILE, *in_tile), dtype)
    packed.transpose(axes)[:] = padded.reshape(stride, -1, TILE)
    totals = np.zeros((tiles.outputs, whole_tiles(tiles.shape[0]) // TILE, *in_tile))
    product = _times_few if is_few else _times_many
    passes = product(dtype, False), tiles.symmetric and product(dtype, True)
    job = _Job(tiles.source(), packed, stride, totals[0].size, *passes)
    plan = tiles.plan(1.25 * sides * stride)
    partial_size = sides * tiles.outputs * stride * plan.height
    result = totals.transpose(0, *(axis + 1 for axis in axes))[:, :count]
    return NativeJob(
        _task(dtype), job, plan, tiles.scratch_bytes, partial_size, result, tiles.shape[0]
    )


@vector_function
def _times_few(
    code: Code,
    dtype: np.dtype[Any],
    transposed: bool,
    *,
    tile: Value,
    height: Value,
    vectors: Value,
    stride: Value,
    sums: Value,
) -> None:
    """Add the product of the tile, or of its transpose, to `sums`."""
    entries, width = code.pointer(tile, dtype), panel_width(dtype)
    with code.loop(0, stride * TILE, TILE) as at:
        vector, targets = code.pointer(vectors, dtype) + at, code.pointer(sums, np.float64) + at
        if transposed:
            total = Variable(code.constant(0.0, dtype, TILE))
            with code.loop(0, height) as i:
                total.value += (entries + i * TILE).load(TILE) * vector[i]
            targets.accumulate(total.value)
        else:
            weights = {j: (vector + j).load(width) for j in range(0, TILE, width)}
            with code.loop(0, height) as i:
                row = entries + i * TILE
                first, *others = ((row + j).load(width) * weight for j, weight in weights.items())
                (targets + i).accumulate(sum(others, first).sum())


@vector_function
def _times_many(
    code: Code,
    dtype: np.dtype[Any],
    transposed: bool,
    *,
    tile: Value,
    height: Value,
    vectors: Value,
    stride: Value,
    sums: Value,
) -> None:
    """The same, taking as many vectors at a time as fill three registers."""
    entries, done = code.pointer(tile, dtype), Variable(code.integer(0))
    (count, down), (n_features, along) = ((height, TILE), (TILE, 1))[:: -1 if transposed else 1]
    lanes, group = host.lanes(dtype), _GROUP_BYTES // dtype.itemsize

    def add_products(width: int, first: Pointer, targets: Pointer) -> None:
        rows, part = range(rows_in_registers(dtype, max(width, lanes), 1)), min(lanes, width)
        with code.loop(0, count, len(rows)) as i:
            totals = [Variable(first.load(width, part).filled(0.0)) for _ in rows]
            with code.loop(0, n_features) as k:
                weights = (first + k * stride).load(width, part)
                for row, total in enumerate(totals):
                    total.value += weights * (entries + (i * down + k * along))[row * down]
            for row, total in enumerate(totals):
                (targets + (i + row) * stride).accumulate(total.value)

    for width in sorted({group, *(n * lanes // group * group for n in (1, 2, 3))} - {0})[::-1]:
        with code.loop(done.value, stride - (width - 1), width) as at:
            add_products(
                width, code.pointer(vectors, dtype) + at, code.pointer(sums, np.float64) + at
            )
            done.value = at + width


@cache
def _task(dtype: np.dtype[Any]) -> Any:
    real, size = dtype.type, dtype.itemsize

    def multiply_block(task: Task) -> None:
        job = read(_Job, task.job)
        source, stride = read(Source, job.source), job.stride
        down = (task.row_stop - task.row_start + TILE - 1) // TILE * TILE * stride
        across = (task.column_stop - task.column_start + TILE - 1) // TILE * TILE * stride
        row_sums = open_patch(
            task, 0, task.row_start * stride, source.outputs, down, job.result_length
        )
        mirrored = source.outputs * source.symmetric
        column_sums = open_patch(
            task, 1, task.column_start * stride, mirrored, across, job.result_length
        )
        tile = first_tile(source, task)
        while tile.height:
            fill(source, tile, task.scratch)
            if source.symmetric and tile.row == tile.column:
                trim(source, tile, task.scratch, real)
            top, left = tile.row - task.row_start, tile.column - task.column_start
            for output in range(source.outputs):
                entries = task.scratch + output * source.tile_bytes
                sums = row_sums + (output * down + top * stride) * WORD
                vectors = job.vectors + tile.column * stride * size
                call(job.forward, (entries, tile.height, vectors, stride, sums))
                if source.symmetric:
                    sums = column_sums + (output * across + left * stride) * WORD
                    vectors = job.vectors + tile.row * stride * size
                    call(job.backward, (entries, tile.height, vectors, stride, sums))
            tile = next_tile(source, task, tile)

    return compile_native(multiply_block, record_type(Task), dtype)
