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
from rkhs_fast.distances.bandwidth import Pooled
from rkhs_fast.distances.mmd import centred_expression, mmd2_terms
from rkhs_fast.engine import Gram
from rkhs_fast.engine.calls import resumable
from rkhs_fast.kernels import Kernel
from rkhs_fast.kernels.formula import Formula
from rkhs_fast.kernels.geometry import power_of_two_near


class Interval(NamedTuple):
    """Bounds on the populations' MMD² under `kernel`. `estimate` is the unbiased `mmd2`."""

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
    with θ, as it does; U ± z·s covers too seldom when the difference is faint. The theory needs
    P ≠ Q and some 50 rows a side. To ask whether P = Q, use `mmd_test`. It costs one pass over
    the pairs, and any kernel will do.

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
    pooled = stacked(x, y)
    kernel = Pooled(pooled).resolve(kernel)
    (sums,) = RowSums.of(Formula(centred_expression(kernel, pooled)), pooled, len(x))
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

    def interval(self, kernel: Kernel, alpha: float) -> Interval:
        m, n = self.m, len(self.own) - self.m
        unit = power_of_two_near(float(np.abs(self.own).max()))  # keeps the squares in range
        over_x, over_y, own = self.over_x / unit, self.over_y / unit, self.own / unit
        within_x, within_y, across = over_x[:m] - own[:m], over_y[m:] - own[m:], over_y[:m].sum()
        unbiased, _ = mmd2_terms(within_x.sum(), within_y.sum(), across, m, n, True)
        biased, size = mmd2_terms(over_x[:m].sum(), over_y[m:].sum(), across, m, n, False)
        # Leaving out a row moves the U-statistic by a multiple of its influence.
        influences = within_x / (m - 2) - over_y[:m] / n, within_y / (n - 2) - over_x[m:] / m
        variance = sum(4 * side.var(ddof=1) / len(side) for side in influences)
        # No unit function varies more than the features do in all, which is what V − U measures.
        slope = 4 * max(biased - unbiased, 0.0)
        if biased > ROUNDING * size:
            slope = min(variance / biased, slope)
        shift = NormalDist().inv_cdf(alpha / 2) ** 2 * slope / 2
        reach = math.sqrt(shift * (2 * max(biased, 0.0) + shift))
        lower, upper = (max(float(unbiased + shift + end), 0.0) * unit for end in (-reach, reach))
        return Interval(lower, upper, float(unbiased) * unit, math.sqrt(variance) * unit, kernel)
