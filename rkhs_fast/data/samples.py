"""Samples and weights as checked arrays."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Hashable
from decimal import Decimal
from fractions import Fraction
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import numpy.ma  # NumPy would import these two in the middle of a call, where Ctrl-C can break them
import numpy.random
from numpy.typing import NDArray

from rkhs_fast.aliases import Array, Data
from rkhs_fast.data.rounding import conversion_error, reaches_inexact_integers, wide_columns
from rkhs_fast.runtime.containers import column_names, on_host
from rkhs_fast.runtime.memory import panels, require_memory

ROUNDING = 4 * float(np.finfo(np.float64).eps)
"""A few roundings: the relative difference below which two results count as equal."""
_LARGEST = 1e300  # differences and short sums of such values stay finite


type _Wide = dict[int, list[NDArray[Any]]]
"""Each sample's original values, for the columns that float64 may not hold."""


class Columns(NamedTuple):
    """The columns that further input must have, and the argument that fixed them.

    `rounding` is how far the conversion to float64 may have moved a point.
    """

    argument: str
    shape: tuple[int, ...]
    names: tuple[Hashable, ...] | None
    rounding: float = 0.0


def as_samples(
    *, in_place: bool = False, exact: bool = False, **samples: Data
) -> tuple[list[Array], Columns]:
    """Check samples that must share their columns; the keywords name them in errors.

    `exact` is for a result that depends on which values are equal.
    """
    tables = [each for each in samples.values() if column_names(each) is not None]
    if len(tables) > 1:
        cells = sum(len(table) * len(column_names(table) or ()) for table in tables)
        _require_room_for((cells,), " and ".join(samples))
    arrays, columns = [], None
    wide: _Wide = {}
    for argument, data in samples.items():
        points, found = _read(data, argument, columns, in_place, wide)
        if columns is None or columns.names is None:
            columns = found
        arrays.append(points)
    assert columns is not None
    return arrays, _with_rounding(columns, wide, " and ".join(samples), exact)


def as_points(
    data: Data, argument: str, like: Columns | None = None, *, in_place: bool = False
) -> tuple[Array, Columns]:
    """Return `data` as finite, C-ordered float64 rows, with its columns in the order of `like`.

    An array that already has that form is not copied. With `in_place`, no array of real numbers
    is: it keeps its dtype and layout, for `rows.stacked` to convert if there is room.
    """
    wide: _Wide = {}
    points, columns = _read(data, argument, like, in_place, wide)
    return points, _with_rounding(columns, wide, argument)


def as_new_points(data: Data, argument: str, like: Columns | None = None) -> Array:
    """`as_points` in place, for rows at which a function is evaluated.

    The rows that it was built from set the scale, so these may lie as close together as they like.
    """
    return _read(data, argument, like, True, {})[0]


def _read(
    data: Data, argument: str, like: Columns | None, in_place: bool, wide: _Wide
) -> tuple[Array, Columns]:
    names = column_names(data)
    if names is None:
        points = values = _matrix(data, argument)
        if not in_place or values.dtype.kind not in "biuf":
            points = _to_float(values, argument, None)
        for position, column in wide_columns(values).items():
            wide.setdefault(position, []).append(column)
    else:
        wanted = names if like is None or like.names is None else like.names
        if like is not None and wanted != names:
            _require_same_names(names, argument, wanted, like.argument)
        points, names = _table_matrix(data, argument, names, wanted, wide), wanted
    if points.size == 0:
        raise ValueError(f"{argument} is empty: its shape is {points.shape}")
    if like is not None and points.shape[1] != like.shape[1]:
        raise ValueError(
            f"{like.argument} has shape {like.shape} but {argument} has shape {points.shape}: "
            "rows are points, so the numbers of columns must be equal"
        )
    _require_finite(points, argument, names)
    return points, Columns(argument, points.shape, names)


def _with_rounding(columns: Columns, wide: _Wide, arguments: str, exact: bool = False) -> Columns:
    errors = [
        conversion_error(
            parts,
            f"column {columns.names[at] if columns.names else at!r} of {arguments}",
            exact=exact,
        )
        for at, parts in wide.items()
    ]
    return columns._replace(rounding=sum(errors)) if errors else columns


def as_weights(weights: Data, count: int, argument: str) -> Array:
    """Return one non-negative weight a row, the largest near 1. None means equal weights.

    The rescaling rounds nothing, so that whole-number weights can cancel exactly.
    """
    values = checked_weights(weights, count, argument)
    if values.min() == values.max():
        return np.ones(count)
    return np.asarray(np.ldexp(values, -np.frexp(values.max())[1]))


def checked_weights(weights: Data, count: int, argument: str) -> Array:
    """Return one non-negative weight a row, as given. None means 1, and one number serves all."""
    if weights is None:
        return np.ones(count)
    if isinstance(weights, Real):
        weights = np.full(count, weights)
    matrix, _ = as_points(weights, argument)
    if matrix.shape != (count, 1):
        raise ValueError(
            f"{argument} has shape {np.shape(weights)}, but needs one weight for each of "
            f"{count} rows"
        )
    values = matrix[:, 0]
    if values.min() < 0:
        row = int(np.argmax(values < 0))
        raise ValueError(f"{argument} has a negative weight, {values[row]}, at row {row}")
    if values.max() == 0:
        raise ValueError(f"{argument} are all zero")
    return values


def require_two_rows(purpose: str, **samples: Array) -> None:
    """Refuse a sample that holds no pair of rows."""
    for argument, points in samples.items():
        if len(points) < 2:
            raise ValueError(f"{argument} has 1 row, but {purpose} needs 2 or more in each sample")


def _require_same_names(
    names: tuple[Hashable, ...], argument: str, wanted: tuple[Hashable, ...], other: str
) -> None:
    lacking = [name for name in wanted if name not in names]
    extra = [name for name in names if name not in wanted]
    if lacking or extra:
        raise ValueError(
            f"tables are matched by column name, but only {other} has {lacking} "
            f"and only {argument} has {extra}"
        )


def _table_matrix(
    table: Data,
    argument: str,
    names: tuple[Hashable, ...],
    wanted: tuple[Hashable, ...],
    wide: _Wide,
) -> Array:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"{argument} has more than one column named {repeated[0]!r}")
    _require_room_for((len(table), len(wanted)), argument)
    points = np.empty((len(table), len(wanted)))
    for index, name in enumerate(wanted):
        values = np.asarray(table[name])[:, None]
        points[:, index] = _to_float(values, argument, (name,))[:, 0]
        for column in wide_columns(values).values():
            wide.setdefault(index, []).append(column)
    return points


def _matrix(data: Data, argument: str) -> NDArray[Any]:
    """The cells in two dimensions, with no digit lost yet."""
    data = on_host(data, argument)
    if hasattr(type(data), "__cuda_array_interface__") and not hasattr(type(data), "__array__"):
        raise TypeError(
            f"{argument} lies on a GPU, and cannot copy itself: pass cupy.asarray of it"
        )
    if hasattr(type(data), "toarray"):
        _require_room_for(data.shape, argument)
        data = data.toarray()
    try:
        values = np.asarray(data)
    except ValueError as error:
        raise ValueError(f"{argument} has rows of different lengths: {error}") from None
    if values.dtype.kind in "US" and not isinstance(data, np.ndarray):
        values = np.asarray(data, dtype=object)  # one string turned the numbers to text too
    elif isinstance(data, list | tuple) and values.dtype == np.float64 and values.size:
        if reaches_inexact_integers(values):
            values = np.asarray(data, dtype=object)  # one float rounded the integers too
    elif values.dtype.kind == "V" and np.can_cast(values.dtype, np.float32):
        values = values.astype(np.float32)  # bfloat16 and its like
    if values.ndim not in (1, 2):
        raise ValueError(
            f"{argument} must have 1 or 2 dimensions (rows are points), "
            f"but it is a {type(data).__name__} of shape {values.shape}"
        )
    if values.ndim == 1:
        values = values[:, None]
    if type(data) is not np.ndarray and (masked := _masked_cells(data)) is not None:
        row, column = np.argwhere(masked.reshape(values.shape))[0]
        raise ValueError(f"{argument} has a masked value at {_cell(row, column, None)}")
    return values


def _require_room_for(shape: tuple[int, ...], argument: str) -> None:
    purpose = f"holding {argument} as a dense float64 matrix"
    require_memory(8 * math.prod(shape), purpose, "use fewer rows or columns")


def _masked_cells(data: Data) -> NDArray[np.bool_] | None:
    if isinstance(data, list | tuple) and any(hasattr(row, "_mask") for row in data):
        data = np.ma.asarray(data)
    is_masked = isinstance(data, np.ma.MaskedArray) and data.mask.any()
    return np.asarray(data.mask) if is_masked else None


def _to_float(values: NDArray[Any], argument: str, names: tuple[Hashable, ...] | None) -> Array:
    if values.dtype.kind not in "biuf":
        has_imaginary = values.dtype.kind == "c" and values.imag.any()
        for (row, column), cell in np.ndenumerate(values):
            if has_imaginary and cell.imag == 0:
                continue
            if values.dtype.kind != "O" or not isinstance(cell, Real | Decimal | np.bool_):
                shown, advice = cell, ""
                if isinstance(cell, str):
                    shown, advice = str(cell), ". To compare tables that hold text, use rk.compare"
                raise TypeError(
                    f"{argument} must hold real numbers, but has {shown!r} "
                    f"at {_cell(row, column, names)}{advice}"
                )
            if (
                isinstance(cell, int | Fraction) and not -_LARGEST <= cell <= _LARGEST
            ):  # float() would overflow
                raise _out_of_range(argument, "a huge number", _cell(row, column, names))
    if values.dtype != np.float64 or not values.flags.c_contiguous:
        _require_room_for(values.shape, argument)
        with np.errstate(over="ignore"):  # reported as an infinity
            return np.ascontiguousarray(values, np.float64)
    return values if values.flags.aligned else values.copy()


def _require_finite(points: Array, argument: str, names: tuple[Hashable, ...] | None) -> None:
    # The extremes reveal any NaN or infinity without a temporary as large as the data.
    if float(points.min()) >= -_LARGEST and float(points.max()) <= _LARGEST:
        return
    for rows in panels(*points.shape):
        faults = np.argwhere(~(np.abs(points[rows]) <= np.float64(_LARGEST)))
        if not len(faults):
            continue
        row, column = faults[0] + (rows.start, 0)
        value = "NaN" if np.isnan(points[row, column]) else points[row, column]
        raise _out_of_range(argument, value, _cell(row, column, names))


def _out_of_range(argument: str, value: object, cell: str) -> ValueError:
    return ValueError(
        f"{argument} has {value} at {cell}; "
        f"values must be numbers between -{_LARGEST} and {_LARGEST}"
    )


def _cell(row: int, column: int, names: tuple[Hashable, ...] | None) -> str:
    return f"row {row}, column {column if names is None else repr(names[column])}"
