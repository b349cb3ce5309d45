"""Combines the views into one p-value, and works out which columns are the cause."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from rkhs_fast.aliases import Array, Indices
from rkhs_fast.data.parameters import checked_count
from rkhs_fast.inference.splits import Splits, draw_splits
from rkhs_fast.inference.views import evidence, grids, weights
from rkhs_fast.inference.views.additive import Singles
from rkhs_fast.inference.views.columns import Histogram, Marginal, Variable, view_column
from rkhs_fast.inference.views.evidence import Labels, added, pvalue
from rkhs_fast.inference.views.joint import Joint, view_jointly
from rkhs_fast.runtime.background import map_on_threads
from rkhs_fast.runtime.blas import blas_threads
from rkhs_fast.runtime.memory import require_memory
from rkhs_fast.runtime.progress import Progress

RANK = 128
_BINS_WANTED = 256  # so that a dozen stray rows seldom share a bin
_BYTES_A_ROW, _BYTES_A_SPLIT, _BYTES_A_SPLIT_AND_COLUMN = 60, 30_000, 150
_MOST_ROUNDS, _ROWS_OF_LATER_ROUNDS = 4, 200_000
_ROWS_KEPT = 5


class Departure(NamedTuple):
    """A column's residuals, given the others.

    Attributes:
        rows, values: For each sample, some of its rows, and their residuals.
    """

    histogram: Histogram
    is_of_words: bool
    rows: list[Indices]
    values: list[Array]


class Verdict(NamedTuple):
    """What the test found in one column, or in the leading component of a column of vectors.

    Attributes:
        pvalue: Adjusted for all columns and views.
        view: Where most of the evidence lies.
        partner: The column and component that the residual, or the correlation, is most about.
    """

    pvalue: float
    evidence: float
    component: int
    view: Literal["values", "residual", "correlation"]
    histogram: Histogram | None
    departure: Departure | None = None
    partner: tuple[int, int] | None = None


class Repeats(NamedTuple):
    """For each sample, how many of its rows copy an earlier one, and its most copied rows."""

    counts: list[int]
    rows: list[Indices]


class ViewsResult(NamedTuple):
    """The outcome of `views_test`.

    Attributes:
        zscore: The normal deviate that would carry as much evidence. Unlike `pvalue`, it has no
            bound, but it is only approximate.
        splits: How many were tried, the observed one included.
        repeats: Only if equal rows show a difference.
    """

    pvalue: float
    zscore: float
    method: str
    splits: int
    verdicts: list[Verdict]
    repeats: Repeats | None


def views_test(
    columns: Sequence[Sequence[Variable]],
    sizes: tuple[int, int],
    alpha: float,
    n_resamples: int,
    rank: int,
    rng: np.random.Generator,
) -> ViewsResult:
    """Test two samples of these `sizes`. A column is one variable, or a vector's components."""
    count, variables = checked_count(n_resamples, "n_resamples"), sum(map(len, columns))
    needed = sum(sizes) * (_BYTES_A_ROW + 4 * variables)
    require_memory(needed, f"comparing {sum(sizes):,} rows", "use fewer rows or columns")
    split_bytes = _BYTES_A_SPLIT + _BYTES_A_SPLIT_AND_COLUMN * variables
    splits = draw_splits(min(sizes), max(sizes), count, "auto", rng, split_bytes, _BINS_WANTED)
    with Progress("Comparing", advice="fewer rows or columns would shorten it"), blas_threads(1):
        return _Test(columns, sizes, splits, rank, rng).run(alpha)


class _Look(NamedTuple):
    """The joint views of some variables, with their evidence weighted and dealt to them."""

    joint: Joint
    order: Indices
    residuals: dict[int, Array]
    correlations: dict[int, Array]
    whole: Array


class _Test:
    """Variables are numbered through all columns. Results list the samples as they were given."""

    def __init__(
        self,
        columns: Sequence[Sequence[Variable]],
        sizes: tuple[int, int],
        splits: Splits,
        rank: int,
        rng: np.random.Generator,
    ) -> None:
        self._splits, self._labels, self._rank, self._rng = splits, Labels(splits), rank, rng
        self._first_size, self._sides = (
            sizes[0],
            slice(None, None, 1 if sizes[0] <= sizes[1] else -1),
        )
        order = splits.order(rng)  # it numbers the smaller sample's rows first
        self._order = order if sizes[0] <= sizes[1] else (order + sizes[0]) % sum(sizes)
        self._places = [(c, k) for c, column in enumerate(columns) for k in range(len(column))]
        self._members: list[list[int]] = [[] for _ in columns]
        for at, (column, _) in enumerate(self._places):
            self._members[column].append(at)
        self._positions = np.empty((len(self._places), sum(sizes)), np.float32)

        def view(at: int) -> Marginal:
            column, component = self._places[at]
            variable = columns[column][component]
            return view_column(variable, self._order, self._labels, self._positions[at])

        with Progress("Columns", len(self._places)) as progress:
            self._marginals = map_on_threads(view, range(len(self._places)), sum(sizes), progress)
        shares = np.array([_share(each) for each in self._marginals])
        shares /= np.sqrt([len(columns[column]) for column, _ in self._places])
        self._shares = shares / shares.sum()
        self._values = [
            self._weighted(each.evidence, weights.OF_VALUES, share)
            for each, share in zip(self._marginals, self._shares, strict=True)
        ]

    def run(self, alpha: float) -> ViewsResult:
        """A change in one column disturbs the residuals of others. So once some are found, the
        rest are looked at again without them."""
        remaining, verdicts = list(range(len(self._members))), {}
        first = look = self._look(remaining, self._labels, self._positions, self._order)
        total = added([look.whole, *(self._of_column(column, look) for column in remaining)])
        overall = pvalue(total, total[0])
        for turn in range(_MOST_ROUNDS):
            totals = np.array([self._of_column(column, look) for column in remaining])
            for column, p in zip(remaining, _step_down(totals), strict=True):
                verdicts[column] = self._verdict(column, look, max(p, overall))
            found = [column for column in remaining if verdicts[column].pvalue <= alpha]
            largest = totals.max(axis=0)
            causes = [c for c in found if pvalue(largest, self._of_values(c)[0]) <= alpha]
            causes = causes or sorted(found, key=lambda column: verdicts[column].evidence)[-1:]
            for column in causes:
                if pvalue(largest, self._of_values(column)[0]) <= alpha:
                    verdicts[column] = self._verdict(column, look, verdicts[column].pvalue, True)
            if len(causes) == len(found) or turn == _MOST_ROUNDS - 1:
                break
            remaining = [column for column in remaining if column not in causes]
            look = self._look(remaining, *self._fewer_rows)
        equal = [each for name, each in first.joint.whole.items() if name.startswith("equal")]
        has_repeats = overall <= alpha and any(pvalue(each, each[0]) <= alpha / 5 for each in equal)
        return ViewsResult(
            overall,
            math.sqrt(2 * max(total[0] - np.median(total), 0)),
            self._splits.method,
            len(total),
            [verdicts[column] for column in range(len(self._members))],
            self._repeats() if has_repeats else None,
        )

    def _weighted(self, found: dict[str, Array], table: dict[str, float], share: float) -> Array:
        return weights.weighted(found, table, share) if found else self._labels.nothing()

    def _look(
        self, columns: list[int], labels: Labels, positions: Singles, order: Indices
    ) -> _Look:
        marginals = {at: self._marginals[at] for column in columns for at in self._members[column]}
        joint = view_jointly(marginals, positions, labels, self._rank, self._rng)
        residuals = {
            at: self._weighted(residual.evidence, weights.OF_RESIDUALS, self._shares[at])
            for at, residual in joint.residuals.items()
        }
        each_half = math.log(weights.OF_CORRELATIONS / 2 / max(len(joint.pairs), 1))
        correlations = {
            at: added(joint.correlations[(joint.pairs == at).any(axis=1)]) + each_half
            for at in np.unique(joint.pairs).tolist()
        }
        whole = self._weighted(joint.whole, weights.of_rows(len(marginals)), 1)
        return _Look(joint, order[joint.sampled], residuals, correlations, whole)

    @property
    def _fewer_rows(self) -> tuple[Labels, Singles, Indices]:
        """The first rows of each bin, under the same splits."""
        if self._labels.rows <= _ROWS_OF_LATER_ROUNDS:
            return self._labels, self._positions, self._order
        sizes = np.minimum(self._splits.sizes, _ROWS_OF_LATER_ROUNDS // len(self._splits.sizes))
        starts = self._labels.edges[:-1]
        kept = np.concatenate(list(map(np.arange, starts, starts + sizes)))
        labels = Labels(self._splits._replace(sizes=sizes))
        return labels, self._positions.take(kept, axis=1), self._order[kept]

    def _of_values(self, column: int) -> Array:
        parts = [self._values[at] for at in self._members[column]]
        found = [self._marginals[at].evidence for at in self._members[column]]
        if len(shifts := [each["shift"] for each in found if "shift" in each]) > 1:  # a vector
            share = self._shares[self._members[column]].sum()
            parts.append(evidence.of_squares(np.sum(shifts, axis=0)) + math.log(share))
        return added(parts) if len(parts) > 1 else parts[0]

    def _of_column(self, column: int, look: _Look) -> Array:
        views = (look.residuals, look.correlations)
        joint = [view[at] for at in self._members[column] for view in views if at in view]
        return added([self._of_values(column), *joint])

    def _verdict(self, column: int, look: _Look, p: float, by_values: bool = False) -> Verdict:
        members = self._members[column]
        candidates = [(self._values[at][0], "values", at) for at in members]
        for name, view in ("residual", look.residuals), ("correlation", look.correlations):
            candidates += [
                (view[at][0], name, at) for at in members if at in view and not by_values
            ]
        _, name, at = max(candidates)
        histogram = self._marginals[at].histogram
        verdict = Verdict(
            p,
            float(self._of_column(column, look)[0]),
            self._places[at][1],
            "values",
            histogram and self._as_given(histogram),
        )
        if name == "correlation":
            is_mine = (look.joint.pairs == at).any(axis=1)
            pair = look.joint.pairs[is_mine][look.joint.correlations[is_mine, 0].argmax()]
            return verdict._replace(view="correlation", partner=self._places[pair.sum() - at])
        if name == "residual":
            residual = look.joint.residuals[at]
            masks, rows = self._by_sample(look.order)
            values = [residual.sample[mask] for mask in masks]
            histogram = self._as_given(residual.histogram)
            departure = Departure(histogram, residual.is_of_words, rows, values)
            partner = self._places[residual.partner]
            return verdict._replace(view="residual", departure=departure, partner=partner)
        return verdict

    def _as_given(self, histogram: Histogram) -> Histogram:
        return histogram._replace(counts=histogram.counts[self._sides])

    def _by_sample(self, pooled: Indices) -> tuple[list[Indices], list[Indices]]:
        """Where each sample's rows are among some pooled ones, and their numbers within it."""
        is_first = pooled < self._first_size
        places: list[Indices] = [np.flatnonzero(is_first), np.flatnonzero(~is_first)]
        return places, [pooled[places[0]], pooled[places[1]] - self._first_size]

    def _repeats(self) -> Repeats:
        (cells,) = grids.equal_rows(self._positions, np.arange(len(self._positions)))
        found = Repeats([], [])
        for places, rows in zip(*self._by_sample(self._order), strict=True):
            own = np.empty(len(rows), np.uint64)
            own[rows] = cells[places]
            ordered = np.sort(own)
            copied, counts = np.unique(ordered[1:][ordered[1:] == ordered[:-1]], return_counts=True)
            commonest = copied[np.argsort(-counts, kind="stable")[:_ROWS_KEPT]]
            copies = [np.flatnonzero(own == cell) for cell in commonest]
            found.counts.append(int(counts.sum()))
            found.rows.append(np.concatenate([*copies, rows[:0]])[:_ROWS_KEPT])
        return found


def _share(marginal: Marginal) -> float:
    cells = marginal.words + (len(marginal.histogram.lows) if marginal.histogram else 0)
    return 1.0 if cells > 2 else weights.OF_TWO_VALUES if cells == 2 else 1e-6


def _step_down(totals: Array) -> list[float]:
    """Each row's p-value, adjusted for the others (Westfall and Young, 1993)."""
    weakest_first = np.argsort(totals[:, 0], kind="stable")
    nulls = np.maximum.accumulate(totals[weakest_first], axis=0)
    raw = [pvalue(null, totals[at, 0]) for null, at in zip(nulls, weakest_first, strict=True)]
    adjusted = np.empty(len(totals))
    adjusted[weakest_first] = np.maximum.accumulate(raw[::-1])[::-1]
    return [float(each) for each in adjusted]
