"""Files to tables of cells. What the columns mean is for `features` to decide."""

from __future__ import annotations

import gzip
import io
import zlib
from collections.abc import Sequence
from pathlib import Path

from rkhs_fast.cli.messages import InputError
from rkhs_fast.cli.reading.delimited import read_delimited
from rkhs_fast.cli.reading.headers import refuse_shared_first_row
from rkhs_fast.cli.reading.marks import Reading, settle_mark
from rkhs_fast.cli.reading.npy import read_npy
from rkhs_fast.cli.reading.parquet import read_parquet
from rkhs_fast.cli.reading.svmlight import is_svmlight, read_svmlight
from rkhs_fast.cli.reading.table import ReadOptions, Table
from rkhs_fast.cli.reading.totals import refuse_totals

# The start of a text file, from which its layout is worked out.
_HEAD_CHARACTERS, _FEWEST_HEAD_LINES, _MOST_HEAD_LINES = 1 << 16, 50, 1000


def read_tables(paths: Sequence[str], options: Sequence[ReadOptions]) -> list[Table]:
    """Read files that belong together, since one may settle what another leaves open.

    A file's content decides its format. Each table has at least one row.
    """
    readings = list(map(_read_file, paths, options))
    tables = [settle_mark(reading, readings) for reading in readings]
    texts = [table for table, reading in zip(tables, readings, strict=True) if reading.separator]
    for table in texts:
        refuse_totals(table)
    if all(each.header is None for each in options):
        refuse_shared_first_row(texts)
    return tables


def _read_file(path: str, options: ReadOptions) -> Reading:
    try:
        with Path(path).open("rb") as file:
            is_gzip = file.peek(2).startswith(b"\x1f\x8b")
            reading = _read(path, gzip.GzipFile(fileobj=file) if is_gzip else file, options)
    except UnicodeError:
        raise InputError(
            f"{path} is not {options.encoding} text: name its encoding, "
            "as in --encoding cp1252 or --encoding utf-16"
        ) from None
    except IsADirectoryError:
        raise InputError(f"{path} is a folder: name one file, or join its parts into one") from None
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', 0) or error}") from None
    if not len(reading.table):
        raise InputError(f"{path} has no rows of data")
    return reading


def _read(path: str, file: io.BufferedReader | gzip.GzipFile, options: ReadOptions) -> Reading:
    start = file.peek(8)
    if start.startswith(b"PAR1"):
        return Reading(read_parquet(path, options))
    if start.startswith(b"\x93NUMPY"):
        return Reading(read_npy(path, file))
    if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\xfd7zXZ", b"BZh9", b"(\xb5/\xfd")):
        raise InputError(
            f"{path} is a workbook or an archive: "
            "save its table as CSV, TSV, Parquet, NPY or svmlight"
        )
    try:
        text = io.TextIOWrapper(file, options.encoding)
    except LookupError:
        raise InputError(f"there is no text encoding {options.encoding!r}") from None
    with text:
        head = _head(text)
        if 4 * head[0].count("\0") > len(head[0]):  # binary, or UTF-16 with no byte-order mark
            raise UnicodeError
        if is_svmlight(head):
            return Reading(read_svmlight(path, head + text.readlines()))
        return read_delimited(path, head, text, options)


def _head(text: io.TextIOBase) -> list[str]:
    lines = [text.readline().removeprefix("\ufeff")]
    size = 0
    while len(lines) < (_MOST_HEAD_LINES if size < _HEAD_CHARACTERS else _FEWEST_HEAD_LINES):
        if not (line := text.readline()):
            break
        lines.append(line)
        size += len(line)
    return lines
