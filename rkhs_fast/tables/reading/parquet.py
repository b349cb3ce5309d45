"""Parquet files."""

from __future__ import annotations

from rkhs_fast.tables.table import ReadOptions, Table


def read_parquet(path: str, options: ReadOptions) -> Table:
    from rkhs_fast.tables.reading.database import connect, fetch_columns, literal_path

    with connect(path, "Parquet") as database:
        # Hive partitioning would add a column for a folder named like "year=2024".
        cells = database.read_parquet(literal_path(path), hive_partitioning=False)
        # DuckDB renames a column whose name differs from another's only in case.
        database.execute("SELECT name FROM parquet_schema(?) OFFSET 1", [literal_path(path)])
        stored = [name for (name,) in database.fetchall()]
        is_flat = len(stored) == len(cells.columns)
        names = [name.strip() for name in (stored if is_flat else cells.columns)]
        return Table.numbered(path, fetch_columns(database, cells, names, options.decimal))
