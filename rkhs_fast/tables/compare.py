"""The compare job: the test, and where its difference lies."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from rkhs_fast.aliases import Array
from rkhs_fast.distances.mmd import mmd
from rkhs_fast.inference.result import TwoSampleResult
from rkhs_fast.inference.two_sample import mmd_test
from rkhs_fast.kernels import Gaussian
from rkhs_fast.kernels.formula import Formula
from rkhs_fast.runtime.jobs import resumable
from rkhs_fast.tables.differences import Difference, column_differences
from rkhs_fast.tables.messages import InputError, counted
from rkhs_fast.tables.metrics import Measured, measure
from rkhs_fast.tables.samples import Samples
from rkhs_fast.tables.testing import (
    Scaling,
    TestOptions,
    announce_if_long,
    drawn,
    fit_kernel,
)
from rkhs_fast.theory.interval import Interval, RowSums

_ROWS_REPORTED = 5
_ROWS_FOR_INTERVAL = 50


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


def run_comparison(
    samples: Samples,
    options: TestOptions,
    metrics: Sequence[str] = (),
    raw_units: bool = False,
    *,
    always_rows: bool = True,
) -> Comparison:
    """Test whether the two tables come from one distribution.

    Ranking the rows costs as much as the test. Without `always_rows`, that needs a difference.
    """
    for table in samples.tables:
        if len(table) < 2:
            raise InputError(
                f"{table.title} has {counted(len(table), 'usable row')}; the test needs 2 or more"
            )
    pooled, m = samples.schema.encode(samples.tables), len(samples.tables[0])
    kernel, scaling = fit_kernel(options.kernel, samples.schema, pooled)
    keywords = {"kernel": kernel, **options.keywords}

    def trial(step: int) -> None:
        x, y = (
            np.resize(side[::step], (len(side) // step + 2, side.shape[1]))
            for side in (pooled[:m], pooled[m:])
        )
        _compare(np.vstack([x, y]), len(x), keywords, options.alpha, True)

    if options.rank is None:
        announce_if_long(trial, *pooled.shape)
    result, seed, rows, interval = _compare(
        pooled, m, keywords, options.alpha, always_rows, rng=options.seed
    )
    measured = measure(metrics, pooled, m, result.kernel, scaling, raw_units)
    differences = column_differences(samples.schema, *samples.tables)
    return Comparison(
        samples, result, options.alpha, seed, scaling, differences, rows, measured, interval
    )


@resumable
def _compare(
    pooled: Array,
    m: int,
    keywords: dict[str, Any],
    alpha: float,
    always_rows: bool,
    *,
    rng: int | None = None,
) -> tuple[TwoSampleResult, int, list[list[int]], Interval | None]:
    """The test, its seed, each side's most over-represented rows, and the interval."""
    result = mmd_test(pooled[:m], pooled[m:], rng=(seed := drawn(rng)), **keywords)
    if not math.isfinite(result.mmd2):
        raise InputError(f"{result.kernel} overflows on these columns")
    if result.pvalue > alpha and not always_rows:
        return result, seed, [[], []], None
    if result.rank is None:
        # The interval's theory needs P ≠ Q, and enough rows for a normal approximation.
        is_valid = result.pvalue <= alpha and min(m, len(pooled) - m) >= _ROWS_FOR_INTERVAL
        witness, interval = _second_pass(result, pooled, m, alpha if is_valid else None)
    else:
        shuffle = np.random.default_rng(seed).permutation
        x, y = (side[shuffle(len(side))[: 2 * result.rank]] for side in (pooled[:m], pooled[m:]))
        witness, interval = mmd(x, y, kernel=result.strongest.kernel).witness(pooled), None
    rows = [
        np.argsort(side, kind="stable")[:_ROWS_REPORTED].tolist()
        for side in (-witness[:m], witness[m:])
    ]
    return result, seed, rows, interval


def _second_pass(
    result: TwoSampleResult, pooled: Array, m: int, alpha: float | None
) -> tuple[Array, Interval | None]:
    """The strongest kernel's witness at each row and, given a level, the interval."""
    kernel, strongest = result.kernel, result.strongest.kernel
    if alpha is None or kernel is strongest:
        formula = Formula(strongest.centred_expression(pooled))
    else:  # only the default test has several kernels
        assert isinstance(kernel, Gaussian)
        assert isinstance(strongest, Gaussian)
        formula = Formula(*kernel.expressions(strongest))
    sums = RowSums.of(formula, pooled, m)
    # A row's pair with itself stays in. Under a stationary kernel it adds the same amount to
    # every row of a side, so it cannot change their order.
    witness = sums[-1].over_x / m - sums[-1].over_y / (len(pooled) - m)
    return witness, None if alpha is None else sums[0].interval(kernel, alpha)
