"""Numbers that differ only by how they were stored or rounded."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rkhs_fast.aliases import Array
from rkhs_fast.tables.table import Column, Table

_NOISE = {8: 1e-14, 4: 5e-7}  # relative: a float64 printed to 15 digits, or a short float32 sum
_ROWS_SAMPLED = 128


def with_shared_precision(tables: Sequence[Table]) -> list[Table]:
    """Make 0.1 equal a 32-bit 0.1, and 0.1 + 0.2 equal 0.3, in matched columns."""
    matched = map(_alike, zip(*(table.columns for table in tables), strict=True))
    sides = list(zip(*matched, strict=True)) or [()] * len(tables)
    return [replace(table, columns=side) for table, side in zip(tables, sides, strict=True)]


def _alike(columns: Sequence[Column]) -> Sequence[Column]:
    if any(column.parts for column in columns):
        if len({len(column.parts) for column in columns}) > 1:
            return columns
        sides = zip(*map(_alike, zip(*(c.parts for c in columns), strict=True)), strict=True)
        return [replace(c, parts=parts) for c, parts in zip(columns, sides, strict=True)]
    size = min(column.float_bytes for column in columns)
    return _without_noise([_rounded(column, size) for column in columns], size)


def _rounded(column: Column, size: int) -> Column:
    if column.float_bytes == size:
        return column
    with np.errstate(over="ignore"):
        rounded = column.numbers.astype(f"f{size}")
    numbers = np.where(np.isfinite(rounded), rounded, column.numbers)
    return replace(column, numbers=numbers, float_bytes=size)


def _without_noise(columns: Sequence[Column], size: int) -> Sequence[Column]:
    """Join values that lie a few roundings apart, if they form clusters that narrow."""
    noise = _NOISE.get(size, 0.0)
    sample = _distinct([c.numbers[:: len(c.numbers) // _ROWS_SAMPLED + 1] for c in columns])
    close = np.count_nonzero(_are_close(sample[:-1], sample[1:], noise))
    # In 32 bits, measurements often lie that close by chance.
    if not (close == len(sample) - 1 or (size == 8 and close)):
        return columns
    values = _distinct([column.numbers for column in columns])
    starts = np.flatnonzero(np.append(True, ~_are_close(values[:-1], values[1:], noise)))
    ends = np.append(starts[1:], len(values)) - 1
    if len(starts) == len(values) or not _are_close(values[starts], values[ends], noise).all():
        return columns
    middles = np.append(np.repeat(values[(starts + ends + 1) // 2], ends - starts + 1), np.nan)
    return [replace(c, numbers=middles[np.searchsorted(values, c.numbers)]) for c in columns]


def _distinct(parts: Sequence[Array]) -> Array:
    values = np.concatenate([*parts, [np.inf]])
    values.sort()  # NaN goes last, and is less than nothing
    return values[:-1][values[:-1] < values[1:]]


@np.errstate(over="ignore")
def _are_close(low: Array, high: Array, noise: float) -> np.ndarray:
    """Whole numbers that differ are never close."""
    return np.asarray(high - low <= np.minimum(noise * np.abs(high), 0.5))
