"""How far apart two tables are in each column taken alone."""

from __future__ import annotations

from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from rkhs_fast.aliases import Array
from rkhs_fast.tables.comparing.findings import word_counts
from rkhs_fast.tables.features.schema import Cells
from rkhs_fast.tables.samples import Samples


class Quartiles(NamedTuple):
    lower_quartile: float
    median: float
    upper_quartile: float


class Share(NamedTuple):
    """The share of one side's rows in the category whose shares differ most."""

    category: str
    share: float


class Difference(NamedTuple):
    """A distance from 0 (alike) to 1 (no overlap), and what is typical of each side."""

    distance: float
    x: Quartiles | Share
    y: Quartiles | Share


def difference_in(cells: Cells) -> Difference:
    """Numbers are described without the cells that hold none, unless a side has only those."""
    sides = [side[~np.isnan(side)] for side in cells.numbers or ()]
    return _of_numbers(*sides) if sides and all(map(len, sides)) else _of_words(cells)


def missing_differences(samples: Samples, alpha: float) -> dict[str, list[float]]:
    """The columns whose share of missing numbers differs.

    Each gets a two-proportion test, at `alpha` over the number of such columns.
    """
    sizes = np.array([len(table) for table in samples.tables]) + samples.dropped
    found = {}
    for name, counts in samples.missing.items():
        shares, pooled = counts / sizes, sum(counts) / sizes.sum()
        inverse = (1 / sizes).sum()
        limit = -NormalDist().inv_cdf(alpha / 2 / len(samples.missing))
        if np.ptp(shares) - inverse / 2 > limit * np.sqrt(pooled * (1 - pooled) * inverse):
            found[name] = shares.tolist()
    return found


def _of_numbers(x: Array, y: Array) -> Difference:
    """The Kolmogorov-Smirnov distance: the widest gap between the cumulative shares."""
    x, y = np.sort(x), np.sort(y)
    both = np.concatenate([x, y])
    order = both.argsort(kind="stable")  # which only merges the two runs
    values = both[order]
    gaps = np.cumsum(np.where(order < len(x), len(y), -len(x)))[:-1][values[1:] != values[:-1]]
    distance = float(np.abs(gaps).max(initial=0) / (len(x) * len(y)))
    return Difference(distance, _quartiles(x), _quartiles(y))


def _quartiles(values: Array) -> Quartiles:
    # Halved, since interpolation subtracts neighbours, which may overflow.
    return Quartiles(*(2 * np.quantile(values / 2, [0.25, 0.5, 0.75])).tolist())


def _of_words(cells: Cells) -> Difference:
    """The total variation distance: half the sum of the gaps between the shares."""
    shares = word_counts(cells) / [[len(codes)] for codes in cells.codes or ()]
    gaps = shares[0] - shares[1]
    widest = int(np.abs(gaps).round(12).argmax())  # two categories always tie, but for rounding
    typical = (Share(cells.words[widest], float(side[widest])) for side in shares)
    return Difference(float((np.abs(gaps).sum() + abs(gaps.sum())) / 2), *typical)
