"""Files to tables of cells. What the columns mean is for `features` to decide."""

from __future__ import annotations

import codecs
import gzip
import io
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rkhs_fast.tables.messages import InputError, reading_advice
from rkhs_fast.tables.reading.headers import refuse_shared_first_row
from rkhs_fast.tables.reading.marks import Reading, settle_mark
from rkhs_fast.tables.reading.npy import read_npy
from rkhs_fast.tables.reading.records import LONGEST_ROW, TextFile, copy_of, too_long
from rkhs_fast.tables.reading.svmlight import is_svmlight, read_svmlight
from rkhs_fast.tables.reading.totals import refuse_totals
from rkhs_fast.tables.table import ReadOptions, Table

# The start of a text file, from which its layout is worked out.
_HEAD_CHARACTERS, _FEWEST_HEAD_LINES, _MOST_HEAD_LINES = 1 << 16, 50, 1000


def read_tables(paths: Sequence[str], options: Sequence[ReadOptions]) -> list[Table]:
    """Read files that belong together, since one may settle what another leaves open.

    A file's content decides its format. Each table has at least one row.
    """
    readings = list(map(_read_file, paths, options))
    tables = [settle_mark(reading, readings) for reading in readings]
    texts = [table for table, reading in zip(tables, readings, strict=True) if reading.separator]
    if not texts and any(each.skip or each.separator for each in options):
        raise InputError(f"--skip and --sep are for text tables, and {paths[0]} is not one")
    for table in texts:
        refuse_totals(table)
    if all(each.header is None for each in options):
        refuse_shared_first_row(texts)
    return tables


def _read_file(path: str, options: ReadOptions) -> Reading:
    try:
        if Path(path).is_dir():
            reading = _read_parquet(path, options)
        else:
            with Path(path).open("rb") as file, _unpacked(path, file) as content:
                reading = _read(path, content, options)
    except UnicodeError:
        raise InputError(
            f"{path} is not {options.encoding} text: "
            + reading_advice("name its encoding, as in --encoding cp1252 or --encoding utf-16")
        ) from None
    except (OSError, EOFError, zlib.error, zipfile.BadZipFile) as error:
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', 0) or error}") from None
    if not len(reading.table):
        raise InputError(f"{path} has no rows of data")
    return reading


def _unpacked(path: str, file: io.BufferedReader) -> Any:
    if file.peek(4).startswith(b"\x1f\x8b"):
        return gzip.GzipFile(fileobj=file)
    if not (file.peek(4).startswith(b"PK\x03\x04") and zipfile.is_zipfile(path)):
        return file
    archive = zipfile.ZipFile(file)
    members = [name for name in archive.namelist() if not name.endswith("/")]
    members = [name for name in members if not name.startswith("__MACOSX/")]
    if len(members) != 1:
        raise InputError(
            f"{path} is a workbook or an archive of {len(members)} files: save one table as CSV"
        )
    try:
        return archive.open(members[0])
    except RuntimeError as error:  # a password, or an unknown method of compression
        raise InputError(f"cannot read {path}: {error}") from None


def _read_parquet(path: str, options: ReadOptions) -> Reading:
    from rkhs_fast.tables.reading.parquet import read_parquet  # imports DuckDB

    return Reading(read_parquet(path, options))


def _read(path: str, file: Any, options: ReadOptions) -> Reading:
    start, wanted = file.peek(8), options.format
    if wanted == "parquet" or (wanted is None and start.startswith(b"PAR1") and _is_binary(start)):
        return _read_parquet(path, options)
    if wanted == "npy" or (wanted is None and start.startswith(b"\x93NUMPY")):
        return Reading(read_npy(path, file))
    if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\xfd7zXZ", b"BZh9", b"(\xb5/\xfd")):
        raise InputError(
            f"{path} is a workbook or an archive: "
            "save its table as CSV, TSV, Parquet, NPY or svmlight"
        )
    with _in_utf_8(path, file, options.encoding) as text:
        head = _head(text, options.skip or 0)
        if head and 4 * head[0].count("\0") > len(head[0]):  # binary, or UTF-16 with no mark
            raise UnicodeError
        if wanted == "svmlight" or (wanted is None and not options.separator and is_svmlight(head)):
            with text.open() as lines:
                return Reading(read_svmlight(path, lines.readlines()))
        from rkhs_fast.tables.reading.delimited import read_delimited  # imports DuckDB

        return read_delimited(text, head, options)


def _is_binary(start: bytes) -> bool:
    """Text may start with a column called PAR1."""
    return any(byte < 32 and byte not in b"\t\r\n" for byte in start[:16])


@contextmanager
def _in_utf_8(path: str, file: Any, encoding: str) -> Iterator[TextFile]:
    """DuckDB reads UTF-8, and more than once. Pipes, ZIPs and other encodings are copied."""
    try:
        is_utf_8 = codecs.lookup(encoding).name in ("utf-8", "utf-8-sig")
        text = io.TextIOWrapper(file, encoding)
    except LookupError:
        raise InputError(f"there is no text encoding {encoding!r}") from None
    with text:
        if is_utf_8 and Path(path).is_file() and not isinstance(file, zipfile.ZipExtFile):
            yield TextFile(path, Path(path), isinstance(file, gzip.GzipFile))
            return
        with copy_of(path, text) as copy:
            yield copy


def _head(file: TextFile, skipped: int) -> list[str]:
    lines: list[str] = []
    size = 0
    with file.open() as text:
        while len(lines) - skipped < (
            _MOST_HEAD_LINES if size < _HEAD_CHARACTERS else _FEWEST_HEAD_LINES
        ):
            if not (line := text.readline(LONGEST_ROW)):
                break
            if len(line) == LONGEST_ROW:
                raise too_long(file.name, len(lines) + 1)
            lines.append(line)
            size += len(line)
    return lines
