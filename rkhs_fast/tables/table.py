"""A table of cells, which every reader returns."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rkhs_fast.aliases import Array, Indices
from rkhs_fast.tables.cells import fold, is_missing, number_text
from rkhs_fast.tables.messages import InputError, listing

type Mask = NDArray[np.bool_]

_CELLS_SAMPLED = 100


class ReadOptions(NamedTuple):
    """What the user said about a file. None leaves the matter to the reader.

    `verbatim` names the columns whose numbers must keep their spelling.
    """

    encoding: str = "utf-8"
    header: bool | None = None
    decimal: str | None = None
    separator: str | None = None
    skip: int | None = None
    format: str | None = None
    verbatim: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Column:
    """Cells that each hold either a finite number or a word, which is any other text.

    Attributes:
        numbers: NaN where a cell holds a word.
        codes: Where each cell's word is in `words`, or −1. None if all cells are numbers.
        float_bytes: The size of the floats that the file stored.
        kind: What its stored type or its digits show. Durations and clocks are in seconds.
        parts: A vector column's components. The other fields then repeat the first.
        written: The same cells, all as words, where the spelling of a number may matter.
    """

    name: str
    numbers: Array
    codes: Indices | None = None
    words: Sequence[str] = ()
    float_bytes: int = 8
    kind: Literal["", "categories", "codes", "duration", "clock", "nested"] = ""
    parts: tuple[Column, ...] = ()
    written: Column | None = None

    @classmethod
    def of_words(cls, name: str, words: Sequence[str], codes: Indices) -> Column:
        return cls(name, np.broadcast_to(np.nan, len(codes)), codes, words)

    @classmethod
    def of_array(cls, name: str, values: NDArray[Any]) -> Column:
        """A masked number is an empty cell."""
        if values.dtype.kind not in "biuf":
            words, places = np.unique(values.astype(str), return_inverse=True)
            return cls.of_words(name, words.tolist(), places)
        numbers, empty = np.asarray(values, np.float64), np.ma.getmask(values)
        size = min(values.itemsize, 8) if values.dtype.kind == "f" else 8
        if np.isfinite(numbers).all() and not empty.any():
            return cls(name, numbers, float_bytes=size)
        is_word = ~np.isfinite(numbers) | empty
        cases = [~is_word, empty, numbers > 0, numbers < 0]
        codes = np.select(cases, list(np.arange(-1, 3, dtype=np.int32)), 3)
        return cls(
            name, np.where(is_word, np.nan, numbers), codes, ["", "inf", "-inf", "nan"], size
        )

    @cached_property
    def missing(self) -> Mask:
        """Which cells are empty, or hold a marker such as NA."""
        if self.codes is None:
            return np.broadcast_to(False, len(self.numbers))
        return np.array([*map(is_missing, self.words), False])[self.codes]

    @property
    def is_empty(self) -> bool:
        if self.parts:
            return all(part.is_empty for part in self.parts)
        return self.codes is not None and bool(self.missing.all())

    @property
    def is_patchy(self) -> bool:
        """Whether some cell may hold no number."""
        return any(column.codes is not None for column in self.parts or [self])

    @property
    def filled_numbers(self) -> Array:
        return self.numbers if self.codes is None else self.numbers[self.codes < 0]

    @cached_property
    def is_whole(self) -> bool:
        numbers = self.filled_numbers
        return all(np.array_equal(part, part.round()) for part in (numbers[:9], numbers))

    @cached_property
    def used_words(self) -> list[int]:
        """The places of the words that some cell holds."""
        if self.codes is None:
            return []
        return np.flatnonzero(np.bincount(self.codes + 1)[1:]).tolist()

    @cached_property
    def sample(self) -> list[str]:
        """The text of some filled cells, from all parts of the column."""
        filled = range(len(self.numbers)) if self.codes is None else np.flatnonzero(~self.missing)
        return [self.text(at) for at in filled[:: len(filled) // _CELLS_SAMPLED + 1]]

    def mostly(self, matches: Callable[[str], object]) -> bool:
        """Whether half or more of the filled cells match, judging by the sample."""
        return 2 * sum(map(bool, map(matches, self.sample))) >= len(self.sample)

    def text(self, position: int) -> str:
        if self.codes is not None and self.codes[position] >= 0:
            return self.words[int(self.codes[position])].strip()
        if self.written is not None:
            return self.written.text(position)
        if self.parts:
            first = [f"{part.numbers[position]:.4g}" for part in self.parts[:3]]
            return f"[{', '.join(first + ['...'] * (len(self.parts) > 3))}]"
        return self._spelled(self.numbers[position])

    def _spelled(self, number: float) -> str:
        if self.kind == "clock" and -6e10 < number < 2.5e11:  # the years that Python has
            return str(datetime(1970, 1, 1) + timedelta(seconds=number))
        if self.float_bytes == 4 and abs(number) < 1e38:
            number = float(str(np.float32(number)))  # 0.1, and not 0.10000000149
        return number_text(number)

    def is_alone(self, position: int) -> bool:
        """Whether no other cell holds the same number or word."""
        is_number = self.codes is None or self.codes[position] < 0
        values: NDArray[Any] = self.numbers if is_number else np.asarray(self.codes)
        return bool(np.sum(values == values[position]) == 1)

    @cached_property
    def distinct_texts(self) -> tuple[list[str], Indices]:
        """The texts that occur, numbers included, and where each cell's text is among them."""
        if self.written is not None:
            return self.written.distinct_texts
        is_number = ~np.isnan(self.numbers)
        numbers, places = np.unique(self.numbers[is_number], return_inverse=True)
        texts = list(map(self._spelled, numbers.tolist()))
        if self.codes is None:
            return texts, places
        renumbered = np.zeros(len(self.words) + 1, np.intp)
        renumbered[self.used_words] = len(texts) + np.arange(len(self.used_words))
        codes = renumbered[self.codes]
        codes[is_number] = places
        return texts + [self.words[code] for code in self.used_words], codes

    def renamed(self, name: str) -> Column:
        return self if name == self.name else replace(self, name=name)

    def with_words_read(self, read: Callable[[str], float]) -> Column:
        """The column with a number for each word of which `read` makes a finite one."""
        values = np.array([*map(read, self.words), np.nan])
        if self.codes is None or not (is_read := np.isfinite(values)).any():
            return self
        numbers = np.where(is_read[self.codes], values[self.codes], self.numbers)
        kept = np.flatnonzero(~is_read[:-1])
        renumbered = np.full(len(values), -1, np.int32)
        renumbered[kept] = np.arange(len(kept))
        codes = renumbered[self.codes] if len(kept) else None
        return replace(
            self, numbers=numbers, codes=codes, words=[self.words[at] for at in kept.tolist()]
        )

    def with_word(self, word: str, rows: Mask) -> Column:
        """The column with this word in these rows."""
        if not rows.any():
            return self
        codes = np.where(rows, len(self.words), -1 if self.codes is None else self.codes)
        numbers = np.where(rows, np.nan, self.numbers)
        return replace(self, numbers=numbers, codes=codes, words=[*self.words, word], written=None)

    def take(self, rows: Mask) -> Column:
        return replace(
            self,
            numbers=self.numbers[rows],
            codes=None if self.codes is None else self.codes[rows],
            parts=tuple(part.take(rows) for part in self.parts),
            written=self.written and self.written.take(rows),
        )


@dataclass(frozen=True, eq=False)
class Table:
    """Columns of one length.

    Attributes:
        source: The file's or the argument's name, for messages.
        rows: Each row's number as a spreadsheet would show it or, in memory, its position.
        named: Whether it names its columns. If not, they count from "1", or in memory from "0".
        sparse: Whether it is svmlight: a label, then columns named by index, absent ones being 0.
        group: The value that these rows share, if they were split from a larger table.
    """

    source: str
    columns: Sequence[Column]
    rows: Indices
    named: bool = True
    sparse: bool = False
    group: str | None = None
    is_file: bool = True

    @classmethod
    def numbered(cls, source: str, columns: Sequence[Column], *, named: bool = True) -> Table:
        """A table whose rows count from 1."""
        count = len(columns[0].numbers) if columns else 0
        return cls(source, columns, np.arange(1, count + 1), named)

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def title(self) -> str:
        return self.source if self.group is None else f"group {self.group!r} of {self.source}"

    def place(self, position: int, column: Column) -> str:
        """Where a cell is, in the words that errors use."""
        return f"{self.source}, row {self.rows[position]}, column {column.name!r}"

    def called(self, name: str) -> list[Column]:
        """The columns with exactly this name or, failing that, with it in another case."""
        alike = self._by_folded_name.get(fold(name), [])
        return [column for column in alike if column.name == name] or alike

    def find(self, name: str) -> Column:
        """The one column with this name."""
        found = self.called(name)
        if len(found) > 1:
            raise InputError(f"{self.source} has {len(found)} columns named {name!r}")
        if not found:
            names = listing([column.name for column in self.columns], most=30)
            raise InputError(f"{self.source} has no column {name!r}; its columns are {names}")
        return found[0]

    def take(self, rows: Mask) -> Table:
        if rows.all():
            return self
        columns = [column.take(rows) for column in self.columns]
        return replace(self, columns=columns, rows=self.rows[rows])

    @cached_property
    def _by_folded_name(self) -> dict[str, list[Column]]:
        found: dict[str, list[Column]] = {}
        for column in self.columns:
            found.setdefault(fold(column.name), []).append(column)
        return found


def position_names(count: int) -> list[str]:
    return [str(position) for position in range(1, count + 1)]
