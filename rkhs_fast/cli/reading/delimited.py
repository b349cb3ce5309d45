"""CSV, TSV and other text tables.

The layout is worked out here from the first lines. DuckDB only parses, since its own guesses can
skip rows without a word.
"""

from __future__ import annotations

import csv
import errno
import io
import re
from collections.abc import Container, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, zip_longest
from pathlib import Path

import numpy as np

from rkhs_fast.cli.messages import InputError
from rkhs_fast.cli.reading.cells import decimal_mark, fits_either_mark
from rkhs_fast.cli.reading.layout import Layout, find_layout
from rkhs_fast.cli.reading.marks import Reading
from rkhs_fast.cli.reading.quotes import protect_quotations, refuse_swallowed_rows
from rkhs_fast.cli.reading.records import find_separator, ragged, split
from rkhs_fast.cli.reading.table import Column, Mask, ReadOptions, Table, position_names

_BLOCK_CHARACTERS = 1 << 16
_BLANK_LINE = re.compile(r"\n[ \t\f\xa0,;]*(?=\n)")
_CODE = re.compile(r"_(?<=\d_)\d")
_SPARE_SPACES = re.compile(r"^ +| +$| +(?= )", re.MULTILINE)


def read_delimited(
    path: str, head: Sequence[str], rest: io.TextIOBase, options: ReadOptions
) -> Reading:
    """Read the table whose first lines are `head`."""
    from duckdb import ConversionException, DuckDBPyRelation, Error

    from rkhs_fast.cli.reading.database import connect, fetch_columns, literal_path, marked_numerals

    try:
        separator = find_separator(head)
        records = list(split(head, separator))
    except csv.Error as error:
        raise InputError(f"{path} is not a table of text: {error}") from None
    if not records:
        raise InputError(f"{path} is empty")
    if head[0].lstrip().startswith(("{", "[{", "[[", "<?xml", "<!")):
        raise InputError(f"{path} is JSON or markup: save its table as CSV or Parquet")
    layout = find_layout(path, records, options.header)
    names = layout.names or position_names(layout.width)
    data = [record.cells for record in records if record.row > layout.skipped]
    decimal = options.decimal or decimal_mark(chain.from_iterable(data))
    with connect() as (database, scratch):
        # DuckDB reads only UTF-8 with one kind of line end, and does not count blank lines.
        copy = scratch / "cells.csv"
        try:
            marks = _write(copy, _regular_blocks(head, rest, separator, layout))
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                raise
            raise InputError(
                f"cannot make a temporary copy of {path} in {scratch.parent}: {error.strerror}. "
                "Set TMPDIR to a folder with room"
            ) from None

        def cells(numeric: Container[int] = ()) -> DuckDBPyRelation:
            return database.read_csv(
                literal_path(copy),
                auto_detect=False,
                header=False,
                sep=separator,
                quotechar='"',
                escapechar='"',
                decimal=decimal if numeric and decimal else ".",
                columns={f"c{n}": "DOUBLE" if n in numeric else "TEXT" for n in range(len(names))},
            )

        def read(mark: str | None, numeric: Container[int] = ()) -> Table:
            try:
                columns = fetch_columns(database, cells(numeric), names, mark)
            except ConversionException:  # a word, below the first lines
                columns = fetch_columns(database, cells(), names, mark)
            return _without_blanks(path, columns, layout)

        try:
            in_cells = marks if '"' in marks else marks - {separator}
            numerals = marked_numerals(cells()) if not decimal and in_cells & {".", ","} else []
            decimal = decimal or decimal_mark(numerals)
            if decimal is None and any(map(fits_either_mark, numerals)):
                table, *others = map(read, [None, ".", ","])
            else:
                # DuckDB's numbers may hold underscores, or a row caught between ditto marks.
                misleads = "_" in marks or ('"' in marks and separator not in ",;|")
                plain = () if misleads or decimal == separator else _plain_columns(data, decimal)
                table, others = read(decimal, plain), []
        except Error as error:
            raise _first_fault(path, copy, separator, layout, str(error)) from None
    refuse_swallowed_rows(table, separator, layout.width)
    by_mark = dict(zip(".,", others, strict=True)) if others else None
    return Reading(table, separator, decimal, by_mark)


def _write(copy: Path, blocks: Iterable[str]) -> set[str]:
    """Return which occur among points, commas, quotation marks and underscores between digits."""
    marks: set[str] = set()
    with copy.open("w", encoding="utf-8", newline="") as file:
        for block in blocks:
            file.write(block)
            marks.update(mark for mark in '.,"' if mark in block)
            if "_" in block and _CODE.search(block):
                marks.add("_")
    return marks


def _plain_columns(rows: Sequence[Sequence[str]], decimal: str | None) -> set[int]:
    """The columns that DuckDB can likely parse as it splits the lines, which is twice as fast."""
    mark = re.escape(decimal or ".")
    is_plain = re.compile(rf"([-+]?{mark}?[0-9]+({mark}[0-9]*)?([eE][-+]?[0-9]+)?)?").fullmatch
    columns = enumerate(map(set, zip_longest(*rows, fillvalue="")))
    return {n for n, cells in columns if any(cells) and all(map(is_plain, cells))}


def _regular_blocks(
    head: Sequence[str], rest: io.TextIOBase, separator: str, layout: Layout
) -> Iterator[str]:
    """The data in blocks of whole lines, with each blank line turned into a row of empty cells."""
    lines = iter(head)
    titles = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    for _ in range(layout.skipped):
        next(titles, None)
    empty_row = "\n" + separator.join(['""'] * layout.width)
    later = iter(lambda: rest.read(_BLOCK_CHARACTERS) + rest.readline(), "")
    for block in filter(None, chain(["".join(lines)], later)):
        if separator == " ":
            block = _SPARE_SPACES.sub("", block)
        block = protect_quotations("\n" + block.removesuffix("\n") + "\n", separator)
        yield _BLANK_LINE.sub(empty_row, block)[1:]


def _without_blanks(path: str, columns: Sequence[Column], layout: Layout) -> Table:
    """Leave out blank rows, and the columns that trailing separators make."""
    named = layout.names is not None
    empty = [_empty_cells(column) for column in columns]
    blank = empty[0].copy()
    for cells in empty[1:]:
        blank &= cells
    kept = list(columns)
    while kept and empty[len(kept) - 1].all() and not (named and kept[-1].name):
        kept.pop()
    return Table(path, kept, np.arange(len(blank)) + layout.skipped + 1, named).take(~blank)


def _empty_cells(column: Column) -> Mask:
    if column.codes is None:
        return np.broadcast_to(False, len(column.numbers))
    return np.array([*(not word.strip() for word in column.words), False])[column.codes]


def _first_fault(path: str, copy: Path, separator: str, layout: Layout, reason: str) -> InputError:
    if "quote" in reason.partition("Possible")[0].rstrip().rpartition("\n")[2] and (
        line := re.search(r"Line: (\d+)", reason)
    ):
        row = layout.skipped + int(line[1])
        return InputError(f"{path}, row {row} has a quotation mark that does not close its field")
    with copy.open(encoding="utf-8", newline="") as lines, suppress(csv.Error):
        for record in split(lines, separator, layout.skipped + 1):
            if len(record.cells) < layout.width or any(record.cells[layout.width :]):
                return ragged(path, record, layout.width)
    return InputError(f"cannot read {path} as a table: {reason.splitlines()[0]}")
