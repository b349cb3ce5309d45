"""The test of two tables under one kernel, and the MMD² that every comparison reports."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rkhs_fast.aliases import Array
from rkhs_fast.distances.mmd import mmd
from rkhs_fast.inference.result import TwoSampleResult
from rkhs_fast.inference.two_sample import mmd_test
from rkhs_fast.kernels import Gaussian
from rkhs_fast.kernels.formula import Formula
from rkhs_fast.runtime.config import using
from rkhs_fast.runtime.jobs import resumable
from rkhs_fast.runtime.memory import panels
from rkhs_fast.tables.comparing.findings import ROWS_SHOWN
from rkhs_fast.tables.messages import InputError
from rkhs_fast.tables.samples import Samples
from rkhs_fast.tables.testing import Scaling, TestOptions, announce_if_long, drawn, fit_kernel
from rkhs_fast.theory.interval import Interval, RowSums

_ROWS_FOR_INTERVAL = 50
_SOME_ROWS = 4000
_SMALLEST, _LARGEST = 1e-280, 1e300


@dataclass(frozen=True)
class KernelTest:
    """`mmd_test` on the encoded rows.

    Attributes:
        rows: For each table, positions in it, the most over-represented first.
        interval: For the populations' MMD², where it is valid.
    """

    samples: Samples
    scaling: Scaling
    result: TwoSampleResult
    seed: int
    rows: list[list[int]]
    interval: Interval | None
    is_on_some_rows: bool = False

    @classmethod
    def run(cls, samples: Samples, options: TestOptions, always_rows: bool) -> KernelTest:
        """Ranking the rows costs as much as the test. Without `always_rows`, that needs a
        difference."""
        pooled = samples.schema.encode(samples.tables) if options.kernel else _encoded(samples)
        m = len(samples.tables[0])
        kernel, scaling = fit_kernel(options.kernel, samples.schema, pooled)
        keywords = {"kernel": kernel, **options.keywords}

        def trial(step: int) -> None:
            x, y = (
                np.resize(side[::step], (len(side) // step + 2, side.shape[1]))
                for side in (pooled[:m], pooled[m:])
            )
            _compare(np.vstack([x, y]), len(x), keywords, options.alpha, True)

        if options.rank is None and options.kernel is not None:
            announce_if_long(trial, *pooled.shape)
        found = _compare(pooled, m, keywords, options.alpha, always_rows, rng=options.seed)
        return cls(samples, scaling, *found)

    @classmethod
    def on_some_rows(cls, samples: Samples, options: TestOptions) -> KernelTest:
        """On a few thousand random rows of each table, in this process alone."""
        rng, tables = np.random.default_rng(options.seed), []
        for table in samples.tables:
            is_kept = np.zeros(len(table), bool)
            is_kept[rng.choice(len(table), min(len(table), _SOME_ROWS), replace=False)] = True
            tables.append(table.take(is_kept))
        with using(comm=None, checkpoint=None):
            test = cls.run(replace(samples, tables=tables), options, True)
        return replace(test, is_on_some_rows=max(map(len, samples.tables)) > _SOME_ROWS)

    def separation(self) -> float:
        """How much more of one table than of the other lies where a witness is high.

        The witness is fitted to half of the rows and judged on the rest, so chance adds nothing.
        """
        rng, (a, _) = np.random.default_rng(self.seed), self.samples.tables
        sides = np.split(_encoded(self.samples), [len(a)])
        x, y = (side[rng.permutation(len(side))[: 2 * _SOME_ROWS]] for side in sides)
        with using(comm=None, checkpoint=None):
            witness = mmd(x[::2], y[::2], kernel=self.result.strongest.kernel).witness
            at_x, at_y = witness(x[1::2]), witness(y[1::2])
        middle = (at_x.mean() + at_y.mean()) / 2
        return max(float(np.mean(at_x > middle) - np.mean(at_y > middle)), 0.0)


def _encoded(samples: Samples) -> Array:
    """Within the engine's range. Some programs write the largest float for "no data"."""
    pooled = samples.schema.encode(samples.tables)
    for rows in panels(*pooled.shape):
        part = pooled[rows].clip(-_LARGEST, _LARGEST)
        pooled[rows] = np.where(np.abs(part) < _SMALLEST, 0 * part, part)
    return pooled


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
        np.argsort(side, kind="stable")[:ROWS_SHOWN].tolist()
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
