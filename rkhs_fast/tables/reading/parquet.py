"""Parquet files, and folders of them."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

import numpy as np
from duckdb import DuckDBPyConnection, DuckDBPyRelation

from rkhs_fast.tables.arrays import column_of, unusable
from rkhs_fast.tables.messages import InputError
from rkhs_fast.tables.reading.arrow_types import arrow_types
from rkhs_fast.tables.reading.database import (
    connect,
    fetch,
    fetch_columns,
    literal_path,
    require_room,
    with_spellings,
)
from rkhs_fast.tables.table import Column, ReadOptions, Table

_NESTED = ("list", "array", "struct", "map")


def read_parquet(path: str, options: ReadOptions) -> Table:
    parts = _parts(path)
    with connect(path, "Parquet") as database:
        cells = _joined(database, path, parts)
        first = [literal_path(parts[0])]
        # DuckDB renames a column whose name differs from another's only in case.
        database.execute("SELECT name FROM parquet_schema(?) OFFSET 1", first)
        stored = [name for (name,) in database.fetchall()]
        is_flat = len(stored) == len(cells.columns) and len(parts) == 1
        names = stored if is_flat else cells.columns
        require_room(path, len(cells), len(names))
        columns = _columns(database, cells, [name.strip() for name in names], options)
        database.execute(
            "SELECT value FROM parquet_kv_metadata(?) WHERE key = 'ARROW:schema'", first
        )
        units, categorical = arrow_types(b"".join(value for (value,) in database.fetchall()))
    for at, (name, column) in enumerate(zip(names, columns, strict=True)):
        if name in categorical:
            columns[at] = replace(column, kind="categories")
        elif name in units and column.kind != "duration":
            seconds = column.numbers / units[name]
            columns[at] = replace(column, numbers=seconds, kind="duration", written=None)
    return Table.numbered(path, columns)


def _parts(path: str) -> list[Path]:
    """Spark's notes on a folder have names such as _SUCCESS and .part-0.crc."""
    if not (folder := Path(path)).is_dir():
        return [folder]
    parts = [
        part
        for part in sorted(folder.rglob("*"))
        if part.is_file() and not any(name[0] in "._" for name in part.relative_to(folder).parts)
    ]
    if not parts:
        raise InputError(f"{path} is a folder with no Parquet files in it")
    return parts


def _joined(database: DuckDBPyConnection, path: str, parts: list[Path]) -> DuckDBPyRelation:
    """A folder such as "year=2024" is a column if it lies within `path`, but not if above it."""
    files = list(map(literal_path, parts))
    cells = database.read_parquet(files, hive_partitioning=False, union_by_name=True)
    keys = {name.partition("=")[0] for name in parts[0].relative_to(path).parts[:-1] if "=" in name}
    if not keys:
        return cells
    wider = database.read_parquet(files, hive_partitioning=True, union_by_name=True)
    kept = (at for at, name in enumerate(wider.columns, 1) if name in {*cells.columns, *keys})
    return wider.project(", ".join(f"#{at}" for at in kept))


def _columns(
    database: DuckDBPyConnection, cells: DuckDBPyRelation, names: list[str], options: ReadOptions
) -> list[Column]:
    """Each column as the type that it was stored in."""
    types = [each.id for each in cells.types]
    plain = cells.project(
        ", ".join(f"{_as_plain(at, t)} AS c{at}" for at, t in enumerate(types, 1))
    )
    columns = fetch_columns(database, plain, names, options.decimal)
    columns = with_spellings(plain, columns, options.verbatim, padded="varchar" in types)
    for at, kind in enumerate(types):
        if kind.startswith(("date", "timestamp")):
            columns[at] = replace(columns[at], kind="clock", written=None)
        elif kind.startswith(("time", "interval")):
            columns[at] = replace(columns[at], kind="duration", written=None)
        elif kind in ("list", "array"):
            (vectors,) = fetch(cells.project(f"#{at + 1}"))
            columns[at] = column_of(names[at], np.asanyarray(vectors))
        elif kind in _NESTED:
            columns[at] = unusable(names[at], len(columns[at].numbers))
    return columns


def _as_plain(position: int, kind: str) -> str:
    if kind.startswith(("date", "time", "interval")):
        return f"epoch(#{position})"
    return "0" if kind in _NESTED else f"#{position}"
