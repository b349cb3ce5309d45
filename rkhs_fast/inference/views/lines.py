"""Views of one number for each row: its values in cells, and the evidence in their counts."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from rkhs_fast.aliases import Array, Indices
from rkhs_fast.engine.loops import compiled
from rkhs_fast.inference.views import evidence
from rkhs_fast.inference.views.evidence import Labels

SAME = 2e-14
"""Numbers this close, relative to their size, differ only in how they were saved."""
MOST_CELLS = 256
_MOST_TIES, _LEAST_TIE = 24, 5
_LONGEST_STRAY_TAIL = 1024
_TAIL = 0.03


class Cut(NamedTuple):
    """Where a line is cut. Cell c holds the values from edges[c − 1] up to edges[c].

    Attributes:
        odd: Ranges of cells, as rows [first, stop], that stand out in the pooled rows: a value
            that repeats far more than its neighbours do, or a tail beyond a gap.
    """

    edges: Array
    odd: Indices

    @classmethod
    def of(cls, ordered: Array, *, is_sample: bool = False) -> Cut:
        """Quantiles that grow finer towards both ends, and a cell for each common value."""
        size = len(ordered)
        count = min(int(size**0.42) + 1, 96)
        tail = (2 ** np.arange(2, np.log2(size / count), 0.5)[:30]).astype(np.intp)
        places = np.concatenate([np.arange(1, count) * size // count, tail, size - tail])
        ties, is_odd = np.empty(_MOST_TIES), np.empty(_MOST_TIES, bool)
        found = _commonest(ordered, ties, is_odd)
        ties, is_odd = ties[:found], is_odd[:found]
        low, high = _stray_count(ordered), _stray_count(-ordered[: -8 * _LONGEST_STRAY_TAIL : -1])
        starts = np.concatenate([ordered[places], ties, ordered[[low, -high]]])
        edges = [_just_below(starts), -_just_below(-ties)]
        if is_sample:  # the other rows may reach much further
            ends = ordered[[0, -1], None]
            edges.append((ends + (ends - ordered[size // 2]) * [0.25, 1, 4]).ravel())
        cuts = np.unique(np.concatenate(edges))
        cuts = cuts if is_sample else cuts[(cuts > ordered[0]) & (cuts <= ordered[-1])]
        *odd, first, last = cuts.searchsorted([*ties[is_odd], *ordered[[low, -high]]], "right")
        strays = [(0, first)] * (low > 0) + [(last, len(cuts) + 1)] * (high > 0)
        ranges = [(cell, cell + 1) for cell in odd] + strays
        return cls(cuts, np.array(ranges, np.int64).reshape(-1, 2))

    @property
    def padded(self) -> Array:
        """The edges as `count_cells` takes them."""
        return np.concatenate([self.edges, np.full(MOST_CELLS - len(self.edges), np.inf)])


def _just_below(values: Array) -> Array:
    with np.errstate(over="ignore"):
        return np.nextafter(values - SAME * np.abs(values), -np.inf)


def _stray_count(ordered: Array) -> int:
    """How many of the lowest values lie beyond a gap wider than the next few values span, or 0."""
    counts = np.arange(3, min(len(ordered) // 16, _LONGEST_STRAY_TAIL))
    if not len(counts):
        return 0
    halves = ordered[: 4 * counts[-1] + 1] / 2
    spans = halves[4 * counts] - halves[counts]
    excess = np.where(spans > 0, halves[counts] - halves[counts - 1] - spans, 0)
    return int(counts[excess.argmax()]) if excess.max() > 0 else 0


def line_evidence(cut: Cut, table: NDArray[np.int32], labels: Labels) -> dict[str, Array]:
    """The evidence of each kind in counts that are indexed [bin, cell]."""
    masses = table.sum(axis=0, dtype=np.int64)
    if np.count_nonzero(masses) < 2:
        return {}
    running, below = labels.running_counts(table), np.concatenate([[0], masses.cumsum()])
    if np.count_nonzero(masses) == 2:
        split = np.array([[0, masses.nonzero()[0][1]]])
        return {"pair of values": labels.of_ranges(running, below, split)}
    found = {
        kind: labels.of_ranges(running, below, ranges)
        for kind, ranges in {"odd": cut.odd, **_ranges(below)}.items()
    }
    gaps = np.diff(running, axis=0).astype(np.float32)
    gaps -= (masses * labels.share).astype(np.float32)[:, None]
    # The scores of Wilcoxon's test for a shift, and of Klotz's for a change of scale.
    ranks = np.clip((below[1:] + below[:-1]) / 2, 0.5, below[-1] - 0.5) / below[-1]
    scores = np.array([ranks, ndtri(ranks) ** 2])
    scores -= (scores @ masses / below[-1])[:, None]
    found["shift"], found["scale"] = evidence.of_each(scores.astype(np.float32) @ gaps)
    weights = (1 / np.maximum(masses, 1)).astype(np.float32)
    found["chi-square"] = evidence.of_squares(weights @ np.square(gaps))
    return found


def _ranges(below: Indices) -> dict[str, Indices]:
    """One tail, both tails, and windows of every width that overlap by half."""
    _, cuts = np.unique(below, return_index=True)  # an empty cell adds nothing
    inner, last, shares = cuts[1:-1], len(below) - 1, below[cuts[1:-1]] / below[-1]
    low, high, outer = inner[shares < _TAIL], inner[shares > 1 - _TAIL], inner[shares < 4 * _TAIL]
    mirrored = np.maximum(below.searchsorted(below[-1] - below[outer]), outer)
    middle = inner[(shares >= _TAIL) & (shares <= 1 - _TAIL)]
    steps = [(width, max(width // 2, 1)) for width in (1, 2, 4, 8, 16, 32)]
    firsts = {
        "tail": [0 * low, high, outer],
        "window": [0 * middle, *(cuts[:-width:step] for width, step in steps)],
    }
    stops = {
        "tail": [low, 0 * high + last, mirrored],
        "window": [middle, *(cuts[width::step] for width, step in steps)],
    }
    return {
        kind: np.column_stack([np.concatenate(firsts[kind]), np.concatenate(stops[kind])])
        for kind in firsts
    }


@compiled("void(f8[::1], f8[::1], i8[::1], i4[:, ::1])")
def count_cells(values: Array, edges: Array, bins: Indices, table: Indices) -> None:
    """Add the values from bins[b] up to bins[b + 1] to table[b]. A NaN is in no cell."""
    cells = np.empty(256, np.uint64)
    for each in range(len(bins) - 1):
        counts = table[each]
        for start in range(bins[each], bins[each + 1], len(cells)):
            some = values[start : min(start + len(cells), bins[each + 1])]
            for at in range(len(some)):
                cell = np.uint64(0)
                for step in 128, 64, 32, 16, 8, 4, 2, 1:  # a binary search with no branch
                    is_past = edges[cell + np.uint64(step - 1)] <= some[at]
                    cell += np.uint64(step) * np.uint64(is_past)
                cells[at] = cell
            for at in range(len(some)):
                counts[cells[at]] += some[at] == some[at]


@compiled("i8(f8[::1], f8[::1], b1[::1])")
def _commonest(ordered: Array, ties: Array, is_odd: NDArray[np.bool_]) -> int:
    """Write the values that repeat most, and whether each stands out. Returns their number."""
    found, start, size = 0, 0, len(ordered)
    starts, lengths = np.zeros(len(ties), np.int64), np.full(len(ties), _LEAST_TIE - 1)
    rarest = 0
    while start + lengths[rarest] < size:
        stop, same = start + lengths[rarest], ordered[start] + SAME * abs(ordered[start])
        if ordered[stop] > same:
            start += 1
            continue
        while stop < size and ordered[stop] <= same:
            stop += 1
        starts[rarest], lengths[rarest], start = start, stop - start, stop
        found, rarest = min(found + 1, len(ties)), 0
        for other in range(len(ties)):
            rarest = other if lengths[other] < lengths[rarest] else rarest
    for tie in range(found):
        start, stop = starts[tie], starts[tie] + lengths[tie]
        lower, upper = max(start - lengths[tie], 1), min(stop + lengths[tie], size)
        distinct = 0  # among as many values on each side
        for at in range(lower, upper):
            distinct += ordered[at] != ordered[at - 1]
        ties[tie], is_odd[tie] = ordered[start], distinct >= 0.2 * min(lengths[tie], 30) + 3
    return found
