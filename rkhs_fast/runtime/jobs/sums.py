"""A sum of arrays that Python computes, run like the engine's own jobs."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rkhs_fast.aliases import Array
from rkhs_fast.runtime.jobs.calls import run_job
from rkhs_fast.runtime.jobs.job import Job


def sum_of(
    name: str,
    version: int,
    term: Callable[..., Array],
    *inputs: Any,
    count: int,
    shape: tuple[int, ...],
    cost: float,
) -> Array:
    """Add up term(*inputs, i) for `count` values of i, which takes about `cost` cycles.

    `name` and `version` are those of a `JobDescription`.
    """
    return run_job(name, version, partial(_SumJob, term), count, shape, cost, *inputs)


class _SumJob(Job):
    def __init__(
        self,
        term: Callable[..., Array],
        count: int,
        shape: tuple[int, ...],
        cost: float,
        *inputs: Any,
    ) -> None:
        self._term, self.task_count, self.cost = partial(term, *inputs), count, cost
        self.result = np.zeros(shape)
        self.partial_bytes = self.result.nbytes

    def compute(self, first: int, stop: int) -> NDArray[Any]:
        if stop - first == 1:
            return self._term(first)[None]
        partials = np.empty((stop - first, *self.result.shape))
        for task in range(first, stop):
            partials[task - first] = self._term(task)
        return partials

    def merge(self, partials: NDArray[Any]) -> None:
        for term in partials:
            self.result += term
