"""Pairs up two lists of masses in order: the north-west corner rule."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from rkhs_fast.engine.loops import compiled
from rkhs_fast.samples import Array

Indices = NDArray[np.int64]


def match_in_order(
    first: Array, second: Array, groups: tuple[Indices, Indices] | None = None
) -> tuple[Indices, Indices, Array]:
    """Return pieces (position in first, position in second, mass).

    With `groups`, two ascending lists of labels, mass is matched only within a label. What
    finds no partner is dropped.
    """
    if groups is None:
        groups = np.zeros(len(first), np.int64), np.zeros(len(second), np.int64)
    positions = np.empty((2, len(first) + len(second)), np.int64)
    masses = np.empty(positions.shape[1])
    count = _match(first.copy(), second.copy(), *groups, positions, masses)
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
    while i < len(first) and j < len(second):
        if first[i] <= 0 or first_groups[i] < second_groups[j]:
            i += 1
        elif second[j] <= 0 or second_groups[j] < first_groups[i]:
            j += 1
        else:
            mass = min(first[i], second[j])
            positions[0, count], positions[1, count], masses[count] = i, j, mass
            first[i] -= mass
            second[j] -= mass
            count += 1
    return count
