"""CSV, TSV and other text tables, which DuckDB parses where they lie."""

from __future__ import annotations

import re
from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from itertools import chain, zip_longest

import numpy as np
from duckdb import ConversionException, DuckDBPyConnection, DuckDBPyRelation, Error

from rkhs_fast.aliases import Indices
from rkhs_fast.tables.cells import decimal_mark, fits_either_mark
from rkhs_fast.tables.messages import InputError
from rkhs_fast.tables.reading.database import (
    connect,
    fetch_columns,
    literal_path,
    marked_numerals,
    require_room,
    with_spellings,
)
from rkhs_fast.tables.reading.dialect import NO_SEPARATOR, find_dialect
from rkhs_fast.tables.reading.headers import Heading, find_heading
from rkhs_fast.tables.reading.marks import Reading
from rkhs_fast.tables.reading.quotes import refuse_swallowed_rows
from rkhs_fast.tables.reading.records import (
    LONGEST_ROW,
    Dialect,
    QuoteError,
    TextFile,
    checked_numbers,
    copy_of,
    filled_rows,
    rows_of,
    survey,
)
from rkhs_fast.tables.table import Column, Mask, ReadOptions, Table, position_names

_FEW_WORDS = 32
# Cells between runs of spaces. A row of another width is an error, which is then looked into.
_SPLIT_AT_SPACES = """
    CASE WHEN len(regexp_extract_all(coalesce(#1, ''), '"[^"]*"|[^ \t]+')) IN (0, {width})
    THEN regexp_extract_all(#1, '"[^"]*"|[^ \t]+') ELSE error('a row has another width') END"""


class _LostRowsError(InputError):
    """A strict read finds no rows, and raises nothing, if the skipped lines mislead it."""


def read_delimited(file: TextFile, head: Sequence[str], options: ReadOptions) -> Reading:
    """Read the table whose first lines are `head`."""
    if not any(map(str.strip, head[options.skip or 0 :])):
        raise InputError(f"{file.name} is empty" + " below the skipped rows" * bool(options.skip))
    if options.format is None and head[0].lstrip().startswith(("{", "[{", "[[", "<?xml", "<!")):
        raise InputError(f"{file.name} is JSON or markup: save its table as CSV or Parquet")
    with connect(file.name, "a table") as database:
        return _read(database, file, head, options)


def _read(
    database: DuckDBPyConnection, file: TextFile, head: Sequence[str], options: ReadOptions
) -> Reading:
    dialect = find_dialect(database, file, head, options)
    rows = [
        row for row in filled_rows(file.name, head, dialect) if row.number > (options.skip or 0)
    ]
    if not rows:
        raise InputError(f"{file.name} is empty")
    heading = find_heading(file.name, rows, options)
    data = [row.cells for row in rows if row.number > heading.skipped]
    if not data:
        raise InputError(f"{file.name} has no rows of data")
    lines, marks = survey(file, heading.skipped)
    if "\r" in marks:  # among other line ends, DuckDB would lose the character after each
        with file.open() as text, copy_of(file.name, text) as copy:
            return _read(database, copy, head, options)
    require_room(file.name, lines, heading.width)
    parser = _Parser(database, file, dialect, heading, lines, options.verbatim, "0" in marks)
    decimal = options.decimal or decimal_mark(chain.from_iterable(data))
    try:
        reading = parser.read(data, decimal, marks)
    except (Error, _LostRowsError):
        reading = parser.lenient().read(data, decimal, marks)
    if '"' in marks:
        refuse_swallowed_rows(reading.table, dialect.separator, heading.width)
    return reading


def _quotes_any_cell(file: TextFile, separator: str) -> bool:
    ends = re.escape(separator)
    with file.open() as lines:
        return any(map(re.compile(rf'(^|{ends})"[^"]*"({ends}|$)').search, lines))


@dataclass(frozen=True)
class _Parser:
    """`lines` follow the heading. With the rows' checked `numbers`, DuckDB may be lenient."""

    database: DuckDBPyConnection
    file: TextFile
    dialect: Dialect
    heading: Heading
    lines: int
    verbatim: Sequence[str]
    padded: bool
    numbers: Indices | None = None

    def read(self, data: Sequence[Sequence[str]], decimal: str | None, marks: set[str]) -> Reading:
        """`data` are the first rows, and `marks` what `survey` found."""
        separator = self.dialect.separator
        in_cells = marks if '"' in marks else marks - {separator}
        numerals = marked_numerals(self._cells()) if not decimal and in_cells & {".", ","} else []
        decimal = decimal or decimal_mark(numerals)
        if decimal is None and any(map(fits_either_mark, numerals)):
            return Reading(self._table(None), separator, None, {m: self._table(m) for m in ".,"})
        # DuckDB's numbers may hold underscores, or a row caught between ditto marks.
        misleads = "_" in marks or ('"' in marks and separator not in ",;|") or separator == " "
        plain = () if misleads or decimal == separator else _plain_columns(data, decimal)
        return Reading(self._table(decimal, plain, _few_words(data)), separator, decimal)

    def lenient(self) -> _Parser:
        """Mixed line ends, lines of spaces and quotation marks within text are harmless, provided
        that every row fits the table."""
        dialect, (width, _, skipped) = self.dialect, self.heading
        try:
            numbers = checked_numbers(self.file, dialect, skipped, width)
        except QuoteError:
            if _quotes_any_cell(self.file, dialect.separator):
                raise
            dialect = Dialect(dialect.separator, "", "")
            numbers = checked_numbers(self.file, dialect, skipped, width)
        return replace(self, dialect=dialect, numbers=np.array(numbers))

    def _cells(self, numeric: Container[int] = (), decimal: str | None = None) -> DuckDBPyRelation:
        (separator, quote, escape), (width, _, skipped) = self.dialect, self.heading
        is_spaced, is_strict = separator == " ", self.numbers is None
        cells = self.database.read_csv(
            literal_path(self.file.path),
            compression="gzip" if self.file.is_gzip else "none",
            auto_detect=False,
            header=False,
            hive_partitioning=False,  # a folder named like "year=2024" would add a column
            skiprows=skipped,
            sep=NO_SEPARATOR if is_spaced else separator,
            quotechar="" if is_spaced else quote,
            escapechar="" if is_spaced else escape,
            decimal=decimal if numeric and decimal else ".",
            columns={
                f"c{n}": "DOUBLE" if n in numeric else "TEXT"
                for n in range(1 if is_spaced else width)
            },
            max_line_size=LONGEST_ROW,
            buffer_size=4 * LONGEST_ROW,  # a quarter of the default, which is slower
            strict_mode=is_strict,
            null_padding=not is_strict,
            parallel=is_strict,
        )
        if not is_spaced:
            return cells
        fields = ", ".join(f"trim(#1[{at}], '\"')" for at in range(1, width + 1))
        return cells.project(_SPLIT_AT_SPACES.format(width=width)).project(fields)

    def _table(
        self, decimal: str | None, numeric: Container[int] = (), words: Sequence[list[str]] = ()
    ) -> Table:
        width, given, skipped = self.heading
        names = given or position_names(width)
        try:
            columns = fetch_columns(
                self.database, self._cells(numeric, decimal), names, decimal, words[:width]
            )
        except ConversionException:  # a word, below the first lines
            columns = fetch_columns(self.database, self._cells(), names, decimal)
        columns = with_spellings(self._cells(), columns, self.verbatim, padded=self.padded)
        count, numbers = len(columns[0].numbers), self.numbers
        if numbers is None and count == self.lines:
            numbers = np.arange(skipped + 1, skipped + count + 1)
        elif numbers is None:
            numbers = np.array(checked_numbers(self.file, self.dialect, skipped, width))
        if len(numbers) != count:
            raise _LostRowsError(
                f"{self.file.name} has {len(numbers):,} rows, but {count:,} could be read: "
                "look for a stray quotation mark"
            )
        table = _without_empty_columns(Table(self.file.name, columns, numbers, given is not None))
        return table.take(~self._blank_rows(table))

    def _blank_rows(self, table: Table) -> Mask:
        """The rows that only space out the table, as opposed to those whose values are missing."""
        if any(column.codes is None for column in table.columns):
            return np.zeros(len(table), bool)
        if not table.columns:
            return np.ones(len(table), bool)
        empty = np.array(list(map(_empty_cells, table.columns)))
        if not (blank := np.asarray(empty.all(axis=0))).any():
            return blank
        if self.heading.width == 1:  # pandas writes a missing value as "", and not as a blank line
            with self.file.open() as lines:
                rows = rows_of(self.file.name, map(str.strip, lines), self.dialect)
                return blank & ~np.isin(table.rows, [row.number for row in rows if row.cells])
        # Where every column has gaps, some rows have nothing else. Only the last are padding.
        is_patchy = empty[:, ~blank].any(axis=1).all()
        return np.logical_and.accumulate(blank[::-1])[::-1] if is_patchy else blank


def _plain_columns(rows: Sequence[Sequence[str]], decimal: str | None) -> set[int]:
    """The columns that DuckDB can likely parse as it splits the lines, which is twice as fast."""
    mark = re.escape(decimal or ".")
    is_plain = re.compile(rf"([-+]?{mark}?[0-9]+({mark}[0-9]*)?([eE][-+]?[0-9]+)?)?").fullmatch
    columns = enumerate(map(set, zip_longest(*rows, fillvalue="")))
    return {n for n, cells in columns if any(cells) and all(map(is_plain, cells))}


def _few_words(rows: Sequence[Sequence[str]]) -> list[list[str]]:
    """Each column's words, if they are few enough to look each cell up among them."""
    columns = map(set, zip_longest(*rows, fillvalue=""))
    found = ([cell for cell in cells if not any(map(str.isdigit, cell))] for cells in columns)
    return [sorted(words) if len(words) <= _FEW_WORDS else [] for words in found]


def _without_empty_columns(table: Table) -> Table:
    """Leave out the columns that trailing separators make."""
    kept = list(table.columns)
    while kept and not (table.named and kept[-1].name) and _empty_cells(kept[-1]).all():
        kept.pop()
    return replace(table, columns=kept)


def _empty_cells(column: Column) -> Mask:
    if column.codes is None:
        return np.broadcast_to(False, len(column.numbers))
    return np.array([*(not word.strip() for word in column.words), False])[column.codes]
