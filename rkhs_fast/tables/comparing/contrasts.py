"""The sets of values on which two samples disagree most."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import xlogy

from rkhs_fast.aliases import Array, Indices

CLEAR = 8.0
"""A log likelihood ratio that chance seldom gives, even among some thousands of ranges."""


class Contrast(NamedTuple):
    """The cells `first` up to `stop`, with each sample's share in them.

    Attributes:
        score: The log likelihood ratio, with a bonus if the set is simple to describe.
    """

    first: int
    stop: int
    shares: tuple[float, float]
    score: float

    @property
    def gap(self) -> float:
        return abs(self.shares[0] - self.shares[1])


def log_ratios(counts: Indices, sizes: Indices) -> Array:
    """How much better two shares than one explain counts that are indexed [sample, set]."""

    def fit(inside: Indices, size: int) -> Array:
        outside = size - inside
        return np.asarray(xlogy(inside, inside / size) + xlogy(outside, outside / size))

    apart = fit(counts[0], sizes[0]) + fit(counts[1], sizes[1])
    return apart - fit(counts.sum(axis=0), sizes.sum())


def strongest_range(
    counts: Indices, sizes: Indices, is_one_value: NDArray[np.bool_]
) -> tuple[Contrast, float]:
    """The most telling range of ordered cells, and the widest gap that chance does not explain."""
    running = np.pad(counts.cumsum(axis=1), ((0, 0), (1, 0)))
    firsts, stops = np.triu_indices(running.shape[1], 1)
    inside = running[:, stops] - running[:, firsts]
    ratios, shares = log_ratios(inside, sizes), inside / sizes[:, None]
    is_tie = (stops == firsts + 1) & is_one_value[firsts]
    is_end = (firsts == 0) | (stops == counts.shape[1])
    scores = ratios * (1 + 0.1 * is_end + 0.15 * is_tie) + 2 * (is_end | is_tie)
    gaps = np.abs(shares[0] - shares[1])
    # When values move off their grid, every common one vanishes. The move is then the news.
    if (ratios[is_tie] > CLEAR).sum() > 3 and ratios[is_end].max() > CLEAR:
        scores = np.where(is_end | (gaps > 2 * gaps[is_end].max()), scores, 0)
    # Of a set and its complement, the smaller is the one to name.
    best = int((scores - 1e-3 * shares.sum(axis=0)).argmax())
    found = Contrast(
        int(firsts[best]), int(stops[best]), (*shares[:, best].tolist(),), scores[best]
    )
    errors = np.sqrt((shares * (1 - shares) / sizes[:, None]).sum(axis=0))
    return found, max(float(gaps[(gaps - 4 * errors).argmax()]), found.gap)


def strongest_group(counts: Indices, sizes: Indices) -> Contrast:
    shares = counts / sizes[:, None]
    scores = 1.15 * log_ratios(counts, sizes) + 2
    best = int((scores - 1e-3 * shares.sum(axis=0)).argmax())
    return Contrast(best, best + 1, (*shares[:, best].tolist(),), scores[best])


def widest_gap(counts: Indices, sizes: Indices) -> float:
    """Of any range of ordered cells: Kuiper's distance."""
    return float(np.ptp(np.append((counts[0] / sizes[0] - counts[1] / sizes[1]).cumsum(), 0)))


def clear_groups(counts: Indices, sizes: Indices) -> NDArray[np.bool_]:
    return np.asarray(log_ratios(counts, sizes) > np.log(counts.shape[1]) + 3)


def gap_of_groups(counts: Indices, sizes: Indices) -> float:
    """Of any set of groups: the total variation distance, less what chance may add to it.

    It counts the groups that clearly differ. Among many, a set is also chosen on a random half of
    the rows and measured on the other half.
    """

    def gaps(some: Indices, rows: Indices | Array) -> Array:
        return np.asarray(some[0] / rows[0] - some[1] / rows[1])

    clear = gaps(counts, sizes)[clear_groups(counts, sizes)]
    half = np.random.default_rng(0).binomial(counts, 0.5)
    held_out = gaps(counts - half, sizes / 2)[gaps(half, sizes / 2) > 0].sum()
    error = np.sqrt((counts.sum(axis=1) / sizes**2).sum() / 2)
    return float(max(clear[clear > 0].sum(), -clear[clear < 0].sum(), held_out - 2 * error, 0))
