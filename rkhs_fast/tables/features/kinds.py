"""Whether a column holds numbers, categories, or something that is left out."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence

import numpy as np

from rkhs_fast.tables.cells import is_numeral
from rkhs_fast.tables.features.dates import dates_under, is_date
from rkhs_fast.tables.features.schema import MISSING, Feature, Schema, spellings
from rkhs_fast.tables.messages import InputError, shortened
from rkhs_fast.tables.table import Column, Table

_MOST_CATEGORIES, _MOST_ON_REQUEST = 100, 1000
_MOST_MEASURED_CATEGORIES = 12  # such as "36 months" and "60 months"
_CELLS_SAMPLED = 500

_MEASURE = re.compile(
    r"[<>≤≥~(]?\s*[-+−–]?([$€£¥₹]|usd|eur)?\s*[-+]?(?P<number>\d[\d.,'’\s]*+)"
    r"([-%$€£)]|[°µ]?[a-z]{1,6}(/[a-z]+)?[²³]?)?",
    re.IGNORECASE,
)
_LETTERED = re.compile(r"\d+[A-Za-z]")
_MULTIPLES = frozenset("kmb")  # thousands, millions and billions


def infer_schema(
    tables: Sequence[Table], ignored: dict[str, str], *, requested: bool
) -> tuple[Schema, dict[str, str]]:
    """Decide on matched columns. Return the schema, and `ignored` with the columns left out here.

    `requested` says that the user named these columns, so that none may be left out.
    """
    features, ignored = [], dict(ignored)
    for columns in zip(*(table.columns for table in tables), strict=True):
        name = columns[0].name
        if isinstance(outcome := _decide(tables, columns, requested), Feature):
            features.append(outcome)
        elif requested:
            raise InputError(f"column {name!r} cannot be used: {outcome}")
        else:
            ignored[name] = outcome
    if not features:
        reasons = [f"{name!r}: {reason}" for name, reason in ignored.items()]
        raise InputError(f"no column can be used ({'; '.join(reasons[:12])})")
    return Schema(tuple(_as_in_complete_rows(features, tables))), ignored


def _as_in_complete_rows(features: list[Feature], tables: Sequence[Table]) -> list[Feature]:
    """A row that lacks a number, such as a repeated header, must not add a category."""
    complete = [np.ones(len(table), bool) for table in tables]
    for table, rows in zip(tables, complete, strict=True):
        for column in (table.find(f.name) for f in features if not f.categories):
            if column.codes is not None:
                rows &= column.codes < 0
    if all(rows.all() for rows in complete) or not all(rows.any() for rows in complete):
        return features

    def categories(name: str) -> tuple[str, ...]:
        pairs = zip(tables, complete, strict=True)
        return _categories([table.find(name).take(rows) for table, rows in pairs])

    return [Feature(f.name, categories(f.name)) if f.categories else f for f in features]


def _decide(tables: Sequence[Table], columns: Sequence[Column], requested: bool) -> Feature | str:
    """The feature, or the reason why there is none."""
    filled = [pair for pair in zip(tables, columns, strict=True) if not pair[1].missing.all()]
    if not filled:
        return "empty"
    is_dated = dates_under(columns[0].name)
    if is_dated and not requested and all(_mostly(is_dated, column) for _, column in filled):
        return "dates"
    numeric = [table for table, column in filled if holds_numbers(column)]
    if len(numeric) == len(filled):
        return Feature(columns[0].name)
    if numeric:
        table, column = next(pair for pair in filled if pair[0] not in numeric)
        position = int((np.isnan(column.numbers) & ~column.missing).argmax())
        raise InputError(
            f"{table.place(position, column)}: {shortened(column.text(position))!r} is text, but "
            f"the column holds numbers in {numeric[0].title}. Correct it, or pass it to --ignore"
        )
    if all(_mostly(is_date, column) for _, column in filled):
        return "dates"
    categories = _categories(columns)
    if all(_holds_measures(column) for _, column in filled) and not (
        categories and _are_levels(categories, requested)
    ):
        return Feature(columns[0].name)  # so that its units are an error, not a reason to omit it
    if categories and (requested or _are_few(categories, columns)):
        return Feature(columns[0].name, categories)
    return "free text, or too many distinct values"


def holds_numbers(column: Column) -> bool:
    if column.codes is None:
        return True
    is_number = ~np.isnan(column.numbers)
    if 2 * is_number.sum() >= (~column.missing).sum() or _mostly(is_numeral, column):
        return True
    # Measurements may be outnumbered by a word such as "below limit".
    return len(np.unique(column.numbers[is_number])) > max(column.word_count(~column.missing), 3)


def _holds_measures(column: Column) -> bool:
    """Whether it holds numbers with units, rather than codes such as seat 12A or version 1.0.0."""
    if _mostly(_LETTERED.fullmatch, column):
        letters = {word[-1].lower() for word in column.words if _LETTERED.fullmatch(word)}
        return len(letters) == 1 or letters <= _MULTIPLES
    return _mostly(_is_measure, column)


def _is_measure(text: str) -> bool:
    match = _MEASURE.fullmatch(text)
    return match is not None and is_numeral(match["number"])


def _mostly(matches: Callable[[str], object], column: Column) -> bool:
    """Whether half or more of the filled cells match, judging by an even sample of them."""
    filled = np.flatnonzero(~column.missing)
    sample = filled[:: max(len(filled) // _CELLS_SAMPLED, 1)]
    return 2 * sum(bool(matches(column.text(at))) for at in sample) >= len(sample)


def _categories(columns: Sequence[Column]) -> tuple[str, ...]:
    """The categories, or none if there are far too many."""
    if any(column.word_count(~column.missing) > _MOST_ON_REQUEST for column in columns):
        return ()
    return tuple(spellings(columns).values())


def _are_levels(measures: Sequence[str], requested: bool) -> bool:
    is_exact = any(re.search(r"\d[.,]\d|[%$€£¥]", text) for text in measures)
    return len(measures) <= _MOST_MEASURED_CATEGORIES and (requested or not is_exact)


def _are_few(categories: Sequence[str], columns: Sequence[Column]) -> bool:
    values = [text for text in categories if text != MISSING]
    filled = sum(int((~column.missing).sum()) for column in columns)
    is_mostly_empty = 2 * filled < sum(len(column.missing) for column in columns)
    if is_mostly_empty and sum(len(text.split()) for text in values) >= 4 * len(values):
        return False  # occasional remarks
    return len(values) <= min(_MOST_CATEGORIES, max(filled / 2, 3))
