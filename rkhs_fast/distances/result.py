"""What every metric between distributions returns."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from rkhs_fast.aliases import Array, Data
from rkhs_fast.data.samples import Columns, as_new_points
from rkhs_fast.runtime.memory import require_memory_for_rows, rows_at_a_time


@dataclass(frozen=True, eq=False)
class MetricResult:
    """The largest difference Σ pᵢ f(xᵢ) − Σ qⱼ f(yⱼ) over a class of functions f.

    Attributes:
        value: That difference, which `float(result)` gives too.
        lower, upper: Proven bounds on it. A metric with a closed form has both equal to `value`.
    """

    value: float
    lower: float
    upper: float
    _function: Callable[[Array], Array] = field(repr=False)
    _columns: Columns = field(repr=False)
    _make_plan: Callable[[], Any] | None = field(default=None, repr=False)

    def witness(self, points: Data) -> Array:
        """Evaluate a function f that attains at least `lower`. It is high where x has more mass."""
        rows = as_new_points(points, "points", self._columns)
        require_memory_for_rows(len(rows), 8)
        values, step = np.empty(len(rows)), rows_at_a_time(rows.shape[1] + 8)
        for start in range(0, len(rows), step):
            batch = np.require(rows[start : start + step], np.float64, ["C", "A"])
            values[start : start + step] = self._function(batch)
        return values

    @cached_property
    def plan(self) -> Any:
        """The mass that row i of x sends to row j of y, as a SciPy CSR array that sums to 1."""
        if self._make_plan is None:
            raise AttributeError("only the Wasserstein distance has a transport plan")
        return self._make_plan()

    def __float__(self) -> float:
        return self.value
