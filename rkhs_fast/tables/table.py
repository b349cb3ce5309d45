"""A table of cells, which every reader returns."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from rkhs_fast.aliases import Array
from rkhs_fast.runtime.loading import cached_property
from rkhs_fast.tables.cells import fold, is_missing, number_text
from rkhs_fast.tables.messages import InputError, listing

Mask: TypeAlias = NDArray[np.bool_]
Indices: TypeAlias = NDArray[np.integer[Any]]


class ReadOptions(NamedTuple):
    """What the user said about a file. None leaves the matter to the reader."""

    encoding: str = "utf-8"
    header: bool | None = None
    decimal: str | None = None
    separator: str | None = None
    skip: int | None = None
    format: str | None = None


@dataclass(frozen=True, eq=False)
class Column:
    """Cells that each hold either a finite number or a word, which is any other text.

    Attributes:
        numbers: NaN where a cell holds a word.
        codes: Where each cell's word is in `words`, or −1. None if all cells are numbers.
        float_bytes: The size of the floats that the file stored.
    """

    name: str
    numbers: Array
    codes: Indices | None = None
    words: Sequence[str] = ()
    float_bytes: int = 8

    @classmethod
    def of_array(cls, name: str, values: NDArray[Any]) -> Column:
        """A masked number is an empty cell."""
        if values.dtype.kind not in "biuf":
            words, places = np.unique(values.astype(str), return_inverse=True)
            return cls(name, np.full(len(values), np.nan), places, words.tolist())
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

    def word_count(self, rows: Mask) -> int:
        """How many different words these rows hold."""
        return (
            0
            if self.codes is None
            else int(np.count_nonzero(np.bincount(self.codes[rows] + 1)[1:]))
        )

    def text(self, position: int) -> str:
        if self.codes is None or self.codes[position] < 0:
            return number_text(self.numbers[position])
        return self.words[int(self.codes[position])].strip()

    def is_alone(self, position: int) -> bool:
        """Whether no other cell holds the same number or word."""
        is_number = self.codes is None or self.codes[position] < 0
        values: NDArray[Any] = self.numbers if is_number else np.asarray(self.codes)
        return bool(np.sum(values == values[position]) == 1)

    def distinct_texts(self) -> tuple[list[str], Indices]:
        """The texts that occur, numbers included, and where each cell's text is among them."""
        is_number = ~np.isnan(self.numbers)
        codes = np.empty(len(is_number), np.intp)
        numbers, codes[is_number] = np.unique(self.numbers[is_number], return_inverse=True)
        texts = list(map(number_text, numbers))
        if self.codes is not None:
            used, positions = np.unique(self.codes[~is_number], return_inverse=True)
            codes[~is_number] = positions + len(texts)
            texts += [self.words[code] for code in used]
        return texts, codes

    def take(self, rows: Mask) -> Column:
        codes = None if self.codes is None else self.codes[rows]
        return replace(self, numbers=self.numbers[rows], codes=codes)


@dataclass(frozen=True, eq=False)
class Table:
    """Columns of one length.

    Attributes:
        source: The file's name, for messages.
        rows: Each row's number in the file, as a spreadsheet would show it.
        named: Whether the file names its columns. If not, they are called "1", "2" and so on.
        sparse: Whether it is svmlight: a label, then columns named by index, absent ones being 0.
        group: The value that these rows share, if they were split from a larger table.
    """

    source: str
    columns: Sequence[Column]
    rows: Indices
    named: bool = True
    sparse: bool = False
    group: str | None = None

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
