"""What changed in a column: in words, as an effect size, and by some rows that show it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rkhs_fast.aliases import Array, Indices
from rkhs_fast.inference.views.combining import Departure
from rkhs_fast.inference.views.lines import SAME, Histogram
from rkhs_fast.tables.comparing import contrasts
from rkhs_fast.tables.comparing.contrasts import CLEAR, Contrast
from rkhs_fast.tables.features.schema import MISSING, Cells
from rkhs_fast.tables.messages import number, percent, shortened
from rkhs_fast.tables.table import Mask

ROWS_SHOWN = 5
_TAIL = 0.2  # a range that holds less is named as such, and not as a shift
_ROWS_FOR_DISTINCT, _ROWS_FOR_PAIRS, _WORDS_IN_PAIRS = 5000, 50_000, 16


class Finding(NamedTuple):
    """`rows` are positions in each table. A side has none if it only lacks what the other has."""

    text: str
    effect: float
    rows: Sequence[Sequence[int]] = ((), ())


def word_counts(cells: Cells) -> Indices:
    """Indexed [sample, word]."""
    return np.array(
        [np.bincount(codes + 1, minlength=len(cells.words) + 1)[1:] for codes in cells.codes or ()]
    )


def evenly(values: NDArray[Any], most: int) -> NDArray[Any]:
    return values if len(values) <= most else values[np.arange(most) * len(values) // most]


def rough_effect(cells: Cells, histogram: Histogram | None, sizes: Indices) -> float:
    """For a column with no clear change: the widest gap, which may be all chance."""
    of_words = contrasts.gap_of_groups(word_counts(cells), sizes) if cells.codes else 0.0
    return max(of_words, contrasts.widest_gap(histogram.counts, sizes) if histogram else 0.0)


def of_values(cells: Cells, histogram: Histogram | None, sizes: Indices, unit: str) -> Finding:
    candidates, effect = [], 0.0
    if cells.codes:
        counts = word_counts(cells)
        word = contrasts.strongest_group(counts, sizes)
        candidates.append((word.score, _of_words(cells, counts, sizes, word)))
        if cells.numbers and len(set(cells.words) - {MISSING}) > 1:
            candidates.append(_of_text(cells, counts, sizes))
        if word.score > CLEAR or histogram is None:
            effect = max(contrasts.gap_of_groups(counts, sizes), word.gap)
    if histogram and cells.numbers and len(histogram.lows) > 1 and histogram.counts.any(1).all():
        # Among the numbers alone, or cells that went missing would seem to have left every range.
        filled = histogram.counts.sum(axis=1)
        found, widest = contrasts.strongest_range(histogram.counts, filled, histogram.is_one_value)
        found = found._replace(shares=(*(filled / sizes * found.shares).tolist(),))
        candidates.append((found.score, _of_numbers(cells.numbers, histogram, found, unit)))
        effect = max(effect, float(widest * (filled / sizes).min() * (found.score > CLEAR)))
    _, best = max(candidates, key=lambda each: each[0], default=(0, Finding("it differs", 0)))
    return best._replace(effect=max(effect, best.effect))


def _against(shares: Sequence[float], predicate: str) -> str:
    return f"{percent(shares[1])} of B {predicate}, against {percent(shares[0])} of A"


def _of_text(cells: Cells, counts: Indices, sizes: Indices) -> tuple[float, Finding]:
    """Many different words among numbers count as one kind of cell."""
    is_text = np.array([word != MISSING for word in cells.words] + [False])
    found = contrasts.strongest_group(counts[:, is_text[:-1]].sum(axis=1, keepdims=True), sizes)
    side = int(np.argmax(found.shares))
    example = shortened(cells.words[int((counts[side] * is_text[:-1]).argmax())])
    rows: list[list[int]] = [[], []]
    rows[side] = np.flatnonzero(is_text[(cells.codes or [])[side]])[:ROWS_SHOWN].tolist()
    text = _against(found.shares, f"is text such as {example!r}")
    return found.score, Finding(text, found.gap, rows)


def _of_words(cells: Cells, counts: Indices, sizes: Indices, word: Contrast) -> Finding:
    name = cells.words[word.first]
    text = _against(word.shares, "is missing" if name == MISSING else f"is {shortened(name)!r}")
    is_clear = contrasts.clear_groups(counts, sizes)
    if not is_clear.any() and len(cells.words) > 10:
        text = f"its {len(cells.words):,} categories occur in other proportions"
    for side, other in (0, 1), (1, 0):
        absent = int((is_clear & (counts[other] == 0)).sum())
        if absent > 1:
            text += f"; {absent:,} of {'AB'[side]}'s common values never occur in {'AB'[other]}"
    gaps = counts[0] / sizes[0] - counts[1] / sizes[1]
    rows, ratios = [], contrasts.log_ratios(counts, sizes)
    for codes, is_ahead in zip(cells.codes or (), (gaps > 0, gaps < 0), strict=True):
        best = int(np.where(is_ahead, ratios, -1).argmax())
        is_shown = is_ahead[best] and (best == word.first or is_clear[best])
        rows.append(np.flatnonzero(codes == best)[:ROWS_SHOWN].tolist() if is_shown else [])
    return Finding(text, word.gap, rows)


def _of_numbers(
    sides: Sequence[Array], histogram: Histogram, found: Contrast, unit: str
) -> Finding:
    lows, highs, (first, stop, shares, _) = histogram.lows, histogram.highs, found
    inside = [side[(side >= lows[first]) & (side < highs[stop - 1])] for side in sides]
    low = min(side.min(initial=np.inf) for side in inside)
    high = max(side.max(initial=-np.inf) for side in inside)
    is_ahead = shares[1] > shares[0]
    is_bottom, is_top = first == 0, stop == len(lows)
    filled = histogram.counts.sum(axis=1) / [len(side) for side in sides]

    def shown(value: float, exact: bool = False) -> str:
        return f"{number(value, exact)} {unit}".strip()

    if math.isclose(low, high, rel_tol=4 * SAME):
        text = _against(shares, f"is exactly {shown(low, True)}")
    elif is_bottom or is_top:
        text = _against(
            shares, f"is {shown(high)} or less" if is_bottom else f"is {shown(low)} or more"
        )
        if min(np.mean(shares), 1 - np.mean(shares)) > _TAIL:
            is_higher, (a, b) = is_ahead == is_top, map(_median, sides)
            if shown(a) != shown(b) and (b > a) == is_higher:
                text = f"the median is {shown(b)}, against {shown(a)} in A"
            text = f"its values are {'higher' if is_higher else 'lower'} in B: {text}"
    elif np.mean(shares) > 0.5:
        text = _against(filled - shares, f"lies outside {shown(low)} to {shown(high)}")
        text = f"its values are {'less' if is_ahead else 'more'} spread out in B: {text}"
    else:
        text = _against(shares, f"lies between {shown(low)} and {shown(high)}")
    if found.gap < 0.5:
        text = _coarser(sides) or text
    return Finding(text, found.gap, _rows_of_range(sides, low, high, found, is_bottom, is_top))


def _median(values: Array) -> float:
    halves = values[~np.isnan(values)] / 2
    return 2 * float(np.median(halves, overwrite_input=True)) if len(halves) else np.nan


def _coarser(sides: Sequence[Array]) -> str | None:
    some = [evenly(side, 4 * _ROWS_FOR_DISTINCT) for side in sides]
    some = [side[~np.isnan(side)] for side in some]
    count = min(*map(len, some), _ROWS_FOR_DISTINCT)
    distinct = [len(np.unique(evenly(side, count))) for side in some]
    if max(distinct) < max(2 * min(distinct), 20):
        return None
    coarse, fine = "AB" if distinct[0] < distinct[1] else "BA"
    return (
        f"its values are coarser in {coarse}, as if rounded: {min(distinct):,} different ones in "
        f"{count:,} rows, against {max(distinct):,} in {fine}"
    )


def _rows_of_range(
    sides: Sequence[Array], low: float, high: float, found: Contrast, is_bottom: bool, is_top: bool
) -> list[list[int]]:
    """Rows in the range for the side that has more there. If it is broad, the other side's rows
    are those furthest outside."""
    rows, is_broad = [], np.mean(found.shares) > _TAIL and low < high
    for side, values in enumerate(sides):
        is_inside = (values >= low) & (values <= high)
        if found.shares[side] > found.shares[1 - side]:
            keys = values if is_bottom else -values if is_top else np.zeros(len(values))
            rows.append(_least(keys, is_inside))
        else:
            with np.errstate(over="ignore"):
                outside = np.minimum(values - low, high - values)
            rows.append(_least(outside, outside < 0) if is_broad else [])
    return rows


def _least(keys: Array, allowed: Mask) -> list[int]:
    places = np.flatnonzero(allowed)
    if len(places) > ROWS_SHOWN:
        places = places[keys[places] <= np.partition(keys[places], ROWS_SHOWN)[ROWS_SHOWN]]
    return [int(at) for at in places[np.argsort(keys[places], kind="stable")[:ROWS_SHOWN]]]


def of_residuals(departure: Departure, partner: str) -> Finding:
    """Its text, like that of `of_pair`, completes "its values"."""
    counts, lows, highs = departure.histogram
    sizes = np.maximum(counts.sum(axis=1), 1)
    found, effect = contrasts.strongest_range(counts, sizes, np.zeros(len(lows), bool))
    (first, stop, shares, _), name = found, f"`{shortened(partner)}`"
    is_bottom, is_top, share = first == 0, stop == len(lows), float(np.mean(shares))
    if departure.is_of_words and is_bottom:  # its residuals are squares
        is_far, far = True, [1 - each for each in shares]
    elif is_bottom or is_top:
        is_far = departure.is_of_words or min(share, 1 - share) < _TAIL
        far = [each if share < 0.5 or departure.is_of_words else 1 - each for each in shares]
    else:
        is_far, far = bool(lows[first] <= 0 <= highs[stop - 1]), [1 - each for each in shares]
    low, high = lows[first], np.nextafter(highs[stop - 1], -np.inf)
    places = _rows_of_range(departure.values, low, high, found, is_bottom, is_top)
    if is_far:
        change = f"no longer follow {name}" if far[1] > far[0] else f"follow {name} more closely"
        text = f"{change}: {_against(far, 'is far from what the other columns predict')}"
        places = [
            _least(-np.abs(values), ~np.isnan(values)) if far[side] > far[1 - side] else []
            for side, values in enumerate(departure.values)
        ]
    elif is_bottom or is_top:
        way = "higher" if (shares[1] > shares[0]) == is_top else "lower"
        text = f"run {way} in B than {name} and the other columns predict"
    else:
        text = f"relate differently to {name}"
    rows = [side[at].tolist() for side, at in zip(departure.rows, places, strict=True)]
    return Finding(text, effect, rows)


def of_pair(cells: Cells, other: Cells, partner: str, sizes: Indices) -> Finding:
    """From the two-way table of the columns, with numbers split at their median."""
    kept = [evenly(np.arange(size), _ROWS_FOR_PAIRS) for size in sizes]
    width = _WORDS_IN_PAIRS + 2
    groups = np.split(_coarse(cells, kept) * width + _coarse(other, kept), [len(kept[0])])
    counts = np.array([np.bincount(side, minlength=width**2) for side in groups])
    sizes, gaps = counts.sum(axis=1), counts[0] / len(kept[0]) - counts[1] / len(kept[1])
    ratios = contrasts.log_ratios(counts, sizes) * np.sign(gaps)
    rows = [
        places[side == best][:ROWS_SHOWN].tolist()
        for places, side, best in zip(kept, groups, (ratios.argmax(), ratios.argmin()), strict=True)
    ]
    text = f"relate differently to `{shortened(partner)}`"
    if cells.numbers and other.numbers:
        pairs = zip(cells.numbers, other.numbers, kept, strict=True)
        before, after = (_rank_correlation(x[at], y[at]) for x, y, at in pairs)
        if abs(before - after) >= 0.01:
            text += f": the rank correlation is {after:.2f} in B, against {before:.2f} in A"
    effect = contrasts.gap_of_groups(counts[:, counts.any(axis=0)], sizes)
    return Finding(text, effect, rows)


def _coarse(cells: Cells, kept: Sequence[Indices]) -> Indices:
    def pooled(sides: Sequence[Array] | Sequence[Indices]) -> Array:
        return np.concatenate([side[at] for side, at in zip(sides, kept, strict=True)])

    groups = np.zeros(sum(map(len, kept)), np.intp)
    if cells.numbers and len(filled := (values := pooled(cells.numbers))[~np.isnan(values)]):
        median = np.quantile(filled, 0.5, method="lower")
        groups += values > median if median < filled.max() else values == median
    if cells.codes:
        codes = pooled(cells.codes)
        groups = np.where(codes < 0, groups, 2 + codes % _WORDS_IN_PAIRS)
    return groups


def _rank_correlation(x: Array, y: Array) -> float:
    """Spearman's, over the rows that have both numbers."""
    both, ranks = ~np.isnan(x) & ~np.isnan(y), []
    for values in x[both], y[both]:
        _, places, counts = np.unique(values, return_inverse=True, return_counts=True)
        ranks.append((counts.cumsum() - counts / 2)[places])
    is_defined = both.any() and all(map(np.ptp, ranks))
    return float(np.corrcoef(ranks[0], ranks[1])[0, 1]) if is_defined else 0.0
