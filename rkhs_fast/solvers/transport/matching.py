"""Pairs up two lists of masses in order: the north-west corner rule."""

from __future__ import annotations

import numpy as np

from rkhs_fast.aliases import Array, Indices
from rkhs_fast.engine.loops import compiled


def match_in_order(
    first: Array, second: Array, groups: tuple[Indices, Indices] | None = None
) -> tuple[Indices, Indices, Array]:
    """Return pieces (position in first, position in second, mass).

    With `groups`, two ascending lists of labels, mass is matched only within a label. Totals
    may differ by a rounding: the excess goes to the last partner, since even that little mass
    counts if it is far enough away.
    """
    if groups is None:
        groups = np.zeros(len(first), np.int64), np.zeros(len(second), np.int64)
    positions = np.empty((2, len(first) + len(second)), np.int64)
    masses = np.empty(positions.shape[1])
    count = _match(first.copy(), second.copy(), groups[0], groups[1], positions, masses)
    return positions[0, :count], positions[1, :count], masses[:count]


@compiled("int64(f8[::1], f8[::1], i8[::1], i8[::1], i8[:, ::1], f8[::1])")
def _match(
    first: Array,
    second: Array,
    first_groups: Indices,
    second_groups: Indices,
    positions: Indices,
    masses: Array,
) -> int:
    i = j = count = 0
    end = np.iinfo(np.int64).max
    while i < len(first) or j < len(second):
        first_group = first_groups[i] if i < len(first) else end
        second_group = second_groups[j] if j < len(second) else end
        if first_group < end and first[i] <= 0:
            i += 1
        elif second_group < end and second[j] <= 0:
            j += 1
        elif first_group == second_group:
            mass = min(first[i], second[j])
            positions[0, count], positions[1, count], masses[count] = i, j, mass
            first[i] -= mass
            second[j] -= mass
            count += 1
        else:
            side, at, left = (0, i, first) if first_group < second_group else (1, j, second)
            if count and first_groups[positions[0, count - 1]] == min(first_group, second_group):
                positions[side, count], masses[count] = at, left[at]
                positions[1 - side, count] = positions[1 - side, count - 1]
                count += 1
            left[at] = 0
    return count
