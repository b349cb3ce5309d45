"""The recipe that turns a table into a matrix. It is plain data, so that it can be stored."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rkhs_fast.aliases import Array
from rkhs_fast.tables.cells import fold, is_missing, is_numeral
from rkhs_fast.tables.messages import InputError, shortened
from rkhs_fast.tables.table import Column, Mask, Table

MISSING = "(missing)"
"""The category of empty cells."""

_SIGNS = " ()-+−–—%$€£¥₹"


def category_key(text: str) -> str:
    """What the spellings of one category have in common."""
    return MISSING if is_missing(text) else fold(text).removesuffix(".")


def spellings(columns: Sequence[Column]) -> dict[str, str]:
    """The commonest spelling of each category, by key, in an order that ignores that of rows."""
    counts: Counter[str] = Counter()
    for column in columns:
        texts, codes = column.distinct_texts()
        counts.update(dict(zip(texts, np.bincount(codes).tolist(), strict=True)))
    rarest_first = sorted(counts, key=lambda text: (counts[text], text))
    commonest = {category_key(text): text.strip() for text in rarest_first}
    return {key: MISSING if key == MISSING else commonest[key] for key in sorted(commonest)}


@dataclass(frozen=True)
class Feature:
    """A column of numbers or, if it has `categories`, of text."""

    name: str
    categories: tuple[str, ...] = ()

    @property
    def width(self) -> int:
        """Its columns in the matrix: an indicator for each category, but one for a pair."""
        return len(self.categories) if len(self.categories) > 2 else 1

    def values(self, table: Table) -> Array:
        """Each row's number, or the position of its category. NaN where it has neither."""
        column = table.find(self.name)
        if not self.categories:
            return column.numbers
        known = {category_key(text): float(n) for n, text in enumerate(self.categories)}
        texts, codes = column.distinct_texts()
        return np.array([known.get(category_key(text), np.nan) for text in texts])[codes]


@dataclass(frozen=True)
class Schema:
    """Features in the order of the matrix. svmlight's are named by index, which fixes its base."""

    features: tuple[Feature, ...]

    @property
    def names(self) -> list[str]:
        return [feature.name for feature in self.features]

    def complete_rows(self, table: Table, drop_missing: bool, *, can_ignore: bool = True) -> Table:
        """Return the rows that can be encoded. Any other is an error, unless `drop_missing`.

        `can_ignore` says whether the error may suggest leaving out the column.
        """
        complete = np.ones(len(table), bool)
        # Numbers come first: a row that lacks one has not added its category.
        for feature in sorted(self.features, key=lambda feature: bool(feature.categories)):
            faulty = np.isnan(feature.values(table))
            if faulty.any():
                _check(table, table.find(feature.name), feature, faulty, drop_missing, can_ignore)
                complete &= ~faulty
        return table.take(complete)

    def encode(self, tables: Sequence[Table]) -> Array:
        """Return the complete rows of the tables, one table below another."""
        matrix = np.empty((sum(map(len, tables)), sum(f.width for f in self.features)))
        start = 0
        for feature in self.features:
            values = np.concatenate([feature.values(table) for table in tables])[:, None]
            encoded = values if feature.width == 1 else values == np.arange(feature.width)
            matrix[:, start : start + feature.width] = encoded
            start += feature.width
        return matrix


def _check(
    table: Table, column: Column, feature: Feature, faulty: Mask, drop: bool, can_ignore: bool
) -> None:
    # A number that is only written another way is not missing, and dropping it would bias the rest.
    words = () if feature.categories else column.words
    numerals = [code for code, word in enumerate(words) if is_numeral(fold(word).strip(_SIGNS))]
    if column.codes is not None and (unread := np.isin(column.codes, numerals) & faulty).any():
        position = int(unread.argmax())
        text = column.text(position)
        raise InputError(
            f"{table.place(position, column)}: {shortened(text)!r} is not "
            + (
                "written like the file's other numbers, or is ambiguous. Correct it, or name the "
                "decimal mark with --decimal point or --decimal comma"
                if is_numeral(text)
                else "a plain number: save the column in ordinary digits, without units, and with "
                "any minus in front"
            )
        )
    if drop and not faulty.all():
        return
    position = int(faulty.argmax())
    text = shortened(column.text(position))
    expected = "a known category" if feature.categories else "a finite number"
    problem = f"{text!r} is not {expected}" if text else "the cell is empty"
    advice = "Pass --drop-missing to drop such rows"
    advice += ", or --ignore to leave out the column" if can_ignore else ""
    if faulty.all():
        advice = f"No row of {table.title} has one: correct the column"
        advice += ", or pass it to --ignore" if can_ignore else ""
    elif position == 0 and not table.named and not column.missing[0]:
        advice = f"If this row holds names, pass --header. {advice}"
    elif position == 0 and not column.missing[0]:
        advice = f"If this row holds the names, pass --skip {table.rows[0] - 1}. {advice}"
    raise InputError(f"{table.place(position, column)}: {problem}. {advice}")
