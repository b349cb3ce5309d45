"""A coarse search over all rotations of white data, which is indexed [component, row]."""

from __future__ import annotations

from itertools import combinations

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.special import entr

from rkhs_fast.aliases import Array
from rkhs_fast.runtime.progress import still_working

_ANGLES, _MOST_SWEEPS, _SEARCH_ROWS = 8, 12, 5000


def search(white: Array, starts: int, rng: np.random.RandomState) -> Array:
    """A rotation in the best basin that sweeps from several random starts reach.

    The mutual information of white sources is the sum of their entropies less a constant. That
    sum is too rough to finish on, but cheap enough to try at every angle of every plane.
    """
    if white.shape[1] > _SEARCH_ROWS:
        white = white[:, rng.permutation(white.shape[1])[:_SEARCH_ROWS]]
    ends = [
        _sweep(white, np.linalg.qr(rng.normal(size=(len(white), len(white))))[0])
        for _ in range(starts)
    ]
    return min(ends, key=lambda rotation: entropies(rotation @ white).sum())


def _sweep(white: Array, rotation: Array) -> Array:
    """Turn each pair of sources to its best angle, until none turns far."""
    step = np.pi / 2 / _ANGLES
    angles = step * np.arange(2 * _ANGLES)
    directions = np.column_stack([np.cos(angles), np.sin(angles)])
    for sweep in range(1, _MOST_SWEEPS + 1):
        settled = True
        for pair in map(list, combinations(range(len(white)), 2)):
            sums = entropies(directions @ rotation[pair] @ white).reshape(2, -1).sum(axis=0)
            best = int(sums.argmin())
            before, after = sums[[best - 1, (best + 1) % _ANGLES]] - sums[best]
            # The lowest point of the parabola through these three.
            angle = step * (best + (before - after) / (2 * (before + after) or 1))
            cos, sin = np.cos(angle), np.sin(angle)
            rotation[pair] = np.array([[cos, sin], [-sin, cos]]) @ rotation[pair]
            settled &= best == 0
            still_working(f"sweep {sweep}, at source {pair[0] + 1} of {len(white)}")
        if settled:
            break
    return rotation


def entropies(sources: Array, fineness: int = 2) -> Array:
    """Of each source's density estimate, up to a constant, on `fineness` bins a bandwidth."""
    count, size = sources.shape
    scale = fineness * size**0.2
    middle = int(np.abs(sources).max() * scale) + 5 * fineness
    bins = (sources * scale + middle * np.arange(1, 2 * count, 2)[:, None]).astype(np.intp)
    shares = np.bincount(bins.ravel(), minlength=2 * middle * count).reshape(count, -1) / size
    return np.asarray(entr(gaussian_filter1d(shares, fineness)).sum(axis=1))
