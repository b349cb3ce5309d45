"""How the first lines of a text table split into fields."""

from __future__ import annotations

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from rkhs_fast.cli.messages import InputError, counted
from rkhs_fast.cli.reading.cells import is_missing, is_numeral

NO_SEPARATOR = "\x1f"
"""Stands for the separator of a table with one column."""

_SEPARATORS = "\t;|,"  # ties go to the earlier, since commas also occur inside numbers
_COMMA_NUMBER = re.compile(r"[-+]?\d+(,\d+)?")
_FRACTION = re.compile(r"[-+]?\d+,\d+([eE][-+]?\d+)?")


class Record(NamedTuple):
    """A row that is not blank, with its number in the file."""

    row: int
    cells: list[str]


def split(lines: Iterable[str], separator: str, first_row: int = 1) -> Iterator[Record]:
    if separator == " ":
        lines = (line.strip() + "\n" for line in lines)
    rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    for row, cells in enumerate(rows, start=first_row):
        if any(stripped := list(map(str.strip, cells))):
            yield Record(row, stripped)


def usual_width(records: Sequence[Record]) -> int:
    counts = Counter(len(record.cells) for record in records)
    # Narrow rows count for less, so that a long preamble cannot outvote a short table.
    return max(counts, key=lambda width: counts[width] * min(width, 4), default=0)


def recurs(first: Record, below: Sequence[Record], column: int) -> bool:
    """Whether the cell occurs again in its column, as values do and names do not."""
    return any(first.cells[column] == record.cells[column] for record in below)


def find_separator(head: Sequence[str]) -> str:
    lines = [line.strip() for line in head]
    if _is_one_column_of_numbers(lines):
        return NO_SEPARATOR
    fits = {separator: _fit(head, separator) for separator in _SEPARATORS}
    best = max(fits, key=lambda separator: fits[separator])
    if best == "," and _has_spaces_between_comma_numbers(lines):
        return " "
    if any(fits[best]):
        return best
    # Spaces also occur inside cells, as in "1 250" and "39 mm".
    first, *others = [line for line in lines if line] or [""]
    is_spaced = " " in first and _fit(head, " ")[0] and not all(map(is_numeral, others))
    return " " if is_spaced else NO_SEPARATOR


def ragged(path: str, record: Record, width: int) -> InputError:
    return InputError(
        f"{path}, row {record.row} has {counted(len(record.cells), 'field')}, "
        f"but the table has {counted(width, 'column')}"
    )


def _is_one_column_of_numbers(lines: Sequence[str]) -> bool:
    """Whether a lone name or number stands right above numbers whose commas are decimal marks."""
    lone = [n for n, line in enumerate(lines[:-1]) if line and not re.search("[,;\t|]", line)]
    start = next((n + 1 for n in lone if _COMMA_NUMBER.fullmatch(lines[n + 1])), None)
    if start is None or (start > 1 and lines[start - 2] and is_numeral(lines[start - 1])):
        return False
    if any(is_numeral(cell) for line in lines[: start - 1] for cell in re.split("[,;\t|]", line)):
        return False
    return all(_COMMA_NUMBER.fullmatch(line) or is_missing(line) for line in lines[start:])


def _has_spaces_between_comma_numbers(lines: Sequence[str]) -> bool:
    """Whether rows read like `1,5 2,25`, in which every comma is a decimal mark."""
    cells = (cell for line in lines for cell in line.split() if "," in cell)
    are_numbers = all(_FRACTION.fullmatch(cell) for cell in cells)
    return are_numbers and any(line.count(",") > 1 for line in lines)


def _fit(head: Sequence[str], separator: str) -> tuple[bool, int]:
    """Whether the separator sets numbers apart, and how many rows it splits alike."""
    records = list(split(head, separator)) if any(separator in line for line in head) else []
    width = usual_width(records)
    alike = [record.cells for record in records if len(record.cells) == width > 1]
    return 2 * sum(any(map(is_numeral, cells)) for cells in alike) >= max(len(alike), 1), len(alike)
