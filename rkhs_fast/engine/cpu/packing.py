"""Points rearranged into panels, so that one vector load takes a column from several points."""

from __future__ import annotations

from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rkhs_fast.aliases import Array
from rkhs_fast.engine.cpu.native import host
from rkhs_fast.engine.cpu.native.cache import compile_native
from rkhs_fast.engine.cpu.native.pointers import (
    WORD,
    aligned_empty,
    pointer,
    read,
    record_type,
)
from rkhs_fast.engine.cpu.threads import NativeJob, Task
from rkhs_fast.engine.tasks import Plan, run_in_batches

TILE = 48
"""A tile is TILE × TILE entries. It fits the L1 cache, and every panel width divides it."""

_POINTS_A_TASK = 8 * TILE
_TERMS_A_PART = 32  # a norm summed in parts keeps its digits over thousands of columns


class Packed(NamedTuple):
    """`panels` is indexed [panel, column, point]. The last point is repeated to fill a tile."""

    panels: NDArray[Any]
    norms: Array


class _Job(NamedTuple):
    points: Any
    length: int
    depth: int
    transform: Any
    power: int
    width: int
    panels: Any
    norms: Any


def panel_width(dtype: np.dtype[Any], *, short_loops: bool = False) -> int:
    """Points in a panel. Three registers of them need the fewest loads for each product.

    Where registers are scarce and the loop over columns is short, two are faster: the spare
    registers let one block start while the last is being stored.
    """
    return (2 if short_loops and host.VECTOR_REGISTERS <= 16 else 3) * host.lanes(dtype)


def whole_tiles(count: int) -> int:
    return -(-count // TILE) * TILE


def pack(
    points: Array,
    origin: Array | float,
    scale: Array | float,
    dtype: np.dtype[Any],
    power: int = 2,
    width: int | None = None,
) -> Packed:
    """Pack (points − origin)·scale, and find Σ |coordinate|^power for each point."""
    (count, depth), width = points.shape, width or panel_width(dtype)
    padded = whole_tiles(count)
    packed = Packed(aligned_empty((padded // width, depth, width), dtype), np.empty(padded))
    transform = np.empty((2, depth))
    transform[0], transform[1] = origin, scale
    job = _Job(points, count, depth, transform, power, width, *packed)
    plan = Plan(padded, 1, False, _POINTS_A_TASK, 1, cost=2.0 * padded * depth)
    run_in_batches(NativeJob(_task(dtype), job, plan, 0, 0, np.empty(0)))
    return packed


@cache
def _task(dtype: np.dtype[Any]) -> Any:
    real, size = dtype.type, dtype.itemsize

    def pack_points(task: Task) -> None:
        job = read(_Job, task.job)
        origin = pointer(job.transform, np.float64)
        scale = pointer(job.transform + job.depth * WORD, np.float64)
        for index in range(task.row_start, task.row_stop):
            point = pointer(job.points + min(index, job.length - 1) * job.depth * WORD, np.float64)
            lane = index % job.width
            target = pointer(job.panels + ((index - lane) * job.depth + lane) * size, real)
            norm = 0.0
            for start in range(0, job.depth, _TERMS_A_PART):
                part = 0.0
                for column in range(start, min(start + _TERMS_A_PART, job.depth)):
                    value = real((point[column] - origin[column]) * scale[column])
                    target[column * job.width] = value
                    part += np.float64(value) * value if job.power == 2 else abs(value)
                norm += part
            pointer(job.norms, np.float64)[index] = norm

    return compile_native(pack_points, record_type(Task), dtype)
