"""Lines and grids on standard output. Nothing in them is read as markup or as a control code."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple, TypeAlias

from rkhs_fast.cli.messages import printable


class Grid(NamedTuple):
    headings: list[str]
    rows: list[list[str]]


Block: TypeAlias = str | Grid


def print_blocks(blocks: Iterable[Block]) -> None:
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    console = Console()
    for block in blocks:
        if isinstance(block, str):
            console.print(Text(printable(block)), soft_wrap=True)
            continue
        headings = (Column(Text(printable(text)), overflow="fold") for text in block.headings)
        table = Table(*headings, box=None)
        for row in block.rows:
            table.add_row(*(Text(printable(text)) for text in row))
        console.print(table)
