"""Several problems on one kernel matrix, such as pairs of classes, each by its cheapest route."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from rkhs_fast.aliases import Array, Indices
from rkhs_fast.runtime.background import on_threads
from rkhs_fast.runtime.blas import blas_threads
from rkhs_fast.runtime.config import get_config
from rkhs_fast.runtime.progress import Progress, expect, seconds_for, still_working
from rkhs_fast.solvers.matrices import KernelMatrix
from rkhs_fast.solvers.svm.steps import take_steps
from rkhs_fast.solvers.svm.working_sets import (
    BYTES_AN_ENTRY,
    SOLVED_WHOLE,
    WORK_A_CALL,
    Options,
    WorkingSets,
)

_CHEAP_TO_STORE = 2000  # points
_DEAR_ENTRY_FLOPS = 200
_HIGHEST_COST, _COST_EXPONENT = 100, 0.75  # passes over noisy rows grow with C about like this
_ADVICE = (
    "that is if many rows become support vectors. Fit a sample of the rows, lower C, or use "
    "KernelRidge(rank=) or a linear model on FourierFeatures, which take linear time"
)


class Duals(NamedTuple):
    """Problem p has the variables edges[p] to edges[p + 1], at these `points` of the matrix."""

    matrix: KernelMatrix
    points: Indices
    edges: Indices
    targets: Array
    low: Array
    high: Array


class Solutions(NamedTuple):
    """β for each variable, and the rest for each problem. `squared_norm` is βᵀKβ."""

    beta: Array
    intercept: Array
    gap: Array
    steps: Indices
    objective: Array
    squared_norm: Array


def solve(duals: Duals, options: Options) -> Solutions:
    """Stop each problem at a gap within the tolerance or, failing that, after `most_steps`."""
    state = np.array([duals.targets, np.zeros(len(duals.points)), duals.low, duals.high])
    steps = np.zeros(len(duals.edges) - 1, np.int64)
    with Progress("Support vectors", len(steps), advice=_ADVICE) as progress, blas_threads(1):
        pairs = float(np.square(np.diff(duals.edges), dtype=float).sum())
        cost = np.clip(np.mean(duals.high - duals.low), 1, _HIGHEST_COST)
        expect(seconds_for(cost**_COST_EXPONENT * pairs * duals.matrix.entry_flops))
        pending: Indices = np.arange(len(steps))
        if _is_worth_storing(duals, options):
            pending = _solve_on_one_matrix(duals, state, steps, options)
        _solve_each(duals, state, steps, pending.tolist(), options, progress)

    (neg_gradient, beta, low, high), starts = state, duals.edges[:-1]
    highest = np.maximum.reduceat(np.where(beta < high, neg_gradient, -np.inf), starts)
    lowest = np.minimum.reduceat(np.where(beta > low, neg_gradient, np.inf), starts)
    is_free = (beta > low) & (beta < high)
    terms = np.array([is_free, is_free * neg_gradient, beta * duals.targets, beta * neg_gradient])
    free, free_sums, linear, left = np.add.reduceat(terms, starts, axis=1)
    intercept = np.where(free > 0, free_sums / np.maximum(free, 1), (highest + lowest) / 2)
    gap = np.maximum(highest - lowest, 0)
    return Solutions(beta, intercept, gap, steps, -(linear + left) / 2, linear - left)


def _is_worth_storing(duals: Duals, options: Options) -> bool:
    """One matrix for all saves the problems' overheads, and their common entries if dear."""
    size, largest = len(duals.matrix), int(np.diff(duals.edges).max())
    if largest > 2 * SOLVED_WHOLE or BYTES_AN_ENTRY * (size**2 + largest**2) > options.cache_bytes:
        return False
    if len(duals.edges) == 2:
        return size <= SOLVED_WHOLE
    return size <= _CHEAP_TO_STORE or duals.matrix.entry_flops > _DEAR_ENTRY_FLOPS


def _solve_on_one_matrix(duals: Duals, state: Array, steps: Indices, options: Options) -> Indices:
    """Give each problem a short run. Returns those that need more."""
    stored = np.asarray(duals.matrix.block().store(), np.float64)
    largest = int(np.diff(duals.edges).max())
    most = min(1000 + 100 * largest, 2 * WORK_A_CALL // largest, options.most_steps)
    together = max(WORK_A_CALL // (largest * max(most, 1)), 1)
    is_whole = len(steps) == 1 and np.array_equal(duals.points, np.arange(len(stored)))
    points = duals.points[:0] if is_whole else duals.points
    for first in range(0, len(steps), together):
        edges = duals.edges[first : first + together + 1]
        taken = take_steps(stored, points, edges, state, options.tolerance, most)
        steps[first : first + together] = taken
        still_working(f"first steps of {first + len(taken):,} problems" if first else None)
    return np.flatnonzero(steps == most)


def _solve_each(
    duals: Duals, state: Array, steps: Indices, pending: list[int], options: Options, bar: Progress
) -> None:
    """Large problems use all threads in turn. Small ones get a thread each."""
    sizes = np.diff(duals.edges)

    def run(problem: int) -> None:
        own = slice(*duals.edges[problem : problem + 2])
        solver = WorkingSets(duals.matrix, duals.points[own], state[:, own], options)
        steps[problem] = solver.run(int(steps[problem]))

    bar.update(len(steps) - len(pending))
    small = [problem for problem in pending if sizes[problem] <= SOLVED_WHOLE]
    # Each thread must have room for any small problem, or results would depend on their number.
    workers = min(len(small), int(options.cache_bytes / (BYTES_AN_ENTRY * SOLVED_WHOLE**2)))
    if workers > 1 and (threads := get_config().thread_count) > 1:
        on_threads(run, small, min(workers, threads), bar)
        pending = sorted({*pending} - {*small})
    for problem in pending:
        run(problem)
        bar.advance()
