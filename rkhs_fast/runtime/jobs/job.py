"""A long sum as a series of tasks, and the loop that runs them in batches.

Tasks depend on the job alone, never on the processor or on the number of threads or ranks, and
their partial results are added in task order: that is what makes results reproducible bit for bit.
"""

from __future__ import annotations

import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

from numpy.typing import NDArray

from rkhs_fast.runtime.memory import memory_limit
from rkhs_fast.runtime.progress import Progress, expect, still_working

# Costs are rough counts of processor cycles.
_CYCLES_A_SECOND = 5e9  # costs are on the high side
_FIRST_BATCH = 4e8
_BATCH_SECONDS = 0.2  # Python sees Ctrl-C only between batches
_PARTIALS_BYTES = 16 << 20


class Job(ABC):
    """Tasks whose partial results add up in `result`, which starts as zeros.

    Attributes:
        cost: The cycles that all tasks take, on one of the `workers` that run side by side.
        partial_bytes: The size of one task's partial result.
        is_cost_known: Whether `cost` is near enough on any hardware to size the first batch.
    """

    task_count: int
    cost: float
    partial_bytes: int
    result: NDArray[Any]
    workers = 1
    is_cost_known = True

    @abstractmethod
    def compute(self, first: int, stop: int) -> NDArray[Any]:
        """Return a range of tasks' partial results, indexed by task, and valid until the next call.

        They may be merged in another process, so they hold no addresses.
        """

    @abstractmethod
    def merge(self, partials: NDArray[Any]) -> None:
        """Add what `compute` returned to `result`, one task after another."""

    def total(self) -> NDArray[Any]:
        """`result` as the caller wants it, without any padding."""
        return self.result


def run_in_batches(
    job: Job, first: int = 0, after: Callable[[int], None] | None = None
) -> NDArray[Any]:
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
        return job.total()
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
    return job.total()
