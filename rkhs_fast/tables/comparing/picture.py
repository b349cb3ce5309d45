"""A comparison on one page."""

from __future__ import annotations

import textwrap
from typing import TYPE_CHECKING

import numpy as np

from rkhs_fast.plot.canvas import BLUE, PLAIN, RED, widened
from rkhs_fast.tables.comparing import distributions, report
from rkhs_fast.tables.comparing.findings import evenly
from rkhs_fast.tables.comparing.result import Comparison, Explained
from rkhs_fast.tables.layout import Chart, printable
from rkhs_fast.tables.messages import percent, shortened

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure, SubFigure

_WIDTH, _LINE, _PANEL = 10, 0.21, 2.9  # inches
_TABS = (0.02, 0.26, 0.33, 0.40)  # of the ranked columns, across the page
_MOST_DOTS = 2000
_COLOURS = (BLUE, RED)


def draw(comparison: Comparison, figure: Figure) -> Figure:
    lines, columns = _lines(comparison), distributions.leading(comparison)
    heights = [_LINE * (len(lines) + 1.5), *[_PANEL] * -(-len(columns) // 2)]
    figure.set_size_inches(_WIDTH, sum(heights))
    figure.set_layout_engine("constrained" if columns else "none")
    top, *rows = figure.subfigures(len(heights), 1, False, height_ratios=heights).ravel()
    for at, (cells, weight) in enumerate(lines):
        for x, text in zip(_TABS, cells, strict=False):
            y = 1 - (at + 1.4) / (len(lines) + 1.5)
            top.text(x, y, text, size=10 if at else 12, weight=weight, **PLAIN)
    for at, row in enumerate(rows):
        for panel, column in zip(row.subfigures(1, 2), columns[2 * at :], strict=False):
            _draw_column(comparison, column, panel)
    return figure


def _lines(comparison: Comparison) -> list[tuple[list[str], str]]:
    """The page's text: for each line, its cells and their weight."""
    verdict, *notes = map(printable, [*report.verdict(comparison), *report.inputs(comparison)])
    lines = [([verdict], "bold")]
    lines += [([line], "normal") for note in notes for line in textwrap.wrap(note, 125)]
    if ranking := report.ranking(comparison):
        lines += [([], "normal"), (ranking.headings, "bold")]
        for name, pvalue, effect, finding in ranking.rows:
            first, *rest = textwrap.wrap(printable(finding), 78)
            lines.append(([shortened(printable(name), 28), pvalue, effect, first], "normal"))
            lines += [(["", "", "", line], "normal") for line in rest]
    return lines


def _draw_column(comparison: Comparison, column: Explained, panel: SubFigure) -> None:
    chart = distributions.chart_of(comparison, column)
    mine = distributions.cells_of(comparison, column).numbers
    partner = column.verdict and not column.verdict.in_values and column.verdict.partner
    if partner and mine and (other := comparison._cells(*partner).numbers):
        title = shortened(column.change.name)
        name = shortened(comparison._samples.schema.features[partner[0]].name)
        _draw_dots(panel, other, mine, column, printable(name))
    elif len(chart.edges) and chart.labels:
        title, (left, right) = chart.title, panel.subplots(1, 2, width_ratios=(2, 1))
        _draw_bins(left, chart)
        _draw_bars(right, chart)
    else:
        title, ax = chart.title, panel.subplots()
        (_draw_bins if len(chart.edges) else _draw_bars)(ax, chart)
    panel.suptitle(printable(title), size=10, weight="bold", **PLAIN)
    if not (partner and mine and other):
        panel.axes[0].legend(fontsize="small", frameon=False)
    for ax in panel.axes:
        ax.spines[["top", "right"]].set_visible(False)
        ax.tick_params(labelsize=8)


def _draw_bins(ax: Axes, chart: Chart) -> None:
    for side, shares, colour in zip("AB", chart.binned, _COLOURS, strict=True):
        ax.stairs(100 * shares, chart.edges, fill=True, color=colour, alpha=0.25)
        ax.stairs(100 * shares, chart.edges, color=colour, label=side)
    ax.set_ylabel("% of rows", size=8)


def _draw_bars(ax: Axes, chart: Chart) -> None:
    places = np.arange(len(chart.labels))
    for side, shares, colour, shift in zip("AB", chart.shares, _COLOURS, (-0.2, 0.2), strict=True):
        bars = ax.barh(places + shift, shares, 0.38, color=colour, label=side)
        ax.bar_label(bars, list(map(percent, shares)), padding=2, size=7)
    ax.set_yticks(places, list(map(printable, chart.labels)), **PLAIN)
    ax.set(xticks=[], xlim=(0, 1.35 * chart.shares.max()), ylim=(max(len(places), 3) - 0.5, -0.5))
    ax.spines["bottom"].set_visible(False)


def _draw_dots(
    panel: SubFigure, xs: list[np.ndarray], ys: list[np.ndarray], column: Explained, name: str
) -> None:
    """Each sample against the partner column, with as many dots as the other."""
    axes, count = panel.subplots(1, 2, sharex=True, sharey=True), min(*map(len, xs), _MOST_DOTS)
    for ax, side, x, y, rows, colour in zip(axes, "AB", xs, ys, column.rows, _COLOURS, strict=True):
        ax.scatter(evenly(x, count), evenly(y, count), 4, colour, alpha=0.4, linewidths=0)
        ax.scatter(x[list(rows)], y[list(rows)], 30, "none", edgecolors="black", linewidths=0.7)
        ax.set_title(side + " (telling rows ringed)" * bool(rows), size=9, color=colour)
        ax.set_xlabel(name, size=8, **PLAIN)
    for limit, sides in (axes[0].set_xlim, xs), (axes[0].set_ylim, ys):
        some = np.concatenate([evenly(side, count) for side in sides])
        shown = [side[list(rows)] for side, rows in zip(sides, column.rows, strict=True)]
        if len(some := some[~np.isnan(some)]):
            ends = np.concatenate([np.quantile(some, [0.002, 0.998], method="nearest"), *shown])
            limit(widened(np.nanmin(ends), np.nanmax(ends)))
