"""Which spellings are one category."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from rkhs_fast.aliases import Indices
from rkhs_fast.tables.cells import fold, is_missing, number_reader, truth_of
from rkhs_fast.tables.table import Column

MISSING = "(missing)"
"""The one word for every kind of empty cell."""

_SYMBOL = re.compile(r"(?=.{2,4}$).*[a-z][A-Z].*")  # in mW or kB, the case carries meaning
_WHOLE = re.compile(r"^\+?(-?\d+)(\.0+)?$")

_Groups = dict[tuple[str, str], list[str]]
"""Texts, by their key and by the spelling, if any, that sets them apart from others with it."""


class Categories(NamedTuple):
    """`merged` lists the spellings that were taken as one value."""

    labels: tuple[str, ...]
    counts: list[int]
    merged: list[tuple[str, ...]]


def find_categories(
    columns: Sequence[Column], *, exact: bool = False, named: Collection[str] = ()
) -> Categories:
    """The categories in their commonest spellings, in an order that ignores rows and tables.

    With `exact`, spellings that occur in one table stay apart. A text in `named` is a value
    even if it looks like a marker of a missing cell.
    """
    tallies = list(map(_tally, columns))
    counts = sum(tallies, Counter[str]())
    key = _key_for(counts)
    values = {*named, *(() if key is _boolean_key else _marker_like_codes(counts))}
    groups: _Groups = {}
    for text in counts:
        is_value = text.strip() in values and is_missing(text)
        group = (fold(text), text.strip()) if is_value else (key(text), "")
        groups.setdefault(group, []).append(text)
    ordered = sorted((_told_apart(groups, tallies) if exact else groups).items())
    merged = [tuple(sorted(texts)) for (k, _), texts in ordered if k != MISSING and len(texts) > 1]
    is_respelled = key is _boolean_key and bool(merged) and len(columns) > 1
    labels = tuple(
        own or (shared if shared == MISSING or is_respelled else _commonest(texts, counts))
        for (shared, own), texts in ordered
    )
    return Categories(labels, [sum(counts[t] for t in texts) for _, texts in ordered], merged)


def _told_apart(groups: _Groups, tallies: Sequence[Counter[str]]) -> _Groups:
    """Split each group of which one table has several spellings."""
    split: _Groups = {}
    for (shared, own), texts in groups.items():
        spellings = ({text.strip() for text in texts if text in tally} for tally in tallies)
        are_apart = shared != MISSING and max(map(len, spellings)) > 1
        for text in texts:
            split.setdefault((shared, text.strip() if are_apart else own), []).append(text)
    return split


def _commonest(texts: Sequence[str], counts: Counter[str]) -> str:
    return max(texts, key=lambda text: (counts[text], text)).strip()


def places_among(labels: Sequence[str], column: Column) -> Indices:
    """Where each cell's category is among the labels, or −1."""
    texts, codes = column.distinct_texts
    exact = {label: place for place, label in enumerate(labels)}
    places = [exact.get(text.strip(), -1) for text in texts]
    if -1 in places:
        key = _key_for(labels)
        alike = {key(label): place for label, place in exact.items() if not is_missing(label)}
        if column.written is None:  # a stored number has no spelling: 42 may be the code 0042
            alike = _by_number(labels) | alike
        places = [
            alike.get(key(text), -1) if place < 0 else place
            for text, place in zip(texts, places, strict=True)
        ]
    return np.array(places, np.int32)[codes]


def are_booleans(texts: Iterable[str]) -> bool:
    """Whether all are true or false. Two letters with one meaning, as f and n, are other codes."""
    letters = {}
    for text in texts:
        if is_missing(text):
            continue
        if (truth := truth_of(text)) is None:
            return False
        if len(letter := fold(text)) == 1 and letter.isalpha():
            letters[letter] = truth
    return len(letters) in (0, 4) or len(letters) == len(set(letters.values()))


def _tally(column: Column) -> Counter[str]:
    texts, codes = column.distinct_texts
    counts: Counter[str] = Counter()
    for text, count in zip(texts, np.bincount(codes).tolist(), strict=True):
        counts[text] += count
    return counts


def _key_for(texts: Iterable[str]) -> Callable[[str], str]:
    """The function that gives what the spellings of one category have in common."""
    return _boolean_key if are_booleans(t for t in texts if t != MISSING) else _key


def _key(text: str) -> str:
    if is_missing(text):
        return MISSING
    if _SYMBOL.fullmatch(text.strip()):
        return text.strip()
    return _WHOLE.sub(r"\1", fold(text).removesuffix("."))


def _boolean_key(text: str) -> str:
    return _key(text) if (truth := truth_of(text)) is None else str(truth).lower()


def _marker_like_codes(texts: Collection[str]) -> list[str]:
    """NA is a code beside EU and AS, and so is Na beside Cl: half the values have its shape."""
    markers = [text.strip() for text in texts if text.strip().lower() == "na"]
    if not markers:
        return []
    spellings = {fold(text): text.strip() for text in sorted(texts, reverse=True)}
    shapes = [_shape(text) for text in spellings.values() if not is_missing(text)]
    return [text for text in markers if 2 * shapes.count(_shape(text)) >= max(len(shapes), 1)]


def _shape(text: str) -> list[tuple[bool, bool]]:
    return [(letter.isalpha(), letter.isupper()) for letter in text[:3]]


def _by_number(labels: Sequence[str]) -> dict[str, int]:
    keys = [_key(repr(number)) for number in map(number_reader(None), labels)]
    counts = Counter(keys)
    return {key: place for place, key in enumerate(keys) if counts[key] == 1 and key != MISSING}
