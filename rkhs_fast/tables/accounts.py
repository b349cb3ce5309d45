"""The account of rows, columns and kernels that every job's report gives."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from rkhs_fast.inference.result import TestResult
from rkhs_fast.tables.messages import counted, listing
from rkhs_fast.tables.samples import Samples
from rkhs_fast.tables.table import Table

SCALINGS = {"spread": "each column divided by its spread", "none": "none (the data's own units)"}
_MERGES_LISTED = 3


def column_fields(samples: Samples) -> dict[str, Any]:
    return {
        "columns": [*samples.schema.names, *samples.alone],
        "categories": {f.name: list(f.categories) for f in samples.schema.features if f.categories},
        "ignored_columns": list(samples.ignored),
        "ignored_reasons": dict(samples.ignored),
        "merged_spellings": {name: list(map(list, each)) for name, each in samples.merged.items()},
    }


def rows_used(table: Table, dropped: int, missing: str = "numbers") -> str:
    loss = f" ({dropped:,} more dropped for missing {missing})" if dropped else ""
    return f"{table.title}, {counted(len(table), 'row')}{loss}"


def column_lines(samples: Samples) -> Iterator[str]:
    categories = [feature.name for feature in samples.schema.features if feature.categories]
    detail = f", with categories in {listing(categories)}" if categories else ""
    yield f"Columns:  {len(samples.schema.features):,}{detail}"
    for name, merges in samples.merged.items():
        shown = "; ".join(listing(spellings, 4) for spellings in merges[:_MERGES_LISTED])
        more = f"; and {len(merges) - _MERGES_LISTED:,} more" * (len(merges) > _MERGES_LISTED)
        yield f"Merged:   in {name!r}, {shown}{more}"


def omissions(samples: Samples) -> Iterator[str]:
    for reason in dict.fromkeys(samples.ignored.values()):
        names = [name for name, why in samples.ignored.items() if why == reason]
        yield f"Left out: {listing(names)} ({reason})"


def caveats(result: TestResult) -> Iterator[str]:
    if result.approximate:
        yield f"Rank:     {result.rank}; the statistic is approximate, and the level exact"
    if result.blind_spot:
        yield f"Blind:    this test cannot detect {result.blind_spot}"
