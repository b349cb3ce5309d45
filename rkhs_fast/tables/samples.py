"""From tables to the samples that a job works on: which columns, which rows, which features."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from rkhs_fast.tables.features.groups import split_groups
from rkhs_fast.tables.features.indexes import without_counters
from rkhs_fast.tables.features.kinds import infer_schema
from rkhs_fast.tables.features.matching import match_columns
from rkhs_fast.tables.features.precision import with_shared_precision
from rkhs_fast.tables.features.schema import Schema
from rkhs_fast.tables.table import Table


@dataclass(frozen=True)
class Selection:
    """The user's choice of columns and rows."""

    columns: Sequence[str] = ()
    ignore: Sequence[str] = ()
    drop_missing: bool = False
    by: str | None = None
    groups: Sequence[str] = ()


@dataclass(frozen=True)
class Samples:
    """Tables whose every row the schema can encode, and an account of what was left out.

    Attributes:
        ignored: The reason for leaving out each column, by name.
        dropped: How many rows each table lost for a missing number.
        ungrouped: How many rows were in neither group.
        missing: For each column that cost rows, how many of each table's it lacked a number in.
    """

    tables: list[Table]
    schema: Schema
    ignored: dict[str, str]
    dropped: list[int]
    ungrouped: int
    missing: dict[str, list[int]] = field(default_factory=dict)


def prepare_samples(tables: Sequence[Table], selection: Selection) -> Samples:
    """Match the tables' columns, split one table by `selection.by`, and check every cell."""
    by = None if selection.by is None else tables[0].find(selection.by)
    matched, ignored = match_columns(tables, selection.columns, selection.ignore, target=by)
    if not selection.columns:
        matched = without_counters(matched, ignored)
    ungrouped = 0
    if by is not None:
        ignored[by.name] = "defines the groups"
        matched = split_groups(matched[0], by, selection.groups, selection.drop_missing)
        ungrouped = len(tables[0]) - sum(map(len, matched))
        if not selection.columns:
            matched = without_counters(matched, ignored)  # a count may restart in each group
    matched = with_shared_precision(matched)
    schema, ignored = infer_schema(matched, ignored, requested=bool(selection.columns))
    complete = [schema.complete_rows(table, selection.drop_missing) for table in matched]
    dropped = [len(before) - len(after) for before, after in zip(matched, complete, strict=True)]
    missing = {
        feature.name: counts
        for feature in (schema.features if any(dropped) else ())
        if any(counts := [int(np.isnan(feature.values(table)).sum()) for table in matched])
    }
    return Samples(complete, schema, ignored, dropped, ungrouped, missing)
