"""The two-sample test."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from rkhs_fast.aliases import Array, Data
from rkhs_fast.data.rows import stacked
from rkhs_fast.data.samples import as_samples, require_two_rows
from rkhs_fast.distances.mmd import mmd2_bias, mmd2_terms, require_definite
from rkhs_fast.engine import Gram, StoredMatrices
from rkhs_fast.inference.ladder import LADDER, Kernels
from rkhs_fast.inference.result import (
    TwoSampleResult,
    check_options,
    max_statistic_test,
    progress_of,
)
from rkhs_fast.inference.splits import Splits, draw_splits
from rkhs_fast.kernels import Kernel
from rkhs_fast.runtime.jobs import resumable
from rkhs_fast.runtime.loading import importing
from rkhs_fast.runtime.memory import require_memory_for_rows

_BYTES_A_STATISTIC = 100


@resumable
def mmd_test(
    x: Data,
    y: Data,
    *,
    kernel: Kernel | Sequence[Kernel] | None = None,
    n_resamples: int = 999,
    method: Literal["auto", "permutation"] = "auto",
    rank: int | None = None,
    rng: Any = None,
) -> TwoSampleResult:
    """Test whether two samples come from one distribution. The level is exact at every size.

    Several kernels are combined by standardising each unbiased MMD² over the resamples and taking
    the largest. Every split is tried if there are at most `n_resamples` + 1.

    Args:
        x, y: The samples, as in `mmd`.
        kernel: A kernel or a list of them. None tries Gaussians from 2 to 1/32 times the median
            bandwidth, on columns scaled by their spread.
        n_resamples: How many resamples. The least p-value is 1 / (n_resamples + 1).
        method: "auto" permutes bins of rows when that is faster, and then costs little more than
            one `mmd2`. "permutation" permutes rows, in O((m + n)·min(m, n)·n_resamples) more time.
        rank: Approximates each kernel by that many features, in O((m + n)·rank·d) time.
        rng: A seed or a NumPy generator.

    >>> mmd_test([0, 1, 2], [10, 11, 12]).pvalue
    0.1
    """
    (x, y), _ = as_samples(x=x, y=y, in_place=True)
    require_two_rows("the test", x=x, y=y)
    count, rank = check_options(n_resamples, method, rank, len(x) + len(y))
    (small, large), rng = sorted((x, y), key=len), np.random.default_rng(rng)
    outputs = len(LADDER) if kernel is None else len(kernel) if isinstance(kernel, Sequence) else 1
    splits = draw_splits(len(small), len(large), count, method, rng, _BYTES_A_STATISTIC * outputs)
    with progress_of("Two-sample test", method, rank):
        if rank is None:
            require_memory_for_rows(len(x) + len(y), 40)
            points = stacked(small, large, order=splits.order(rng))
            kernels = Kernels.of(kernel, points)
            matrix = Gram(kernels.formula(points), points)
            statistics, tolerances = _resampled_mmd2(matrix, splits, len(small), len(large))
            for each, observed in zip(kernels.each, statistics[:, 0].tolist(), strict=True):
                require_definite(observed, [(each, points)], mmd2_bias(len(x), len(y)))
        else:
            with importing():
                from rkhs_fast.inference.low_rank.two_sample import mmd2_at_rank  # imports SciPy

            kernels, statistics, tolerances = mmd2_at_rank(kernel, small, large, splits, rank, rng)
    return TwoSampleResult(
        kernel=kernels.reference,
        method=splits.method,
        rank=rank,
        _depths=(x.shape[1],),
        **max_statistic_test(
            statistics, tolerances, kernels.each, complete=splits.method == "exact"
        ),
    )


def _resampled_mmd2(matrix: Gram, splits: Splits, m: int, n: int) -> tuple[Array, Array]:
    """Return the U-statistics, indexed [kernel, split], and how far rounding may move each."""
    if splits.edges is None:
        within, subset_row_sums = matrix.subset_sums(splits.members, diagonal=False)
    else:
        bins = StoredMatrices(matrix.bin_sums(splits.edges, diagonal=False))
        within, subset_row_sums = bins.subset_sums(splits.members, diagonal=True)
    total, within, across = within[:, -1:], within[:, :-1], (subset_row_sums - within)[:, :-1]
    statistics, sizes = mmd2_terms(within, total - within - 2 * across, across, m, n, True)
    # The kernel values' own rounding averages out over the rows; that of the totals does not.
    rounding = 32 * (np.finfo(np.float64).eps + float(np.finfo(matrix.dtype).eps) / m)
    return statistics, rounding * sizes.max(axis=1)
