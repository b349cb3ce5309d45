"""Numbers that files stored with different precision."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rkhs_fast.tables.table import Column, Table


def with_shared_precision(tables: Sequence[Table]) -> list[Table]:
    """Round matched columns to the coarsest among them, so that 0.1 equals a 32-bit 0.1."""
    matched = zip(*(table.columns for table in tables), strict=True)
    sizes = [min(column.float_bytes for column in columns) for columns in matched]
    return [replace(table, columns=list(map(_rounded, table.columns, sizes))) for table in tables]


def _rounded(column: Column, size: int) -> Column:
    if column.float_bytes == size:
        return column
    with np.errstate(over="ignore"):
        rounded = column.numbers.astype(f"f{size}")
    numbers = np.where(np.isfinite(rounded), rounded, column.numbers)
    return replace(column, numbers=numbers, float_bytes=size)
