"""Where the names and the data of a text table begin."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from rkhs_fast.cli.messages import InputError
from rkhs_fast.cli.reading.cells import is_missing, is_numeral
from rkhs_fast.cli.reading.records import Record, ragged, usual_width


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
        first = next((record for record in body if _is_data(record, numeric)), body[-1])
    else:
        full = [record for record in body if _is_full(record, used)] or body
        first = full[1] if _starts_with_a_title(full) else full[0]
    above = [record for record in records if record.row < first.row]
    below = [record for record in body if record.row > first.row]
    for record in above:
        could_be_title = len(record.cells) == 1 and record.row + 1 < first.row
        if len(record.cells) != width and not could_be_title and _mostly_numbers(record.cells):
            raise ragged(path, record, width)

    header = _header_among(above, width, used) if numeric else _short_header(above, width)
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


def _is_full(record: Record, used: Sequence[int]) -> bool:
    """Whether it could name every column that holds anything, but for a saved index."""
    return all(record.cells[n] for n in used if n > 0)


def _starts_with_a_title(full: Sequence[Record]) -> bool:
    """Whether a blank row parts the first row from one that could be names, as none recurs."""
    return len(full) > 2 and full[1].row > full[0].row + 1 and not _recurs(full[1], full[2:])


def _recurs(first: Record, below: Sequence[Record]) -> bool:
    """Whether every cell occurs again in its column, as values do and names do not."""
    return all(any(cell == row.cells[n] for row in below) for n, cell in enumerate(first.cells))


def _short_header(above: Sequence[Record], width: int) -> Record | None:
    """A header with no name for a first or last column."""
    return above[-1] if above and 1 < len(above[-1].cells) == width - 1 else None


def _header_among(above: Sequence[Record], width: int, used: Sequence[int]) -> Record | None:
    """The header among the rows that come before the first number."""
    gaps = [n for n, (a, b) in enumerate(pairwise(above), start=1) if b.row > a.row + 1]
    last_block = above[gaps[-1] :] if gaps else above
    # The earliest candidate wins. What follows it is then checked as data, and cannot get lost.
    for candidates in (last_block, above):
        for record in candidates:
            if len(record.cells) == width and _is_full(record, used):
                return record
    several = [record for record in last_block if sum(map(bool, record.cells)) > 1]
    return max(several, key=lambda record: sum(map(bool, record.cells)), default=None)


def _is_header(path: str, first: Record, below: Sequence[Record], numeric: Sequence[int]) -> bool:
    """Whether a first row that fits its columns is nevertheless their names."""
    if not numeric:
        return not _recurs(first, below)
    labels = [first.cells[n] for n in numeric if is_numeral(first.cells[n])]
    if not labels or not all(map(str.isdecimal, labels)):
        return False
    values = list(map(int, labels))
    others = [record.cells[n] for record in below for n in numeric if first.cells[n].isdecimal()]
    some_are_whole = any(cell.lstrip("-").isdecimal() for cell in others)
    if values == list(range(len(values))):  # as pandas names columns
        has_index = not first.cells[0] and all(record.cells[0] for record in below)
        if has_index or len(values) > 3 or not some_are_whole:
            return True
        if others[: len(values)] == [str(value + len(values)) for value in values]:
            return False  # the count goes on in the next row
    elif not _is_a_series(values) or _is_a_series(
        [int(cell) for cell in others[: len(values)] if cell.isdecimal()]
    ):
        return False
    raise InputError(
        f"{path}, row {first.row} could be column names or data: pass --header or --no-header"
    )


def _is_a_series(values: Sequence[int]) -> bool:
    """Whether they rise in even steps, like the years or wavelengths that may name columns."""
    steps = {b - a for a, b in pairwise(values)}
    is_long_enough = len(values) > 3 or all(1900 <= value <= 2100 for value in values)
    return len(steps) == 1 and min(steps) > 0 and is_long_enough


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
