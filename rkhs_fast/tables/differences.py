"""How far apart two tables are in each column taken alone."""

from __future__ import annotations

from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from rkhs_fast.aliases import Array
from rkhs_fast.tables.features.schema import MISSING, Feature, Schema
from rkhs_fast.tables.samples import Samples
from rkhs_fast.tables.table import Table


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

    feature: Feature
    distance: float
    x: Quartiles | Share
    y: Quartiles | Share


def column_differences(schema: Schema, x: Table, y: Table) -> list[Difference]:
    """Return a difference for each column, the largest first."""
    found = [
        (_of_categories if feature.categories else _of_numbers)(
            feature, feature.values(x), feature.values(y)
        )
        for feature in schema.features
    ]
    return sorted(found, key=lambda difference: -difference.distance)


def missing_differences(samples: Samples, alpha: float) -> dict[str, list[float]]:
    """The columns whose share of missing numbers differs, which the test on whole rows cannot see.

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


def _of_numbers(feature: Feature, x: Array, y: Array) -> Difference:
    """The Kolmogorov-Smirnov distance: the widest gap between the cumulative shares."""
    x, y = (np.sort(side[~np.isnan(side)]) for side in (x, y))
    if not (len(x) and len(y)):
        return Difference(feature, 1.0, *(Share(MISSING, float(not len(side))) for side in (x, y)))
    both = np.concatenate([x, y])
    order = both.argsort(kind="stable")  # which only merges the two runs
    values = both[order]
    gaps = np.cumsum(np.where(order < len(x), len(y), -len(x)))[:-1][values[1:] != values[:-1]]
    distance = float(np.abs(gaps).max(initial=0) / (len(x) * len(y)))
    return Difference(feature, distance, _quartiles(x), _quartiles(y))


def _quartiles(values: Array) -> Quartiles:
    # Halved, since interpolation subtracts neighbours, which may overflow.
    return Quartiles(*(2 * np.quantile(values / 2, [0.25, 0.5, 0.75])).tolist())


def _of_categories(feature: Feature, x: Array, y: Array) -> Difference:
    """The total variation distance: half the sum of the gaps between the shares."""
    count = len(feature.categories)
    shares = [np.bincount(side.astype(np.intp), minlength=count) / len(side) for side in (x, y)]
    gaps = np.abs(shares[0] - shares[1])
    widest = int(gaps.round(12).argmax())  # two categories always tie, but for rounding
    typical = (Share(feature.categories[widest], float(side[widest])) for side in shares)
    return Difference(feature, float(gaps.sum() / 2), *typical)
