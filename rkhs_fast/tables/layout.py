"""A report's lines, grids and charts, as text or as HTML. Users' text is never read as markup."""

from __future__ import annotations

import io
from collections.abc import Iterable, Iterator
from html import escape
from typing import TYPE_CHECKING, NamedTuple

from rkhs_fast.tables.messages import number, percent

if TYPE_CHECKING:
    from rkhs_fast.aliases import Array

_LEVELS = " ▁▂▃▄▅▆▇█"
_TEXT_WIDTH = 100
_COLOURS = ("#2166ac", "#d6604d")
_LEFT = 'style="text-align:left"'


class TextTable(NamedTuple):
    headings: list[str]
    rows: list[list[str]]


class Chart(NamedTuple):
    """Two samples' shares, indexed [sample, bar]: `binned` between `edges`, and under `labels`."""

    title: str
    edges: Array
    binned: Array
    labels: list[str]
    shares: Array

    @property
    def heading(self) -> str:
        if not len(self.edges):
            return self.title
        return f"{self.title}, from {number(self.edges[0])} to {number(self.edges[-1])}"

    @property
    def table(self) -> TextTable:
        pairs = zip(self.labels, self.shares.T, strict=True)
        return TextTable(["", "A", "B"], [[label, *map(percent, pair)] for label, pair in pairs])


type Block = str | TextTable | Chart


def printable(text: str) -> str:
    """Spell out control characters, which a terminal would otherwise obey."""
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)


def as_text(blocks: Iterable[Block], width: int = _TEXT_WIDTH) -> str:
    return "\n".join(line.rstrip() for block in blocks for line in _lines(block, width))


def _lines(block: Block, width: int) -> Iterator[str]:
    if isinstance(block, str):
        yield printable(block)
    elif isinstance(block, TextTable):
        yield from _grid(block, width)
    else:
        yield printable(block.heading)
        for side, shares in zip("AB", block.binned if block.binned.any() else (), strict=False):
            levels = -(-8 * shares // block.binned.max())  # any row at all leaves a mark
            yield f" {side}  " + "".join(_LEVELS[min(int(level), 8)] for level in levels)
        yield from _grid(block.table, width) if block.labels else ()


def _grid(table: TextTable, width: int) -> list[str]:
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    headings = (Column(Text(printable(text)), overflow="fold") for text in table.headings)
    grid, text = Table(*headings, box=None), io.StringIO()
    for row in table.rows:
        grid.add_row(*(Text(printable(cell)) for cell in row))
    Console(file=text, width=width, color_system=None, force_jupyter=False).print(grid)
    return text.getvalue().splitlines()


def as_html(blocks: Iterable[Block]) -> str:
    """The first line is the headline. The classes keep notebooks from typesetting `$…$`."""
    first, *rest = map(_element, filter(None, blocks))
    return f'<div class="tex2jax_ignore mathjax_ignore"><b>{first}</b>{"".join(rest)}</div>'


def _element(block: Block) -> str:
    if isinstance(block, str):
        return f'<div style="margin:0.3em 0">{_escaped(block)}</div>'
    if isinstance(block, TextTable):
        rows = [("th", block.headings), *(("td", row) for row in block.rows)]
        lines = ("".join(f"<{t} {_LEFT}>{_escaped(c)}</{t}>" for c in row) for t, row in rows)
        return "<table>" + "".join(f"<tr>{line}</tr>" for line in lines) + "</table>"
    table = _element(block.table) if block.labels else ""
    return f"<b>{_element(block.heading)}</b>{_histograms(block)}{table}"


def _histograms(chart: Chart) -> str:
    if not chart.binned.any():
        return ""
    parts, step = [], 360 / chart.binned.shape[1]
    for side, shares in enumerate(chart.binned):
        heights = 85 - 80 * shares / chart.binned.max()
        steps = "".join(f"V{y:.1f}h{step:.2f}" for y in heights)
        paint = f'fill="{_COLOURS[side]}"'
        parts.append(f'<path d="M1 85{steps}V85" {paint} fill-opacity=".25" stroke{paint[4:]}/>')
        parts.append(f'<text x="370" y="{20 + 18 * side}" {paint}>{"AB"[side]}</text>')
    return f'<svg width="400" height="90" role="img">{"".join(parts)}</svg>'


def _escaped(text: str) -> str:
    return escape(printable(text))
