"""Which columns of several tables correspond."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from rkhs_fast.tables.features.identifiers import INDEX, is_named_index, is_saved_index
from rkhs_fast.tables.messages import InputError, counted, listing, option
from rkhs_fast.tables.reading.svmlight import with_indices
from rkhs_fast.tables.table import Column, Table


def match_columns(
    tables: Sequence[Table],
    wanted: Sequence[str] = (),
    unwanted: Sequence[str] = (),
    categorical: Sequence[str] = (),
    *,
    target: Column | None = None,
) -> tuple[list[Table], dict[str, str], list[tuple[int, Column]]]:
    """Return tables whose columns agree in name and order, why others are left out, and the
    columns that not all tables have, each with the position of its table.

    `target` is a column that has another role, and so is never a feature.
    """
    ignored: dict[str, str] = {}
    tables = _with_shared_indices(tables)
    if target is not None and any(target in tables[0].called(name) for name in wanted):
        raise InputError(f"{target.name!r} cannot be in {option('columns')}: it has another role")
    if _match_by_position(tables):
        tables = _with_borrowed_names(tables, ignored)
    for name in (*wanted, *unwanted, *categorical):
        if not any(table.called(name) for table in tables):
            tables[0].find(name)
    tables = [_candidates(table, wanted, unwanted, target, ignored) for table in tables]
    if not any(table.named for table in tables):
        _require_one_width(tables)
    matched, spare = _shared(tables)
    used = {column.name for column in matched[0].columns}
    return matched, {name: why for name, why in ignored.items() if name not in used}, spare


def shown_names(table: Table) -> list[str]:
    """The names of the columns, with a stand-in for each empty one."""
    return [column.name or f"(column {at})" for at, column in enumerate(table.columns, start=1)]


def _with_shared_indices(tables: Sequence[Table]) -> list[Table]:
    names = {column.name for table in tables if table.sparse for column in table.columns[1:]}
    ordered = sorted(names, key=int)
    return [with_indices(table, ordered) if table.sparse else table for table in tables]


def _match_by_position(tables: Sequence[Table]) -> bool:
    """A frame that keeps some of its default labels, in any order, still matches by them."""
    if len({(table.named, table.named or table.is_file) for table in tables}) == 1:
        return False
    names = {column.name for table in tables for column in table.columns}
    return any(t.is_file or len(t.columns) < len(names) for t in tables if not t.named)


def _with_borrowed_names(tables: Sequence[Table], ignored: dict[str, str]) -> list[Table]:
    """Match by position, since some table has no names."""
    if len({len(table.columns) for table in tables}) > 1 or any(table.sparse for table in tables):
        tables = [_candidates(table, (), (), None, ignored) for table in tables]
    if len({len(table.columns) for table in tables}) > 1:
        indexes = [c for table in tables for c in table.columns if is_named_index(c)]
        ignored.update({column.name: INDEX for column in indexes})
        tables = [replace(t, columns=[c for c in t.columns if c not in indexes]) for t in tables]
    _require_one_width(tables)
    model = next((table for table in tables if table.named), tables[0])
    return [
        table
        if table.named
        else replace(
            table,
            sparse=False,
            columns=[
                replace(column, name=named.name)
                for column, named in zip(table.columns, model.columns, strict=True)
            ],
        )
        for table in tables
    ]


def _require_one_width(tables: Sequence[Table]) -> None:
    if len({len(table.columns) for table in tables}) > 1:
        widths = (f"{table.source} has {counted(len(table.columns), 'column')}" for table in tables)
        raise InputError(f"without a header, columns match by position, but {' and '.join(widths)}")


def _candidates(
    table: Table,
    wanted: Sequence[str],
    unwanted: Sequence[str],
    target: Column | None,
    ignored: dict[str, str],
) -> Table:
    """The table's possible features, in the order of `wanted`. The rest go into `ignored`."""
    chosen = dict.fromkeys(table.find(name) for name in wanted if table.called(name))
    refused = {column for name in unwanted for column in table.called(name)}
    kept = {}
    for column, name in zip(table.columns, shown_names(table), strict=True):
        if column is target:
            continue
        if column in refused or (wanted and column not in chosen):
            ignored.setdefault(name, "not selected")
        elif table.sparse and column is table.columns[0] and not wanted:
            ignored[name] = "svmlight label"
        elif not wanted and is_saved_index(table, column):
            ignored[name] = INDEX
        else:
            kept[column] = column.renamed(name)
    return replace(table, columns=[kept[column] for column in chosen or kept if column in kept])


def _shared(tables: Sequence[Table]) -> tuple[list[Table], list[tuple[int, Column]]]:
    """The columns that all tables have, under the first table's names, and the others."""
    names = [c.name for c in tables[0].columns if all(t.called(c.name) for t in tables)]
    if not names and len(tables) > 1 and all(table.columns for table in tables):
        sides = (f"{t.source} has {listing([c.name for c in t.columns])}" for t in tables)
        raise InputError(f"columns match by name, and none is shared: {' and '.join(sides)}")
    found = [[table.find(name) for name in names] for table in tables]
    spare = []
    for position, (table, columns) in enumerate(zip(tables, map(set, found), strict=True)):
        if len(columns) < len(names):
            raise InputError(
                f"{tables[0].source} has columns whose names differ only in case, "
                f"but {table.source} has just one of them"
            )
        spare += [(position, column) for column in table.columns if column not in columns]
    return [
        replace(table, columns=[c.renamed(n) for c, n in zip(columns, names, strict=True)])
        for table, columns in zip(tables, found, strict=True)
    ], spare
