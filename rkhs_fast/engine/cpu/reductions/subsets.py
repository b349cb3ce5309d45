"""Sums the upper triangle of a symmetric matrix over many subsets of its rows at once.

A subset is a bit mask for each tile, so the work is one addition for each member: at most half
of what multiplying by indicator vectors would take, and far less when the subsets are small.
"""

from __future__ import annotations

from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rkhs_fast.engine.cpu.native.cache import compile_native
from rkhs_fast.engine.cpu.native.code import Code, Variable, vector_function
from rkhs_fast.engine.cpu.native.pointers import WORD, call, read, record_type
from rkhs_fast.engine.cpu.native.simd import Value, where
from rkhs_fast.engine.cpu.packing import TILE
from rkhs_fast.engine.cpu.threads import NativeJob, Task, open_patch
from rkhs_fast.engine.cpu.tiles import Tiles
from rkhs_fast.engine.cpu.walk import Source, fill, first_tile, next_tile, trim


class _Job(NamedTuple):
    source: Any
    masks: Any
    subsets: int
    add_subsets: Any


def upper_subset_sums(tiles: Tiles, members: NDArray[np.uint8], diagonal: bool) -> NativeJob:
    count, bytes_a_tile = members.shape[1], TILE // 8
    masks = np.zeros((-(-len(members) // bytes_a_tile), count, WORD), np.uint8)
    for byte in range(bytes_a_tile):
        layer = members[byte::bytes_a_tile]
        masks[: len(layer), :, byte] = layer
    job = _Job(tiles.source(diagonal=diagonal), masks, count, _add_subsets(tiles.dtype))
    share = np.bitwise_count(members[:, 0]).sum() / tiles.shape[0]
    plan = tiles.plan(count * (0.01 + float(share)))
    result = np.zeros((tiles.outputs, count, 2))
    return NativeJob(_task(tiles.dtype), job, plan, tiles.scratch_bytes, result.size, result)


@vector_function
def _add_subsets(
    code: Code,
    dtype: np.dtype[Any],
    *,
    tile: Value,
    height: Value,
    row_masks: Value,
    column_masks: Value,
    count: Value,
    sums: Value,
) -> None:
    rows, zeros = code.pointer(tile, dtype), code.constant(0.0, dtype, TILE)
    total = Variable(zeros)
    with code.loop(0, height) as i:
        total.value += (rows + i * TILE).load(TILE)
    column_totals = code.local(dtype, TILE)
    column_totals.store(total.value)
    with code.loop(0, count) as subset:
        down, across = (code.pointer(at, np.int64)[subset] for at in (row_masks, column_masks))
        with code.when((down | across) > 0):
            total.value = zeros
            with code.each_bit(down) as i:
                total.value += (rows + i * TILE).load(TILE)
            chosen = code.lanes_of(across, zeros)
            both_ends = where(chosen, total.value, 0.0)
            each_end = total.value + where(chosen, column_totals.load(TILE), 0.0)
            for kind, values in enumerate((both_ends, each_end)):
                (code.pointer(sums, np.float64) + (subset * 2 + kind)).accumulate(values.sum())


@cache
def _task(dtype: np.dtype[Any]) -> Any:
    real = dtype.type

    def sum_block_by_subsets(task: Task) -> None:
        job = read(_Job, task.job)
        source = read(Source, job.source)
        patch = open_patch(task, 0, 0, 1, source.outputs * job.subsets * 2, 0)
        tile = first_tile(source, task)
        while tile.height:
            down = job.masks + tile.row // TILE * job.subsets * WORD
            across = job.masks + tile.column // TILE * job.subsets * WORD
            fill(source, tile, task.scratch)
            trim(source, tile, task.scratch, real)
            for output in range(source.outputs):
                entries = task.scratch + output * source.tile_bytes
                sums = patch + output * job.subsets * 2 * WORD
                call(job.add_subsets, (entries, tile.height, down, across, job.subsets, sums))
            tile = next_tile(source, task, tile)

    return compile_native(sum_block_by_subsets, record_type(Task), dtype)
