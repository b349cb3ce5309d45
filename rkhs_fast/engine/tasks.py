"""How a job is cut into tasks, and the loop that runs them in batches.

A task is a block of the matrix. Blocks depend on the job alone, never on the number of
threads, and their partial results are added in task order: that is what makes results
reproducible bit for bit.
"""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from typing import NamedTuple

from rkhs_fast.engine.progress import Progress

# Costs are rough counts of processor cycles.
_CHEAPEST_TASK = 1e5
_DEAREST_TASK = 3e7
_FIRST_BATCH = 4e8
_TASKS_WANTED = 512
_MOST_TILES_A_SIDE = 32
_BATCH_SECONDS = 0.2  # Python sees Ctrl-C only between batches


class Plan(NamedTuple):
    """A matrix cut into blocks of `height` × `width` entries; if symmetric, its upper triangle."""

    rows: int
    columns: int
    symmetric: bool
    height: int
    width: int
    cost: float

    @classmethod
    def balanced(
        cls, rows: int, columns: int, symmetric: bool, tile: int, pair_cost: float
    ) -> Plan:
        """Choose blocks of whole tiles: enough to share out, yet each worth scheduling."""
        cost = pair_cost * rows * columns / (2 if symmetric else 1)
        task_cost = min(max(cost / _TASKS_WANTED, _CHEAPEST_TASK), _DEAREST_TASK)
        tiles = round(math.sqrt(task_cost / pair_cost) / tile)
        side = tile * min(max(tiles, 1), _MOST_TILES_A_SIDE)
        return cls(rows, columns, symmetric, side, side, cost)

    def in_strips(self, tile: int) -> Plan:
        """Blocks of about the same cost that span all columns, so that a task owns its rows."""
        tiles = max(self.height * self.width // (self.columns * tile), 1)
        return self._replace(height=tiles * tile, width=self.columns)

    @property
    def task_count(self) -> int:
        down, across = -(-self.rows // self.height), -(-self.columns // self.width)
        return down * (down + 1) // 2 if self.symmetric else down * across


def run_in_batches(plan: Plan, workers: int, most: int, run: Callable[[int, int], None]) -> None:
    """Call `run(first, stop)` over all tasks in order, at most `most` at a time."""
    total, first = plan.task_count, 0
    count = _FIRST_BATCH * workers / (plan.cost / total)
    with Progress(total) as progress:
        while first < total:
            stop = min(first + min(max(int(count), workers), most), total)
            started = time.perf_counter()
            run(first, stop)
            seconds = time.perf_counter() - started
            count = (stop - first) * _BATCH_SECONDS / max(seconds, _BATCH_SECONDS / 2)
            first = stop
            progress.update(first)
