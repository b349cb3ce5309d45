"""An asymptotic confidence interval for the squared MMD."""

from __future__ import annotations

import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from rkhs_fast.aliases import Array, Data
from rkhs_fast.data.parameters import checked_level
from rkhs_fast.data.rows import Pool, stacked
from rkhs_fast.data.samples import ROUNDING, as_samples
from rkhs_fast.distances.bandwidth import MedianHeuristic
from rkhs_fast.distances.mmd import above_rounding, mmd2_terms
from rkhs_fast.engine import Gram
from rkhs_fast.kernels import Kernel
from rkhs_fast.kernels.formula import Formula
from rkhs_fast.kernels.geometry import power_of_two_near
from rkhs_fast.runtime.jobs import resumable
from rkhs_fast.runtime.memory import require_memory_for_rows


class Interval(NamedTuple):
    """Bounds on the populations' MMD² under `kernel`. `estimate` is the unbiased `mmd2`.

    Attributes:
        lower, upper: The interval's ends.
        estimate, standard_error: The U-statistic, and the jackknife's standard error of it.
        kernel: The kernel used, with every bandwidth a number.
    """

    lower: float
    upper: float
    estimate: float
    standard_error: float
    kernel: Kernel


@resumable
def mmd2_interval(
    x: Data, y: Data, *, kernel: Kernel | None = None, alpha: float = 0.05
) -> Interval:
    """Return an interval that holds the populations' MMD² with probability about 1 − alpha.

    It is the set of θ ≥ 0 with (U − θ)² ≤ z²·s²·(θ + V − U) / V, for the U- and V-statistics, the
    jackknife's standard error s and the normal quantile z. The last factor lets the variance grow
    with θ, as it does; U ± z·s covers too seldom when the difference is faint. It also allows
    for a rare kind of row that a sample lacks, up to Wilson's (1927) limit for a count of 0. The
    theory needs P ≠ Q and some 50 rows a side. To ask whether P = Q, use `mmd_test`. It costs one
    pass over the pairs, and any kernel will do.

    Args:
        x, y: The samples, as in `mmd`.
        kernel: A kernel or None, as in `resolve_kernel`.
        alpha: The chance that the interval misses.

    >>> from rkhs_fast.kernels import Linear
    >>> x, y = np.random.default_rng(0).normal(size=(2, 1000))
    >>> found = mmd2_interval(x, y + 2, kernel=Linear())
    >>> found.lower < 4 < found.upper
    True
    """
    alpha = checked_level(alpha)
    (x, y), _ = as_samples(x=x, y=y, in_place=True)
    if min(len(x), len(y)) < 3:
        raise ValueError(f"the interval needs 3 or more rows a sample, not {len(x)} and {len(y)}")
    require_memory_for_rows(len(x) + len(y), 130)
    pooled = stacked(x, y)
    kernel = MedianHeuristic(pooled).resolve(kernel)
    (sums,) = RowSums.of(formula := Formula(kernel.centred_expression(pooled)), pooled, len(x))
    above_rounding(*sums.v_statistic(), formula, pooled)  # refuses a kernel that is not definite
    return sums.interval(kernel, alpha)


class RowSums(NamedTuple):
    """For each pooled row, the kernel summed over x (the first m rows), over y, and with itself."""

    over_x: Array
    over_y: Array
    own: Array
    m: int

    @classmethod
    def of(cls, formula: Formula, pooled: Pool, m: int) -> list[RowSums]:
        """One for each of the formula's outputs, all from one pass."""
        products = Gram(formula, pooled).multiply(np.repeat(np.eye(2), [m, len(pooled) - m], 1))
        pairs = zip(products, formula.diagonal(pooled), strict=True)
        return [cls(sums[0], sums[1], own, m) for sums, own in pairs]

    def v_statistic(self) -> tuple[float, float]:
        """With the size of what cancels in it."""
        m, n = self.m, len(self.own) - self.m
        sums = self.over_x[:m].sum(), self.over_y[m:].sum(), self.over_y[:m].sum()
        return mmd2_terms(*sums, m, n, False)

    def interval(self, kernel: Kernel, alpha: float) -> Interval:
        m, n = self.m, len(self.own) - self.m
        unit = power_of_two_near(float(np.abs(self.own).max()))  # keeps the squares in range
        over_x, over_y, own = self.over_x / unit, self.over_y / unit, self.own / unit
        within_x, within_y, across = over_x[:m] - own[:m], over_y[m:] - own[m:], over_y[:m].sum()
        unbiased, _ = mmd2_terms(within_x.sum(), within_y.sum(), across, m, n, True)
        biased, size = (term / unit for term in self.v_statistic())
        # Leaving out a row moves the U-statistic by a multiple of its influence.
        influences = within_x / (m - 2) - over_y[:m] / n, within_y / (n - 2) - over_x[m:] / m
        variance = sum(4 * side.var(ddof=1) / len(side) for side in influences)
        # No unit function varies more than the features do in all, which is what V − U measures.
        slope = 4 * max(biased - unbiased, 0.0)
        if biased > ROUNDING * size:
            slope = min(variance / biased, slope)
        z_squared = NormalDist().inv_cdf(alpha / 2) ** 2
        shift = z_squared * slope / 2
        reach = math.sqrt(shift * (2 * max(biased, 0.0) + shift))
        lower, upper = (max(float(unbiased + shift + end), 0.0) for end in (-reach, reach))
        # A sample may lack this share of its population, and no variance would show that.
        unseen = z_squared / (min(m, n) + z_squared)
        swing = 2 * unseen * _range_beyond_quartiles(over_x / m - over_y / n, m)
        lower = min(lower, max(float(unbiased) - swing, 0.0))
        swing += (unseen * self._diameter(kernel)) ** 2 / unit
        upper = max(upper, max(float(unbiased), 0.0) + swing)
        most = math.inf if kernel.ceiling is None else 2 * kernel.ceiling
        ends = lower * unit, min(upper * unit, max(most, lower * unit))
        return Interval(*ends, float(unbiased) * unit, math.sqrt(variance) * unit, kernel)

    def _diameter(self, kernel: Kernel) -> float:
        """How far the oddest row lies from the other sample's mean feature, beyond the usual.

        If all rows are equal, only the kernel limits how far another could lie.
        """
        m, n = self.m, len(self.own) - self.m
        from_y = self.own[:m] - 2 * self.over_y[:m] / n + self.over_y[m:].sum() / n**2
        from_x = self.own[m:] - 2 * self.over_x[m:] / m + self.over_x[:m].sum() / m**2
        if (squared := max(from_x.max(), from_y.max())) > 16 * ROUNDING * np.abs(self.own).max():
            return math.sqrt(max(squared - min(from_x.mean(), from_y.mean()), 0.0))
        return math.inf if kernel.ceiling is None else math.sqrt(2 * kernel.ceiling)


def _range_beyond_quartiles(witness: Array, m: int) -> float:
    """The part of the witness's range that the spread of a sample's bulk does not explain."""
    usual = max(np.ptp(np.quantile(side, [0.25, 0.75])) for side in (witness[:m], witness[m:]))
    return float(max(np.ptp(witness) - 4 * usual, 0.0))
