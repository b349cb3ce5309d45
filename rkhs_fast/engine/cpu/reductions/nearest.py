"""Finds, for each row, the columns with the least distance + offset."""

from __future__ import annotations

from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rkhs_fast.aliases import Array
from rkhs_fast.engine.cpu.native.cache import compile_native
from rkhs_fast.engine.cpu.native.code import Code, Variable, vector_function
from rkhs_fast.engine.cpu.native.pointers import aligned_empty, call, read, record_type
from rkhs_fast.engine.cpu.native.simd import Value, maximum
from rkhs_fast.engine.cpu.packing import TILE, whole_tiles
from rkhs_fast.engine.cpu.threads import NativeJob, Task
from rkhs_fast.engine.cpu.tiles import Tiles
from rkhs_fast.engine.cpu.walk import Source, fill_geometries, first_tile, next_tile
from rkhs_fast.runtime.jobs.job import run_in_batches

# Each row of each tile takes its noise from a window of this table.
_WINDOW_BITS, _WINDOW_STEP = 7, 8
_NOISE = np.random.default_rng(0).random((_WINDOW_STEP << _WINDOW_BITS) + TILE)
_GOLDEN_RATIO_BITS = 0x61C8864680B583EB


class _Job(NamedTuple):
    """`best` is indexed [row, rank], and holds (distance + offset, distance, column)."""

    source: Any
    scan: Any
    offsets: Any
    noise: Any
    ranks: int
    best: Any


def nearest(
    tiles: Tiles, squared: bool, offsets: Array, count: int, jitter: float
) -> tuple[Array, NDArray[np.int64]]:
    """Return the distances and the columns, indexed [rank, row]. The tiles may hold squares."""
    rows, columns = tiles.shape
    padded = aligned_empty((whole_tiles(columns),), np.float64)
    padded[:columns], padded[columns:] = offsets, np.inf
    noise = np.multiply(_NOISE, jitter, out=aligned_empty(_NOISE.shape, np.float64))
    best = np.full((rows, count, 3), np.inf)
    job, plan = (
        _Job(tiles.source(), _scan(squared), padded, noise, count, best),
        tiles.plan(1).in_strips(TILE),
    )
    run_in_batches(NativeJob(_task(), job, plan, tiles.scratch_bytes, 0, np.empty(0)))
    return best[:, :, 1].T.copy(), best[:, :, 2].T.view(np.int64).copy()


@vector_function
def _scan(
    code: Code, squared: bool, *, job: Value, row: Value, column: Value, height: Value, tile: Value
) -> None:
    """Compare a tile with each row's worst kept sum, and insert the few entries that beat it."""
    fields = code.read(_Job, job)
    offsets, last = code.pointer(fields.offsets, np.float64) + column, 3 * (fields.ranks - 1)
    with code.loop(0, height) as i:
        entries = code.pointer(tile, np.float64) + i * TILE
        start = (row + i) * 3 * fields.ranks
        best, words = (code.pointer(fields.best, kind) + start for kind in (np.float64, np.int64))
        window = (row + i + 1) * (column + i + 1) * _GOLDEN_RATIO_BITS >> 64 - _WINDOW_BITS
        noise = code.pointer(fields.noise, np.float64) + window * _WINDOW_STEP
        room = best[last] - offsets.load(TILE) - noise.load(TILE)
        better = entries.load(TILE) < (room * abs(room) if squared else room)
        with code.when(better.any(), likely=False), code.each_bit(better.to_bits()) as j:
            distance = entries[j].intrinsic("sqrt") if squared else entries[j]
            total = distance + offsets[j] + noise[j]
            with code.when(total < best[last]):
                at = Variable(last)
                with code.repeat(lambda: (at.value > 0) & (best[maximum(at.value - 3, 0)] > total)):
                    for word in range(3):
                        words[at.value + word] = words[at.value + (word - 3)]
                    at.value -= 3
                best[at.value], best[at.value + 1], words[at.value + 2] = (
                    total,
                    distance,
                    column + j,
                )


@cache
def _task() -> Any:
    def search_strip(task: Task) -> None:
        job = read(_Job, task.job)
        source = read(Source, job.source)
        tile = first_tile(source, task)
        while tile.height:
            fill_geometries(source, tile, task.scratch)
            call(job.scan, (task.job, tile.row, tile.column, tile.height, task.scratch))
            tile = next_tile(source, task, tile)

    return compile_native(search_strip, record_type(Task))
