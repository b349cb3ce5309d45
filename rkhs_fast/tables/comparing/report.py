"""A comparison for people: the verdict, the columns, their distributions, and the method."""

from __future__ import annotations

from collections.abc import Iterator

from rkhs_fast.tables.accounts import SCALINGS, caveats, column_lines, omissions, rows_used
from rkhs_fast.tables.comparing import distributions
from rkhs_fast.tables.comparing.metrics import Measured
from rkhs_fast.tables.comparing.result import Comparison
from rkhs_fast.tables.features.schema import MISSING
from rkhs_fast.tables.layout import Block, TextTable
from rkhs_fast.tables.messages import counted, percent, shortened
from rkhs_fast.tables.table import Column

_COLUMNS_RANKED, _COLUMNS_OF_ROWS = 10, 3
_METRICS = {"wasserstein": "Wasserstein", "dudley": "Dudley", "tv": "total variation", "mmd": "MMD"}


def blocks(comparison: Comparison, metrics: dict[str, Measured]) -> Iterator[Block]:
    yield from verdict(comparison)
    if table := ranking(comparison):
        yield from ("", table)
        if (more := len(comparison._changed) - len(table.rows)) > 0:
            yield f"{counted(more, 'more column')} changed too."
        yield "The effect is the largest share of rows that one sample has more of than the other."
    for column in distributions.leading(comparison):
        yield from ("", distributions.chart_of(comparison, column))
    # Some rows always come first. Without a difference they would be noise.
    if comparison._finding_of_rows or distributions.leading(comparison):
        yield from _rows(comparison)
    yield ""
    yield from inputs(comparison)
    yield from _method(comparison)
    yield from _metrics(metrics)


def verdict(comparison: Comparison) -> Iterator[str]:
    evidence = f"p = {comparison.pvalue:.3g}, level {comparison.alpha:g}"
    least = comparison._smallest_pvalue
    if comparison.differ:
        yield f"The two samples differ ({evidence})."
        if finding := comparison._finding_of_rows:
            yield finding
    elif least > comparison.alpha:
        scarce = "rows" if comparison._splits[0] == "exact" else "resamples"
        yield f"Too few {scarce} to tell ({evidence}): p cannot fall below {least:.3g}."
    else:
        yield f"No evidence that the two samples differ ({evidence})."
        yield "That does not show that they are the same: more rows may reveal a difference."
    yield from omissions(comparison._samples)


def ranking(comparison: Comparison) -> TextTable | None:
    rows = [
        [change.name, f"{change.pvalue:.2g}", percent(change.effect), change.finding]
        for change, *_ in comparison._changed[:_COLUMNS_RANKED]
    ]
    return TextTable(["column", "p", "effect", "finding"], rows) if rows else None


def inputs(comparison: Comparison) -> Iterator[str]:
    samples = comparison._tested
    for side, table, dropped in zip("AB", samples.tables, samples.dropped, strict=True):
        yield f"{side}:        {rows_used(table, dropped)}"
    if samples.ungrouped:
        yield f"Unused:   {counted(samples.ungrouped, 'row')} in neither group"


def _method(comparison: Comparison) -> Iterator[str]:
    test, (method, count) = comparison._kernel_test, comparison._splits
    yield from column_lines(comparison._samples)
    how = f"all {count:,} splits" if method == "exact" else counted(count, "permutation")
    is_least = comparison.differ and comparison.pvalue <= comparison._smallest_pvalue
    if is_least and not comparison._samples.alone:
        how += f" (they allow no smaller p; z is about {comparison._zscore:.0f})"
    yield f"Test:     {how}, seed {comparison.seed}"
    kernel = test.result.kernel if comparison._given_test else "a Gaussian at the median distance"
    rows = sum(map(len, test.samples.tables))
    approximate = f" (approximate: from {rows:,} random rows)" * test.is_on_some_rows
    yield f"MMD²:     {test.result.mmd2:.4g} with {kernel}{approximate}"
    if comparison.differ and (interval := test.interval):
        confidence = f"{100 * (1 - comparison.alpha):.10g}% confidence, approximate"
        yield f"Interval: {interval.lower:.4g} to {interval.upper:.4g} for MMD² ({confidence})"
    if comparison._given_test:
        yield f"Scaling:  {SCALINGS[test.scaling]}"
    yield from caveats(test.result)


def _metrics(metrics: dict[str, Measured]) -> Iterator[Block]:
    rows = [
        [_METRICS[name], f"{found.value:.7g}", SCALINGS[scaling]]
        for name, (found, scaling, _) in metrics.items()
    ]
    if rows:
        yield from ("", TextTable(["metric", "distance", "column scaling"], rows))
    if "tv" in metrics and metrics["tv"].result.value == 2:
        yield "Total variation is 2 whenever the samples share no row, however alike they are."


def _rows(comparison: Comparison) -> Iterator[Block]:
    """The leading column, any partner that its finding names, and the next columns."""
    shared, features = (
        [e for e in comparison._explained if e.verdict],
        comparison._samples.schema.features,
    )
    names = [each.change.name for each in shared]
    if shared[0] in comparison._changed and shared[0].verdict and shared[0].verdict.partner:
        names.insert(1, features[shared[0].verdict.partner[0]].name)
    names = list(dict.fromkeys(names))[: _COLUMNS_OF_ROWS * (2 if comparison._repeats else 1)]
    for side, table, positions in zip("AB", *comparison._shown_rows, strict=True):
        rows = [
            [str(table.rows[at]), *(_cell(table.find(name), at) for name in names)]
            for at in positions
        ]
        if rows:
            yield from (
                "",
                f"Rows most over-represented in {side}",
                TextTable(["row", *names], rows),
            )


def _cell(column: Column, position: int) -> str:
    return MISSING if column.missing[position] else shortened(column.text(position))
