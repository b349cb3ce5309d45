"""The recipe that turns a table into a matrix. It is plain data, so that it can be stored."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from rkhs_fast.aliases import Array, Indices
from rkhs_fast.runtime.memory import require_memory
from rkhs_fast.tables.cells import fold, is_missing, moment_in, seconds_in, truth_of
from rkhs_fast.tables.features.categories import MISSING as MISSING
from rkhs_fast.tables.features.categories import are_booleans, find_categories, places_among
from rkhs_fast.tables.table import Column, Mask, Table

MOST_INDICATORS = 100
"""Only so many of a column's categories, the commonest, get a column of the matrix."""


class Cells(NamedTuple):
    """One column, or one component of a vector column, in each of several tables.

    Attributes:
        numbers: NaN where a cell holds no number. None for categories.
        codes: Each cell's place in `words`, or −1 for a number. None if all are numbers.
        words: In an order that depends on neither the rows' order nor their tables.
    """

    numbers: list[Array] | None
    codes: list[Indices] | None
    words: list[str]


@dataclass(frozen=True)
class Feature:
    """A column of numbers, of vectors of `length` numbers, or of `categories`.

    Attributes:
        time: Whether its numbers are the seconds in a duration, or those since 1970.
        common: The places of the categories that have an indicator, if not all have.
        has_gaps: Whether an indicator marks the rows that lack a number.
        fills: What replaces a missing number in each component. By default it is the median.
    """

    name: str
    categories: tuple[str, ...] = ()
    length: int = 1
    time: Literal["", "duration", "clock"] = ""
    common: tuple[int, ...] = ()
    has_gaps: bool = False
    fills: tuple[float, ...] = ()

    @classmethod
    def of_categories(
        cls, name: str, columns: Sequence[Column], *, exact: bool = False
    ) -> tuple[Feature, list[tuple[str, ...]]]:
        """The feature, and the spellings that it takes as one value."""
        labels, counts, merged = find_categories(columns, exact=exact)
        return cls(name, labels, common=_commonest(np.array(counts))), merged

    @property
    def unit(self) -> str:
        return "s" if self.time else ""

    @property
    def width(self) -> int:
        """Its columns in the matrix. Each category has an indicator, but a pair shares one."""
        if not self.categories:
            return self.length + self.has_gaps
        return len(self.common or self.categories) if len(self.categories) > 2 else 1

    def cells(self, tables: Sequence[Table]) -> list[Cells]:
        """The cells of each of its `length` components."""
        if self.categories:
            codes = [places_among(self.categories, table.find(self.name)) for table in tables]
            return [Cells(None, codes, list(self.categories))]
        return list(map(_number_cells, zip(*map(self.components, tables), strict=True)))

    def components(self, table: Table) -> Sequence[Column]:
        """The columns of numbers that it has in this table."""
        column = table.find(self.name)
        if max(len(column.parts), 1) != self.length:
            word = f"a vector of {len(column.parts)}" if column.parts else "not a vector"
            return [replace(column, parts=()).with_word(word, ~column.missing)] * self.length
        if self.time:
            return [column.with_words_read(moment_in if self.time == "clock" else seconds_in)]
        if column.codes is not None and not column.parts and are_booleans(column.words):
            return [column.with_words_read(_zero_or_one)]
        return column.parts or [column]

    def values(self, table: Table) -> Array:
        """Each row's first number, or the place of its category. NaN where it has neither."""
        if not self.categories:
            return self.components(table)[0].numbers
        places = places_among(self.categories, table.find(self.name))
        return np.where(places < 0, np.nan, places)

    def gaps(self, table: Table) -> Mask:
        """The rows that lack a number, or whose category is unknown."""
        if self.categories:
            return np.isnan(self.values(table))
        gaps = np.broadcast_to(False, len(table))
        for column in self.components(table):
            if column.codes is not None:
                gaps = gaps | (column.codes >= 0)
        return gaps

    def narrowed_to(self, tables: Sequence[Table]) -> Feature:
        """The feature for some of its rows, without the categories and gaps that they lack."""
        if not self.categories:
            return replace(self, has_gaps=any(self.gaps(table).any() for table in tables))
        (cells,) = self.cells(tables)
        counts = np.bincount(np.concatenate(cells.codes or []))
        categories = tuple(self.categories[place] for place in np.flatnonzero(counts))
        return replace(self, categories=categories, common=_commonest(counts[counts > 0]))

    def with_fills(self, tables: Sequence[Table]) -> Feature:
        if self.categories or self.fills:
            return self
        parts = zip(*map(self.components, tables), strict=True)
        return replace(self, fills=tuple(map(_median, parts)))

    def encode(self, table: Table, out: Array) -> None:
        if len(self.categories) > 2:
            out[:] = self.values(table)[:, None] == (self.common or np.arange(self.width))
        elif self.categories:  # an unknown one lies as far from one as from the other
            out[:, 0] = np.nan_to_num(self.values(table), nan=0.5)
        else:
            for at, column in enumerate(self.components(table)):
                out[:, at] = column.numbers
                if column.codes is not None:
                    out[column.codes >= 0, at] = self.fills[at]
            if self.has_gaps:
                out[:, -1] = self.gaps(table)


@dataclass(frozen=True)
class Schema:
    """Features in the order of the matrix. svmlight's are named by index, which fixes its base."""

    features: tuple[Feature, ...]

    @property
    def names(self) -> list[str]:
        return [feature.name for feature in self.features]

    @property
    def indicators(self) -> Mask:
        """Which columns of the matrix stand for a category or a gap."""
        return np.array(
            [bool(f.categories) or at >= f.length for f in self.features for at in range(f.width)]
        )

    def encode(self, tables: Sequence[Table]) -> Array:
        """Return a finite matrix with every row of the tables, one table below another."""
        ends, width = np.cumsum([len(table) for table in tables]), len(self.indicators)
        require_memory(8 * int(ends[-1]) * width, "encoding the table", "use fewer columns")
        matrix, start = np.empty((ends[-1], width)), 0
        for feature in self.features:
            if any(table.find(feature.name).is_patchy for table in tables) or feature.has_gaps:
                feature = feature.with_fills(tables)
            blocks = np.split(matrix[:, start : start + feature.width], ends[:-1])
            for table, block in zip(tables, blocks, strict=True):
                feature.encode(table, block)
            start += feature.width
        return matrix


def _commonest(counts: Indices) -> tuple[int, ...]:
    if len(counts) <= MOST_INDICATORS:
        return ()
    return tuple(sorted(np.argsort(-counts, kind="stable")[:MOST_INDICATORS].tolist()))


def _zero_or_one(word: str) -> float:
    return math.nan if (truth := truth_of(word)) is None else float(truth)


def _median(columns: Sequence[Column]) -> float:
    numbers = np.concatenate([column.filled_numbers for column in columns])
    return 2 * float(np.median(numbers / 2)) if len(numbers) else 0.0  # halved, lest a sum overflow


def _number_cells(columns: Sequence[Column]) -> Cells:
    numbers = [column.numbers for column in columns]
    spelled = [list(map(_word_among_numbers, column.words)) for column in columns]
    used = (names[at] for c, names in zip(columns, spelled, strict=True) for at in c.used_words)
    if not (words := sorted(set(used))):
        return Cells(numbers, None, [])
    places = {word: place for place, word in enumerate(words)}
    codes: list[Indices] = [
        np.full(len(column.numbers), -1, np.int32)
        if column.codes is None
        else np.array([*(places.get(name, -1) for name in names), -1], np.int32)[column.codes]
        for column, names in zip(columns, spelled, strict=True)
    ]
    return Cells(numbers, codes, words)


def _word_among_numbers(text: str) -> str:
    if is_missing(text):
        return MISSING
    infinity = fold(text).removeprefix("+").removesuffix("inity")
    return infinity if infinity in ("inf", "-inf") else text.strip()
