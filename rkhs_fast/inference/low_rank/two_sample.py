"""The MMD of every split, from the sums of features over bins of rows."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rkhs_fast.aliases import Array
from rkhs_fast.data.rows import Rows
from rkhs_fast.distances.mmd import mmd2_terms
from rkhs_fast.engine import Gram
from rkhs_fast.inference.ladder import Kernels
from rkhs_fast.inference.low_rank.landmarks import Features, candidates, landmarks_for, some_rows
from rkhs_fast.inference.splits import Splits
from rkhs_fast.runtime.config import get_config
from rkhs_fast.runtime.jobs.sums import sum_of
from rkhs_fast.runtime.memory import panels, require_memory
from rkhs_fast.runtime.progress import still_working
from rkhs_fast.solvers.products import product

_PANEL_VALUES, _FEWEST_PANEL_ROWS, _PANELS_A_TASK = 1 << 18, 1024, 4
_ROWS_FOR_THE_VARIANCE = 256


def mmd2_at_rank(
    given: Any,
    small: NDArray[Any],
    large: NDArray[Any],
    splits: Splits,
    rank: int,
    rng: np.random.Generator,
) -> tuple[Kernels, Array, Array]:
    """Return the kernels, their statistics indexed [kernel, split], and each one's rounding."""
    pooled, m = Rows((small, large)), len(small)
    count, bins = splits.members.shape[1], len(splits.sizes)
    needed = count * (48 * rank if splits.edges is None else 16 * rank + 9 * bins)
    require_memory(needed, f"{count - 2:,} resamples at rank {rank}", "lower rank or n_resamples")
    rows = candidates(pooled, rank, rng)
    kernels = Kernels.of(given, rows)
    landmarks = landmarks_for(kernels.each, rows, rank)
    maps = [
        Features.among(landmarks, kernel, origin, rank)
        for kernel, origin in zip(kernels.each, kernels.origins, strict=True)
    ]
    if splits.edges is None:
        pooled = Rows(pooled.parts, splits.order(rng))
        statistics = [_over_rows(features, pooled, splits, m) for features in maps]
    else:
        by_bin = _kernel_sums(kernels, landmarks, (small, large), splits, rng)
        statistics = [_over_bins(*each, splits, m) for each in zip(maps, by_bin, strict=True)]
        # The U-statistic is the V-statistic less each sample's variance over its size. Those would
        # cost more than all the rest, so some rows estimate them. All splits lose the same amount.
        for sample in small, large:
            others = some_rows(Rows((sample,)), _ROWS_FOR_THE_VARIANCE, rng)
            for values, features in zip(statistics, maps, strict=True):
                values -= features(others).var(axis=0, ddof=1).sum() / len(sample)
    sizes = np.abs(kernels.formula(rows).diagonal(rows)).mean(axis=1)
    # The features' errors, squared, and the totals'. Neither shrinks as fast as the statistic.
    epsilon = float(np.finfo(np.float32 if get_config().precision == "single" else float).eps)
    return kernels, np.array(statistics), (64 * np.finfo(float).eps + epsilon / m) * sizes


def _over_rows(features: Features, pooled: Rows, splits: Splits, m: int) -> Array:
    """The U-statistics."""
    sums = np.zeros((splits.members.shape[1], len(features) + 1))
    for octets in panels(len(splits.members), len(sums) + len(features) + pooled.shape[1]):
        values = features(pooled[8 * octets.start : 8 * octets.stop])
        sums += _over_subsets(splits.members[octets], np.c_[values, _dots(values, values)])
        still_working()
    inside, outside = sums[:-1], sums[-1] - sums[:-1]
    within_x, within_y = (
        _dots(side[:, :-1], side[:, :-1]) - side[:, -1] for side in (inside, outside)
    )
    across = _dots(inside[:, :-1], outside[:, :-1])
    return np.asarray(mmd2_terms(within_x, within_y, across, m, len(pooled) - m, True)[0])


def _over_bins(features: Features, kernel_sums: Array, splits: Splits, m: int) -> Array:
    """The V-statistics."""
    by_bin, count = features.whiten(kernel_sums[:, features.pivots]), splits.sizes.sum()
    by_bin -= splits.sizes[:, None] * (by_bin.sum(axis=0) / count)
    differences = _over_subsets(splits.members[:, :-1], by_bin) * (1 / m + 1 / (count - m))
    return _dots(differences, differences)


def _dots(first: Array, second: Array) -> Array:
    return np.asarray(np.einsum("ij,ij->i", first, second))


def _over_subsets(members: NDArray[np.uint8], values: Array) -> Array:
    chosen = np.unpackbits(members, axis=0, count=len(values), bitorder="little")
    return product(chosen.T.astype(float), values)


def _kernel_sums(
    kernels: Kernels,
    landmarks: Array,
    samples: tuple[NDArray[Any], ...],
    splits: Splits,
    rng: np.random.Generator,
) -> Array:
    """Sum each kernel between bins and landmarks, indexed [kernel, bin, landmark]."""
    shape = len(kernels.each), len(splits.sizes), len(landmarks)
    require_memory(40 * math.prod(shape), f"a test on {len(landmarks)} features", "lower rank")
    sums, step = np.empty(shape), max(_PANEL_VALUES // landmarks.shape[1], _FEWEST_PANEL_ROWS)
    for sample, bins in zip(samples, (splits.observed, ~splits.observed), strict=True):
        left, counts = splits.sizes[bins], []
        for start in range(0, len(sample), step):
            counts.append(rng.multivariate_hypergeometric(left, min(step, len(sample) - start)))
            left = left - counts[-1]
        inputs = kernels, landmarks, sample, step, np.array(counts), int(rng.integers(1 << 62))
        cost = len(sample) * landmarks.size / 8 + 6.0 * len(sample) * len(landmarks)
        tasks, part = -(-len(counts) // _PANELS_A_TASK), (shape[0], len(left), shape[2])
        sums[:, bins] = sum_of(
            "landmark_sums", 1, _panel_sums, *inputs, count=tasks, shape=part, cost=cost
        )
    return sums


def _panel_sums(
    kernels: Kernels,
    landmarks: Array,
    sample: NDArray[Any],
    step: int,
    counts: NDArray[np.int64],
    seed: int,
    task: int,
) -> Array:
    """Reads a sample in order. Panel p deals counts[p, b] of its rows, at random, to bin b."""
    sums = np.zeros((len(kernels.each), counts.shape[1], len(landmarks)))
    for panel in range(len(counts))[task * _PANELS_A_TASK :][:_PANELS_A_TASK]:
        rows = np.ascontiguousarray(sample[panel * step :][:step], np.float64)
        rows = rows.take(np.random.default_rng([seed, panel]).permutation(len(rows)), 0)
        matrix = Gram(kernels.formula(rows, landmarks), rows, landmarks)
        (bins,) = np.nonzero(counts[panel])
        sums[:, bins] += matrix.column_sums(np.r_[0, np.cumsum(counts[panel, bins])])
    return sums
