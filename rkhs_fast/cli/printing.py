"""Lines and grids on standard output. Nothing in them is read as markup or as a control code."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterable
from typing import Any, NamedTuple, TypeAlias


class TextTable(NamedTuple):
    headings: list[str]
    rows: list[list[str]]


Block: TypeAlias = str | TextTable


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


def print_json(document: dict[str, Any]) -> None:
    print(json.dumps(document, indent=2, allow_nan=False), flush=True)


def tell(message: str) -> None:
    """Write one line to standard error."""
    print(printable(message), file=sys.stderr)


def printable(text: str) -> str:
    """Spell out control characters, which a terminal would otherwise obey."""
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)
