"""DuckDB's sniffer finds the dialect. It knows neither decimal commas nor spaces as separators."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, pairwise
from statistics import mode

from duckdb import DuckDBPyConnection, InvalidInputException

from rkhs_fast.tables.cells import is_missing, is_numeral
from rkhs_fast.tables.reading.database import literal_path
from rkhs_fast.tables.reading.records import (
    LONGEST_ROW,
    Dialect,
    TextFile,
    filled_rows,
    usual_width,
)
from rkhs_fast.tables.table import ReadOptions

NO_SEPARATOR = "\x1f"
"""Stands for the separator of a table with one column."""

_SNIFF = """
    SELECT Delimiter, Escape FROM sniff_csv(
        $path, compression = $compression, sample_size = $rows, all_varchar = true, comment = '',
        quote = '"', buffer_size = $bytes, max_line_size = $bytes, {}
    )"""
# Left to itself, the sniffer passes over titles, but also over a header that splits unlike the
# rows. In the second way it takes the first row as its model, and tolerates faulty ones.
_WAYS = "strict_mode = true", "ignore_errors = true, strict_mode = false"


def find_dialect(
    database: DuckDBPyConnection, file: TextFile, head: Sequence[str], options: ReadOptions
) -> Dialect:
    """Take the sniffer's proposal that accounts for the most of `head`, the file's first lines."""
    lines, best, most = head[options.skip or 0 :], Dialect(NO_SEPARATOR), 0
    for proposal in _proposals(database, file, len(head)):
        rows = filled_rows(file.name, lines, proposal)
        width = usual_width(rows)
        if width > 1 and (fitting := sum(len(row.cells) == width for row in rows)) > most:
            best, most = proposal, fitting
        if most == len(rows):
            break
    if options.separator is None and best.separator in (",", NO_SEPARATOR):
        return best._replace(separator=_beside_numbers(file, lines) or best.separator)
    return best._replace(separator=options.separator or best.separator)


def _proposals(database: DuckDBPyConnection, file: TextFile, rows: int) -> Iterator[Dialect]:
    source = {"path": literal_path(file.path), "compression": "gzip" if file.is_gzip else "none"}
    for way in _WAYS:
        with suppress(InvalidInputException):
            found = database.execute(
                _SNIFF.format(way), source | {"rows": rows, "bytes": LONGEST_ROW}
            )
            separator, escape = found.fetchall()[0]
            yield Dialect(separator, '"', "\\" if escape == "\\" else '"')
    yield Dialect(",")


def _beside_numbers(file: TextFile, lines: Sequence[str]) -> str | None:
    """A separator that sets numbers apart in the later rows, so that their commas do not."""
    stripped = [line.strip() for line in lines]
    if _is_one_column_of_numbers(stripped):
        return NO_SEPARATOR
    if all(is_numeral(line) for line in stripped[len(lines) // 2 :] if line):
        return None
    names = _names_between_commas(file, lines)
    for separator in (each for each in "\t;| " if any(each in line for line in stripped[-9:])):
        if names and not any(separator in name for name in names):
            continue
        rows = [row.cells for row in filled_rows(file.name, lines, Dialect(separator))]
        later = rows[len(rows) // 2 :][-20:]
        with_commas = [cell for cell in chain(*later) if "," in cell]
        # Spaces also occur inside cells, as in "1, 2", and in "39 mm" right below one name.
        has_units = len(rows[0]) == 1 and list(map(is_numeral, rows[-1])) == [True, False]
        is_spaced = not has_units and all(
            is_numeral(c) and not c.endswith(",") for c in with_commas
        )
        # A faulty row or a footnote must not hide the separator, or its error could not be named.
        widths = list(map(len, later))
        misfits = len(widths) - widths.count(width := mode(widths))
        is_even = width > 1 and misfits <= (0 if separator == " " else len(widths) // 5)
        if is_even and any(map(is_numeral, chain(*later))) and (separator != " " or is_spaced):
            return separator
    return None


def _names_between_commas(file: TextFile, lines: Sequence[str]) -> list[str]:
    """The header, if commas split it and all the rows of numbers right below it alike."""
    rows = filled_rows(file.name, lines, Dialect(","))
    for header, first in pairwise(rows):
        if any(map(is_numeral, header.cells)):
            break
        if first.number == header.number + 1 and any(map(is_numeral, first.cells)):
            widths = {len(row.cells) for row in rows if row.number >= header.number}
            return header.cells if len(widths) == 1 < len(header.cells) else []
    return []


def _is_one_column_of_numbers(lines: Sequence[str]) -> bool:
    """Whether a line without commas stands right above numbers, whose commas are decimal marks."""
    start = next((at for at, line in enumerate(lines) if is_numeral(line)), 0)
    is_named = start > 0 and lines[start - 1] != ""
    return "," not in lines[start - is_named] and all(
        is_numeral(line) or is_missing(line) for line in lines[start:]
    )
