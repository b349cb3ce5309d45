"""Words among numbers that show a misread table, and so must not pass for missing values."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from rkhs_fast.tables.cells import fold, is_numeral
from rkhs_fast.tables.features.schema import Feature
from rkhs_fast.tables.messages import InputError, option, reading_advice, shortened
from rkhs_fast.tables.table import Column, Table

_SIGNS = " ()-+−–—%$€£¥₹"


def refuse_unread_numbers(feature: Feature, tables: Sequence[Table], *, signs: bool) -> None:
    """A number that is only written another way is not missing: filling it would bias the rest.

    Another decimal mark is always refused. With `signs`, so are notations such as $5 and (5).
    """
    for table in tables:
        column = feature.components(table)[0]
        unread = [
            code
            for code, word in enumerate(column.words)
            if is_numeral(fold(word).strip(_SIGNS) if signs else word)
        ]
        if unread and column.codes is not None and (found := np.isin(column.codes, unread)).any():
            raise _not_plain(table, column, int(found.argmax()))


def refuse_units(feature: Feature, tables: Sequence[Table]) -> None:
    """Refuse a column of amounts in which no table has a plain number."""
    columns = [feature.components(table)[0] for table in tables]
    if not any(column.codes is None or len(column.filled_numbers) for column in columns):
        table, column = next(p for p in zip(tables, columns, strict=True) if not p[1].is_empty)
        raise _not_plain(table, column, int(column.missing.argmin()))


def refuse_names_as_data(features: Sequence[Feature], table: Table) -> None:
    """Refuse a file whose first row has a word of its own above every column of numbers."""
    columns = [feature.components(table)[0] for feature in features if not feature.categories]
    if not (table.is_file and columns and all(map(_starts_with_a_name, columns))):
        return
    flag = f"--skip {table.rows[0] - 1}" if table.named else "--header"
    raise InputError(
        f"{table.place(0, columns[0])}: {shortened(columns[0].text(0))!r} is not a number. "
        f"If this row holds the names, {reading_advice(f'pass {flag}')}. Otherwise delete it"
    )


def _starts_with_a_name(column: Column) -> bool:
    if not np.isnan(column.numbers[0]) or column.missing[0] or not len(column.filled_numbers):
        return False
    return column.is_alone(0) and fold(column.text(0)).strip("+-") not in ("inf", "infinity")


def _not_plain(table: Table, column: Column, position: int) -> InputError:
    text = column.text(position)
    if is_numeral(text):
        problem = "written like the other numbers, or is ambiguous. Correct it"
        if table.is_file:
            advice = "name the decimal mark with --decimal point or --decimal comma"
            problem += f", or {reading_advice(advice)}"
    else:
        problem = (
            "a plain number. Write the column in ordinary digits, without units and with any "
            f"minus in front, or pass it to {option('categorical')} or {option('ignore')}"
        )
    return InputError(f"{table.place(position, column)}: {shortened(text)!r} is not {problem}")
