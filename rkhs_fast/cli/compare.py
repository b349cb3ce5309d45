"""The compare job: the test, and where its difference lies."""

from __future__ import annotations

import math
import secrets
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rkhs_fast.cli.differences import Difference, column_differences
from rkhs_fast.cli.kernel_choice import Scaling, fit_kernel
from rkhs_fast.cli.messages import InputError, counted
from rkhs_fast.cli.metrics import Measured, measure
from rkhs_fast.cli.samples import Samples
from rkhs_fast.distances.mmd import embedding_at_own_rows
from rkhs_fast.inference.result import TwoSampleResult
from rkhs_fast.inference.two_sample import mmd_test
from rkhs_fast.kernels import Kernel
from rkhs_fast.samples import Array

_ROWS_REPORTED = 5


@dataclass(frozen=True)
class TestOptions:
    """How to test, and what to measure besides. With no seed, one is drawn."""

    kernel: Kernel | None = None
    alpha: float = 0.05
    resamples: int = 999
    seed: int | None = None
    metrics: Sequence[str] = ()
    raw_units: bool = False


@dataclass(frozen=True)
class Comparison:
    """Everything that a report shows.

    Attributes:
        over_represented: For each table, positions in it, the most over-represented first.
    """

    samples: Samples
    result: TwoSampleResult
    alpha: float
    seed: int
    scaling: Scaling
    differences: list[Difference]
    over_represented: list[list[int]]
    metrics: dict[str, Measured]

    @property
    def differ(self) -> bool:
        return self.result.pvalue <= self.alpha

    @property
    def smallest_pvalue(self) -> float:
        """The least p-value that any data of these sizes could have given."""
        count = len(self.result.null_distribution)
        if self.result.method != "exact":
            return 1 / (count + 1)
        x, y = self.samples.tables
        return (2 if len(x) == len(y) else 1) / count  # a split ties with its mirror image


def run_comparison(samples: Samples, options: TestOptions) -> Comparison:
    """Test whether the two tables come from one distribution."""
    for table in samples.tables:
        if len(table) < 2:
            raise InputError(
                f"{table.title} has {counted(len(table), 'usable row')}; the test needs 2 or more"
            )
    seed = secrets.randbelow(10**9) if options.seed is None else options.seed
    pooled, m = samples.schema.encode(samples.tables), len(samples.tables[0])
    try:
        kernel, scaling = fit_kernel(options.kernel, samples.schema, pooled)
        result = mmd_test(
            pooled[:m], pooled[m:], kernel=kernel, n_resamples=options.resamples, rng=seed
        )
    except (ValueError, OverflowError) as error:
        raise InputError(str(error)) from None
    if not math.isfinite(result.mmd2):
        raise InputError(f"{result.kernel} overflows on these columns")
    differences = column_differences(samples.schema, *samples.tables)
    rows = _over_represented(result.strongest.kernel, pooled, m)
    metrics = measure(options.metrics, pooled, m, result.kernel, scaling, options.raw_units)
    return Comparison(samples, result, options.alpha, seed, scaling, differences, rows, metrics)


def _over_represented(kernel: Kernel, pooled: Array, m: int) -> list[list[int]]:
    # A row's pair with itself stays in. Under a stationary kernel it adds the same amount to
    # every row of a side, so it cannot change their order.
    n = len(pooled) - m
    witness = embedding_at_own_rows(kernel, pooled, np.repeat([1 / m, -1 / n], [m, n]))
    return [
        np.argsort(side, kind="stable")[:_ROWS_REPORTED].tolist()
        for side in (-witness[:m], witness[m:])
    ]
