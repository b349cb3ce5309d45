"""Each column taken alone: its evidence, its histogram, and its form for the other views."""

from __future__ import annotations

from collections.abc import Sequence
from operator import getitem
from typing import NamedTuple

import numpy as np

from rkhs_fast.aliases import Array, Indices
from rkhs_fast.engine.loops import compiled
from rkhs_fast.inference.views.evidence import Labels, Singles
from rkhs_fast.inference.views.groups import group_evidence
from rkhs_fast.inference.views.lines import SAME, Cut, Histogram, count_cells, line_evidence
from rkhs_fast.runtime.memory import panels

_KNOT_SHARES = np.array([0, 0.01, 0.15, 0.5, 0.85, 0.99, 1])
_ROWS_SAMPLED = 1 << 16


class Variable(NamedTuple):
    """One column of two samples. A cell holds a number, or else a word, such as a category.

    Attributes:
        numbers: For each sample, NaN where a cell holds a word. None if all cells do.
        codes: For each sample, a cell's word as a whole number, or −1. None if no cell has one.
    """

    numbers: Sequence[Array] | None
    codes: Sequence[Indices] | None = None


def sample_of(sizes: tuple[int, int], rng: np.random.Generator) -> list[Indices] | None:
    """For each sample, the rows whose values choose the cells. None means all."""
    if sum(sizes) <= 2 * _ROWS_SAMPLED:
        return None
    rows = np.sort(rng.choice(sum(sizes), _ROWS_SAMPLED, replace=False))
    return [rows[rows < sizes[0]], rows[rows >= sizes[0]] - sizes[0]]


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
    variable: Variable, sampled: list[Indices] | None, labels: Labels, positions: Singles
) -> Marginal:
    """Look at a column, and write its rows' `positions`.

    A number at knot k has the position k + 1, and one between two knots lies as far between
    theirs. The words have 0, −1, −2 and so on, the commonest first.
    """
    found = Marginal({}, None, np.empty(0), np.empty(0), 0)
    positions[:] = 1
    if variable.numbers is not None:
        found = _view_numbers(variable.numbers, sampled, labels, positions) or found
    if variable.codes is None:
        return found
    codes = np.concatenate(variable.codes, dtype=np.int64) + 1
    counts, is_word = np.bincount(codes)[1:], codes > 0
    ranks = np.append(0, np.argsort(np.argsort(-counts, kind="stable"))).astype(np.float32)
    np.copyto(positions, 0 - ranks[codes], where=is_word)
    words = group_evidence(codes.view(np.uint64)[None], labels)
    return found._replace(evidence=found.evidence | words, words=int(np.count_nonzero(counts)))


def _view_numbers(
    sides: Sequence[Array], sampled: list[Indices] | None, labels: Labels, positions: Singles
) -> Marginal | None:
    ordered = np.concatenate(list(map(getitem, sides, sampled)) if sampled else sides)
    ordered.sort()
    if not len(ordered := ordered[: ordered.searchsorted(np.nan)]):
        return None
    cut = Cut.of(ordered, is_sample=sampled is not None)
    knots = ordered[(_KNOT_SHARES * (len(ordered) - 1) + 0.5).astype(np.intp)]
    halves = knots / 2  # their differences cannot overflow
    is_new = np.ones(len(knots), bool)
    is_new[1:] = halves[1:] - halves[:-1] > np.maximum(SAME * np.abs(halves[1:]), 1e-300)
    knots, halves = knots[is_new], halves[is_new]
    ranks = (ordered.searchsorted(knots) + ordered.searchsorted(knots, "right")) / 2 / len(ordered)

    table = np.zeros((len(labels.members), len(cut.edges) + 1), np.int32)
    start = 0
    for side in sides:
        for rows in panels(len(side), 4):  # a copy that stays in the cache
            values = side[rows].copy()
            count_cells(values, cut.edges, labels.bins[start:], table)
            _add_ramps(values, halves, positions[start:])
            start += len(values)
    scaled = (halves - halves[0]) / (halves[-1] - halves[0] or 1)
    histogram = Histogram.of(cut, table, labels)
    return Marginal(line_evidence(cut, table, labels), histogram, scaled, ranks, 0)


@compiled("void(f8[::1], f8[::1], f4[::1])")
def _add_ramps(values: Array, half_knots: Array, positions: Singles) -> None:
    for start in range(0, len(values), 1024):
        some, targets = values[start : start + 1024], positions[start : start + 1024]
        for knot in range(len(half_knots) - 1):
            low, slope = half_knots[knot], 1 / (half_knots[knot + 1] - half_knots[knot])
            for at in range(len(some)):
                targets[at] += np.float32(min(max((some[at] / 2 - low) * slope, 0.0), 1.0))
