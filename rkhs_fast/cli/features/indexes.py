"""Columns that only identify rows. As features they would tell any two files apart."""

from __future__ import annotations

import re
from dataclasses import replace

import numpy as np

from rkhs_fast.cli.reading.cells import fold
from rkhs_fast.cli.reading.table import Column, Table

INDEX = "row index"
"""The reason given for leaving out such a column."""

_SAVED_INDEX = re.compile(r"unnamed: 0(\.\d+)?|__index_level_\d+__|row\.?names|\.\.\.1")
_IDENTIFIER = re.compile(r"(?i:index|idx|id|row|level_0|.*[ _.]id)|.*[a-z]I[dD]")
_FEWEST_COUNTED_ROWS = 10


def is_index(table: Table, column: Column) -> bool:
    """Whether its name marks it as a saved index, or as identifiers that never repeat."""
    if _SAVED_INDEX.fullmatch(fold(column.name)) or (
        not column.name and column is table.columns[0]
    ):
        return True
    numbers = column.numbers
    return (
        _IDENTIFIER.fullmatch(column.name) is not None
        and np.array_equal(numbers, numbers.round())
        and len(np.unique(numbers)) == len(numbers)
    )


def without_counters(tables: list[Table], ignored: dict[str, str]) -> list[Table]:
    """Move into `ignored` each matched column that counts up from 0 or 1 in every table."""
    matched = list(zip(*(table.columns for table in tables), strict=True))
    counters = [columns[0].name for columns in matched if all(map(_counts_up, columns))]
    if len(counters) == len(matched):
        return tables
    ignored.update(dict.fromkeys(counters, INDEX))
    return [
        replace(table, columns=[column for column in table.columns if column.name not in counters])
        for table in tables
    ]


def _counts_up(column: Column) -> bool:
    numbers = column.numbers
    return (
        len(numbers) >= _FEWEST_COUNTED_ROWS
        and numbers[0] in (0, 1)
        and np.array_equal(numbers, np.arange(len(numbers)) + numbers[0])
    )
