"""Each column taken alone: its evidence, its histogram, and its form for the other views."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rkhs_fast.aliases import Array, Indices
from rkhs_fast.engine.loops import compiled
from rkhs_fast.inference.views.evidence import Labels
from rkhs_fast.inference.views.groups import group_evidence
from rkhs_fast.inference.views.lines import MOST_CELLS, SAME, Cut, count_cells, line_evidence

_KNOT_SHARES = np.array([0, 0.01, 0.15, 0.5, 0.85, 0.99, 1])


class Variable(NamedTuple):
    """One column of two samples. A cell holds a number, or else a word, such as a category.

    Attributes:
        numbers: For each sample, NaN where a cell holds a word. None if all cells do.
        codes: For each sample, a cell's word as a whole number, or −1. None if no cell has one.
    """

    numbers: Sequence[Array] | None
    codes: Sequence[Indices] | None = None


class Histogram(NamedTuple):
    """Numbers in cells, none of them empty.

    Attributes:
        counts: Indexed [sample, cell], with the smaller sample first.
        lows, highs: No value in a cell lies outside these.
    """

    counts: Indices
    lows: Array
    highs: Array

    @classmethod
    def of(cls, table: Indices, labels: Labels, lows: Array, highs: Array) -> Histogram:
        is_first = labels.members[:, 0] > 0
        counts = np.array([table[is_first].sum(axis=0), table[~is_first].sum(axis=0)])
        used = counts.any(axis=0)
        return cls(counts[:, used], lows[used], highs[used])


class Marginal(NamedTuple):
    """What one column shows.

    Attributes:
        knot_ranks: The share of its numbers below each knot, with ties counted half.
        knots: Its quantiles, on a scale from 0 to 1.
        words: How many different words it holds.
    """

    evidence: dict[str, Array]
    histogram: Histogram | None
    knots: Array
    knot_ranks: Array
    words: int


def view_column(
    variable: Variable, order: Indices, labels: Labels, positions: NDArray[np.float32]
) -> Marginal:
    """Look at a column with its rows in `order`, and write their `positions`.

    A number at knot k has the position k + 1, and one between two knots lies as far between
    theirs. The words have 0, −1, −2 and so on, the commonest first.
    """
    found = Marginal({}, None, np.empty(0), np.empty(0), 0)
    positions[:] = 1
    if variable.numbers is not None:
        found = _view_numbers(np.concatenate(variable.numbers)[order], labels, positions) or found
    if variable.codes is None:
        return found
    codes = np.concatenate(variable.codes, dtype=np.int64)[order] + 1
    counts, is_word = np.bincount(codes)[1:], codes > 0
    ranks = np.r_[0, np.argsort(np.argsort(-counts, kind="stable"))].astype(np.float32)
    np.copyto(positions, 0 - ranks[codes], where=is_word)
    words = group_evidence(codes.view(np.uint64)[None], labels)
    return found._replace(evidence=found.evidence | words, words=int(np.count_nonzero(counts)))


def _view_numbers(values: Array, labels: Labels, positions: NDArray[np.float32]) -> Marginal | None:
    ordered = np.sort(values)
    if not len(ordered := ordered[: ordered.searchsorted(np.nan)]):
        return None
    cut, table = Cut.of(ordered), np.zeros((len(labels.members), MOST_CELLS), np.int32)
    count_cells(values, cut.padded, labels.edges, table)
    table = table[:, : len(cut.edges) + 1]
    starts = np.r_[0, ordered.searchsorted(cut.edges), len(ordered)]
    histogram = Histogram.of(table, labels, ordered[starts[:-1]], ordered[starts[1:] - 1])

    knots = ordered[(_KNOT_SHARES * (len(ordered) - 1)).round().astype(np.intp)]
    halves = knots / 2  # their differences cannot overflow
    is_new = np.r_[True, np.diff(halves) > np.maximum(SAME * np.abs(halves[1:]), 1e-300)]
    knots, halves = knots[is_new], halves[is_new]
    ranks = (ordered.searchsorted(knots) + ordered.searchsorted(knots, "right")) / 2 / len(ordered)
    _add_ramps(values, halves, positions)
    scaled = (halves - halves[0]) / (np.ptp(halves) or 1)
    return Marginal(line_evidence(cut, table, labels), histogram, scaled, ranks, 0)


@compiled("void(f8[::1], f8[::1], f4[::1])")
def _add_ramps(values: Array, half_knots: Array, positions: NDArray[np.float32]) -> None:
    for start in range(0, len(values), 1024):
        some, targets = values[start : start + 1024], positions[start : start + 1024]
        for knot in range(len(half_knots) - 1):
            low, slope = half_knots[knot], 1 / (half_knots[knot + 1] - half_knots[knot])
            for at in range(len(some)):
                targets[at] += np.float32(min(max((some[at] / 2 - low) * slope, 0.0), 1.0))
