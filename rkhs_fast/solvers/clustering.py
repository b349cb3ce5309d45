"""k-means in a kernel's feature space: greedy k-means++ starts, then Lloyd's iteration.

See Dhillon, Guan and Kulis (KDD 2004), and Arthur and Vassilvitskii (SODA 2007).
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from rkhs_fast.aliases import Array, Indices
from rkhs_fast.data.samples import ROUNDING
from rkhs_fast.runtime.memory import require_memory
from rkhs_fast.runtime.progress import Progress, expect, seconds_for, still_working
from rkhs_fast.solvers.in_memory import Factored, Stored, held_if_cheaper
from rkhs_fast.solvers.low_rank import pivoted_cholesky
from rkhs_fast.solvers.matrices import ALL, KernelMatrix

_SEARCH_RANK, _SEARCH_RANK_A_CLUSTER = 64, 4
_CLUSTERS_A_PRODUCT = 32
_SHRUNK = 1e-3
_CLEARLY_NEGATIVE = 1e-6  # allows for a matrix computed in single precision


class Search(NamedTuple):
    clusters: int
    starts: int
    most_steps: int
    tolerance: float
    rng: np.random.RandomState


class Clustering(NamedTuple):
    """Centre c is Σⱼ coefficients[c, j]·k(·, row support[j]), and has the squared norm norms[c]."""

    labels: Indices
    support: Indices
    coefficients: Array
    norms: Array
    inertia: float
    steps: int


def cluster(matrix: KernelMatrix, weights: Array, search: Search, rank: int | None) -> Clustering:
    """Minimise Σ wᵢ‖φᵢ − centre‖². With a `rank`, the centres lie in the span of that many rows.

    Unless the matrix is in memory, the starts run on a low-rank factor, and only the best goes
    on to the matrix itself.
    """
    size = len(matrix)
    max_rank = rank or max(_SEARCH_RANK, _SEARCH_RANK_A_CLUSTER * search.clusters)
    needed = 8 * size * (min(max_rank, size) + 7 * search.clusters + 20)
    require_memory(needed, "clustering", "lower n_clusters or rank")
    passes = size**2 * (matrix.entry_flops + 4 * search.clusters) * (rank is None)
    expect(seconds_for(passes + size * min(max_rank, size) ** 2))
    if rank is None and isinstance(matrix := held_if_cheaper(matrix), Stored):
        return _best_start(matrix, weights, search)
    factor = pivoted_cholesky(matrix, weights, max_rank)
    if rank is not None:
        factor.definite()
    if not len(factor.pivots):  # the diagonal is 0
        return _best_start(matrix, weights, search)
    found = _best_start(Factored(factor.features), weights, search)
    if rank is None and (factor.error > 0 or factor.is_indefinite):
        exact = _lloyd(matrix, weights, found.labels, search)
        return exact._replace(steps=max(found.steps, exact.steps))
    centres = found.coefficients @ factor.features
    return found._replace(
        support=factor.pivots,
        coefficients=factor.nystrom_map.coefficients(centres.T).T,
        inertia=found.inertia + factor.error,
    )


def _best_start(matrix: KernelMatrix, weights: Array, search: Search) -> Clustering:
    with Progress("k-means++ starts", search.starts) as progress:

        def run(done: int) -> Clustering:
            progress.update(done)
            return _lloyd(matrix, weights, _seeded_labels(matrix, weights, search), search)

        return min(map(run, range(search.starts)), key=lambda found: found.inertia)


def _seeded_labels(matrix: KernelMatrix, weights: Array, search: Search) -> Indices:
    """Draw seeds in proportion to weight times squared distance, keeping the best of a few."""
    diagonal, trials = matrix.diagonal(), 2 + int(math.log(search.clusters))
    nearest, labels = np.full(len(matrix), np.inf), np.zeros(len(matrix), np.intp)
    odds = weights
    for label in range(search.clusters):
        running = np.cumsum(odds)
        draws = search.rng.random_sample(trials if label else 1) * running[-1]
        drawn = np.searchsorted(running[:-1], draws, side="right")
        distances = diagonal + diagonal[drawn, None] - 2 * matrix.block(drawn, ALL).store()
        distances = np.minimum(np.maximum(distances, 0), nearest)
        best = distances[(distances @ weights).argmin()]
        labels[best < nearest] = label
        nearest, odds = best, weights * best
        still_working(f"{label + 1:,} of {search.clusters:,} seeds")
    _fill_empty(labels, odds, search.clusters)
    return labels


def _lloyd(matrix: KernelMatrix, weights: Array, labels: Indices, search: Search) -> Clustering:
    """Stop when moving rows to their nearest centres gains less than `tolerance` of the inertia.

    sums = members·K throughout, so a step needs only the columns of the rows that moved.
    """
    rows, diagonal = np.arange(len(matrix)), matrix.diagonal()
    members, sums = np.zeros((2, search.clusters, len(matrix)))
    peaks, steps = np.zeros(search.clusters), 0
    while True:
        totals, before = np.bincount(labels, weights), members
        # A cluster that has shrunk far is summed afresh, lest rounding errors outweigh the rest.
        if (shrunk := totals < _SHRUNK * peaks).any():
            before[shrunk] = sums[shrunk] = peaks[shrunk] = 0
        members, peaks = np.zeros_like(before), np.maximum(peaks, totals)
        members[labels, rows] = weights
        _add_products(matrix, members - before, sums)
        norms = np.bincount(labels, weights * sums[labels, rows]) / totals / totals
        scores = sums * (-2 / totals[:, None])
        scores += norms[:, None]
        least = scores.min(axis=0)
        gains = scores[labels, rows] - least
        moving = np.flatnonzero(gains > ROUNDING * (np.abs(least) + np.abs(diagonal)))
        labels, steps = labels.copy(), steps + 1
        labels[moving] = scores[:, moving].argmin(axis=0)
        costs = weights * (diagonal + least)
        is_settled = weights[moving] @ gains[moving] <= search.tolerance * abs(costs.sum())
        if _fill_empty(labels, costs, search.clusters):
            costs, is_settled = weights * (diagonal + scores[labels, rows]), False
        if is_settled or steps == search.most_steps:
            if costs.sum() < -_CLEARLY_NEGATIVE * (weights @ np.abs(diagonal)):
                raise ValueError("the kernel is not positive definite: the inertia is negative")
            inertia = max(float(costs.sum()), 0.0)
            return Clustering(labels, rows, members / totals[:, None], norms, inertia, steps)
        still_working(f"step {steps}, {len(moving):,} rows moved")


def _add_products(matrix: KernelMatrix, vectors: Array, sums: Array) -> None:
    """Add vectors·K to sums, skipping the columns where a batch of the vectors is 0."""
    for start in range(0, len(vectors), _CLUSTERS_A_PRODUCT):
        batch = slice(start, start + _CLUSTERS_A_PRODUCT)
        used = np.flatnonzero(vectors[batch].any(axis=0))
        if 2 * len(used) > len(matrix):
            sums[batch] += matrix.block().multiply(vectors[batch])[0]
        elif len(used):
            sums[batch] += matrix.block(ALL, used).multiply(vectors[batch, used])[0]


def _fill_empty(labels: Indices, costs: Array, clusters: int) -> bool:
    """Give each empty cluster the dearest row that another can spare. Says if there was one."""
    sizes = np.bincount(labels, minlength=clusters)
    for label in (empty := np.flatnonzero(sizes == 0)):
        row = np.where(sizes[labels] > 1, costs, -np.inf).argmax()
        sizes[labels[row]] -= 1
        labels[row] = label
    return len(empty) > 0
