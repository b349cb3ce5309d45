"""Combines the views into one p-value, and works out which columns are the cause."""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rkhs_fast.aliases import Array, Indices
from rkhs_fast.data.parameters import checked_count
from rkhs_fast.inference.splits import Splits, draw_splits
from rkhs_fast.inference.views import evidence, grids, weights
from rkhs_fast.inference.views.columns import Marginal, Variable, sample_of, view_column
from rkhs_fast.inference.views.evidence import Labels, added, pvalue
from rkhs_fast.inference.views.joint import Joint, bytes_to_fit, view_jointly
from rkhs_fast.inference.views.lines import Histogram
from rkhs_fast.runtime.background import map_on_threads
from rkhs_fast.runtime.blas import blas_threads
from rkhs_fast.runtime.memory import require_memory
from rkhs_fast.runtime.progress import Progress

_FEWEST_LANDMARKS, _MOST_LANDMARKS = 64, 128
_BINS_WANTED = 128  # so that a dozen stray rows seldom share a bin
_BYTES_A_ROW, _BYTES_A_SPLIT, _BYTES_A_SPLIT_AND_COLUMN = 45, 4500, 250
_ROWS_ALL_MODELLED = 400_000
_MOST_ROUNDS, _ROWS_OF_LATER_ROUNDS = 4, 64_000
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
        departure: Its residuals, if they hold the most evidence about how it follows others.
        partner: The column and component that those, or else a changed correlation, are most
            about. None if nothing shows that it follows the others in a new way.
        in_values: Whether its own values hold the evidence, or enough of it.
    """

    pvalue: float
    evidence: float
    component: int
    histogram: Histogram | None
    departure: Departure | None = None
    partner: tuple[int, int] | None = None
    in_values: bool = True


class Repeats(NamedTuple):
    """For each sample, how many of its rows copy an earlier one, and its most copied rows.

    `are_apart` says that few of the copied rows are also in the other sample.
    """

    counts: list[int]
    rows: list[Indices]
    are_apart: bool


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
    rank: int | None,
    rng: np.random.Generator,
) -> ViewsResult:
    """Test two samples of these `sizes`. A column is one variable, or a vector's components."""
    count, variables = checked_count(n_resamples, "n_resamples"), sum(map(len, columns))
    rows, split_bytes = sum(sizes), _BYTES_A_SPLIT + _BYTES_A_SPLIT_AND_COLUMN * variables
    needed = rows * (_BYTES_A_ROW + 4 * variables) + 4 * variables * min(rows, _modelled(rows))
    needed += bytes_to_fit(rows, variables) + count * split_bytes
    advice = "use fewer rows, columns or resamples"
    require_memory(needed, f"comparing {rows:,} rows of {variables:,} columns", advice)
    splits = draw_splits(min(sizes), max(sizes), count, "auto", rng, 0, _BINS_WANTED)
    rank = rank or min(max(math.isqrt(rows), _FEWEST_LANDMARKS), _MOST_LANDMARKS)
    with Progress("Comparing", advice="fewer rows or columns would shorten it"), blas_threads(1):
        return _Test(columns, sizes, splits, rank, rng).run(alpha)


class _Look(NamedTuple):
    """The joint views of some variables, with their evidence weighted and dealt to them."""

    joint: Joint
    order: Indices
    residuals: dict[int, Array]
    correlations: dict[int, Array]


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
        self._method, self._rank, self._rng, self._first_size = splits.method, rank, rng, sizes[0]
        is_swapped, order = sizes[0] > sizes[1], splits.order(rng)  # the smaller sample comes first
        self._order = (order + sizes[0]) % sum(sizes) if is_swapped else order
        self._sides = slice(None, None, -1 if is_swapped else 1)
        bins = np.empty(len(order), np.uint16)
        bins[self._order] = _sorted_bins(splits.sizes)
        members = np.unpackbits(splits.members[:, :-1], 0, len(splits.sizes), "little")
        self._labels = Labels(np.ascontiguousarray(members), bins)
        self._places = [(c, k) for c, column in enumerate(columns) for k in range(len(column))]
        self._members: list[list[int]] = [[] for _ in columns]
        for at, (column, _) in enumerate(self._places):
            self._members[column].append(at)
        self._positions = np.empty((len(self._places), sum(sizes)), np.float32)

        sampled = sample_of(sizes, rng)

        def view(at: int) -> Marginal:
            column, component = self._places[at]
            variable = columns[column][component]
            return view_column(variable, sampled, self._labels, self._positions[at])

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
        look = self._look(remaining, _modelled(self._labels.rows), self._rank)
        whole = look.joint.whole | grids.view_grids(self._positions, self._labels, self._rng)
        of_rows = weights.weighted(whole, weights.of_rows(len(self._places)))
        total = added([of_rows, *(self._of_column(column, look) for column in remaining)])
        overall = pvalue(total, total[0])
        for turn in range(_MOST_ROUNDS):
            totals = np.array([self._of_column(column, look) for column in remaining])
            for column, p in zip(remaining, _step_down(totals), strict=True):
                verdicts[column] = self._verdict(column, look, max(p, overall))
            found = [column for column in remaining if verdicts[column].pvalue <= alpha]
            largest = totals.max(axis=0)
            alone = {column: pvalue(largest, self._of_values(column)[0]) for column in found}
            causes = [column for column in found if alone[column] <= alpha]
            for column in causes:
                p = max(alone[column], verdicts[column].pvalue)
                verdicts[column] = self._verdict(column, None, p)
            # A join that breaks often leaves a few cells empty too, and those must not hide it.
            leader = max(remaining, key=lambda column: self._of_relations(column, look)[0])
            if leader in causes and pvalue(largest, self._of_relations(leader, look)[0]) <= alpha:
                *_, departure, partner, _ = self._verdict(leader, look, 0, with_values=False)
                verdicts[leader] = verdicts[leader]._replace(departure=departure, partner=partner)
            causes = causes or sorted(found, key=lambda column: verdicts[column].evidence)[-1:]
            if len(causes) == len(found) or turn == _MOST_ROUNDS - 1:
                break
            remaining = [column for column in remaining if column not in causes]
            look = self._look(remaining, _ROWS_OF_LATER_ROUNDS, 0)
        equal = [each for name, each in whole.items() if name.startswith("equal")]
        has_repeats = overall <= alpha and any(pvalue(each, each[0]) <= alpha / 5 for each in equal)
        return ViewsResult(
            overall,
            math.sqrt(2 * max(total[0] - np.median(total), 0)),
            self._method,
            len(total),
            [verdicts[column] for column in range(len(self._members))],
            self._repeats() if has_repeats else None,
        )

    def _weighted(self, found: dict[str, Array], table: dict[str, float], share: float) -> Array:
        return weights.weighted(found, table, share) if found else self._labels.nothing()

    def _look(self, columns: list[int], most_rows: int, rank: int) -> _Look:
        """At as many of each bin's rows as `most_rows` allows."""
        sizes = self._labels.sizes
        fewer = np.minimum(sizes, _largest_share(sizes, most_rows))
        skipped = np.repeat((sizes - fewer).cumsum() - (sizes - fewer), fewer)
        order = self._order[np.arange(len(skipped)) + skipped]
        labels = Labels(self._labels.members, _sorted_bins(fewer))
        marginals = {at: self._marginals[at] for column in columns for at in self._members[column]}
        positions = np.empty((len(self._positions), len(order)), np.float32)

        def gather(at: int) -> None:
            self._positions[at].take(order, out=positions[at], mode="clip")

        map_on_threads(gather, range(len(positions)), len(order))
        joint = view_jointly(marginals, positions, labels, rank, self._rng)
        residuals = {
            at: self._weighted(residual.evidence, weights.OF_RESIDUALS, self._shares[at])
            for at, residual in joint.residuals.items()
        }
        each_half = math.log(weights.OF_CORRELATIONS / 2 / max(len(joint.pairs), 1))
        correlations = {
            at: added(joint.correlations[(joint.pairs == at).any(axis=1)]) + each_half
            for at in np.unique(joint.pairs).tolist()
        }
        return _Look(joint, order[joint.sampled], residuals, correlations)

    def _of_values(self, column: int) -> Array:
        parts = [self._values[at] for at in self._members[column]]
        found = [self._marginals[at].evidence for at in self._members[column]]
        if len(shifts := [each["shift"] for each in found if "shift" in each]) > 1:  # a vector
            share = self._shares[self._members[column]].sum()
            parts.append(evidence.of_squares(np.sum(shifts, axis=0)) + math.log(share))
        return added(parts) if len(parts) > 1 else parts[0]

    def _of_relations(self, column: int, look: _Look) -> Array:
        views = (look.residuals, look.correlations)
        joint = [view[at] for at in self._members[column] for view in views if at in view]
        return added(joint) if joint else self._labels.nothing()

    def _of_column(self, column: int, look: _Look) -> Array:
        return added([self._of_values(column), self._of_relations(column, look)])

    def _verdict(
        self, column: int, look: _Look | None, p: float, with_values: bool = True
    ) -> Verdict:
        """Without a `look`, from the column's values alone."""
        members = self._members[column]
        views = {"residual": look.residuals, "correlation": look.correlations} if look else {}
        candidates = [(self._values[at][0], "values", at) for at in members if with_values]
        for name, view in views.items():
            candidates += [(view[at][0], name, at) for at in members if at in view]
        _, name, at = max(candidates)
        total = np.logaddexp.reduce([each for each, *_ in candidates])
        total = max(total, self._of_values(column)[0])
        histogram = self._marginals[at].histogram
        verdict = Verdict(
            p, float(total), self._places[at][1], histogram and self._as_given(histogram)
        )
        if look and name == "correlation":
            is_mine = (look.joint.pairs == at).any(axis=1)
            pair = look.joint.pairs[is_mine][look.joint.correlations[is_mine, 0].argmax()]
            return verdict._replace(partner=self._places[pair.sum() - at], in_values=False)
        if look and name == "residual":
            residual = look.joint.residuals[at]
            is_first = look.order < self._first_size
            rows = [look.order[is_first], look.order[~is_first] - self._first_size]
            values = [residual.sample[is_first], residual.sample[~is_first]]
            histogram = self._as_given(residual.histogram)
            departure = Departure(histogram, residual.is_of_words, rows, values)
            partner = self._places[residual.partner]
            return verdict._replace(departure=departure, partner=partner, in_values=False)
        return verdict

    def _as_given(self, histogram: Histogram) -> Histogram:
        return histogram._replace(counts=histogram.counts[self._sides])

    def _repeats(self) -> Repeats:
        sides = np.split(grids.equal_rows(self._positions), [self._first_size])
        totals, rows, shared = [], [], 0
        for own, other in zip(sides, sides[::-1], strict=True):
            ordered = np.sort(own)
            copied, counts = np.unique(ordered[1:][ordered[1:] == ordered[:-1]], return_counts=True)
            commonest = copied[np.argsort(-counts, kind="stable")[:_ROWS_KEPT]]
            copies = [np.flatnonzero(own == cell) for cell in commonest]
            totals.append(int(counts.sum()))
            rows.append(np.concatenate([*copies, np.empty(0, np.intp)])[:_ROWS_KEPT])
            shared += counts[np.isin(copied, other)].sum()
        return Repeats(totals, rows, bool(4 * shared < sum(totals)))


def _modelled(rows: int) -> int:
    """How many rows the joint views take at most. They cost far more than the others."""
    return max(rows // 4, _ROWS_ALL_MODELLED)


def _sorted_bins(sizes: Indices) -> NDArray[np.uint16]:
    return np.repeat(np.arange(len(sizes), dtype=np.uint16), sizes)


def _largest_share(sizes: Indices, most_rows: int) -> int:
    """The most rows that each bin may keep. Small bins stay whole, and so does a small sample."""
    return bisect_left(range(sizes.max()), most_rows, 1, key=lambda n: np.minimum(sizes, n).sum())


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
