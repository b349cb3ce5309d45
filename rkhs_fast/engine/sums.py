"""A sum of arrays that Python computes, run like the engine's own jobs."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rkhs_fast.aliases import Array
from rkhs_fast.engine.calls import run_sum


def sum_of(term: Callable[[int], Array], count: int, shape: tuple[int, ...], cost: float) -> Array:
    """Return term(0) + ... + term(count − 1), which takes about `cost` cycles.

    `term` is a dataclass or a `partial`: other ranks unpickle it, and checkpoints fingerprint it.
    """
    return np.asarray(run_sum(partial(_Sum, term, count, shape, cost)))


class _Sum:
    workers = 1  # a term uses the threads itself
    is_cost_known = True

    def __init__(
        self, term: Callable[[int], Array], count: int, shape: tuple[int, ...], cost: float
    ) -> None:
        self._term, self.task_count, self.cost, self.result = term, count, cost, np.zeros(shape)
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
