"""Maximum mean discrepancy."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from rkhs_fast.aliases import Array, Data
from rkhs_fast.data.rows import Borrowed, Pool, stacked
from rkhs_fast.data.samples import ROUNDING, as_samples, as_weights, require_two_rows
from rkhs_fast.distances.bandwidth import MedianHeuristic
from rkhs_fast.distances.result import MetricResult
from rkhs_fast.engine import Gram
from rkhs_fast.kernels import Kernel
from rkhs_fast.kernels.expression import Expression
from rkhs_fast.kernels.formula import Formula
from rkhs_fast.kernels.geometry import Frame
from rkhs_fast.kernels.support import Extent
from rkhs_fast.runtime.config import Precision, get_config
from rkhs_fast.runtime.jobs import resumable
from rkhs_fast.runtime.memory import require_memory_for_rows

_CLEARLY_NEGATIVE = {"double": 1e-9, "single": 1e-4}  # well beyond the engine's accuracy


@resumable
def mmd2(x: Data, y: Data, *, kernel: Kernel | None = None, unbiased: bool = True) -> float:
    """Estimate the squared MMD, E k(X, X') + E k(Y, Y') − 2 E k(X, Y).

    The U-statistic leaves out each row's pair with itself, and can be negative. Time is O((m +
    n)²·d) and memory O((m + n)·d).

    Args:
        x, y: The samples, as in `mmd`.
        kernel: A kernel or None, as in `resolve_kernel`.
        unbiased: Whether to give the U-statistic, or else the V-statistic.

    >>> from rkhs_fast.kernels import Linear
    >>> mmd2([0, 2], [3, 5], kernel=Linear(), unbiased=False)
    9.0
    """
    (x, y), _ = as_samples(x=x, y=y, in_place=True)
    if unbiased:
        require_two_rows("the unbiased estimate", x=x, y=y)
    pooled = stacked(x, y)
    return _from_sums(MedianHeuristic(pooled).resolve(kernel), pooled, len(x), unbiased)


@resumable
def mmd(
    x: Data,
    y: Data,
    *,
    kernel: Kernel | None = None,
    x_weights: Data = None,
    y_weights: Data = None,
) -> MetricResult:
    """Return the MMD between two weighted samples, √(Σ wᵢ wⱼ k(zᵢ, zⱼ)), with its witness.

    z pools the rows, and w holds x's weights and minus y's, each scaled to sum to 1. The witness
    is Σ wᵢ k(·, zᵢ) / MMD, or 0 if the MMD is 0. A data-driven bandwidth counts each row of
    positive weight once. Time is O((m + n)²·d) and memory O((m + n)·d).

    Args:
        x, y: The samples: arrays, sparse matrices or tables with a point in each row. A 1-D array
            is points on the line, and two tables are matched by column name.
        kernel: A kernel or None, as in `resolve_kernel`.
        x_weights, y_weights: A non-negative weight for each row. None means equal weights.

    >>> from rkhs_fast.kernels import Linear
    >>> result = mmd([0, 2], [3, 5], kernel=Linear())
    >>> result.value, result.witness([1, 2])
    (3.0, array([-1., -2.]))
    """
    (x, y), columns = as_samples(x=x, y=y, in_place=True)
    pooled, weights = signed_measure(x, y, x_weights, y_weights)
    kernel = MedianHeuristic(pooled).resolve(kernel)
    if x_weights is None and y_weights is None:
        squared = _from_sums(kernel, pooled, len(x), unbiased=False)
    else:
        formula = Formula(kernel.centred_expression(pooled))
        terms = weights * Gram(formula, pooled).multiply(weights[None])[0, 0]
        size = 2 * np.abs(weights * formula.diagonal(pooled)[0]).sum()
        squared = above_rounding(terms.sum(), size, formula, pooled)
    value = math.sqrt(squared)
    coefficients = weights / value if value else np.zeros_like(weights)
    witness = _Witness(kernel, pooled, coefficients, get_config().precision, Borrowed(pooled))
    return MetricResult(value, value, value, witness, columns)


def signed_measure(x: Array, y: Array, x_weights: Data, y_weights: Data) -> tuple[Pool, Array]:
    """Pool the rows that have weight. x's weights sum to 1, and y's to −1."""
    require_memory_for_rows(len(x) + len(y), 56)
    p, q = as_weights(x_weights, len(x), "x_weights"), as_weights(y_weights, len(y), "y_weights")
    weights = np.concatenate([p / p.sum(), -q / q.sum()])
    return stacked(x, y, order=None if weights.all() else np.flatnonzero(weights)), weights[
        weights != 0
    ]


def mmd2_terms(
    within_x: Any, within_y: Any, across: Any, m: int, n: int, unbiased: bool
) -> tuple[Any, Any]:
    """Return the squared MMD from its three kernel sums, and the size of what cancels in it."""
    means = within_x / (m * (m - unbiased)), within_y / (n * (n - unbiased)), 2 * across / (m * n)
    return means[0] + means[1] - means[2], abs(means[0]) + abs(means[1]) + abs(means[2])


def _from_sums(kernel: Kernel, pooled: Pool, m: int, unbiased: bool) -> float:
    formula, edges = Formula(kernel.centred_expression(pooled)), np.array([0, m, len(pooled)])
    matrix = Gram(formula, pooled)
    (within_x, across), (_, within_y) = matrix.bin_sums(edges, diagonal=not unbiased)[0].tolist()
    value, size = mmd2_terms(within_x, within_y, across, m, len(pooled) - m, bool(unbiased))
    if not unbiased:
        return above_rounding(value, size, formula, pooled)
    require_definite(value, [(kernel, pooled)], mmd2_bias(m, len(pooled) - m))
    return float(value)


def mmd2_bias(m: int, n: int) -> float:
    """The most by which the V-statistic exceeds the U-statistic, where k(x, x) ≤ 1."""
    return 2 / m + 2 / n


def require_definite(estimate: float, factors: list[tuple[Kernel, Pool]], bias: float) -> None:
    """Refuse a U-statistic that is so negative that the V-statistic must be negative too."""
    if estimate < 0 and any(kernel.support.extent == Extent.UNKNOWN for kernel, _ in factors):
        diagonals = (Formula(k.centred_expression(x)).diagonal(x) for k, x in factors)
        if estimate < -bias * math.prod(np.abs(each).max() for each in diagonals):
            raise _not_definite(estimate)


def _not_definite(square: float) -> ValueError:
    return ValueError(
        f"the kernel is not positive definite on this data: a squared norm came to {square:.3g}. "
        "See rk.diagnose"
    )


def above_rounding(square: float, size: float, formula: Formula, points: Pool) -> float:
    """Return a V-statistic of the formula's last output, or 0 if it is within rounding of that.

    `size` is that of what cancelled in it. A square root would magnify its rounding error.
    """
    if square < 0:
        largest = max(size, float(np.abs(formula.diagonal(points)[-1]).max()))
        if square < -_CLEARLY_NEGATIVE[get_config().precision] * largest:
            raise _not_definite(square)
    return float(square) if square > ROUNDING * size else 0.0


@dataclass(frozen=True, eq=False)
class _Witness:
    kernel: Kernel
    pooled: Pool
    coefficients: Array
    precision: Precision
    borrowed: Borrowed | None = None

    def __call__(self, points: Array) -> Array:
        if self.borrowed is not None:
            self.borrowed.require_unchanged()
        values = self._evaluate(self.kernel.centred_expression(self.pooled, points), points)
        if self.kernel.is_stationary or not self.kernel.has_shift_invariant_mmd:
            return values
        # Centring moved the function by a constant, which one point reveals.
        zero = np.zeros((1, points.shape[1]))
        plain = self._evaluate(self.kernel.expression(Frame((self.pooled,))), zero)
        centred = self._evaluate(self.kernel.centred_expression(self.pooled, zero), zero)
        return values + (plain - centred)

    def _evaluate(self, expression: Expression, points: Array) -> Array:
        matrix = Gram(Formula(expression), points, self.pooled, precision=self.precision)
        return np.asarray(matrix.multiply(self.coefficients[None])[0, 0])
