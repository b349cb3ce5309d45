"""Columns that only identify rows. As features they would tell any two tables apart."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from rkhs_fast.aliases import Array
from rkhs_fast.tables.cells import fold
from rkhs_fast.tables.table import Column, Table

INDEX, IDENTIFIER, FREE_TEXT = "row index", "identifier", "free text"
"""The reasons given for leaving out such columns."""

_SAVED_INDEX = re.compile(r"unnamed: 0(\.\d+)?|__index_level_\d+__|row\.?names|\.\.\.1")
_INDEX_NAME = re.compile(r"index|idx|row|level_0")
_ID_NAME = re.compile(
    r"(?i:(.*[ _.-])?(uu|gu|user|order|customer|session)?id|id[ _.].*)|.*[a-z]I[dD]"
)
# These also name quantities, such as the years of schooling, so the values must agree.
_SERIAL_NAME = re.compile(r"(?i:.*[ _.-](no|nr|num|number|key|#)\.?)|.*[a-z](No|Nr|Number|Key)")
_ID_TEXT = re.compile(r"-?[\da-fA-F][-\da-fA-F]{15,}")  # UUIDs, hashes and 64-bit integers
# These also name measurements, such as the votes against, so the numbers must count as well.
_COUNTER = re.compile(
    r"((s|sl|sr|serial|row|line|record|case|obs|lfd)[ _.]*)?(#|no|nr|n°|num|number)\.?|obs|seq"
)
_FEWEST_COUNTED_ROWS, _LONGEST_MEASURED_COUNT = 10, 100
_FEW_VALUES, _FEW_REPEATS, _WORDS_IN_A_SENTENCE = 20, 5, 4


def is_saved_index(table: Table, column: Column) -> bool:
    is_unnamed_first = not column.name and column is table.columns[0]
    return is_unnamed_first or _SAVED_INDEX.fullmatch(fold(column.name)) is not None


def is_named_like_an_id(column: Column) -> bool:
    return _ID_NAME.fullmatch(column.name) is not None and column.is_whole


def is_named_index(column: Column) -> bool:
    """Whether it holds whole numbers that never repeat, under a name such as `index` or `id`."""
    if not (_INDEX_NAME.fullmatch(fold(column.name)) or _ID_NAME.fullmatch(column.name)):
        return False
    numbers = column.filled_numbers
    is_filled = 2 * len(numbers) > len(column.numbers)
    return is_filled and column.is_whole and len(np.unique(numbers)) == len(numbers)


def are_serial_numbers(columns: Sequence[Column]) -> bool:
    """Whether they hold many whole numbers under a name such as `order_no`, which the tables do
    not share or, in one table, which never repeat."""
    if not (_SERIAL_NAME.fullmatch(columns[0].name) and all(c.is_whole for c in columns)):
        return False
    values = [set(np.unique(column.filled_numbers).tolist()) for column in columns]
    if min(map(len, values)) <= _FEW_VALUES:
        return False
    if len(columns) == 1:
        return len(values[0]) == len(columns[0].filled_numbers)
    return _are_apart(values)


def _are_apart(values: Sequence[set[Any]]) -> bool:
    return 20 * len(set.intersection(*values)) < min(map(len, values))


def why_not_categories(columns: Sequence[Column]) -> str | None:
    """The reason, if these filled columns of labels are identifiers or free text.

    Categories recur, within a table and between tables. Identifiers do at most one of the two.
    """
    filled = [int((~column.missing).sum()) for column in columns]
    values = [_values(column) for column in columns]
    repeats = max(count / len(each) for count, each in zip(filled, values, strict=True))
    most, sample = max(map(len, values)), [text for c in columns for text in c.sample]
    if sum(len(text.split()) for text in sample) >= _WORDS_IN_A_SENTENCE * len(sample):
        are_remarks = 2 * sum(filled) < sum(len(column.numbers) for column in columns)
        if are_remarks or (repeats < 2 and most > 3):
            return FREE_TEXT
    is_marked = _ID_NAME.fullmatch(columns[0].name) or all(map(_ID_TEXT.fullmatch, sample))
    if repeats < 1.1 and most > (1 if is_marked else 3):
        return IDENTIFIER
    if most <= _FEW_VALUES:
        return None
    if len(columns) == 1:
        return IDENTIFIER if repeats < (_FEW_REPEATS if is_marked else 2) else None
    are_apart, is_sparse = _are_apart(values), repeats < _FEW_REPEATS
    return (
        IDENTIFIER
        if (is_marked and are_apart) or (is_sparse and (is_marked or are_apart))
        else None
    )


def _values(column: Column) -> set[str]:
    texts, codes = column.distinct_texts
    return {texts[code].strip() for code in np.flatnonzero(np.bincount(codes[~column.missing]))}


def without_counters(
    tables: list[Table], ignored: dict[str, str], kept: Collection[str]
) -> list[Table]:
    """Move into `ignored` each matched column that only counts the rows, unless `kept`."""
    matched = list(zip(*(table.columns for table in tables), strict=True))
    # A saved index comes first, and only a header could have told it from a measurement.
    is_bare = all(table.is_file and not (table.named or table.sparse) for table in tables)
    counters = [
        columns[0].name
        for at, columns in enumerate(matched)
        if columns[0].name not in kept
        and count_rows(columns, is_first=at == 0, is_likely=is_bare and columns[0].name == "1")
    ]
    if len(counters) in (0, len(matched)):
        return tables
    ignored.update(dict.fromkeys(counters, INDEX))
    return [
        replace(table, columns=[column for column in table.columns if column.name not in counters])
        for table in tables
    ]


def count_rows(columns: Sequence[Column], *, is_first: bool, is_likely: bool = False) -> bool:
    """Whether they count the rows. A dose or an age may count up too, so that is not enough.

    The count has a telling name, or starts at 0 or 1 and then restarts or carries on in each table.
    """
    if any(c.codes is None and not _starts_to_count(c.numbers) for c in columns):
        return False
    is_named = _COUNTER.fullmatch(fold(columns[0].name)) is not None
    counts = [column.filled_numbers for column in columns]
    shortest, longest = min(map(len, counts)), max(map(len, counts))
    if shortest < 2 or longest < (3 if is_named else _FEWEST_COUNTED_ROWS):
        return False
    if any(column.kind == "duration" or column.parts for column in columns):
        return False
    if not all(_mostly_counts(each[:9]) and _mostly_counts(each, 0.5) for each in counts):
        return False
    if is_named or is_likely:
        return True
    starts = {each[0] for each in counts}
    if min(starts) not in (0, 1) or any(np.ptp(each) >= len(each) for each in counts):
        return False
    if not starts <= {0, 1, *(each[-1] + 1 for each in counts)}:
        return False
    return is_first or (len(counts) > 1 and (starts <= {0, 1} or longest > _LONGEST_MEASURED_COUNT))


def _starts_to_count(numbers: Array) -> bool:
    """A glance that spares most columns a closer look."""
    return all(low < high and low.is_integer() for low, high in pairwise(numbers[:4].tolist()))


def _mostly_counts(numbers: Array, share: float = 0) -> bool:
    """Whether they are whole and rising, this share of the time by 1."""
    return bool(
        (numbers[1:] > numbers[:-1]).all()
        and np.array_equal(numbers, numbers.round())
        and np.sum(numbers[1:] == numbers[:-1] + 1) >= share * (len(numbers) - 1)
    )
