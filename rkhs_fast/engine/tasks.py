"""How a job is cut into tasks, and the loop that runs them in batches.

Tasks depend on the job alone, never on the processor or on the number of threads or ranks, and
their partial results are added in task order: that is what makes results reproducible bit for bit.
"""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Protocol

from numpy.typing import NDArray

from rkhs_fast.runtime.memory import memory_limit
from rkhs_fast.runtime.progress import Progress, expect, still_working

# Costs are rough counts of processor cycles.
_CYCLES_A_SECOND = 5e9  # costs are on the high side
_CHEAPEST_TASK = 1e5
_DEAREST_TASK = 3e7
_FIRST_BATCH = 4e8
_TASKS_WANTED = 512
_MOST_TILES_A_SIDE = 32
_HUGE_JOB, _MOST_GROWTH = 2e12, 4
_BATCH_SECONDS = 0.2  # Python sees Ctrl-C only between batches
_PARTIALS_BYTES = 16 << 20


class Job(Protocol):
    """Tasks whose partial results add up to `result`, which starts as zeros.

    Attributes:
        cost: The cycles that all tasks take, on one of the `workers` that run side by side.
        partial_bytes: The size of one task's partial result.
        is_cost_known: Whether `cost` is near enough on any hardware to size the first batch.
    """

    task_count: int
    cost: float
    workers: int
    partial_bytes: int
    is_cost_known: bool
    result: NDArray[Any]

    def compute(self, first: int, stop: int) -> NDArray[Any]:
        """Return a range of tasks' partial results, indexed by task, and valid until the next call.

        They may be merged in another process, so they hold no addresses.
        """

    def merge(self, partials: NDArray[Any]) -> None:
        """Add what `compute` returned to `result`, one task after another."""


def run_in_batches(job: Job, first: int = 0, after: Callable[[int], None] | None = None) -> Any:
    """Run the tasks from `first` on, and return the result. `after` is told how many are done."""
    total, workers = job.task_count, job.workers
    count = _FIRST_BATCH * workers / (job.cost / total) if job.is_cost_known else 1
    most = total
    if total * job.partial_bytes > _PARTIALS_BYTES / 16:
        room = min(max(_PARTIALS_BYTES, 4 * workers * job.partial_bytes), memory_limit() / 8)
        most = max(int(room / job.partial_bytes), 1)
    if after is None and min(count, most) >= total > first:  # the usual small job
        job.merge(job.compute(first, total))
        still_working()
        return job.result
    with Progress("Kernel sums", total, done=first) as progress:
        expect(job.cost * (1 - first / total) / workers / _CYCLES_A_SECOND)
        while first < total:
            stop = min(first + min(max(int(count), workers), most), total)
            started = time.perf_counter()
            job.merge(job.compute(first, stop))
            seconds = time.perf_counter() - started
            count = (stop - first) * _BATCH_SECONDS / max(seconds, _BATCH_SECONDS / 2)
            first = stop
            if after is not None:
                after(first)
            progress.update(first)
    return job.result


class Plan(NamedTuple):
    """A matrix cut into blocks of `height` × `width` entries, numbered row by row.

    Of a symmetric matrix only the upper triangle counts, and it is numbered column by column.
    """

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
        # A huge job has tasks to spare, and larger blocks have fewer sums to send for their work.
        growth = min(max(int(math.sqrt(cost / _HUGE_JOB)), 1), _MOST_GROWTH)
        task_cost = min(max(cost / _TASKS_WANTED, _CHEAPEST_TASK), _DEAREST_TASK)
        tiles = round(math.sqrt(task_cost / pair_cost) / tile)
        side = growth * tile * min(max(tiles, 1), _MOST_TILES_A_SIDE)
        return cls(rows, columns, symmetric, side, side, cost)

    def in_strips(self, tile: int) -> Plan:
        """Blocks of about the same cost that span all columns, so that a task owns its rows."""
        tiles = max(self.height * self.width // (self.columns * tile), 1)
        return self._replace(height=tiles * tile, width=self.columns)

    @property
    def task_count(self) -> int:
        down, across = -(-self.rows // self.height), -(-self.columns // self.width)
        return down * (down + 1) // 2 if self.symmetric else down * across

    def windows(self, first: int, stop: int, points: int) -> Iterator[tuple[range, slice, slice]]:
        """Cut a range of tasks into runs that read about `points` points, or one block's.

        Yields each run with the rows and the columns that it reads.
        """
        across, most = -(-self.columns // self.width), max(points // self.height - 1, 1)
        while first < stop:
            count, down, wide = min(most, stop - first), 1, 1
            row, column = block_of(first, self.symmetric, across)
            if self.symmetric:
                count = down = min(count, column + 1 - row)
            elif column == 0 and count >= across:
                count, down, wide = count // across * across, count // across, across
            else:
                count = wide = min(count, across - column)
            rows = slice(row * self.height, (row + down) * self.height)
            columns = slice(column * self.width, (column + wide) * self.width)
            yield range(first, first + count), rows, columns
            first += count


def block_of(task: int, symmetric: bool, across: int) -> tuple[int, int]:
    """A task's row and column among the blocks. Devices compile this too."""
    if symmetric:
        column = int((math.sqrt(8 * task + 1) - 1) / 2)
        return task - column * (column + 1) // 2, column
    return task // across, task % across
