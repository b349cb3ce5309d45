"""Whatever a Python user calls a table: frames, series, arrays, lists, dicts and paths."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rkhs_fast.runtime.containers import on_host
from rkhs_fast.runtime.loading import importing
from rkhs_fast.runtime.memory import require_memory
from rkhs_fast.tables.arrays import column_of, columns_of
from rkhs_fast.tables.messages import InputError
from rkhs_fast.tables.reading import read_tables
from rkhs_fast.tables.table import Column, ReadOptions, Table

with importing():
    import narwhals.stable.v2 as nw


def as_tables(
    sources: Sequence[Any], names: Sequence[str], verbatim: Sequence[str] = ()
) -> list[Table]:
    """Turn each source into a table. Columns of float64 are not copied.

    Args:
        sources: Frames, series, dicts of columns, arrays, lists or paths.
        names: What messages call each source that is not a file.
        verbatim: The columns of a file whose numbers must keep their spelling.
    """
    paths = [os.fspath(source) for source in sources if is_path(source)]
    files = iter(read_tables(paths, [ReadOptions(verbatim=tuple(verbatim))] * len(paths)))
    tables = [
        next(files) if is_path(source) else _in_memory(source, name)
        for source, name in zip(sources, names, strict=True)
    ]
    if all(map(nw.dependencies.is_into_series, sources)):  # their names need not agree
        name = tables[0].columns[0].name
        return [replace(each, columns=[replace(each.columns[0], name=name)]) for each in tables]
    return tables


def is_path(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)


def _in_memory(source: Any, name: str) -> Table:
    data = _wrapped(source)
    if isinstance(data, nw.LazyFrame):
        data = data.collect()
    if isinstance(data, nw.DataFrame):
        columns = _of_frame(data)
        named = any(label != at for at, label in enumerate[Any](data.columns))
    elif isinstance(data, nw.Series):
        named = data.name not in (None, "")
        columns = [_of_series(str(data.name) if named else "0", data)]
    elif isinstance(data, Mapping):
        columns, named = [_of_values(str(key), data[key], name) for key in data], True
    elif isinstance(data, list | tuple) and data and isinstance(data[0], Mapping):
        keys = dict.fromkeys(key for record in data for key in record)
        return _in_memory({key: [record.get(key) for record in data] for key in keys}, name)
    else:
        columns, named = _of_array(_array(data, name), name)
    lengths = {len(column.numbers) for column in columns}
    if len(lengths) > 1:
        raise InputError(f"{name} has columns of different lengths: {sorted(lengths)}")
    if not any(lengths):
        raise InputError(f"{name} has no rows of data")
    return Table(name, columns, np.arange(lengths.pop()), named, is_file=False)


def _wrapped(source: Any) -> Any:
    if nw.dependencies.is_pandas_index(source):
        source = source.to_series()
    elif (pd := nw.dependencies.get_pandas()) and isinstance(source, pd.Categorical):
        source = pd.Series(source)
    elif pa := nw.dependencies.get_pyarrow():
        if isinstance(source, pa.RecordBatch | pa.RecordBatchReader):
            source = pa.table(source)
        elif isinstance(source, pa.Array):
            source = pa.chunked_array([source])
    return nw.from_native(source, allow_series=True, pass_through=True)


def _of_frame(frame: nw.DataFrame[Any]) -> list[Column]:
    names = list(map(str, frame.columns))
    native = frame.to_native()
    if not (frame.implementation.is_pandas() and set(native.dtypes) == {np.dtype(float)}):
        return list(map(_of_series, names, map(frame.get_column, frame.columns)))
    arrays = [series.to_numpy() for _, series in native.items()]
    # A frame may wrap a row-major array, which is slow to check column by column.
    if len({id(each.base) for each in arrays}) == 1 and not arrays[0].flags.contiguous:
        return columns_of(names, native.to_numpy())
    return list(map(column_of, names, arrays))


def _of_series(name: str, series: nw.Series[Any]) -> Column:
    dtype = series.dtype
    if isinstance(dtype, nw.Datetime) and dtype.time_zone:
        series = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    if dtype.is_integer() and series.null_count():  # NumPy would round them all to floats
        values = np.ma.array(series.fill_null(0).to_numpy(), mask=series.is_null().to_numpy())
        return column_of(name, values)
    if dtype == nw.Categorical or dtype == nw.Enum:
        return replace(column_of(name, _objects(series.to_list())), kind="categories")
    is_plain = dtype.is_integer() or dtype.is_float() or dtype.is_temporal() or dtype == nw.Boolean
    if (is_plain and dtype != nw.Time) or dtype == nw.List or dtype == nw.Array:
        return column_of(name, series.to_numpy())
    return column_of(name, _objects(series.to_list()))


def _of_values(key: str, values: Any, name: str) -> Column:
    if isinstance(series := _wrapped(values), nw.Series):
        return _of_series(key, series)
    return column_of(key, _array(values, f"column {key!r} of {name}"))


def _of_array(array: NDArray[Any], name: str) -> tuple[list[Column], bool]:
    """The columns, and whether they have names."""
    if array.ndim > (1 if array.dtype.names else 2):
        raise InputError(f"{name} has shape {array.shape}, but a table has 1 or 2 dimensions")
    if array.dtype.names:
        return [column_of(field, array[field]) for field in array.dtype.names], True
    matrix = array if array.ndim == 2 else array[:, None]
    return columns_of(list(map(str, range(matrix.shape[1]))), matrix), False


def _array(data: Any, name: str) -> NDArray[Any]:
    if isinstance(data, list | tuple):
        try:
            return np.array(data, object) if _is_mixed(data) else np.asarray(data)
        except ValueError:  # rows of different lengths
            return _objects(data)
    if hasattr(type(data), "toarray"):
        purpose = f"holding {name} as a dense table"
        require_memory(8 * data.shape[0] * data.shape[1], purpose, "use fewer rows or columns")
        data = data.toarray()
    array = data if isinstance(data, np.ma.MaskedArray) else np.asarray(on_host(data, name))
    if array.ndim == 0:
        raise TypeError(f"{name} must be a table, an array or a path, not {type(data).__name__}")
    return array


def _is_mixed(rows: Sequence[Any]) -> bool:
    """Whether one type for all cells would turn numbers to text, or round long integers."""
    array = np.asarray(rows)
    return array.dtype.kind in "US" or (array.dtype == float and bool((abs(array) >= 2**53).any()))


def _objects(cells: Sequence[Any]) -> NDArray[Any]:
    return np.fromiter(cells, object, len(cells))
