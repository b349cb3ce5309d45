"""Sums the product of two stored symmetric matrices, with the second's rows in many orders."""

from __future__ import annotations

from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rkhs_fast.aliases import Array
from rkhs_fast.engine.blocks import Plan
from rkhs_fast.engine.cpu.native.cache import compile_native
from rkhs_fast.engine.cpu.native.pointers import WORD, pointer, read, record_type
from rkhs_fast.engine.cpu.threads import NativeJob, Task, open_patch

_PAIRS_A_TASK = 1 << 17


class _Job(NamedTuple):
    first: Any
    second: Any
    size: int
    orders: Any


def upper_permuted_sums(first: Array, second: Array, orders: NDArray[np.int64]) -> NativeJob:
    """The result is Σ first[i, j]·second[p[i], p[j]] over i < j, for each row p of `orders`."""
    count, size = orders.shape
    height = max(2 * _PAIRS_A_TASK // size**2, 1)
    plan = Plan(count, 1, False, height, 1, cost=count * size**2 / 2)
    job = _Job(first, second, size, np.ascontiguousarray(orders, np.int64))
    return NativeJob(_task(), job, plan, 0, height, np.zeros(count))


@cache
def _task() -> Any:
    def sum_under_orders(task: Task) -> None:
        job = read(_Job, task.job)
        count, size = task.row_stop - task.row_start, job.size
        sums = pointer(open_patch(task, 0, task.row_start, 1, count, 0), np.float64)
        for draw in range(count):
            order = pointer(job.orders + (task.row_start + draw) * size * WORD, np.int64)
            a = b = c = d = 0.0  # four chains of additions keep the loads busy
            for i in range(size):
                fixed = pointer(job.first + i * size * WORD, np.float64)
                moved = pointer(job.second + order[i] * size * WORD, np.float64)
                for j in range(0, i - 3, 4):
                    a += fixed[j] * moved[order[j]]
                    b += fixed[j + 1] * moved[order[j + 1]]
                    c += fixed[j + 2] * moved[order[j + 2]]
                    d += fixed[j + 3] * moved[order[j + 3]]
                for j in range(i & ~3, i):
                    a += fixed[j] * moved[order[j]]
            sums[draw] = (a + b) + (c + d)

    return compile_native(sum_under_orders, record_type(Task))
