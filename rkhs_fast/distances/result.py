"""What every metric between distributions returns."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

from rkhs_fast.samples import Array, Columns, Data, as_points


@dataclass(frozen=True, eq=False)
class MetricResult:
    """The largest difference Σ wᵢ f(xᵢ) − Σ vⱼ f(yⱼ) over a class of functions f.

    Attributes:
        value: That difference, which `float(result)` gives too.
    """

    value: float
    _function: Callable[[Array], Array] = field(repr=False)
    _columns: Columns = field(repr=False)

    def witness(self, points: Data) -> Array:
        """Evaluate the function that attains `value`. It is high where x has more mass than y."""
        return self._function(as_points(points, "points", self._columns)[0])

    def __float__(self) -> float:
        return self.value
