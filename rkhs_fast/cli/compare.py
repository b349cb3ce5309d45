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
from rkhs_fast.distances.mmd import centred_expression
from rkhs_fast.inference.result import TwoSampleResult
from rkhs_fast.inference.two_sample import mmd_test
from rkhs_fast.kernels import Gaussian, Kernel
from rkhs_fast.kernels.formula import Formula
from rkhs_fast.samples import Array
from rkhs_fast.theory.interval import Interval, RowSums

_ROWS_REPORTED = 5
_ROWS_FOR_INTERVAL = 50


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
        interval: For the populations' MMD², where it is valid.
    """

    samples: Samples
    result: TwoSampleResult
    alpha: float
    seed: int
    scaling: Scaling
    differences: list[Difference]
    over_represented: list[list[int]]
    metrics: dict[str, Measured]
    interval: Interval | None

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
    # The interval's theory needs P ≠ Q, and enough rows for a normal approximation.
    has_interval = result.pvalue <= options.alpha and min(m, len(pooled) - m) >= _ROWS_FOR_INTERVAL
    rows, interval = _second_pass(result, pooled, m, options.alpha if has_interval else None)
    metrics = measure(options.metrics, pooled, m, result.kernel, scaling, options.raw_units)
    return Comparison(
        samples, result, options.alpha, seed, scaling, differences, rows, metrics, interval
    )


def _second_pass(
    result: TwoSampleResult, pooled: Array, m: int, alpha: float | None
) -> tuple[list[list[int]], Interval | None]:
    """The most over-represented rows and, given a level, the interval, from one pass."""
    kernel, strongest = result.kernel, result.strongest.kernel
    if alpha is None or kernel is strongest:
        formula = Formula(centred_expression(strongest, pooled))
    else:  # only the default test has several kernels
        assert isinstance(kernel, Gaussian)
        assert isinstance(strongest, Gaussian)
        formula = Formula(*kernel.expressions(strongest))
    sums = RowSums.of(formula, pooled, m)
    # A row's pair with itself stays in. Under a stationary kernel it adds the same amount to
    # every row of a side, so it cannot change their order.
    witness = sums[-1].over_x / m - sums[-1].over_y / (len(pooled) - m)
    rows = [
        np.argsort(side, kind="stable")[:_ROWS_REPORTED].tolist()
        for side in (-witness[:m], witness[m:])
    ]
    return rows, None if alpha is None else sums[0].interval(kernel, alpha)
