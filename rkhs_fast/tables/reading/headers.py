"""Where the names and the data of a text table begin. No row that could be data is passed over."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import chain, filterfalse, islice, pairwise
from typing import NamedTuple

from rkhs_fast.tables.cells import is_missing, is_numeral
from rkhs_fast.tables.messages import InputError, reading_advice
from rkhs_fast.tables.reading.records import TextRow, ragged, usual_width
from rkhs_fast.tables.table import ReadOptions, Table

_FEWEST_ROWS = 5  # that show what is usual in a column
_ENOUGH_CELLS = 40  # to tell numbers from words
_MOST_TITLES = 8  # in one block, if they are as wide as the table


class Heading(NamedTuple):
    """`names` is None without a header. The data starts after row `skipped`."""

    width: int
    names: list[str] | None
    skipped: int


class _Columns(NamedTuple):
    """What the later rows show: which columns hold numbers, and which after the first are used."""

    width: int
    numeric: list[int]
    used: list[int]

    def are_filled_by(self, row: TextRow) -> bool:
        return len(row.cells) == self.width and all(row.cells[at] for at in self.used)

    def could_be_named_by(self, row: TextRow) -> bool:
        """Whether it has a word above each column of numbers, but for a saved index."""
        if not self.are_filled_by(row):
            return False
        cells = [row.cells[at] for at in self.numeric if at or row.cells[at] or self.numeric == [0]]
        return not any(is_numeral(cell) or is_missing(cell) for cell in cells)


def find_heading(name: str, rows: Sequence[TextRow], options: ReadOptions) -> Heading:
    """`rows` are the first that are not blank."""
    width = usual_width(rows)
    body = [row for row in rows if len(row.cells) == width]
    later = list(zip(*(row.cells for row in body[len(body) // 2 :]), strict=True))
    numeric = [at for at, cells in enumerate(later) if _mostly_numbers(cells)]
    used = [at for at, cells in enumerate(later) if at and any(cells)]
    columns = _Columns(width, numeric, used)
    while options.skip is None and _is_title(rows, columns):
        rows = rows[1:]
    first, below = rows[0], [row for row in body if row.number > rows[0].number]
    if options.header is not None:
        is_header = options.header
    elif len(first.cells) == width:
        is_header = _holds_names(name, first, below, numeric)
    else:
        is_header = not _mostly_numbers(first.cells)
    if not is_header:
        return Heading(width, None, first.number - 1)
    return Heading(width, _names(name, first, below, width), first.number)


def _mostly_numbers(cells: Sequence[str]) -> bool:
    filled = list(islice(filterfalse(is_missing, reversed(cells)), _ENOUGH_CELLS))
    return 2 * sum(map(is_numeral, filled)) >= max(len(filled), 1)


def _is_title(rows: Sequence[TextRow], columns: _Columns) -> bool:
    """Whether the first row is neither names nor data."""
    first, *later = rows
    if not later or is_numeral(first.cells[0]):
        return False
    if min(len(first.cells), columns.width) == 1 < max(len(first.cells), columns.width):
        return True
    if _is_comment(first) and _is_comment(later[0]) and not _is_comment(later[-1]):
        return True
    full = list(filter(columns.are_filled_by, later))
    after_gap = next(
        (b for a, b in pairwise(rows[: _MOST_TITLES + 1]) if b.number > a.number + 1), None
    )
    if not columns.are_filled_by(first):
        is_lone = not any(first.cells[1:])
        is_misfit = len(first.cells) != columns.width
        is_set_apart = after_gap is later[0] or (after_gap and columns.could_be_named_by(after_gap))
        if is_lone and (is_misfit or is_set_apart or 0 in columns.numeric):
            return True
        is_told = columns.numeric or is_lone or is_misfit
        return bool(full and is_told) and columns.could_be_named_by(full[0])
    # A row that could be names, or data, needs a mark, a number or a blank row to set it apart.
    if not columns.numeric:
        return after_gap is later[0] and len(full) > 1 and not any(_recurring(later[0], full))
    has_number = 0 in columns.numeric and any(map(is_numeral, first.cells))
    names = later[0] if has_number or _reads_like_a_title(first, later[0]) else after_gap
    return bool(names and columns.could_be_named_by(names)) and not any(_recurring(first, full))


def _is_comment(row: TextRow) -> bool:
    return row.cells[0].partition(" ")[0] in ("#", "##")


def _reads_like_a_title(row: TextRow, below: TextRow) -> bool:
    """It is marked, or in a table of one column it is longer than the plain name below it."""
    text, name = row.cells[0], below.cells[0]
    is_longer = len(row.cells) == 1 and name[:1].isalpha() and len(text) > max(len(name), 7)
    return is_longer or (text.startswith("#") and len(text) > 1)


def _recurring(row: TextRow, rows: Sequence[TextRow]) -> list[bool]:
    """Whether each cell occurs again in its column, as values do and names do not."""
    others = [other.cells for other in rows if other is not row]
    return [any(cell == cells[at] for cells in others) for at, cell in enumerate(row.cells)]


def _holds_names(name: str, first: TextRow, below: Sequence[TextRow], numeric: list[int]) -> bool:
    if not numeric:
        return not all(_recurring(first, below))
    numbered = [at for at in numeric if is_numeral(first.cells[at])]
    words = [at for at in numeric if not is_missing(first.cells[at].strip("-–—."))]
    if 2 * len(numbered) < len(words):
        return True
    if not numbered:  # only a saved index has no name
        return numeric == [0] and not first.cells[0] and not any(_recurring(first, below))
    if (verdict := _numbers_are_names(first, below, numbered)) is None:
        raise _question(name, first.number)
    return verdict


def _numbers_are_names(first: TextRow, below: Sequence[TextRow], places: list[int]) -> bool | None:
    """They are if they count from 0 as pandas does, or are years beside a word. None is doubt."""
    values = [_rough_value(first.cells[at]) for at in places]
    cells = [[row.cells[at] for row in below if is_numeral(row.cells[at])] for at in places]
    columns = [list(map(_rough_value, column)) for column in cells]
    are_whole = all(first.cells[at].isdecimal() for at in places)
    are_above_fractions = not any(cell.lstrip("-").isdecimal() for cell in chain(*cells))
    if are_whole and values == list(range(len(values))):
        if not first.cells[0] or len(values) > 3 or are_above_fractions:
            return True
        count_goes_on = [column[:1] for column in columns] == [[v + len(values)] for v in values]
        return False if count_goes_on else None
    are_rising = are_whole and all(a < b for a, b in pairwise(values))
    are_years = are_rising and all(map(_is_year, values))
    if len(set(values)) == len(values) > 1 and all(map(_stands_out, values, columns)):
        if are_years and len(places) < len(first.cells):
            return True
        if are_years or len(below) >= _FEWEST_ROWS:
            return None
    is_series = len({b - a for a, b in pairwise(values)}) == 1
    following = [column[0] for column in columns if column]
    goes_on = len({b - a for a, b in pairwise(following)}) == 1
    is_odd = (are_above_fractions and len(values) > 2) or (
        is_series and len(values) > 3 and not goes_on
    )
    return None if are_rising and is_odd else False


def _is_year(value: float) -> bool:
    return value.is_integer() and 1900 <= value <= 2100


def _rough_value(numeral: str) -> float:
    """Its value if the last mark is the decimal one. The file's own is not known yet."""
    plain = numeral.replace(",", ".").replace("−", "-")
    return float(re.sub(r"[^-+.\deE]|\.(?=.*\.)", "", plain))


def _stands_out(value: float, column: Sequence[float]) -> bool:
    """Whether it lies far outside the column, or is a year above what are not years."""
    if _is_year(value):
        return 10 * sum(1800 < number < 2200 for number in column) < len(column)
    low, high = min(column, default=value), max(column, default=value)
    return not low - 3 * (high - low) <= value <= high + 3 * (high - low)


def _names(name: str, header: TextRow, data: Sequence[TextRow], width: int) -> list[str]:
    names = [header.cells[0].removeprefix("# "), *header.cells[1:]]  # numpy.savetxt writes "# "
    if names[0] == "#" and len(names) > width:
        del names[0]
    if len(names) >= width and not any(names[width:]):
        return names[:width]
    if len(names) < width and not any(any(row.cells[len(names) :]) for row in data):
        return names + [""] * (width - len(names))
    # R writes no name above its row names, which are distinct words or whole numbers.
    firsts = [row.cells[0] for row in data]
    has_fractions = any(is_numeral(cell) and not cell.isdecimal() for cell in firsts)
    if len(names) == width - 1 and len(set(firsts)) == len(firsts) > 1 and not has_fractions:
        return ["", *names]
    raise ragged(name, data[0] if data else header, len(names))


def refuse_shared_first_row(tables: Sequence[Table]) -> None:
    """Ask about headerless files that begin with one unusual row, and then go their own ways."""
    if len(tables) < 2 or any(table.named or len(table) <= _FEWEST_ROWS for table in tables):
        return
    firsts, seconds = (
        {tuple(column.text(at) for column in table.columns) for table in tables} for at in (0, 1)
    )
    first, *others = firsts
    if others or len(seconds) == 1 or not 1 < len(first) == len(set(first)):
        return
    columns = [column for table in tables for column in table.columns]
    if 2 * sum(column.is_alone(0) for column in columns) > len(columns):
        raise _question(tables[0].source, int(tables[0].rows[0]))


def _question(path: str, row: int) -> InputError:
    return InputError(
        f"{path}, row {row} could be column names or data: "
        + reading_advice("pass --header or --no-header")
    )
