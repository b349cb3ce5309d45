"""Where the names and the data of a text table begin."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from rkhs_fast.cli.reading.cells import is_missing, is_numeral
from rkhs_fast.cli.reading.headers import names_with_numbers
from rkhs_fast.cli.reading.records import Record, ragged, recurs, usual_width

_SHORTEST_TITLE = 8
_FAULT = re.compile(r"[\W\d]|(inf|infinity|err|error|none|missing|unknown)$", re.IGNORECASE)
_PROSE = re.compile(r"\w (for|from|by|on|at) \w")


class Layout(NamedTuple):
    """`names` is None without a header. The data starts after row `skipped`."""

    width: int
    names: list[str] | None
    skipped: int


def find_layout(path: str, records: Sequence[Record], has_header: bool | None) -> Layout:
    """Pass over title rows, and tell a header from a first row of data."""
    width = usual_width(records)
    body = [record for record in records if len(record.cells) == width]
    columns = list(zip(*(record.cells for record in body), strict=True))
    numeric = [n for n, cells in enumerate(columns) if _holds_numbers(cells)]
    used = [n for n, cells in enumerate(columns) if any(cells[1:])]
    if numeric:
        first = _first_data(body, numeric, used)
    else:
        full = [record for record in body if _is_full(record, used)] or body
        first = full[1] if _starts_with_a_title(full) else full[0]
    above = [record for record in records if record.row < first.row]
    below = [record for record in body if record.row > first.row]
    for record in above:
        could_be_title = len(record.cells) == 1 and record.row + 1 < first.row
        if len(record.cells) != width and not could_be_title and _mostly_numbers(record.cells):
            raise ragged(path, record, width)

    header = _header_among(above, width, numeric, used) if numeric else _short_header(above, width)
    if has_header is False:
        return Layout(width, None, (header or first).row - 1)
    if header is None and (has_header or _is_header(path, first, below, numeric)):
        header = first
    if header is None:
        return Layout(width, None, first.row - 1)
    data = [record for record in body if record.row > header.row]
    return Layout(width, _names(path, header, data, width), header.row)


def _holds_numbers(cells: Sequence[str]) -> bool:
    filled = [cell for cell in cells[-40:] if not is_missing(cell)]
    return 2 * sum(map(is_numeral, filled)) >= max(len(filled), 1)


def _mostly_numbers(cells: Sequence[str]) -> bool:
    return 2 * sum(map(is_numeral, cells)) > len(cells)


def _is_data(record: Record, numeric: Sequence[int]) -> bool:
    cells = [record.cells[n] for n in numeric if record.cells[n]]
    return 2 * sum(is_numeral(cell) or is_missing(cell) for cell in cells) >= max(len(cells), 1)


def _first_data(body: Sequence[Record], numeric: Sequence[int], used: Sequence[int]) -> Record:
    """The first row of data, which may lack numbers, whereas a title may hold some."""
    data = (at for at, record in enumerate(body) if _is_data(record, numeric))
    start = next(data, None)
    if start is None:
        return body[-1]
    for at in range(start, len(body)):
        record = body[at]
        if all(is_numeral(record.cells[n]) for n in numeric) or is_numeral(record.cells[0]):
            break
        if at > start and _is_full(record, used) and _is_all_words(record, numeric):
            is_set_apart = record.row > body[at - 1].row + 1
            if is_set_apart or not any(_fits(title, numeric) for title in body[:at]):
                start = next((later for later in data if later > at), start)
            break
    while start and _only_lacks_numbers(body[start - 1], body[start:], numeric):
        start -= 1
    return body[start]


def _fits(record: Record, numeric: Sequence[int]) -> bool:
    """Whether it has no word where numbers belong."""
    return all(is_numeral(record.cells[n]) or is_missing(record.cells[n]) for n in numeric)


def _is_all_words(record: Record, numeric: Sequence[int]) -> bool:
    cells = [record.cells[n] for n in numeric if n or record.cells[n]]  # an index has no name
    return not any(is_numeral(cell) or is_missing(cell) for cell in cells)


def _only_lacks_numbers(record: Record, below: Sequence[Record], numeric: Sequence[int]) -> bool:
    """Whether a row without numbers is data: its words recur, or it adjoins and names nothing."""
    if any(record.cells[n].strip("-–—.") for n in numeric):
        return False
    words = [n for n, cell in enumerate(record.cells) if cell and n not in numeric]
    could_name_an_index = list(numeric) == [0] and not record.cells[0]
    return any(recurs(record, below, n) for n in words) or (
        record.row + 1 == below[0].row and not could_name_an_index
    )


def _is_full(record: Record, used: Sequence[int]) -> bool:
    """Whether it could name every column that holds anything, but for a saved index."""
    return all(record.cells[n] for n in used if n > 0)


def _starts_with_a_title(full: Sequence[Record]) -> bool:
    """Whether a blank row parts the first row from one that could be names, as none recurs."""
    return len(full) > 2 and full[1].row > full[0].row + 1 and not _recurs(full[1], full[2:])


def _recurs(first: Record, below: Sequence[Record]) -> bool:
    return all(recurs(first, below, n) for n in range(len(first.cells)))


def _short_header(above: Sequence[Record], width: int) -> Record | None:
    """A header with no name for a first or last column."""
    return above[-1] if above and 1 < len(above[-1].cells) == width - 1 else None


def _header_among(
    above: Sequence[Record], width: int, numeric: Sequence[int], used: Sequence[int]
) -> Record | None:
    """The header among the rows that come before the first number."""
    gaps = [n for n, (a, b) in enumerate(pairwise(above), start=1) if b.row > a.row + 1]
    last_block = above[gaps[-1] :] if gaps else above
    # The earliest candidate wins. What follows it is then checked as data, and cannot get lost.
    for candidates in (last_block, above):
        full = [row for row in candidates if len(row.cells) == width and _is_full(row, used)]
        for record, following in pairwise(full):
            if not (_is_all_words(following, numeric) and _is_title(record, following)):
                return record
        if full:
            return full[-1]
    several = [record for record in last_block if sum(map(bool, record.cells)) > 1]
    return max(several, key=lambda record: sum(map(bool, record.cells)), default=None)


def _is_title(record: Record, following: Record) -> bool:
    """Whether a row that could be names reads more like a title for the names that follow."""
    text = record.cells[0]
    if len(text) > 1 and text.startswith("#"):
        return True
    if len(record.cells) == 1:
        name = following.cells[0]
        return not _FAULT.match(name) and len(text) >= max(_SHORTEST_TITLE, len(name) + 1)
    return len(record.cells) == 2 and bool(_PROSE.search(text) or is_numeral(record.cells[1]))


def _is_header(path: str, first: Record, below: Sequence[Record], numeric: Sequence[int]) -> bool:
    """Whether a first row that fits its columns is nevertheless their names."""
    return names_with_numbers(path, first, below, numeric) if numeric else not _recurs(first, below)


def _names(path: str, header: Record, data: Sequence[Record], width: int) -> list[str]:
    # numpy.savetxt writes "# " before the names.
    names = [header.cells[0].removeprefix("# "), *header.cells[1:]]
    if names[0] == "#" and len(names) > width:
        del names[0]
    if len(names) >= width and not any(names[width:]):
        return names[:width]
    if len(names) < width and not any(any(record.cells[len(names) :]) for record in data):
        return names + [""] * (width - len(names))
    if len(names) == width - 1 and _are_row_names([record.cells[0] for record in data]):
        return ["", *names]
    raise ragged(path, data[0] if data else header, len(names))


def _are_row_names(cells: Sequence[str]) -> bool:
    """R writes no name above its row names, which are distinct words or whole numbers."""
    fractions = any(is_numeral(cell) and not cell.isdecimal() for cell in cells)
    return len(set(cells)) == len(cells) > 1 and not fractions
