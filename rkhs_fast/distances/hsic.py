"""The Hilbert-Schmidt independence criterion."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from rkhs_fast.aliases import Array, Data
from rkhs_fast.data.labels import label_codes
from rkhs_fast.data.rows import Pool, side_by_side, stacked
from rkhs_fast.data.samples import as_points
from rkhs_fast.distances.bandwidth import Pooled
from rkhs_fast.distances.mmd import above_rounding, centred_expression
from rkhs_fast.engine import Gram
from rkhs_fast.engine.calls import resumable
from rkhs_fast.engine.gram import out_of_range
from rkhs_fast.kernels import BSpline, Kernel
from rkhs_fast.kernels.expression import Expression
from rkhs_fast.kernels.formula import Formula, on_columns
from rkhs_fast.runtime.memory import require_memory, require_memory_for_rows

SAME_CLASS = BSpline(1.0, order=1)
"""On whole-number codes, this is 1 for equal classes and 0 for others."""


@resumable
def hsic(
    x: Data,
    y: Data,
    *,
    kernel_x: Kernel | None = None,
    kernel_y: Kernel | None = None,
    unbiased: bool = True,
) -> float:
    """Estimate the squared MMD between the joint distribution and the product of its margins.

    Row i of `x` goes with row i of `y`, and either may be class labels. The V-statistic is
    tr(KHLH) / n², where H centres. The unbiased estimate (Song et al., JMLR 2012) needs 4 rows,
    and can be negative. Each variable gets its own bandwidth, and with no kernel the answer does
    not depend on units. Time is O(n²·d) and memory O(n·d).

    >>> from rkhs_fast.kernels import Linear
    >>> hsic([0, 2], [0, 6], kernel_x=Linear(), kernel_y=Linear(), unbiased=False)
    9.0
    """
    first, second = as_pairs(x, y, kernel_x, kernel_y, "the unbiased estimate" * bool(unbiased))
    require_memory_for_rows(len(first.points), 120)
    variables = first.resolved(), second.resolved()
    k, l = joint_expressions(*variables)  # noqa: E741
    formula, points = Formula(k, l, k * l), side_by_side(first.points, second.points)
    sums = Gram(formula, points).multiply(np.ones((1, len(points))))[:, 0]
    diagonals = formula.diagonal(points)
    size_of_product(*diagonals[:2])
    if unbiased:
        sums -= diagonals
    value, size = hsic_terms(sums[2].sum(), (sums[0] * sums[1]).sum(), sums[:2], bool(unbiased))
    return float(value) if unbiased else above_rounding(value, size, formula, points)


class Variable(NamedTuple):
    points: Pool
    kernel: Any

    def resolved(self) -> Variable:
        return Variable(self.points, Pooled(self.points).resolve(self.kernel))


def as_pairs(
    x: Data, y: Data, kernel_x: Kernel | None, kernel_y: Kernel | None, needs_four_rows: str
) -> tuple[Variable, Variable]:
    """Check two variables. `needs_four_rows` names what does, if anything."""
    first, second = _as_variable(x, "x", kernel_x), _as_variable(y, "y", kernel_y)
    if (count := len(first.points)) != len(second.points):
        raise ValueError(
            f"x has shape {first.points.shape} but y has shape {second.points.shape}: "
            "rows are pairs, so their numbers must be equal"
        )
    if needs_four_rows and count < 4:
        raise ValueError(f"{needs_four_rows} needs 4 or more rows, but x and y have {count}")
    return first, second


def _as_variable(data: Data, argument: str, kernel: Kernel | None) -> Variable:
    if (codes := label_codes(data, argument)) is None:
        return Variable(stacked(as_points(data, argument, in_place=True)[0]), kernel)
    if kernel is None:
        return Variable(stacked(codes[:, None]), SAME_CLASS)
    classes = np.arange(codes.max() + 1)
    purpose = f"an indicator for each of {argument}'s {len(classes)} classes"
    require_memory(2 * len(codes) * len(classes), purpose, f"leave out kernel_{argument}")
    return Variable(stacked(codes[:, None] == classes), kernel)


def joint_expressions(first: Variable, second: Variable) -> tuple[Expression, Expression]:
    """Both kernels, for points that hold the first variable's columns and then the second's."""
    middle, end = first.points.shape[1], first.points.shape[1] + second.points.shape[1]
    return (
        on_columns(centred_expression(first.kernel, first.points), 0, middle),
        on_columns(centred_expression(second.kernel, second.points), middle, end),
    )


def hsic_terms(
    products: Any, row_products: Any, row_sums: Array, unbiased: bool
) -> tuple[Any, Any]:
    """Return HSIC from Σ KᵢⱼLᵢⱼ and Σ (K1)ᵢ(L1)ᵢ, and the size of what cancels in it.

    For the unbiased estimate, K and L have zeros on their diagonals.
    """
    n, (total_k, total_l) = row_sums.shape[1], row_sums.sum(axis=1)
    one, two, three = (n - unbiased * less for less in (1, 2, 3))
    terms = products, 2 * row_products / two, total_k / one * (total_l / two)
    return (terms[0] - terms[1] + terms[2]) / (n * three), sum(map(abs, terms)) / (n * three)


def size_of_product(*diagonals: Array) -> float:
    """The usual size of k·l, from each kernel's values on its diagonal, if that is in range."""
    first, second = (float(np.abs(diagonal).mean()) for diagonal in diagonals)
    if first and second and not 1e-302 < first * second < 1e305:
        raise out_of_range("overflows" if first * second > 1 else "underflows")
    return first * second
