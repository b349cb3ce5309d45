"""HSIC as the squared norm of the features' cross-covariance, under many rearrangements.

Rows are dealt into a few groups, and each group into orbits of 32. A resample shifts all of a
group's orbits by one xor. In the Walsh-Hadamard basis a shift only changes signs, so the products
for all shifts cost as much as those for one.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import hadamard

from rkhs_fast.aliases import Array
from rkhs_fast.data.rows import Pool
from rkhs_fast.distances.hsic import size_of_product
from rkhs_fast.inference.low_rank.landmarks import Features, some_rows
from rkhs_fast.runtime.jobs.sums import sum_of
from rkhs_fast.runtime.memory import panels, require_memory
from rkhs_fast.solvers.products import in_parallel, pieces, product, scatter

_ORBIT, _GROUPS = 32, 4
_SIGNS = hadamard(_ORBIT, float)
_PANEL_ROWS = 8192
_ROWS_FOR_THE_TRACE = 1000


def hsic_at_rank(
    maps: Sequence[Features],
    samples: Sequence[Pool],
    how: str,
    count: int,
    rng: np.random.Generator,
) -> tuple[Array, float]:
    """Return the statistics, the observed one first, and how far rounding may move them."""
    n, size = len(samples[0]), size_of_product(*(each.landmarks.diagonal() for each in maps))
    norms = (_under_shifts if how == "shifts" else _under_permutations)(maps, samples, count, rng)
    trace = 1.0
    for features, points in zip(maps, samples, strict=True):
        trace *= features(some_rows(points, _ROWS_FOR_THE_TRACE, rng)).var(axis=0).sum()
    # Under independence the V-statistic's mean is the product of the traces over n.
    return norms / n**2 - trace / n, 1e-12 * norms.max() / n**2 + 1e-20 * size


def _under_shifts(
    maps: Sequence[Features], samples: Sequence[Pool], count: int, rng: np.random.Generator
) -> Array:
    n, shape = len(samples[0]), (_ORBIT, len(maps[0]) + 1, len(maps[1]) + 1)
    widths = sum(shape[1:]) + samples[0].shape[1] + samples[1].shape[1]
    needed = 8 * ((_GROUPS + 3) * np.prod(shape) + 2 * min(_PANEL_ROWS, n // _GROUPS) * widths)
    needed += 4 * n + 17 * _GROUPS * _ORBIT * count
    purpose = f"{count:,} resamples on {len(maps[0])} and {len(maps[1])} features"
    require_memory(needed, purpose, "lower rank or n_resamples")
    order = np.arange(n, dtype=np.min_scalar_type(n))
    rng.shuffle(order)
    (fixed, moving), sums = np.split(order, [n % _ORBIT]), np.empty((_GROUPS, *shape))
    for group, orbits in enumerate(np.array_split(moving.reshape(-1, _ORBIT), _GROUPS)):
        cost = orbits.size * (shape[1] * shape[2] / 4 + 12 * widths)
        inputs, tasks = (maps, samples, orbits), -(-orbits.size // _PANEL_ROWS)
        sums[group] = sum_of(
            "feature_products", 1, _panel_products, *inputs, count=tasks, shape=shape, cost=cost
        )
    draws = rng.integers(_ORBIT, size=(count + 1, _GROUPS))
    draws[0] = 0
    if len(fixed):
        x, y = (f.centred_values(points[fixed]) for f, points in zip(maps, samples, strict=True))
        sums[0, 0] += product(x.T, y)
    # The columns of ones give the sums that centre the others, and then hold zeros.
    totals, matrices = sums[:, 0].sum(axis=0), sums.reshape(-1, *shape[1:])
    sums[0, 0] -= np.outer(totals[:, -1], totals[-1]) / n
    matrices[:, -1] = matrices[:, :, -1] = 0

    def whiten(at: slice) -> None:  # these few matrices, in place of every row
        matrices[at, :-1, :-1] = maps[0].inverse @ matrices[at, :-1, :-1] @ maps[1].inverse.T

    in_parallel(whiten, pieces(len(matrices), 2 * matrices[0].size * sum(shape[1:]), 1))
    overlaps = scatter(matrices.reshape(len(matrices), -1).T)
    signs = _SIGNS[draws].reshape(count + 1, -1)
    return np.asarray(np.einsum("bi,bi->b", product(signs, overlaps), signs))


def _panel_products(
    maps: Sequence[Features], samples: Sequence[Pool], orbits: NDArray[Any], panel: int
) -> Array:
    """The two sides' products in the Walsh-Hadamard basis, summed over some of the orbits."""
    rows = (
        orbits[panel * _PANEL_ROWS // _ORBIT :][: _PANEL_ROWS // _ORBIT].T.ravel().astype(np.intp)
    )
    x, y = (
        product(
            _SIGNS / _ORBIT**0.5, features.centred_values(points[rows]).reshape(_ORBIT, -1)
        ).reshape(_ORBIT, -1, len(features) + 1)
        for features, points in zip(maps, samples, strict=True)
    )
    sums = np.empty((_ORBIT, x.shape[2], y.shape[2]))
    parts = pieces(_ORBIT, 2 * x[0].size * y.shape[2], 1)
    in_parallel(lambda at: np.matmul(x[at].transpose(0, 2, 1), y[at], out=sums[at]), parts)
    return sums


def _under_permutations(
    maps: Sequence[Features], samples: Sequence[Pool], count: int, rng: np.random.Generator
) -> Array:
    n, sides = len(samples[0]), []
    needed = 16 * n * (len(maps[0]) + len(maps[1]))
    require_memory(needed, "permuting rows of features", "use method='auto'")
    for features, points in zip(maps, samples, strict=True):
        side = np.vstack([features(points[rows]) for rows in panels(*points.shape)])
        sides.append(side - side.mean(axis=0))
    inputs = *sides, count + 1, int(rng.integers(1 << 62))
    cost = count * n * len(maps[0]) * len(maps[1]) / 8
    return sum_of(
        "feature_norms", 1, _permuted_norm, *inputs, count=count + 1, shape=(count + 1,), cost=cost
    )


def _permuted_norm(x: Array, y: Array, count: int, seed: int, draw: int) -> Array:
    moved = np.random.default_rng([seed, draw]).permutation(y) if draw else y
    return np.where(np.arange(count) == draw, np.square(product(x.T, moved)).sum(), 0.0)
