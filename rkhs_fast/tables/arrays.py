"""NumPy arrays of any type as columns. Frames and binary files both come through here."""

from __future__ import annotations

import datetime as dt
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from enum import Enum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rkhs_fast.data.rounding import reaches_inexact_integers
from rkhs_fast.tables.cells import CODE, decimal_mark, is_missing, number_reader, seconds_in
from rkhs_fast.tables.table import Column

_VECTORS = (list, tuple, np.ndarray)
_USUAL_LENGTH_SHARE = 0.9


def columns_of(names: Sequence[str], matrix: NDArray[Any]) -> list[Column]:
    """A matrix's columns. One pass over all of it is far quicker than one over each column."""
    if type(matrix) is np.ndarray and matrix.dtype == np.float64:
        with np.errstate(all="ignore"):
            if np.isfinite(matrix.sum()):
                return list(map(Column, names, matrix.T))
    return list(map(column_of, names, matrix.T))


def column_of(name: str, values: NDArray[Any]) -> Column:
    """A column with a cell for each row of `values`. A masked value is an empty cell."""
    kind = values.dtype.kind
    if values.ndim == 2 and values.shape[1] and kind in "biuf":
        parts = columns_of([name] * values.shape[1], values + 0.0 if kind != "f" else values)
        return replace(parts[0], parts=tuple(parts))
    if values.ndim > 1 or kind in "cV":
        return unusable(name, len(values))
    if kind == "b":
        codes = np.ma.filled(values.astype(np.int32), 2)
        return Column.of_words(name, ["false", "true", ""], codes)
    if kind in "mM":
        return _of_times(name, values)
    if kind not in "iuf":
        return _of_objects(name, values.tolist())
    column = Column.of_array(name, values)
    if kind == "f" or column.is_empty or not reaches_inexact_integers(values):
        return column
    return replace(column, kind="codes", written=as_written(name, values.tolist()))


def as_written(name: str, cells: Sequence[Any]) -> Column:
    """A column in which every cell is a word."""
    places = {cell: place for place, cell in enumerate(dict.fromkeys(cells))}
    codes = np.fromiter(map(places.__getitem__, cells), np.int32, len(cells))
    return Column.of_words(name, list(map(_text, places)), codes)


def _text(cell: Any) -> str:
    if isinstance(cell, bytes):
        return cell.decode(errors="backslashreplace")
    return "" if cell is None else cell.name if isinstance(cell, Enum) else str(cell)


def unusable(name: str, length: int) -> Column:
    """A column of records, or of lists that are no vectors."""
    return replace(Column.of_words(name, ["..."], np.zeros(length, np.int32)), kind="nested")


def _of_times(name: str, values: NDArray[Any]) -> Column:
    is_clock = values.dtype.kind == "M"
    spans = values - np.datetime64(0, "s") if is_clock else values
    seconds = np.ma.getdata(spans) / np.timedelta64(1, "s")
    column = Column.of_array(name, np.ma.array(seconds, mask=np.ma.getmask(values)))
    return replace(column, kind="clock" if is_clock else "duration")


def _of_objects(name: str, cells: list[Any]) -> Column:
    """Python objects are read as their text would be in a file."""
    types = set(map(type, cells))
    if any(issubclass(each, _VECTORS) for each in types):
        return _of_vectors(name, cells)
    if any(each.__hash__ is None for each in types):
        return unusable(name, len(cells))
    written = as_written(name, cells)
    if any(issubclass(each, dt.timedelta | dt.time) for each in types):
        return replace(written.with_words_read(seconds_in), kind="duration")
    column = written.with_words_read(number_reader(decimal_mark(written.words)))
    if column is written:
        return column
    are_codes = column.is_whole and any(map(re.compile(CODE).fullmatch, written.words))
    return replace(column, written=written, kind="codes" if are_codes else "")


def _of_vectors(name: str, cells: list[Any]) -> Column:
    lengths = np.array([len(cell) if isinstance(cell, _VECTORS) else 0 for cell in cells])
    ((length, count),) = Counter(lengths[lengths > 0].tolist()).most_common(1) or [(0, 0)]
    if not length or count < _USUAL_LENGTH_SHARE * np.count_nonzero(lengths):
        return unusable(name, len(cells))
    fits = lengths == length
    vectors = [_filled(cell) for cell, fit in zip(cells, fits, strict=True) if fit]
    try:
        stacked = np.array(vectors)
        if stacked.ndim != 2 or stacked.dtype.kind not in "biufO":
            return unusable(name, len(cells))
        matrix = np.full((len(cells), length), np.nan, _float_of(stacked))
        matrix[fits] = stacked
    except (TypeError, ValueError):
        return unusable(name, len(cells))
    odd = ~fits
    odd[odd] = [not is_missing(_text(cells[at])) for at in np.flatnonzero(odd)]
    parts = [part.with_word("another length", odd) for part in column_of(name, matrix).parts]
    return replace(parts[0], parts=tuple(parts))


def _filled(vector: Any) -> Any:
    if isinstance(vector, np.ma.MaskedArray):
        return np.ma.filled(vector.astype(_float_of(vector)), np.nan)
    return vector


def _float_of(values: NDArray[Any]) -> np.dtype[Any]:
    return values.dtype if values.dtype.kind == "f" else np.dtype(np.float64)
