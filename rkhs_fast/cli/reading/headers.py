"""Whether a first row that holds numbers is data, or names such as years or wavelengths."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import pairwise

from rkhs_fast.cli.messages import InputError
from rkhs_fast.cli.reading.cells import fold, is_missing, is_numeral
from rkhs_fast.cli.reading.records import Record, recurs
from rkhs_fast.cli.reading.table import Table

_USUAL_NAME = re.compile(
    r"(.*[ _.])?(name|id)|country|region|state|city|sample|subject|label|class|group|gene|item"
    r"|product|species|category|date|time|year"
)
_YEARS = range(1900, 2101)
_FEWEST_ROWS = 5  # that show what is usual in a column


def names_with_numbers(
    path: str, first: Record, below: Sequence[Record], numeric: Sequence[int]
) -> bool:
    """Whether the row holds names. Where the evidence goes only halfway, ask."""
    labelled = [n for n in numeric if is_numeral(first.cells[n])]
    if not labelled:
        return False
    verdict = _by_contrast(first, below, numeric, labelled)
    if not verdict:
        counted = _by_counting(first, below, labelled)
        verdict = verdict if counted is False else counted
    if verdict is None:
        raise _question(path, first.row)
    return verdict


def refuse_shared_first_row(tables: Sequence[Table]) -> None:
    """Ask about headerless files that begin with one unusual row, and then go their own ways."""
    if len(tables) < 2 or any(table.named or len(table) <= _FEWEST_ROWS for table in tables):
        return
    firsts, seconds = (
        {tuple(column.text(at) for column in table.columns) for table in tables} for at in (0, 1)
    )
    first, *others = firsts
    if others or len(seconds) == 1 or not 1 < len(first) == len(set(first)):
        return
    columns = [column for table in tables for column in table.columns]
    if 2 * sum(column.is_alone(0) for column in columns) > len(columns):
        raise _question(tables[0].source, int(tables[0].rows[0]))


def _question(path: str, row: int) -> InputError:
    return InputError(
        f"{path}, row {row} could be column names or data: pass --header or --no-header"
    )


def _by_contrast(
    first: Record, below: Sequence[Record], numeric: Sequence[int], labelled: Sequence[int]
) -> bool | None:
    """Judge by how unlike their columns the row's words and numbers are. None is doubt."""
    values = [_rough_value(first.cells[n]) for n in labelled]
    if len(set(values)) < len(values) or not below:
        return False
    words = [
        n
        for n, cell in enumerate(first.cells)
        if n not in labelled and not is_missing(cell) and not recurs(first, below, n)
    ]
    has_name = any(_USUAL_NAME.fullmatch(fold(first.cells[n])) for n in words)
    rise = len(values) > 1 and values == sorted(values)
    if has_name and rise:
        return True
    if len(below) < _FEWEST_ROWS:
        return None if has_name else False
    columns = [
        [_rough_value(row.cells[n]) for row in below if is_numeral(row.cells[n])] for n in labelled
    ]
    stand_out = all(map(_stands_out, values, columns))
    only_whole = all(value % 1 == 0 for value in values) and all(
        number % 1 for column in columns for number in column
    )
    if has_name:
        return stand_out or only_whole or None
    if any(n in numeric for n in words):  # a name, or a typing error
        return (stand_out and len(values) > 1) or (None if stand_out or only_whole else False)
    lacks_digits = any(
        not _has_digit(first.cells[n]) and all(_has_digit(row.cells[n]) for row in below)
        for n in words
    )
    if lacks_digits:
        return None if stand_out or only_whole else False
    is_odd = (stand_out and len(values) > 1) or (only_whole and rise and len(values) > 2)
    return None if is_odd else False


def _rough_value(numeral: str) -> float:
    """Its value if the last mark is the decimal one. The file's own is not known yet."""
    plain = numeral.replace(",", ".").replace("−", "-")
    return float(re.sub(r"[^-+.\deE]|\.(?=.*\.)", "", plain))


def _stands_out(value: float, column: Sequence[float]) -> bool:
    """Whether it lies far outside the column, or is a year above what are not years."""
    if not column:
        return False
    if _is_year(value) and 10 * sum(1800 < number < 2200 for number in column) < len(column):
        return True
    margin = 3 * (max(column) - min(column))
    return not min(column) - margin <= value <= max(column) + margin


def _is_year(value: float) -> bool:
    return value.is_integer() and int(value) in _YEARS


def _has_digit(text: str) -> bool:
    return any(map(str.isdigit, text))


def _by_counting(first: Record, below: Sequence[Record], labelled: Sequence[int]) -> bool | None:
    """Judge whole numbers that rise in even steps. None is doubt."""
    if not all(first.cells[n].isdecimal() for n in labelled):
        return False
    values = [float(first.cells[n]) for n in labelled]
    others = [record.cells[n] for record in below for n in labelled]
    some_are_whole = any(cell.lstrip("-").isdecimal() for cell in others)
    if values == list(range(len(values))):  # as pandas names columns
        has_index = not first.cells[0] and all(record.cells[0] for record in below)
        if has_index or len(values) > 3 or not some_are_whole:
            return True
        count_goes_on = others[: len(values)] == [str(n + len(values)) for n in range(len(values))]
        return False if count_goes_on else None
    following = [float(cell) for cell in others[: len(values)] if cell.isdecimal()]
    return None if _is_a_series(values) and not _is_a_series(following) else False


def _is_a_series(values: Sequence[float]) -> bool:
    """Whether they rise in even steps, like the years or wavelengths that may name columns."""
    steps = {b - a for a, b in pairwise(values)}
    is_long_enough = len(values) > 3 or all(map(_is_year, values))
    return len(steps) == 1 and min(steps) > 0 and is_long_enough
