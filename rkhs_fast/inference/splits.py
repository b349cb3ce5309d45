"""Ways of dealing the pooled rows of two samples into two groups again.

Rows move in bins of one size, drawn at random within each sample; rows left over keep their
sample. Under the null hypothesis the bins are exchangeable, so the test is exact at any bin size
(Domingo-Enrich, Dwivedi and Mackey, arXiv:2502.07672). Bins of one row are plain permutations.
"""

from __future__ import annotations

import itertools
import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rkhs_fast.runtime.memory import require_memory

# Bins of the smaller sample: enough for the power of permuting rows, and fewer when the larger
# sample would otherwise need too many.
_BINS_WANTED, _FEWEST_BINS = 64, 32
_MOST_BINS = 768
_ROWS_AS_FAST_AS_BINS = 256
_KEYS_AT_A_TIME = 1 << 18


class Splits(NamedTuple):
    """Bins of pooled rows, and subsets of the bins that each stand for the smaller sample.

    `members` holds the subsets as `Gram.subset_sums` takes them. The first is the true sample,
    and the last is no split but all bins.
    """

    sizes: NDArray[np.intp]
    members: NDArray[np.uint8]
    method: str

    @property
    def edges(self) -> NDArray[np.intp] | None:
        """None where each row is its own bin."""
        return np.r_[0, np.cumsum(self.sizes)] if self.method == "bins" else None

    @property
    def observed(self) -> NDArray[np.bool_]:
        """Which bins hold the smaller sample."""
        return np.unpackbits(self.members[:, 0], count=len(self.sizes), bitorder="little") > 0

    def order(self, rng: np.random.Generator) -> NDArray[np.intp]:
        """Fill the bins at random, from the smaller sample's rows and then the larger's.

        The true sample goes where the first random subset says, so that not even rounding errors,
        which depend on position, can tell it from the others.
        """
        if self.method == "exact":
            return np.arange(len(self.sizes))
        is_small = np.repeat(self.observed, self.sizes)
        order = np.empty(len(is_small), np.intp)
        places = [rng.permutation(np.flatnonzero(side)) for side in (is_small, ~is_small)]
        order[np.concatenate(places)] = np.arange(len(order))
        return order


def draw_splits(
    m: int,
    n: int,
    count: int,
    method: str,
    rng: np.random.Generator,
    bytes_a_split: int = 0,
    bins_wanted: int = _BINS_WANTED,
) -> Splits:
    """Return the true split of m ≤ n rows and `count` random ones, or all if there are no more.

    The caller will need `bytes_a_split` more for each, and `memory` must have room for both.
    """
    if m < 64 and (every := math.comb(m + n, m)) <= count + 1:
        needed = every * (bytes_a_split + 2 * (m + n) + 16 * m + 64)
        require_memory(needed, f"trying all {every:,} splits", "lower n_resamples")
        return Splits(np.ones(m + n, np.intp), _all_subsets(m + n, m), "exact")
    size, chosen, movable = _bin_layout(m, n, method, bins_wanted)
    advice = "lower n_resamples" + ", or use method='auto'" * (method != "auto")
    require_memory(count * (bytes_a_split + movable / 2), f"drawing {count:,} splits", advice)
    left_over = [(m - chosen * size, True), (n - (movable - chosen) * size, False)]
    fixed = [(rows, is_small) for rows, is_small in left_over if rows]
    sizes = np.array([size] * movable + [rows for rows, _ in fixed])
    members = _random_subsets(movable, chosen, [label for _, label in fixed], count + 1, rng)
    return Splits(sizes, members, "permutation" if movable == m + n else "bins")


def _bin_layout(m: int, n: int, method: str, bins_wanted: int) -> tuple[int, int, int]:
    """Return the rows in a bin, the smaller sample's bins, and all bins that move."""
    if method == "permutation" or m + n <= _ROWS_AS_FAST_AS_BINS:
        return 1, m, m + n
    wanted = min(max(_MOST_BINS * m / (m + n), _FEWEST_BINS), bins_wanted)
    size = max(round(m / wanted), 1)
    return size, m // size, min(m // size + n // size, _MOST_BINS)


def _all_subsets(bins: int, chosen: int) -> NDArray[np.uint8]:
    picks = np.array(list(itertools.combinations(range(bins), chosen)))
    members = np.zeros((len(picks) + 1, bins), bool)
    np.put_along_axis(members[:-1], picks, True, axis=1)
    members[-1] = True
    return _packed(members)


def _random_subsets(
    movable: int, chosen: int, fixed: list[bool], count: int, rng: np.random.Generator
) -> NDArray[np.uint8]:
    parts = []
    step = max(_KEYS_AT_A_TIME // movable, 1)
    for start in range(0, count, step):
        keys = rng.random((min(step, count - start), movable))
        members = np.empty((len(keys), movable + len(fixed)), bool)
        members[:, :movable] = keys < np.partition(keys, chosen, axis=1)[:, chosen, None]
        members[:, movable:] = fixed
        parts.append(_packed(members))
    return np.hstack([*parts, _packed(np.ones((1, movable + len(fixed)), bool))])


def _packed(members: NDArray[np.bool_]) -> NDArray[np.uint8]:
    return np.packbits(members, axis=1, bitorder="little").T
