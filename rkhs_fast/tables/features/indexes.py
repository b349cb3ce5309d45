"""Columns that only identify rows. As features they would tell any two files apart."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rkhs_fast.aliases import Array
from rkhs_fast.tables.cells import fold
from rkhs_fast.tables.table import Column, Table

INDEX = "row index"
"""The reason given for leaving out such a column."""

_SAVED_INDEX = re.compile(r"unnamed: 0(\.\d+)?|__index_level_\d+__|row\.?names|\.\.\.1")
_IDENTIFIER = re.compile(r"(?i:index|idx|id|row|level_0|.*[ _.]id)|.*[a-z]I[dD]")
# These also name measurements, such as the votes against, so the numbers must count as well.
_COUNTER = re.compile(
    r"((s|sl|sr|serial|row|line|record|case|obs|lfd)[ _.]*)?(#|no|nr|n°|num|number)\.?|obs|seq"
)
_FEWEST_COUNTED_ROWS = 10


def is_index(table: Table, column: Column) -> bool:
    """Whether its name marks it as a saved index, or as identifiers that never repeat."""
    if _SAVED_INDEX.fullmatch(fold(column.name)) or (
        not column.name and column is table.columns[0]
    ):
        return True
    if not _IDENTIFIER.fullmatch(column.name):
        return False
    numbers = _numbers(column)
    return (
        2 * len(numbers) > len(table)
        and np.array_equal(numbers, numbers.round())
        and len(np.unique(numbers)) == len(numbers)
    )


def without_counters(tables: list[Table], ignored: dict[str, str]) -> list[Table]:
    """Move into `ignored` each matched column that only counts the rows."""
    matched = list(zip(*(table.columns for table in tables), strict=True))
    # A saved index comes first, and only a header could have told it from a measurement.
    is_bare = not any(table.named or table.sparse for table in tables)
    counters = [
        columns[0].name
        for columns in matched
        if _count_rows(columns, could_be_index=is_bare and columns[0].name == "1")
    ]
    if len(counters) == len(matched):
        return tables
    ignored.update(dict.fromkeys(counters, INDEX))
    return [
        replace(table, columns=[column for column in table.columns if column.name not in counters])
        for table in tables
    ]


def _count_rows(columns: Sequence[Column], *, could_be_index: bool) -> bool:
    """Whether they count up: from 0 or 1 in one of them, or with gaps where an index is likely."""
    is_named = _COUNTER.fullmatch(fold(columns[0].name)) is not None
    counts = list(map(_numbers, columns))
    lengths = list(map(len, counts))
    if min(lengths) < 2 or max(lengths) < (3 if is_named else _FEWEST_COUNTED_ROWS):
        return False
    if not all(map(_mostly_counts, counts)):
        return False
    starts = [numbers[0] for numbers in counts]
    is_unbroken = all(np.ptp(numbers) == len(numbers) - 1 for numbers in counts)
    return is_named or could_be_index or (is_unbroken and min(starts) in (0, 1))


def _numbers(column: Column) -> Array:
    """Its numbers alone: a row of units or a footnote has no index."""
    return column.numbers if column.codes is None else column.numbers[column.codes < 0]


def _mostly_counts(numbers: Array) -> bool:
    """Whether they are whole and rising, half the time or more by 1."""
    return bool(
        (numbers[1:] > numbers[:-1]).all()
        and np.array_equal(numbers, numbers.round())
        and np.mean(numbers[1:] == numbers[:-1] + 1) >= 0.5
    )
