"""Which columns of a new file are the ones that a model was trained on."""

from __future__ import annotations

import warnings
from dataclasses import replace

import numpy as np

from rkhs_fast.tables.cells import fold, is_missing
from rkhs_fast.tables.features.categories import MISSING
from rkhs_fast.tables.features.faults import refuse_unread_numbers
from rkhs_fast.tables.features.matching import shown_names
from rkhs_fast.tables.features.schema import Feature
from rkhs_fast.tables.messages import InputError, counted, listing
from rkhs_fast.tables.modelling.encoding import Encoding
from rkhs_fast.tables.reading import read_tables
from rkhs_fast.tables.reading.svmlight import with_indices
from rkhs_fast.tables.table import Column, ReadOptions, Table


def read_for(encoding: Encoding, path: str, how: ReadOptions) -> Table:
    """Read a file. The model's names and categories correct a wrong guess about its header."""
    how = how._replace(verbatim=_labelled_columns(encoding))
    (table,) = read_tables([path], [how])
    if how.header is not None or table.sparse:
        return table
    first = [column.name if table.named else column.text(0) for column in table.columns]
    names = set(map(fold, encoding.schema.names)) if encoding.layout == "names" else set()
    if names and names <= set(map(fold, first)):
        is_header = True
    else:
        known = {_loose_key(text) for f in encoding.schema.features for text in f.categories}
        is_data = names.isdisjoint(map(fold, first)) and not (known - {MISSING}).isdisjoint(
            map(_loose_key, first)
        )
        is_header = table.named and not is_data
    if is_header == table.named:
        return table
    return read_tables([path], [how._replace(header=is_header)])[0]


def _labelled_columns(encoding: Encoding) -> tuple[str, ...]:
    """The names of the columns that may hold labels, and their numbers in a file without names."""
    names = [feature.name for feature in encoding.schema.features if feature.categories]
    if encoding.target is not None and encoding.target[1:] == (0, 1):  # classes are not scaled
        names.append(encoding.target.name)
    places = (at for each in _layouts(encoding) for at, name in enumerate(each, 1) if name in names)
    return (*names, *map(str, places))


def align(encoding: Encoding, table: Table, drop: bool) -> Table:
    """The features under the model's names, followed by the target if the file has it."""
    if table.sparse:
        table = _by_index(encoding, table, drop)
    elif table.named and (encoding.layout == "names" or _has_numbered_names(encoding, table)):
        table = _renamed(table, shown_names(table))
    else:
        table = _renamed(table, _names_by_position(encoding, table))
    names = encoding.schema.names
    found = {table.find(name): name for name in sorted(names, key=lambda n: _is_exact(table, n))}
    if lacking := sorted(set(names) - set(found.values())):
        raise InputError(
            f"{table.source} has no column {listing(lacking)}, only one in another case "
            "that the model needs too"
        )
    if encoding.target is not None:
        spare = [column for column in table.called(encoding.target.name) if column not in found]
        if len(spare) == 1:
            found[spare[0]] = encoding.target.name
    columns = {name: replace(column, name=name) for column, name in found.items()}
    if encoding.version == 1:
        known = {feature.name: feature.categories for feature in encoding.schema.features}
        columns = {name: _as_in_version_1(c, known.get(name, ())) for name, c in columns.items()}
    table = replace(table, columns=list(columns.values()))
    for feature in encoding.schema.features:
        if not feature.categories:
            _require_numbers(feature, table)
    return table


def _require_numbers(feature: Feature, table: Table) -> None:
    column = table.find(feature.name)
    if (length := len(column.parts) or 1) != feature.length and not column.is_empty:
        raise InputError(
            f"column {feature.name!r} of {table.source} has {counted(length, 'value')} in a cell, "
            f"but the model takes {feature.length}"
        )
    refuse_unread_numbers(feature, [table], signs=True)


def _as_in_version_1(column: Column, categories: tuple[str, ...]) -> Column:
    """Those models never saw how a number was spelled, nor the case of a symbol such as mW."""
    column = replace(column, written=None)
    if not categories:
        return column
    known, (texts, codes) = {_loose_key(text): text for text in categories}, column.distinct_texts
    return Column.of_words(column.name, [known.get(_loose_key(t), t) for t in texts], codes)


def _loose_key(text: str) -> str:
    return MISSING if is_missing(text) else fold(text).removesuffix(".")


def _is_exact(table: Table, name: str) -> bool:
    return table.find(name).name == name


def _has_numbered_names(encoding: Encoding, table: Table) -> bool:
    """Whether its header uses the model's own numbers, rather than pandas' count from 0."""
    names = {column.name for column in table.columns}
    return set(encoding.schema.names) <= names <= set(encoding.columns)


def _renamed(table: Table, names: list[str]) -> Table:
    pairs = zip(table.columns, names, strict=True)
    return replace(table, columns=[replace(column, name=name) for column, name in pairs])


def _layouts(encoding: Encoding) -> set[tuple[str, ...]]:
    """All of the training file's columns or only those used, with or without the target."""
    target = {encoding.target.name} if encoding.target else set()
    every, used = set(encoding.columns), set(encoding.schema.names)
    return {
        tuple(name for name in encoding.columns if name in kept)
        for kept in (every, every - target, used | target, used)
    }


def _names_by_position(encoding: Encoding, table: Table) -> list[str]:
    layouts = _layouts(encoding)
    fitting = [names for names in layouts if len(names) == len(table.columns)]
    if len(fitting) == 1:
        return list(fitting[0])
    problem = f"columns match by position here, and {table.source} has {len(table.columns)}"
    if fitting:
        raise InputError(
            f"{problem}, which may or may not include the target. "
            f"Add a header that names {listing(encoding.schema.names)}"
        )
    widths = " or ".join(map(str, sorted(set(map(len, layouts)))))
    raise InputError(f"{problem}, but the model takes {widths}")


def _by_index(encoding: Encoding, table: Table, drop: bool) -> Table:
    is_indexed = encoding.layout == "svmlight"
    if not is_indexed and (encoding.target or encoding.layout == "names"):
        raise InputError(f"{table.source} is svmlight, but the model was fitted to another format")
    indices = encoding.columns[1:] if is_indexed else _guessed_indices(len(encoding.columns), table)
    known, outside = set(indices), np.zeros(len(table), bool)
    for column in table.columns[1:]:
        if column.name not in known:
            outside |= column.numbers != 0
            if outside.all() or (outside.any() and not drop):
                raise InputError(
                    f"{table.place(int((column.numbers != 0).argmax()), column)}: the model "
                    f"knows only the indices {indices[0]} to {indices[-1]}"
                    + ("" if outside.all() else ". The command's --drop-missing skips such rows")
                )
    table = with_indices(table.take(~outside), indices)
    return table if is_indexed else _renamed(table, ["label", *encoding.columns])


def _guessed_indices(width: int, table: Table) -> list[str]:
    """A model that was saved from Python has a width, but no index base."""
    base = 0 if table.called("0") else 1
    if base and not table.called(str(width)):
        warnings.warn(
            f"took index 1 of {table.source} as the first of {counted(width, 'column')}",
            stacklevel=2,
        )
    return [str(index) for index in range(base, base + width)]
