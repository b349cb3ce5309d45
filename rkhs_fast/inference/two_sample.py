"""The two-sample test."""

from __future__ import annotations

from collections.abc import Sequence
from numbers import Integral
from typing import Any, Literal

import numpy as np

from rkhs_fast.distances.bandwidth import Pooled
from rkhs_fast.distances.mmd import centred_expression, mmd2_terms
from rkhs_fast.engine import Gram
from rkhs_fast.inference.result import TwoSampleResult, weigh_evidence
from rkhs_fast.inference.splits import Splits, draw_splits
from rkhs_fast.kernels import Gaussian, Kernel
from rkhs_fast.kernels.formula import Formula
from rkhs_fast.kernels.geometry import Frame
from rkhs_fast.samples import Array, Data, as_samples, require_two_rows

LADDER = (2, 1, 1 / 2, 1 / 4, 1 / 8, 1 / 16, 1 / 32)
"""The default test's bandwidths, as multiples of the median."""


def mmd_test(
    x: Data,
    y: Data,
    *,
    kernel: Kernel | Sequence[Kernel] | None = None,
    n_resamples: int = 999,
    method: Literal["auto", "permutation"] = "auto",
    rng: Any = None,
) -> TwoSampleResult:
    """Test whether two samples come from one distribution. The level is exact at every size.

    With no kernel it tries Gaussians from 2 to 1/32 times the median bandwidth, on columns scaled
    by their spread. Those, or a list of kernels, are combined by standardising each unbiased MMD²
    over the resamples and taking the largest.

    "auto" permutes bins of rows when that is faster, and then costs little more than one `mmd2`
    for any `n_resamples`. "permutation" permutes rows, in O((m + n)·min(m, n)·n_resamples) more
    time. Both try every split if there are at most `n_resamples` + 1. `rng` is a seed or a NumPy
    generator.

    >>> mmd_test([0, 1, 2], [10, 11, 12]).pvalue
    0.1
    """
    (x, y), _ = as_samples(x=x, y=y)
    require_two_rows("the test", x=x, y=y)
    if not isinstance(n_resamples, Integral) or n_resamples < 1:
        raise ValueError(f"n_resamples must be a positive integer, not {n_resamples!r}")
    if method not in ("auto", "permutation"):
        raise ValueError(f"method must be 'auto' or 'permutation', not {method!r}")
    small, large = sorted((x, y), key=len)
    splits = draw_splits(small, large, int(n_resamples), method, np.random.default_rng(rng))
    pooled = Pooled(splits.points)
    kernels, formula = _ladder(pooled) if kernel is None else _listed(kernel, pooled)
    statistics, tolerances = _resampled_mmd2(formula, splits, len(small), len(large))
    return TwoSampleResult(
        kernel=kernels[LADDER.index(1) if kernel is None else 0],
        method=splits.method,
        **weigh_evidence(statistics, tolerances, kernels, complete=splits.method == "exact"),
    )


def _ladder(pooled: Pooled) -> tuple[list[Kernel], Formula]:
    median = np.asarray(pooled.on_scaled_columns(Gaussian()).bandwidth)
    kernels: list[Kernel] = [Gaussian(factor * median) for factor in LADDER]
    # Halving a Gaussian's bandwidth raises it to the fourth power, so one exponential serves all.
    rungs = [kernels[0].expression(Frame((pooled.points,)))]
    for _ in LADDER[1:]:
        rungs.append(rungs[-1] ** 4)
    return kernels, Formula(*rungs)


def _listed(given: Kernel | Sequence[Kernel], pooled: Pooled) -> tuple[list[Kernel], Formula]:
    listed: Any = given if isinstance(given, list | tuple) else [given]
    if not listed:
        raise ValueError("the list of kernels is empty")
    kernels = [pooled.resolve(kernel) for kernel in listed]
    return kernels, Formula(*(centred_expression(kernel, pooled.points) for kernel in kernels))


def _resampled_mmd2(formula: Formula, splits: Splits, m: int, n: int) -> tuple[Array, Array]:
    """Return the U-statistics, indexed [kernel, split], and how far rounding may move each."""
    matrix = Gram(formula, splits.points)
    if splits.edges is None:
        within, touching = matrix.subset_sums(splits.members, diagonal=False)
    else:
        bins = Gram.of_matrices(matrix.bin_sums(splits.edges, diagonal=False))
        within, touching = bins.subset_sums(splits.members, diagonal=True)
    total, within, across = within[:, -1:], within[:, :-1], (touching - within)[:, :-1]
    statistics, sizes = mmd2_terms(within, total - within - 2 * across, across, m, n, True)
    # The kernel values' own rounding averages out over the rows; that of the totals does not.
    rounding = 32 * (np.finfo(np.float64).eps + float(np.finfo(matrix.dtype).eps) / m)
    return statistics, rounding * sizes.max(axis=1)
