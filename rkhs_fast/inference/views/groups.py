"""Views of rows that fall into any number of groups: categories, or the cells of a grid."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from rkhs_fast.aliases import Array, Indices
from rkhs_fast.engine.loops import compiled
from rkhs_fast.inference.views import evidence
from rkhs_fast.inference.views.evidence import Labels

_BIN_BITS = 10  # `splits` never makes more bins
_MOST_SCANNED = 64
_PADDING = 8  # added to a group's size, so that pairs count alike in all small groups, as in an MMD


def group_evidence(groups: NDArray[np.uint64], labels: Labels) -> dict[str, Array]:
    """A chi-square over all groups, a scan of the largest, and a count of the rows not alone.

    The chi-square leaves out each row's pair with itself (Zelterman, 1987). Pearson's would fall
    when the larger sample repeats its rows.

    `groups` has a row for each way of grouping, of which the low 54 bits count. It is overwritten.
    """
    groups <<= np.uint64(_BIN_BITS)
    groups |= labels.bins
    keys = groups.ravel()
    keys.sort()
    squares = np.zeros(labels.members.shape[1])
    table = np.zeros((_MOST_SCANNED + 1, len(labels.members)), np.int32)
    _tally(keys, labels.members, labels.share, squares, table[1:], table[0])
    grouped, table = table[:1].T.astype(np.float32), table[1:][table[1:].any(axis=1)].T
    below, cells = np.r_[0, table.sum(axis=0, dtype=np.int64).cumsum()], np.arange(table.shape[1])
    running, ranges = labels.running_counts(table), np.column_stack([cells, cells + 1])
    is_mixed = 0 < grouped.sum(dtype=np.float64) < keys.size
    return {
        "all groups": evidence.of_squares(squares),
        "one group": labels.of_ranges(running, below, ranges),
        "any group": evidence.of_each(labels.gaps(grouped))[0] if is_mixed else labels.nothing(),
    }


@compiled("void(u8[::1], u1[:, ::1], f8, f8[::1], i4[:, ::1], i4[::1])")
def _tally(
    keys: Indices, members: Indices, share: float, squares: Array, table: Indices, grouped: Indices
) -> None:
    """Add up each split's chi-square. For each bin, count the rows in each of the largest groups,
    and in any group of two or more."""
    skew = np.float32(1 - 2 * share)
    bits, mask = np.uint64(_BIN_BITS), np.uint64((1 << _BIN_BITS) - 1)
    counts = np.zeros(len(squares), np.int32)
    starts, sizes = np.zeros(len(table), np.int64), np.zeros(len(table), np.int64)
    start = smallest = 0
    while start < len(keys):
        stop = start + 1
        while stop < len(keys) and keys[stop] >> bits == keys[start] >> bits:
            stop += 1
        size, run = stop - start, 0
        expected, weight = np.float32(size * share), np.float32(1 / (size + _PADDING))
        if size == 2:  # the usual group in a fine grid
            one, other = members[keys[start] & mask], members[keys[start + 1] & mask]
            grouped[keys[start] & mask] += 1
            grouped[keys[start + 1] & mask] += 1
            for split in range(len(counts)):
                gap = np.float32(np.int32(one[split] + other[split])) - expected
                squares[split] += gap * (gap - skew) * weight
        elif size > 2:  # a row alone says nothing
            for at in range(start, stop):
                run += 1
                if at + 1 == stop or keys[at + 1] != keys[at]:
                    is_member, count, run = members[keys[at] & mask], np.int32(run), 0
                    grouped[keys[at] & mask] += count
                    for split in range(len(counts)):
                        counts[split] += count * is_member[split]
            for split in range(len(counts)):
                gap = np.float32(counts[split]) - expected
                squares[split] += gap * (gap - skew) * weight
                counts[split] = 0
        if size > max(sizes[smallest], 3):
            starts[smallest], sizes[smallest] = start, size
            for other in range(len(sizes)):
                smallest = other if sizes[other] < sizes[smallest] else smallest
        start = stop
    for group in range(len(table)):
        for at in range(starts[group], starts[group] + sizes[group]):
            table[group, keys[at] & mask] += 1
