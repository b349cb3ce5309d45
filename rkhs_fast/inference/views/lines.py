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
_MOST_TIES, _LEAST_TIE = 24, 5
_LONGEST_STRAY_TAIL = 1024
_TAIL = 0.03
_SLOTS = 1024


class Cut(NamedTuple):
    """Where a line is cut. Cell c holds the values from edges[c − 1] up to edges[c].

    Attributes:
        odd: Ranges of cells, as rows [first, stop], that stand out in the pooled rows: a value
            that repeats far more than its neighbours do, or a tail beyond a gap.
    """

    edges: Array
    odd: Indices

    @classmethod
    def of(cls, ordered: Array, *, is_sample: bool) -> Cut:
        """Quantiles that grow finer towards both ends, and a cell for each common value."""
        size, ends = len(ordered), ordered[[0, -1]]
        is_flag = ordered.searchsorted(ends[0], "right") >= ordered.searchsorted(ends[1])
        if is_flag and not is_sample:
            return cls(_just_below(ends[1:]), np.empty((0, 2), np.int64))
        count = min(int(size**0.42) + 1, 96)
        tail = (2 ** np.arange(2, np.log2(size / count), 0.5)).astype(np.intp)
        places = np.concatenate([np.arange(1, count) * size // count, tail, size - tail])
        ties, is_odd = np.empty(_MOST_TIES), np.empty(_MOST_TIES, bool)
        found = _commonest(ordered, ties, is_odd)
        ties, is_odd = ties[:found], is_odd[:found]
        low, high = _stray_count(ordered), _stray_count(-ordered[: -8 * _LONGEST_STRAY_TAIL : -1])
        strays, far = ordered[[low, -high]], np.empty((2, 0))
        if is_sample:  # the other rows may reach much further
            with np.errstate(over="ignore"):
                reach = np.outer(ends / 2 - ordered[size // 2] / 2, [1, 4, 16])
                far = ends[:, None] + reach
        starts = np.concatenate([ordered[places], ties, strays, far[np.isfinite(far)]])
        edges = np.unique(np.concatenate([_just_below(starts), -_just_below(-ties)]))
        ranges = [(cell, cell + 1) for cell in edges.searchsorted(ties[is_odd], "right")]
        for side, is_stray in enumerate([low, high]):
            bounds = [*strays[side : side + 1]] if is_stray else far[side, :1]
            for cell in edges.searchsorted(bounds, "right"):
                ranges.append((cell, len(edges) + 1) if side else (0, cell))
        return cls(edges, np.array(ranges, np.int64).reshape(-1, 2))


class Histogram(NamedTuple):
    """Numbers in cells, none of them empty.

    Attributes:
        counts: Indexed [sample, cell].
        lows, highs: A cell's values are at least its low, and less than its high.
    """

    counts: Indices
    lows: Array
    highs: Array

    @classmethod
    def of(cls, cut: Cut, table: Indices, labels: Labels) -> Histogram:
        """With the smaller sample first."""
        first, both = table[labels.members[:, 0] > 0].sum(axis=0), table.sum(axis=0)
        bounds, used = np.concatenate([[-np.inf], cut.edges, [np.inf]]), both > 0
        return cls(np.array([first, both - first])[:, used], bounds[:-1][used], bounds[1:][used])

    @property
    def is_one_value(self) -> NDArray[np.bool_]:
        if len(self.lows) == 2:
            return np.ones(2, bool)
        with np.errstate(over="ignore"):
            return self.highs - self.lows < np.minimum(4 * SAME * np.abs(self.lows), 1e300) + 1e-320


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
    gaps = (running[1:] - running[:-1]).astype(np.float32)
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
    """One tail or both, all below a cut near the median or off it, and overlapping windows."""
    _, cuts = np.unique(below, return_index=True)  # an empty cell adds nothing
    inner, last, shares = cuts[1:-1], len(below) - 1, below[cuts[1:-1]] / below[-1]
    low, high, outer = inner[shares < _TAIL], inner[shares > 1 - _TAIL], inner[shares < 4 * _TAIL]
    mirrored = np.maximum(below.searchsorted(below[-1] - below[outer]), outer)
    off_centre = np.abs(shares - 0.5)
    middle, flanks = (
        inner[off_centre < 0.17],
        inner[(off_centre >= 0.17) & (off_centre <= 0.5 - _TAIL)],
    )
    steps = [(width, max(width // 2, 1)) for width in (1, 4, 16)]
    firsts = {
        "tail": [0 * low, high, outer],
        "half": [0 * middle],
        "flank": [0 * flanks],
        "window": [cuts[:-width:step] for width, step in steps],
    }
    stops = {
        "tail": [low, 0 * high + last, mirrored],
        "half": [middle],
        "flank": [flanks],
        "window": [cuts[width::step] for width, step in steps],
    }
    return {
        kind: np.column_stack([np.concatenate(firsts[kind]), np.concatenate(stops[kind])])
        for kind in firsts
    }


@compiled("void(f8[::1], f8[::1], u2[::1], i4[:, ::1])")
def count_cells(values: Array, edges: Array, bins: Indices, table: Indices) -> None:
    """Add each value to its cell in table[its bin]. A NaN is in no cell.

    A table of equal slots over the bulk of the edges gives a value's cell, or nearly.
    """
    count = len(edges)
    low, width = edges[count // 8] / 2, edges[count - 1 - count // 8] / 2 - edges[count // 8] / 2
    scale = _SLOTS / max(width, 1e-290)
    padded, firsts = np.full(count + 2, np.nan), np.zeros(_SLOTS + 4, np.uint32)
    for at in range(count):
        padded[at] = edges[at]
        firsts[int(min(max((edges[at] / 2 - low) * scale + 1, 0), _SLOTS + 2)) + 1] += 1
    for slot in range(_SLOTS + 3):
        firsts[slot + 1] += firsts[slot]
    for at in range(len(values)):
        value = values[at]
        if value == value:
            place = min(max((value / 2 - low) * scale + 1, 0.0), _SLOTS + 2.0)
            cell = np.uint64(firsts[np.uint64(np.int64(place))])
            cell += np.uint64(padded[cell] <= value)
            cell += np.uint64(padded[cell] <= value)  # so that the loop below is seldom entered
            while padded[cell] <= value:
                cell += np.uint64(1)
            table[bins[at], cell] += 1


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
        is_usual = found == len(ties) and lengths[tie] < 3 * lengths[rarest]
        ties[tie], is_odd[tie] = ordered[start], distinct >= 4 and not is_usual
    return found
