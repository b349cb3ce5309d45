"""Accounts for every record of a text table. DuckDB alone may pass over rows without a word."""

from __future__ import annotations

import csv
import gzip
import re
import shutil
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import islice
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from rkhs_fast.runtime.memory import in_units
from rkhs_fast.tables.messages import InputError, counted, file_errors, reading_advice

LONGEST_ROW = 2_000_000
"""In bytes. DuckDB's buffers grow with it."""
_BLOCK_BYTES = 1 << 18
_CODE = re.compile(rb"_(?<=\d_)\d")


class QuoteError(InputError):
    """A cell opens with a quotation mark, and does not end with one."""


class TextFile(NamedTuple):
    """UTF-8 text at `path`. `name` is the file as the user knows it."""

    name: str
    path: Path
    is_gzip: bool

    def open(self, mode: str = "rt") -> IO[Any]:
        opener: Any = gzip.open if self.is_gzip else open
        file: IO[Any] = opener(self.path, mode, encoding="utf-8-sig" if mode == "rt" else None)
        return file


@contextmanager
def copy_of(name: str, text: IO[str]) -> Iterator[TextFile]:
    """The text in a temporary file: in UTF-8, and with one kind of line end."""
    with ExitStack() as cleanup:
        with file_errors("copy", f"{name} to {tempfile.gettempdir()} (TMPDIR sets this folder)"):
            folder = cleanup.enter_context(tempfile.TemporaryDirectory(prefix="rkhs-fast-"))
            with Path(folder, "table").open("w", encoding="utf-8") as copy:
                shutil.copyfileobj(text, copy)
        yield TextFile(name, Path(copy.name), False)


class Dialect(NamedTuple):
    """An empty `quote` means that quotation marks are plain text."""

    separator: str
    quote: str = '"'
    escape: str = '"'


class TextRow(NamedTuple):
    """A record, with its number as a spreadsheet would show it. An empty line has no cells."""

    number: int
    cells: list[str]


def rows_of(
    name: str, lines: Iterable[str], dialect: Dialect, *, first: int = 1, strict: bool = False
) -> Iterator[TextRow]:
    separator, quote, escape = dialect
    reader = csv.reader(
        map(str.strip, lines) if separator == " " else lines,
        delimiter=separator,
        quoting=csv.QUOTE_MINIMAL if quote else csv.QUOTE_NONE,
        escapechar=None if escape == quote else escape,
        skipinitialspace=True,
        strict=strict,
    )
    number, usual_limit = first - 1, csv.field_size_limit(LONGEST_ROW)
    try:
        for number, cells in enumerate(reader, start=first):
            yield TextRow(number, list(map(str.strip, cells)))
    except csv.Error as error:
        if "limit" in str(error):
            raise too_long(name, number + 1) from None
        raise QuoteError(
            f"{name}, row {number + 1} has a quotation mark that does not close its field"
        ) from None
    finally:
        csv.field_size_limit(usual_limit)


def filled_rows(name: str, lines: Iterable[str], dialect: Dialect) -> list[TextRow]:
    return [row for row in rows_of(name, lines, dialect) if any(row.cells)]


def usual_width(rows: Sequence[TextRow]) -> int:
    counts = Counter(len(row.cells) for row in rows)
    # Narrow rows count for less, so that a long preamble cannot outvote a short table.
    return max(counts, key=lambda width: counts[width] * min(width, 4), default=0)


def checked_numbers(file: TextFile, dialect: Dialect, skipped: int, width: int) -> list[int]:
    """The numbers of the rows that DuckDB returns, once each is known to fit the table."""
    numbers = []
    with file.open() as lines:
        list(islice(rows_of(file.name, lines, dialect), skipped))  # titles may be quoted in any way
        for row in rows_of(file.name, lines, dialect, first=skipped + 1, strict=True):
            if row.cells or width == 1 or dialect.separator == " ":
                if any(row.cells) and (len(row.cells) < width or any(row.cells[width:])):
                    raise ragged(file.name, row, width)
                numbers.append(row.number)
    return numbers


def ragged(name: str, row: TextRow, width: int) -> InputError:
    return InputError(
        f"{name}, row {row.number} has {counted(len(row.cells), 'field')}, but the table has "
        f"{counted(width, 'column')}. Correct it, or "
        + reading_advice("describe the file with --sep or --skip")
    )


def too_long(name: str, number: int) -> InputError:
    return InputError(f"{name}, row {number} is too long: the limit is {in_units(LONGEST_ROW)}")


def survey(file: TextFile, skipped: int) -> tuple[int, set[str]]:
    """Count the lines after the first few, up to the last that is not empty. Also say which occur
    there among points, commas, quotation marks, underscores between digits, leading zeros and bare
    returns."""
    breaks, trailing, marks = 0, 0, set[str]()
    with file.open("rb") as stream:
        if _has_bare_returns(b"".join(islice(stream, skipped))):
            return 0, {"\r"}
        while block := stream.read(_BLOCK_BYTES) + stream.readline(LONGEST_ROW):
            if _has_bare_returns(block):
                return 0, {"\r"}
            breaks += int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))
            ending = block[-64:]
            trailing = ending[len(ending.rstrip(b"\r\n")) :].count(b"\n")
            marks.update(mark for mark in '.,"' if mark not in marks and mark.encode() in block)
            if b"_" in block and _CODE.search(block):
                marks.add("_")
            if "0" not in marks and _has_leading_zero(block):
                marks.add("0")
    return breaks - trailing + 1, marks


def _has_leading_zero(block: bytes) -> bool:
    """Whether a zero comes before a digit, and after neither a digit nor one of "-./"."""
    text = np.frombuffer(b"\n" + block, np.uint8)
    is_start = text[:-2] - np.uint8(ord("-")) > ord("9") - ord("-")  # lower bytes wrap around
    return bool((is_start & (text[1:-1] == ord("0")) & (text[2:] - np.uint8(ord("0")) < 10)).any())


def _has_bare_returns(block: bytes) -> bool:
    if b"\r" not in block:
        return False
    codes = np.frombuffer(block, np.uint8)
    return block.endswith(b"\r") or bool(((codes[:-1] == 13) & (codes[1:] != 10)).any())
