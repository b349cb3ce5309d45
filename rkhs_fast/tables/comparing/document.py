"""A comparison as JSON. docs/command.md describes the fields."""

from __future__ import annotations

from typing import Any

from rkhs_fast import __version__
from rkhs_fast.tables.accounts import column_fields
from rkhs_fast.tables.comparing.differences import difference_in, missing_differences
from rkhs_fast.tables.comparing.metrics import Measured
from rkhs_fast.tables.comparing.result import Comparison, Explained


def document(comparison: Comparison, metrics: dict[str, Measured]) -> dict[str, Any]:
    test, samples = comparison._kernel_test, comparison._tested
    interval, (method, resamples) = comparison.differ and test.interval, comparison._splits
    return {
        "differ": comparison.differ,
        "pvalue": comparison.pvalue,
        "alpha": comparison.alpha,
        "effect": comparison.effect,
        "zscore": comparison._zscore,
        "finding": comparison._finding_of_rows,
        "column_differences": [_column(comparison, each) for each in comparison._explained],
        "over_represented_rows": dict(zip("xy", comparison.rows, strict=True)),
        "n_x": len(samples.tables[0]),
        "n_y": len(samples.tables[1]),
        "groups": [table.group for table in samples.tables if table.group] or None,
        "dropped_x": samples.dropped[0],
        "dropped_y": samples.dropped[1],
        "missing_differences": missing_differences(comparison._samples, comparison.alpha),
        "ungrouped_rows": samples.ungrouped,
        **column_fields(samples),
        "mmd2": test.result.mmd2,
        "mmd2_approximate": test.is_on_some_rows or test.result.approximate,
        "mmd2_interval": [interval.lower, interval.upper] if interval else None,
        "metrics": {
            name: {
                "value": found.value,
                "lower": found.lower,
                "upper": found.upper,
                "scaling": scaling,
                "divisors": divisors,
            }
            for name, (found, scaling, divisors) in metrics.items()
        },
        "kernel": repr(test.result.kernel),
        "strongest_kernel": repr(test.result.strongest.kernel),
        "scaling": test.scaling,
        "blind_spot": test.result.blind_spot,
        "method": method,
        "rank": test.result.rank,
        "resamples": resamples,
        "seed": comparison.seed,
        "version": __version__,
    }


def _column(comparison: Comparison, column: Explained) -> dict[str, Any]:
    name, pvalue, effect, finding = column.change
    fields = {"column": name, "pvalue": pvalue, "effect": effect, "finding": finding}
    if not (column.feature and column.verdict):
        return fields | {"distance": 1.0, "x": None, "y": None}
    cells = column.feature.cells(comparison._samples.tables)[column.verdict.component]
    distance, x, y = difference_in(cells)
    return fields | {"distance": distance, "x": x._asdict(), "y": y._asdict()}
