"""Turns sums over bins of rows into evidence, on one scale for all views.

Evidence is the logarithm of an approximate Bayes factor: z² / 2 for a normal statistic. It has one
value for each split, the observed one first. Every step treats the splits alike, so a poor
approximation can cost power but cannot change the level.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rkhs_fast.aliases import Array, Indices
from rkhs_fast.engine.loops import compiled

type Singles = NDArray[np.float32]

NONE = -1e30
"""The evidence of a view that has nothing to look at."""
_NORMAL_COUNT = 100  # a count that is expected to be larger is taken as normal
_ONE_SIDED_TAIL = 0.3  # z² / 2 − log(1 / p), roughly, where the level is decided


class Labels:
    """Which bin each row is in, and which bins each split deals to the smaller sample.

    Attributes:
        members: 0 or 1, indexed [bin, split].
        sizes: The rows in each bin.
        share: The smaller sample's share of the rows.
    """

    def __init__(self, members: NDArray[np.uint8], bins: NDArray[np.uint16]) -> None:
        self.members, self.bins, self.rows = members, bins, len(bins)
        self.sizes = np.bincount(bins, minlength=len(members))
        self.share = float(self.sizes @ members[:, 0] / self.rows)
        self._centred = members - np.float32(self.share)

    def nothing(self) -> Array:
        return np.full(self.members.shape[1], NONE)

    def gaps(self, sums: Singles) -> Singles:
        """From features' sums [bin, feature], the smaller sample's excess [feature, split]."""
        shares = (self.sizes / self.rows).astype(np.float32)
        return np.asarray((sums - shares[:, None] * sums.sum(axis=0)).T @ self._centred)

    def running_counts(self, table: NDArray[np.int32]) -> NDArray[np.int32]:
        """From counts [bin, cell], the smaller sample's rows below each cell [cell, split]."""
        running = np.empty((table.shape[1] + 1, self.members.shape[1]), np.int32)
        _count_up(np.ascontiguousarray(table), self.members, running)
        return running

    def of_ranges(self, running: NDArray[np.int32], below: Indices, ranges: Indices) -> Array:
        """The strongest evidence among ranges of cells, less the logarithm of their number.

        `ranges` has a row [first, stop] for each, and `below` counts the rows of both samples.
        The evidence is a likelihood ratio, as in the scan statistic of Kulldorff (1997).
        """
        best = np.zeros(running.shape[1], np.float32)
        _raise_to_ratios(running, below, np.ascontiguousarray(ranges), self.rows, self.share, best)
        return best - np.log(len(ranges)) if len(ranges) else self.nothing()


def of_each(gaps: Singles) -> Singles:
    """The evidence of statistics that are about normal with mean 0, indexed [statistic, split]."""
    squares = np.square(gaps)
    # Without its largest value, a variance is not swollen by the very difference that is sought.
    variances = (squares.sum(axis=1) - squares.max(axis=1)) / squares.shape[1]
    variances = np.maximum(variances, 1e-6 * squares.max(axis=1)) + np.float32(1e-20)
    return np.asarray(squares / (2 * variances[:, None]))


def of_squares(values: NDArray[Any]) -> Array:
    """The evidence of a sum of squares, by the gamma law that has its first three moments.

    Its cube root is nearly normal (Wilson and Hilferty, 1931).
    """
    values = values.astype(np.float64)
    tamed = np.minimum(values, np.partition(values, -2)[-2])
    mean = tamed.mean()
    tamed -= mean
    deviation = max(float(np.sqrt(tamed @ tamed / len(tamed))), 1e-2 * np.ptp(values))
    if deviation <= 1e-5 * abs(mean):  # only rounding varies
        return np.full(len(values), NONE)
    tamed /= deviation
    root = 2 / min(max(np.square(tamed) @ tamed / len(tamed), 0.1), 8**0.5)  # of the law's shape
    ratio = np.maximum(1 + (values - mean) / (deviation * root), 0)
    z = 3 * root * (np.cbrt(ratio) - 1) + 1 / (3 * root)
    return np.asarray(z * np.abs(z) / 2 + _ONE_SIDED_TAIL)


def added(parts: Iterable[NDArray[Any]] | NDArray[Any]) -> Array:
    """The evidence of the sum of the Bayes factors."""
    stacked = parts if isinstance(parts, np.ndarray) else np.array(list(parts), np.float32)
    if len(stacked) == 1:
        return np.asarray(stacked[0])
    largest = stacked.max(axis=0)
    terms = np.maximum(stacked - largest, -50)
    return np.asarray(largest + np.log(np.exp(terms, out=terms).sum(axis=0)))


def pvalue(null: Array, observed: float) -> float:
    """The share of the splits with as much evidence. Rounding can only raise it."""
    return float(np.mean(null >= observed - 1e-4 * max(abs(observed), 1)))


@compiled("void(i4[:, ::1], u1[:, ::1], i4[:, ::1])")
def _count_up(table: Indices, members: Indices, running: Indices) -> None:
    """Small counts are added in 16 bits, which is twice as fast."""
    small = np.zeros(members.shape[1], np.uint16)
    running[0] = 0
    for cell in range(table.shape[1]):
        before, after = running[cell], running[cell + 1]
        for split in range(len(after)):
            after[split] = before[split]
        for each in range(len(members)):
            count, is_member = table[each, cell], members[each]
            if count * len(members) > 0xFFFF:
                for split in range(len(after)):
                    after[split] += count * is_member[split]
            elif count:
                for split in range(len(after)):
                    small[split] += np.uint16(count) * is_member[split]
        for split in range(len(after)):
            after[split] += small[split]
            small[split] = 0


@compiled("void(i4[:, ::1], i8[::1], i8[:, ::1], i8, f8, f4[::1])")
def _raise_to_ratios(
    running: Indices, below: Indices, ranges: Indices, rows: int, share: float, best: NDArray[Any]
) -> None:
    counts, chosen = np.empty(len(best), np.int32), round(share * rows)
    for at in range(len(ranges)):
        lower, upper = running[ranges[at, 0]], running[ranges[at, 1]]
        mass = below[ranges[at, 1]] - below[ranges[at, 0]]
        # A range that holds most rows stands for the few outside it.
        start, sign = (0, 1) if 2 * mass <= rows else (chosen, -1)
        mass = min(mass, rows - mass)
        least, most = np.int32(mass), np.int32(0)
        for split in range(len(best)):
            count = np.int32(start + sign * (upper[split] - lower[split]))
            counts[split], least, most = count, min(least, count), max(most, count)
        expected, outside = mass * share, 1 - mass / rows
        if expected > _NORMAL_COUNT:
            centre, scale = np.float32(expected), np.float32(0.5 / expected / (1 - share) / outside)
            for split in range(len(best)):
                gap = np.float32(counts[split]) - centre
                best[split] = max(best[split], gap * gap * scale)
        elif mass:
            ratios = np.empty(most + 1, np.float32)
            for part in range(least, most + 1):
                rest = mass - part
                ratio = part * np.log(max(part, 1) / expected)
                ratios[part] = (ratio + rest * np.log(max(rest, 1) / (mass - expected))) / outside
            for split in range(len(best)):
                best[split] = max(best[split], ratios[np.uint32(counts[split])])
