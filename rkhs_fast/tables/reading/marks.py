"""The decimal mark of a file whose own numbers, such as 1.250, do not prove one."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rkhs_fast.tables.messages import InputError, reading_advice
from rkhs_fast.tables.table import Table


class Reading(NamedTuple):
    """A file's table, before the other files are known.

    Attributes:
        separator: That of a text table.
        decimal: The mark that the file proves, or that the user named.
        by_mark: The table under each mark, if they differ and neither is proved.
    """

    table: Table
    separator: str | None = None
    decimal: str | None = None
    by_mark: dict[str, Table] | None = None


def settle_mark(reading: Reading, readings: Sequence[Reading]) -> Table:
    """Take the mark from a file that was saved alike. Failing that, ask where there is doubt."""
    if reading.by_mark is None:
        return reading.table
    for other in readings:
        if other.decimal and other.separator == reading.separator:
            return reading.by_mark[other.decimal]
    if reading.separator == ",":
        return reading.table
    # Semicolons are what spreadsheets write where the comma is the decimal mark.
    comma_is_likely = reading.separator == ";" or any(other.decimal == "," for other in readings)
    table = reading.table
    for column, rival in zip(table.columns, reading.by_mark[","].columns, strict=True):
        doubtful = np.abs(column.numbers) < np.abs(rival.numbers)
        # Whoever writes three decimals every time writes 987.000, and not 987.
        if doubtful.any() and (comma_is_likely or (column.numbers == rival.numbers).any()):
            position = int(doubtful.argmax())
            raise InputError(
                f"{table.place(position, column)}: '{column.numbers[position]:.3f}' could be "
                f"{column.text(position)} or {rival.text(position)}: "
                + reading_advice("name the decimal mark with --decimal point or --decimal comma")
            )
    return table
