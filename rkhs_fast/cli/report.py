"""A comparison as JSON, or as text for people."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from rkhs_fast import __version__
from rkhs_fast.cli.printing import Block, TextTable, print_blocks, print_json
from rkhs_fast.inference.result import TestResult
from rkhs_fast.tables.compare import Comparison
from rkhs_fast.tables.differences import Quartiles, Share, missing_differences
from rkhs_fast.tables.messages import counted, listing, shortened
from rkhs_fast.tables.samples import Samples
from rkhs_fast.tables.table import Column, Table

_COLUMNS_RANKED, _COLUMNS_OF_ROWS = 5, 3
SCALINGS = {"spread": "each column divided by its spread", "none": "none (the data's own units)"}
_METRICS = {"wasserstein": "Wasserstein", "dudley": "Dudley", "tv": "total variation", "mmd": "MMD"}


def print_comparison(comparison: Comparison, as_json: bool) -> None:
    if as_json:
        print_json(_document(comparison))
    else:
        print_blocks(_blocks(comparison))


def _document(comparison: Comparison) -> dict[str, Any]:
    result, samples, interval = comparison.result, comparison.samples, comparison.interval
    return {
        "differ": comparison.differ,
        "pvalue": result.pvalue,
        "alpha": comparison.alpha,
        "mmd2": result.mmd2,
        "mmd2_interval": None if interval is None else [interval.lower, interval.upper],
        "metrics": {
            name: {
                "value": found.value,
                "lower": found.lower,
                "upper": found.upper,
                "scaling": scaling,
                "divisors": divisors,
            }
            for name, (found, scaling, divisors) in comparison.metrics.items()
        },
        "n_x": len(samples.tables[0]),
        "n_y": len(samples.tables[1]),
        "groups": [table.group for table in samples.tables if table.group] or None,
        "dropped_x": samples.dropped[0],
        "dropped_y": samples.dropped[1],
        "missing_differences": missing_differences(samples, comparison.alpha),
        "ungrouped_rows": samples.ungrouped,
        **column_fields(samples),
        "column_differences": [
            {"column": feature.name, "distance": distance, "x": x._asdict(), "y": y._asdict()}
            for feature, distance, x, y in comparison.differences
        ],
        "over_represented_rows": {
            side: table.rows[positions].tolist()
            for side, table, positions in zip(
                "xy", samples.tables, comparison.over_represented, strict=True
            )
        },
        "kernel": repr(result.kernel),
        "strongest_kernel": repr(result.strongest.kernel),
        "scaling": comparison.scaling,
        "blind_spot": result.blind_spot,
        "method": result.method,
        "rank": result.rank,
        "resamples": len(result.null_distribution),
        "seed": comparison.seed,
        "version": __version__,
    }


def column_fields(samples: Samples) -> dict[str, Any]:
    return {
        "columns": samples.schema.names,
        "categories": {f.name: f.categories for f in samples.schema.features if f.categories},
        "ignored_columns": list(samples.ignored),
        "ignored_reasons": samples.ignored,
    }


def _blocks(comparison: Comparison) -> list[Block]:
    blocks: list[Block] = [
        *verdict(comparison),
        *(
            f"Apart from that, {name!r} is missing in {x:.1%} of A's rows and {y:.1%} of B's."
            for name, (x, y) in missing_differences(comparison.samples, comparison.alpha).items()
        ),
        "",
        *_inputs(comparison.samples),
        *_method(comparison),
        *_metrics(comparison),
    ]
    # Some column and some rows always come first. Without a difference they would be noise.
    if comparison.differ:
        blocks += [*_columns(comparison), *_rows(comparison)]
    return blocks


def verdict(comparison: Comparison) -> Iterator[str]:
    evidence = f"p = {comparison.result.pvalue:.3g}, level {comparison.alpha:g}"
    least = comparison.smallest_pvalue
    if comparison.differ:
        yield f"The two samples differ ({evidence})."
    elif least > comparison.alpha:
        scarce = "rows" if comparison.result.method == "exact" else "resamples"
        yield f"Too few {scarce} to tell ({evidence}): p cannot fall below {least:.3g}."
    else:
        yield f"No evidence that the two samples differ ({evidence})."
        yield "That does not show that they are the same: more rows may reveal a difference."


def _inputs(samples: Samples) -> Iterator[str]:
    for side, table, dropped in zip("AB", samples.tables, samples.dropped, strict=True):
        yield f"{side}:        {rows_used(table, dropped)}"
    if samples.ungrouped:
        yield f"Unused:   {counted(samples.ungrouped, 'row')} in neither group"
    yield from column_lines(samples)


def rows_used(table: Table, dropped: int, missing: str = "numbers") -> str:
    loss = f" ({dropped:,} more dropped for missing {missing})" if dropped else ""
    return f"{table.title}, {counted(len(table), 'row')}{loss}"


def column_lines(samples: Samples) -> Iterator[str]:
    categories = [feature.name for feature in samples.schema.features if feature.categories]
    detail = f", with categories in {listing(categories)}" if categories else ""
    yield f"Columns:  {len(samples.schema.features):,}{detail}"
    for reason in dict.fromkeys(samples.ignored.values()):
        names = [name for name, why in samples.ignored.items() if why == reason]
        yield f"Left out: {listing(names)} ({reason})"


def _method(comparison: Comparison) -> Iterator[str]:
    result, count = comparison.result, len(comparison.result.null_distribution)
    how = f"all {count:,} splits" if result.method == "exact" else counted(count, "permutation")
    ladder = f" at {len(result.rungs)} bandwidths" if len(result.rungs) > 1 else ""
    is_least = comparison.differ and result.pvalue <= comparison.smallest_pvalue
    floor = " (they allow no smaller p)" if is_least else ""
    yield f"Scaling:  {SCALINGS[comparison.scaling]}"
    yield f"MMD²:     {result.mmd2:.4g} with {result.kernel}"
    if interval := comparison.interval:
        confidence = f"{100 * (1 - comparison.alpha):.10g}% confidence, approximate"
        yield f"Interval: {interval.lower:.4g} to {interval.upper:.4g} for MMD² ({confidence})"
    yield f"Test:     {how}{ladder}{floor}, seed {comparison.seed}"
    yield from caveats(result)


def caveats(result: TestResult) -> Iterator[str]:
    if result.approximate:
        yield f"Rank:     {result.rank}; the statistic is approximate, and the level exact"
    if result.blind_spot:
        yield f"Blind:    this test cannot detect {result.blind_spot}"


def _metrics(comparison: Comparison) -> Iterator[Block]:
    if not comparison.metrics:
        return
    yield ""
    yield TextTable(
        ["metric", "distance", "column scaling"],
        [
            [_METRICS[name], f"{found.value:.7g}", SCALINGS[scaling]]
            for name, (found, scaling, _) in comparison.metrics.items()
        ],
    )
    if "tv" in comparison.metrics and comparison.metrics["tv"].result.value == 2:
        yield "Total variation is 2 whenever the samples share no row, however alike they are."


def _columns(comparison: Comparison) -> Iterator[Block]:
    yield ""
    yield "Columns that differ most, each taken alone (distance 0: alike, 1: no overlap)"
    yield TextTable(
        ["column", "distance", "A: median (quartiles)", "B: median (quartiles)"],
        [
            [feature.name, f"{distance:.2f}", _typical(x), _typical(y)]
            for feature, distance, x, y in comparison.differences[:_COLUMNS_RANKED]
        ],
    )


def _typical(value: Quartiles | Share) -> str:
    if isinstance(value, Share):
        return f"{100 * value.share:.3g}% {shortened(value.category)}"
    lower, median, upper = map(_rounded, value)
    return f"{median} ({lower} to {upper})"


def _rounded(value: float) -> str:
    return f"{value:.0f}" if 1e4 <= abs(value) < 1e15 else f"{value:.4g}"


def _cell(column: Column, position: int) -> str:
    """A number that was stored in few bytes is shown with no more digits than it has."""
    if column.float_bytes == 8 or np.isnan(number := column.numbers[position]):
        return shortened(column.text(position))
    return str(number.astype(f"f{column.float_bytes}")).removesuffix(".0")


def _rows(comparison: Comparison) -> Iterator[Block]:
    names = [difference.feature.name for difference in comparison.differences[:_COLUMNS_OF_ROWS]]
    sides = zip("AB", comparison.samples.tables, comparison.over_represented, strict=True)
    for side, table, positions in sides:
        yield ""
        yield f"Rows most over-represented in {side}"
        yield TextTable(
            ["row", *names],
            [
                [str(table.rows[at]), *(_cell(table.find(name), at) for name in names)]
                for at in positions
            ],
        )
