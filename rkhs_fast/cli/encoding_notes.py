"""What the encoding did to a table's cells, as JSON fields or as lines for people."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from rkhs_fast.tables.features.schema import MOST_INDICATORS
from rkhs_fast.tables.messages import counted, listing
from rkhs_fast.tables.samples import Samples


def encoding_fields(samples: Samples) -> dict[str, Any]:
    features = samples.schema.features
    return {
        "filled": {
            feature.name: sum(int(feature.gaps(table).sum()) for table in samples.tables)
            for feature in features
            if feature.has_gaps
        },
        "capped": [feature.name for feature in features if feature.common],
        "merged": samples.merged,
    }


def encoding_lines(samples: Samples) -> Iterator[str]:
    filled, capped, merged = encoding_fields(samples).values()
    if filled:
        cells = counted(sum(filled.values()), "cell")
        yield f"Filled:   {cells} without a number in {listing(list(filled))}, by the median"
    if capped:
        yield f"Capped:   {listing(capped)}, to the {MOST_INDICATORS} commonest categories"
    for name, groups in merged.items():
        shown = "; ".join(listing(spellings, 4) for spellings in groups[:3])
        yield f"Merged:   in {name!r}, {shown}" + "; ..." * (len(groups) > 3)
