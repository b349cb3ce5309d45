"""Both samples' distributions in a column that changed, ready to be drawn in any medium."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from rkhs_fast.aliases import Array
from rkhs_fast.tables.comparing.contrasts import log_ratios
from rkhs_fast.tables.comparing.findings import evenly, word_counts
from rkhs_fast.tables.comparing.result import Comparison, Explained
from rkhs_fast.tables.features.schema import Cells
from rkhs_fast.tables.layout import Chart
from rkhs_fast.tables.messages import number, shortened

_MOST_COLUMNS, _MOST_BARS, _MOST_BINS = 4, 8, 40
_ROWS_FOR_RANGE = 100_000


def leading(comparison: Comparison) -> list[Explained]:
    """Some column always comes first, so only those that the test vouches for are drawn."""
    return [each for each in comparison._changed if each.feature][:_MOST_COLUMNS]


def cells_of(comparison: Comparison, column: Explained) -> Cells:
    assert column.feature
    assert column.verdict
    return column.feature.cells(comparison._samples.tables)[column.verdict.component]


def chart_of(comparison: Comparison, column: Explained) -> Chart:
    assert column.feature
    assert column.verdict
    title = shortened(column.feature.name)
    title += f"[{column.verdict.component}]" * (column.feature.length > 1)
    if (departure := column.verdict.departure) and not column.verdict.in_values:
        sides = [values[~np.isnan(values)] for values in departure.values]
        kind = "how badly the others predict it" if departure.is_of_words else "residual"
        return _chart(f"{title}: {kind}", Cells(sides, None, []), list(map(len, sides)))
    return _chart(title, cells_of(comparison, column), comparison._sizes.tolist())


def _chart(title: str, cells: Cells, sizes: Sequence[int]) -> Chart:
    labels, counts = list(cells.words), word_counts(cells).reshape(2, -1)
    edges, binned = np.empty(0), np.empty((2, 0))
    if cells.numbers:
        some = np.concatenate([evenly(side, _ROWS_FOR_RANGE) for side in cells.numbers])
        some = some[~np.isnan(some)]
        if len(values := np.unique(some)) <= _MOST_BARS:
            named = {number(v, True): [(s == v).sum() for s in cells.numbers] for v in values}
        else:
            edges = _edges(some, values, min(sizes))
            binned = np.array([np.histogram(side, edges)[0] for side in cells.numbers])
            ends = {
                f"below {number(edges[0])}": [(side < edges[0]).sum() for side in cells.numbers],
                f"above {number(edges[-1])}": [(side > edges[-1]).sum() for side in cells.numbers],
            }
            named = {label: pair for label, pair in ends.items() if _differ(pair, sizes)}
        labels = [*named, *labels]
        counts = np.hstack([np.reshape(list(named.values()), (-1, 2)).T, counts])
    rows = np.maximum(sizes, 1)[:, None]
    shares = counts / rows
    if len(labels) > _MOST_BARS:
        # The widest gaps would be mostly chance, so those that are not clear go by their size.
        ratios = log_ratios(counts, rows[:, 0])
        keys = np.where(ratios > np.log(len(labels)) + 2, 2 + ratios, shares.sum(axis=0))
        kept = np.argsort(-keys, kind="stable")[:_MOST_BARS]
        labels, shares = [labels[at] for at in kept], shares[:, kept]
    return Chart(title, edges, binned / rows, [shortened(label, 24) for label in labels], shares)


def _edges(values: Array, distinct: Array, rows: int) -> Array:
    """Equal bins over the bulk of the values. Those far outside it get bars of their own."""
    lower, upper = np.quantile(values / 4, [0.1, 0.9], method="nearest")
    reach = upper - lower or np.ptp(values / 4)
    near = distinct[(distinct / 4 >= lower - reach) & (distinct / 4 <= upper + reach)]
    low, high, count = near[0], near[-1], min(max(int(rows**0.5), 8), _MOST_BINS)
    # Values on a grid, such as whole numbers, get as many of its points in each bin.
    unit = float(np.diff(near / 2).min(initial=np.inf)) * 2
    if high / 2 - low / 2 < 500 * unit < 1e300:
        places = (near - low) / unit
        if np.allclose(places, places.round(), atol=0.01):
            step = np.ceil((places[-1] + 0.9) / count)
            return np.unique(low + unit * np.arange(-0.5, places[-1] + step, step))
    return np.unique(2 * np.linspace(low / 2, high / 2, count + 1))


def _differ(counts: Sequence[int], sizes: Sequence[int]) -> bool:
    """A few far values on both sides are not worth a bar."""
    ratio = log_ratios(np.array(counts)[:, None], np.maximum(sizes, 1))[0]
    return bool(ratio > 2 or sum(counts) > 0.02 * sum(sizes))
