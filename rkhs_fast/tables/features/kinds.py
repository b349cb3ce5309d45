"""Whether a column holds numbers, categories, or something that is left out."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from typing import Literal

import numpy as np

from rkhs_fast.tables.cells import is_missing, is_numeral, moment_in, seconds_in
from rkhs_fast.tables.features.categories import are_booleans
from rkhs_fast.tables.features.dates import is_clock
from rkhs_fast.tables.features.identifiers import (
    IDENTIFIER,
    are_serial_numbers,
    is_named_index,
    is_named_like_an_id,
    why_not_categories,
)
from rkhs_fast.tables.table import Column

Kind = Literal["numbers", "duration", "clock", "categories"]

_MOST_CODES = 20  # such as 0, 1, 2 and 3+
_MOST_LEVELS = 12  # such as "36 months" and "60 months"

_MEASURE = re.compile(
    r"[<>≤≥~(]?\s*[-+−–]?([$€£¥₹]|usd|eur)?\s*[-+]?(?P<number>\d[\d.,'’\s]*+)"
    r"([-%$€£)]|[°µ]?[a-z]{1,6}(/[a-z]+)?[²³]?)?",
    re.IGNORECASE,
)
_LETTERED = re.compile(r"\d+[A-Za-z]")
_MULTIPLES = frozenset("kmb")  # thousands, millions and billions


def kind_of(columns: Sequence[Column], *, requested: bool = False) -> Kind:
    """What these filled columns, one from each table, hold. `requested` says the user named it."""
    stored = {column.kind for column in columns}
    if any(column.parts for column in columns):
        return "numbers"
    has_words = all(column.codes is not None for column in columns)
    if "duration" in stored or (has_words and all(c.mostly(_is_duration) for c in columns)):
        return "duration"
    if "clock" in stored or (has_words and all(c.mostly(_is_moment) for c in columns)):
        return "clock"
    if stored & {"categories", "codes"} or all(map(is_named_like_an_id, columns)):
        return "categories"
    if any(map(holds_numbers, columns)):
        return "categories" if _are_codes(columns) else "numbers"
    if all(map(_holds_measures, columns)) and not _are_levels(columns, requested):
        return "numbers"  # so that its units are an error, not a reason to omit it
    return "categories"


def why_left_out(columns: Sequence[Column], kind: Kind) -> str | None:
    """The reason for leaving out these filled columns, unless the user names them."""
    if any(column.parts for column in columns):
        return None
    if all(is_clock(column, kind == "duration") for column in columns):
        return "dates"
    if all(map(is_named_index, columns)) or are_serial_numbers(columns):
        return IDENTIFIER
    return why_not_categories(columns) if kind == "categories" else None


def holds_numbers(column: Column) -> bool:
    if column.codes is None:
        return True
    numbers = column.filled_numbers
    if 2 * len(numbers) >= (~column.missing).sum() or column.mostly(is_numeral):
        return True
    # Measurements may be outnumbered by a word such as "below limit".
    return len(np.unique(numbers)) > max(len(_words(column)), 3)


def _is_duration(text: str) -> bool:
    return not math.isnan(seconds_in(text))


def _is_moment(text: str) -> bool:
    return not math.isnan(moment_in(text))


def _words(column: Column) -> list[str]:
    return [word for at in column.used_words if not is_missing(word := column.words[at])]


def _are_codes(columns: Sequence[Column]) -> bool:
    """Whether they hold a few whole numbers, and words that are neither typos nor numbers."""
    words = [word for column in columns for word in _words(column) if "inf" not in word.lower()]
    if not words or any(map(is_numeral, words)) or not all(c.is_whole for c in columns):
        return False
    numbers = np.unique(np.concatenate([column.filled_numbers for column in columns]))
    if set(numbers) <= {0, 1} and are_booleans(words):
        return True
    cells = sum(int((np.isnan(column.numbers) & ~column.missing).sum()) for column in columns)
    return len(numbers) <= _MOST_CODES and cells >= 2 * len(set(words))


def _holds_measures(column: Column) -> bool:
    """Whether it holds numbers with units, rather than codes such as seat 12A or version 1.0.0."""
    if column.mostly(_LETTERED.fullmatch):
        letters = {word[-1].lower() for word in column.words if _LETTERED.fullmatch(word)}
        return len(letters) == 1 or letters <= _MULTIPLES
    return column.mostly(_is_measure)


def _is_measure(text: str) -> bool:
    match = _MEASURE.fullmatch(text)
    return match is not None and is_numeral(match["number"])


def _are_levels(columns: Sequence[Column], requested: bool) -> bool:
    measures = {word.strip() for column in columns for word in _words(column)}
    is_exact = any(re.search(r"\d[.,]\d|[%$€£¥]", text) for text in measures)
    return len(measures) <= _MOST_LEVELS and (requested or not is_exact)
