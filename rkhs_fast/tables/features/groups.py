"""One table split in two by the values of a column."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rkhs_fast.tables.features.categories import MISSING, find_categories, places_among
from rkhs_fast.tables.messages import InputError, counted, listing, option
from rkhs_fast.tables.table import Column, Table


def split_groups(
    table: Table, by: Column, chosen: Sequence[str]
) -> tuple[list[Table], list[tuple[str, ...]]]:
    """Return the rows of the two `chosen` groups or, with no choice, of the only two there are.

    Also return the spellings that were taken as one group.
    """
    chosen = [str(name).strip() for name in chosen]
    labels, _, merged = find_categories([by], named=chosen)
    if any(len({text.strip() for text in texts} & set(chosen)) > 1 for texts in merged):
        labels, _, merged = find_categories([by], named=chosen, exact=True)
    known = [label for label in labels if label != MISSING]
    found = f"column {by.name!r} of {table.source} has {counted(len(known), 'group')}"
    found += f": {listing(known)}" if known else ""
    if chosen:
        wanted = places_among(labels, Column.of_words("", chosen, np.arange(len(chosen)))).tolist()
        if -1 in wanted:
            raise InputError(f"there is no group {chosen[wanted.index(-1)]!r}; {found}")
        if len(wanted) != 2 or wanted[0] == wanted[1]:
            raise InputError(f"{option('groups')} takes two different values; {found}")
    else:
        wanted = list(map(labels.index, known[:3]))
        if len(wanted) != 2:
            advice = f"Pick two with {option('groups')}" if known[2:] else "The test needs two"
            raise InputError(f"{found}. {advice}")
    places = places_among(labels, by)
    return [replace(table.take(places == at), group=labels[at]) for at in wanted], merged
