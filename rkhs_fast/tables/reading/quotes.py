"""Quotation marks that are part of a cell's text, rather than around it."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from rkhs_fast.tables.cells import is_numeral
from rkhs_fast.tables.messages import InputError
from rkhs_fast.tables.table import Table


def refuse_swallowed_rows(table: Table, separator: str, width: int) -> None:
    """Refuse a cell that holds rows, as it does when two stray quotation marks pair up."""
    numeric = [bool(2 * np.isnan(column.numbers).sum() < len(table)) for column in table.columns]
    numeric += [False] * (width - len(numeric))  # trailing separators
    for index, column in enumerate(table.columns):
        codes = [
            code
            for code, word in enumerate(column.words)
            if "\n" in word and _holds_rows(word, index, numeric, separator)
        ]
        if codes and column.codes is not None:
            position = int(np.isin(column.codes, codes).argmax())
            raise InputError(
                f"{table.place(position, column)}: a quotation mark opens a cell that takes in "
                "the rows below it. Delete the mark, or quote the cell and double the mark"
            )


def _holds_rows(text: str, index: int, numeric: Sequence[bool], separator: str) -> bool:
    """Whether its lines would have the table's width, and numbers where the table has them."""
    # The outer lines lack the cells that come before the first mark and after the second.
    padded = separator * index + text + separator * (len(numeric) - 1 - index)
    rows = [line.split(separator) for line in padded.split("\n")]
    fitting = [row for row in rows if len(row) == len(numeric)]
    if len(fitting) < 0.9 * len(rows):
        return False
    cells = [
        cell
        for row in fitting
        for cell, is_numeric in zip(row, numeric, strict=True)
        if is_numeric and cell.strip(' "')
    ]
    if cells:
        return 2 * sum(map(is_numeral, cells)) >= len(cells)
    # With no numbers to go by, two lines could well be an address. A ditto mark stands alone.
    return len(rows) > 2 or not rows[0][index]
