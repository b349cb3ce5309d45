"""One table split in two by the values of a column."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from rkhs_fast.tables.cells import number_text
from rkhs_fast.tables.features.schema import MISSING, category_key, spellings
from rkhs_fast.tables.messages import InputError, counted, listing
from rkhs_fast.tables.table import Column, Table


def split_groups(
    table: Table, by: Column, chosen: Sequence[str], drop_missing: bool
) -> list[Table]:
    """Return the rows of the two `chosen` groups or, with no choice, of the only two there are."""
    labels = spellings([by])
    known = [label for key, label in labels.items() if key != MISSING]
    found = f"column {by.name!r} of {table.source} has {counted(len(known), 'group')}"
    found += f": {listing(known)}" if known else ""
    if chosen:
        keys = [_key_of(name) for name in chosen]
        if len(keys) != 2 or keys[0] == keys[1]:
            raise InputError(f"--groups takes two different values, as in --groups a,b; {found}")
        for name, key in zip(chosen, keys, strict=True):
            if key not in labels:
                raise InputError(f"there is no group {name!r}; {found}")
    else:
        keys = [key for key in labels if key != MISSING]
        if len(keys) != 2:
            advice = "Pick two with --groups a,b" if len(keys) > 2 else "The test needs two"
            raise InputError(f"{found}. {advice}")
        if MISSING in labels and not drop_missing:
            raise InputError(
                f"{table.place(int(by.missing.argmax()), by)}: the group is missing. "
                "Pass --drop-missing to drop such rows"
            )
    texts, codes = by.distinct_texts()
    return [
        replace(
            table.take(np.array([category_key(text) == key for text in texts])[codes]),
            group=labels[key],
        )
        for key in keys
    ]


def _key_of(name: str) -> str:
    """Cells keep their number but not its spelling, so "+1" and "1.0" name the same group."""
    with suppress(ValueError):
        name = name if "_" in name else number_text(float(name))
    return category_key(name)
