"""From tables to the samples that a job works on: which columns, which rows, which features."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from rkhs_fast.tables.features import faults
from rkhs_fast.tables.features.groups import split_groups
from rkhs_fast.tables.features.identifiers import INDEX, count_rows, without_counters
from rkhs_fast.tables.features.kinds import Kind, kind_of, why_left_out
from rkhs_fast.tables.features.matching import match_columns
from rkhs_fast.tables.features.precision import with_shared_precision
from rkhs_fast.tables.features.schema import Feature, Schema
from rkhs_fast.tables.messages import InputError, listing, option
from rkhs_fast.tables.table import Column, Mask, Table


@dataclass(frozen=True)
class Selection:
    """The user's choice of columns and rows."""

    columns: Sequence[str] = ()
    ignore: Sequence[str] = ()
    drop_missing: bool = False
    by: str | None = None
    groups: Sequence[str] = ()
    categorical: Sequence[str] = ()

    def __post_init__(self) -> None:
        """An array's columns may be named by their numbers."""
        for names in "columns", "ignore", "categorical":
            object.__setattr__(self, names, tuple(map(str, getattr(self, names))))

    @property
    def verbatim(self) -> tuple[str, ...]:
        """The columns whose numbers must keep their spelling when a file is read."""
        return (*self.categorical, *(() if self.by is None else [self.by]))


@dataclass(frozen=True)
class Samples:
    """Tables with matched columns, their schema, and an account of what was left out.

    Attributes:
        ignored: The reason for leaving out each column, by name.
        dropped: How many rows each table lost for a missing number.
        ungrouped: How many rows were in neither group.
        missing: For each column with gaps, how many rows of each table lack or lacked a number.
        alone: For each filled column that only one table has, the position of that table.
        merged: For each column, the spellings that were taken as one value.
    """

    tables: list[Table]
    schema: Schema
    ignored: dict[str, str]
    dropped: list[int]
    ungrouped: int
    missing: dict[str, list[int]] = field(default_factory=dict)
    alone: dict[str, int] = field(default_factory=dict)
    merged: dict[str, list[tuple[str, ...]]] = field(default_factory=dict)

    def complete(self) -> Samples:
        """The samples without the rows that lack a number."""
        patchy = [feature for feature in self.schema.features if feature.has_gaps]
        if not patchy:
            return self
        for feature in patchy:
            faults.refuse_unread_numbers(feature, self.tables, signs=True)
        return self.take([_complete_rows(table, patchy) for table in self.tables])

    def with_gaps_of_the_ignored(self) -> Samples:
        """An identifier or a clock with missing cells becomes a column of two categories."""
        matched = [list(table.columns) for table in self.tables]
        features, ignored = list(self.schema.features), dict(self.ignored)
        for at, name in enumerate(column.name for column in self.tables[0].columns):
            if ignored.get(name, "empty") == "empty":
                continue
            if any(columns[at].missing.any() for columns in matched):
                for columns in matched:
                    codes = columns[at].missing.astype(np.int32)
                    columns[at] = Column.of_words(name, ["(filled)", ""], codes)
                features.append(Feature.of_categories(name, [each[at] for each in matched])[0])
                ignored[name] += "; only its missing cells count"
        tables = [replace(t, columns=c) for t, c in zip(self.tables, matched, strict=True)]
        return replace(self, tables=tables, schema=Schema(tuple(features)), ignored=ignored)

    def take(self, rows: Sequence[Mask]) -> Samples:
        """These rows of each table. The others count as dropped, and add no category."""
        tables = [table.take(kept) for table, kept in zip(self.tables, rows, strict=True)]
        pairs = zip(self.dropped, self.tables, tables, strict=True)
        return replace(
            self,
            tables=tables,
            schema=Schema(tuple(feature.narrowed_to(tables) for feature in self.schema.features)),
            dropped=[earlier + len(before) - len(after) for earlier, before, after in pairs],
        )


def prepare_samples(
    tables: Sequence[Table], selection: Selection, *, target: Column | None = None
) -> Samples:
    """Match the tables' columns, split one table by `selection.by`, and decide what each holds.

    `target` is a column of the first table that is no feature.
    """
    by = None if selection.by is None else tables[0].find(selection.by)
    matched, ignored, spare = match_columns(
        tables, selection.columns, selection.ignore, selection.categorical, target=by or target
    )
    ungrouped, merged = 0, {}
    named = {c.name for name in selection.categorical for c in matched[0].called(name)}
    if not selection.columns:
        matched = without_counters(matched, ignored, named)
    if by is not None:
        ignored[by.name] = "defines the groups"
        matched, merged[by.name] = split_groups(matched[0], by, selection.groups)
        ungrouped = len(tables[0]) - sum(map(len, matched))
        if not selection.columns:
            matched = without_counters(matched, ignored, named)  # it may restart in each group
    matched = with_shared_precision(matched)
    features = []
    for columns in zip(*(table.columns for table in matched), strict=True):
        name = columns[0].name
        kind, reason = _decide(columns, bool(selection.columns), name in named)
        if reason and selection.columns:
            raise InputError(f"column {name!r} cannot be used: {reason}")
        if reason:
            ignored[name] = reason
        elif kind == "categories":
            feature, merged[name] = Feature.of_categories(name, columns, exact=name in named)
            features.append(feature)
        else:
            features.append(_numbers(columns, kind, matched))
    alone = _usable(spare, ignored, bool(selection.columns))
    if not features:
        reasons = [f"{name!r}: {reason}" for name, reason in ignored.items()]
        raise InputError(
            f"no column can be used ({'; '.join(reasons[:12]) or 'there is no other'})"
        )
    if not selection.drop_missing and by is None:
        for table in matched:
            faults.refuse_names_as_data(features, table)
    missing = {f.name: [int(f.gaps(t).sum()) for t in matched] for f in features if f.has_gaps}
    merged = {name: spellings for name, spellings in merged.items() if spellings}
    schema = Schema(tuple(features))
    return Samples(matched, schema, ignored, [0] * len(matched), ungrouped, missing, alone, merged)


def _decide(
    columns: Sequence[Column], requested: bool, categorical: bool = False
) -> tuple[Kind, str | None]:
    """What the columns hold, and any reason to leave them out."""
    filled = [column for column in columns if not column.is_empty]
    if not filled:
        return "numbers", "empty"
    if all(column.kind == "nested" for column in filled):
        return "numbers", "neither single values nor vectors of one length"
    if categorical and any(column.parts for column in filled):
        raise InputError(f"column {columns[0].name!r} holds vectors, which cannot be categories")
    if categorical:
        return "categories", None
    kind = kind_of(filled, requested=requested)
    return kind, None if requested else why_left_out(filled, kind)


def _numbers(columns: Sequence[Column], kind: Kind, tables: Sequence[Table]) -> Feature:
    length = max(len(column.parts) or 1 for column in columns)
    time = kind if kind == "duration" or kind == "clock" else ""
    feature = Feature(columns[0].name, length=length, time=time)
    if length == 1 and not any(column.is_patchy for column in columns):
        return feature
    # Between tables, another notation is a difference to be found.
    faults.refuse_unread_numbers(feature, tables, signs=len(tables) == 1)
    faults.refuse_units(feature, tables)
    return feature.narrowed_to(tables)


def _usable(
    spare: Sequence[tuple[int, Column]], ignored: dict[str, str], requested: bool
) -> dict[str, int]:
    """The spare columns that hold anything but a count of the rows. The rest are `ignored`."""
    alone = {}
    for position, column in spare:
        if column.is_empty or (not requested and count_rows([column], is_first=True)):
            ignored.setdefault(column.name, "empty" if column.is_empty else INDEX)
        else:
            alone[column.name] = position
    return alone


def _complete_rows(table: Table, patchy: Sequence[Feature]) -> Mask:
    gaps = {feature.name: feature.gaps(table) for feature in patchy}
    incomplete = np.logical_or.reduce(list(gaps.values()))
    if incomplete.all():
        worst = sorted((name for name in gaps if gaps[name].any()), key=lambda n: -gaps[n].sum())
        raise InputError(
            f"every row of {table.title} lacks a number in {listing(worst, 3)}. "
            f"Keep such rows, or leave out columns with {option('ignore')}"
        )
    return np.asarray(~incomplete)
