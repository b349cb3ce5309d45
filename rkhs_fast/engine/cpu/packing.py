"""Points rearranged into panels, so that one vector load takes a column from several points."""

from __future__ import annotations

import math
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable
from numpy.typing import NDArray

from rkhs_fast.aliases import Array
from rkhs_fast.engine.blocks import Plan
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
from rkhs_fast.engine.methods import NormRule, Packing, pack_point
from rkhs_fast.engine.orbits import ORBIT
from rkhs_fast.runtime.jobs.job import run_in_batches

TILE = ORBIT
"""A tile is TILE × TILE entries. It fits the L1 cache, and every panel width divides it.

The sums under shifts need a tile to pair two whole orbits.
"""

_POINTS_A_TASK = 8 * TILE
_FEW_COLUMNS = 40

register_jitable(pack_point)


class PackedPoints(NamedTuple):
    """`panels` is indexed [panel, column, point]. The last point is repeated to fill a tile."""

    panels: NDArray[Any]
    norms: NDArray[Any]


class _Job(NamedTuple):
    points: Any
    length: int
    n_features: int
    transform: Any
    rule: Any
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


class PanelPacker:
    """The CPU's `Packer`, for the rows' points and the columns'."""

    differences_up_to = math.inf if host.ADDS_BESIDE_MULTIPLIES else 32.0

    def __init__(self, rows: Array, columns: Array) -> None:
        self._rows, self._columns = rows, columns

    def pack(self, packing: Packing) -> tuple[PackedPoints, PackedPoints]:
        across = _pack(self._columns, packing)
        return across if self._rows is self._columns else _pack(self._rows, packing), across

    def largest_norm(self, packed: tuple[PackedPoints, PackedPoints]) -> float:
        down, across = (float(side.norms.max()) for side in packed)
        return math.nan if math.isnan(down + across) else max(down, across)


def _pack(points: Array, packing: Packing) -> PackedPoints:
    (count, n_features), dtype = points.shape, packing.arithmetic
    is_short = packing.kind.endswith("products") and n_features <= _FEW_COLUMNS
    width, padded = panel_width(dtype, short_loops=is_short), whole_tiles(count)
    panels = aligned_empty((padded // width, n_features, width), dtype)
    packed = PackedPoints(panels, np.empty(padded, dtype))
    transform, rule = packing.transform(n_features), np.array(packing.norm)
    job = _Job(points, count, n_features, transform, rule, width, *packed)
    plan = Plan(padded, 1, False, _POINTS_A_TASK, 1, cost=2.0 * padded * n_features)
    run_in_batches(NativeJob(_task(dtype), job, plan, 0, 0, np.empty(0)))
    return packed


@cache
def _task(dtype: np.dtype[Any]) -> Any:
    real, size = dtype.type, dtype.itemsize

    def pack_points(task: Task) -> None:
        job = read(_Job, task.job)
        count, width = job.n_features, job.width
        origin = pointer(job.transform, np.float64)
        scale = pointer(job.transform + count * WORD, np.float64)
        given = pointer(job.rule, np.float64)
        rule, norms = NormRule(given[0], given[1], given[2], given[3]), pointer(job.norms, real)
        for index in range(task.row_start, task.row_stop):
            point = pointer(job.points + min(index, job.length - 1) * count * WORD, np.float64)
            lane = index % width
            target = pointer(job.panels + ((index - lane) * count + lane) * size, real)
            norms[index] = pack_point(point, origin, scale, count, rule, target, width)

    return compile_native(pack_points, record_type(Task), dtype)
