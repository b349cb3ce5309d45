"""The Hilbert-Schmidt independence criterion."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from rkhs_fast.aliases import Array, Data
from rkhs_fast.data.labels import label_codes
from rkhs_fast.data.rows import Pool, side_by_side, stacked
from rkhs_fast.data.samples import as_points
from rkhs_fast.distances.bandwidth import MedianHeuristic
from rkhs_fast.distances.mmd import above_rounding, require_definite
from rkhs_fast.engine import Gram
from rkhs_fast.engine.checks import out_of_range
from rkhs_fast.kernels import BSpline, Kernel
from rkhs_fast.kernels.expression import Expression
from rkhs_fast.kernels.formula import Formula, on_columns
from rkhs_fast.runtime.jobs import resumable
from rkhs_fast.runtime.memory import require_memory, require_memory_for_rows

DELTA_KERNEL = BSpline(1.0, order=1)
"""The delta kernel, on whole-number codes: 1 for equal classes and 0 for others."""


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

    The V-statistic is tr(KHLH) / n², where H centres. The unbiased estimate (Song et al., JMLR
    2012) needs 4 rows, and can be negative. Time is O(n²·d) and memory O(n·d).

    Args:
        x, y: The variables, paired row by row. Each is a sample as in `mmd`, or class labels.
        kernel_x, kernel_y: Each variable's own kernel, as in `resolve_kernel`. For labels, None is
            1 for equal classes and 0 for others.
        unbiased: Whether to give the U-statistic, or else the V-statistic.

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
    if not unbiased:
        return above_rounding(value, size, formula, points)
    require_definite_pair(value, *variables)
    return float(value)


class KernelVariable(NamedTuple):
    points: Pool
    kernel: Any

    def resolved(self) -> KernelVariable:
        return KernelVariable(self.points, MedianHeuristic(self.points).resolve(self.kernel))


def as_pairs(
    x: Data, y: Data, kernel_x: Kernel | None, kernel_y: Kernel | None, needs_four_rows: str
) -> tuple[KernelVariable, KernelVariable]:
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


def _as_variable(data: Data, argument: str, kernel: Kernel | None) -> KernelVariable:
    if (codes := label_codes(data, argument)) is None:
        return KernelVariable(stacked(as_points(data, argument, in_place=True)[0]), kernel)
    if kernel is None:
        return KernelVariable(stacked(codes[:, None]), DELTA_KERNEL)
    classes = np.arange(codes.max() + 1)
    purpose = f"an indicator for each of {argument}'s {len(classes)} classes"
    require_memory(2 * len(codes) * len(classes), purpose, f"leave out kernel_{argument}")
    return KernelVariable(stacked(codes[:, None] == classes), kernel)


def joint_expressions(
    first: KernelVariable, second: KernelVariable
) -> tuple[Expression, Expression]:
    """Both kernels, for points that hold the first variable's columns and then the second's."""
    middle, end = first.points.shape[1], first.points.shape[1] + second.points.shape[1]
    return (
        on_columns(first.kernel.centred_expression(first.points), 0, middle),
        on_columns(second.kernel.centred_expression(second.points), middle, end),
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


def require_definite_pair(estimate: float, *variables: KernelVariable) -> None:
    """The V-statistic also counts the quadruples that repeat a row, each worth at most 4."""
    count = len(variables[0].points)
    bias = 4 * (count**4 / math.perm(count, 4) - 1)
    require_definite(estimate, [(each.kernel, each.points) for each in variables], bias)


def size_of_product(*diagonals: Array) -> float:
    """The usual size of k·l, from each kernel's values on its diagonal, if that is in range."""
    first, second = (float(np.abs(diagonal).mean()) for diagonal in diagonals)
    if first and second and not 1e-302 < first * second < 1e305:
        raise out_of_range("overflows" if first * second > 1 else "underflows")
    return first * second
