"""From weighted rows in the user's units to a function whose objective is certified."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from rkhs_fast.aliases import Array
from rkhs_fast.kernels.geometry import power_of_two_near
from rkhs_fast.runtime.progress import Progress
from rkhs_fast.solvers.errors import OUT_OF_DIGITS, UnfinishedError
from rkhs_fast.solvers.lipschitz.program import LinearProgram
from rkhs_fast.solvers.lipschitz.solve import LipschitzLevel
from rkhs_fast.solvers.transport.problem import Measure, Norm, Problem

RTOL = 1e-8
_ATOL = 1e-11  # of the largest target: a loss near 0 is known no better
_STRAY = 1e4  # a target this many usual deviations out would take the others' digits
_SHORTEST = 1e-140
_CHEAPEST = 1e-200  # keeps a price from underflowing


class WeightedTargets(NamedTuple):
    """Row i loses under[i]·(target − f)₊ + over[i]·(f − target)₊. They come in no order."""

    points: Array
    targets: Array
    under: Array
    over: Array


class LipschitzFit(NamedTuple):
    """The function's values at the rows, its Lipschitz constant, and bounds on the optimum."""

    values: Array
    slope: float
    lower: float
    upper: float


def fit(rows: WeightedTargets, order: float, slope_price: float, cap_price: float) -> LipschitzFit:
    """Minimise the rows' loss + slope_price·‖f‖_L + cap_price·‖f‖_∞, to within `RTOL`.

    Without a `slope_price`, the points must be whole numbers on the line.
    """
    # Only the sup norm sees a shift. While it costs less than the loss, f reaches the targets.
    origin = 0.0 if cap_price else float(np.median(rows.targets))
    if 0 < cap_price < min(rows.under.sum(), rows.over.sum()):
        origin = float(np.clip(0, rows.targets.min(), rows.targets.max()))
    targets = rows.targets - origin
    sizes = np.abs(targets)
    limit = _STRAY * float(np.median(sizes[sizes > 0])) if sizes.any() else 1.0
    # The loss pulls equally hard from any distance, so a target that f stays clear of can move.
    while True:
        near = rows._replace(targets=targets.clip(-limit, limit))
        values, slope, lower, upper = _solved(near, order, slope_price, cap_price)
        if np.abs(values[sizes > limit]).max(initial=0) <= limit / 2:
            break
        limit *= _STRAY
    beyond = np.where(targets > 0, rows.under, rows.over) * np.maximum(sizes - limit, 0)
    # By convexity, what a longer move could gain is at most in proportion to its length.
    gap = (upper - lower) * (4 * float(sizes.max()) / limit if beyond.any() else 1)
    upper += float(beyond.sum()) + cap_price * abs(origin)
    return LipschitzFit(origin + values, slope, max(upper - gap, 0.0), upper)


def _solved(
    rows: WeightedTargets, order: float, slope_price: float, cap_price: float
) -> LipschitzFit:
    height = power_of_two_near(float(np.abs(rows.targets).max()))
    points, targets = rows.points, rows.targets / height
    norm, diameter = _measured(points, order) if slope_price else (Norm(1.0, 1.0), len(points))
    sources, sinks = np.flatnonzero(rows.under), np.flatnonzero(rows.over)
    sides = Measure(points[sources], rows.under[sources]), Measure(points[sinks], rows.over[sinks])
    # No flow's work is above mass times diameter, so a higher price changes nothing.
    price = min(slope_price / norm.unit, float(rows.under.sum()) * (diameter or 1.0))
    price = max(price, _CHEAPEST) if slope_price else 0.0
    problem = Problem(*sides, norm, diameter)
    program = LinearProgram(problem, targets[sources], targets[sinks], np.array([price, cap_price]))
    level = LipschitzLevel(program)
    values, slope, upper = np.full(len(points), level.constant), 0.0, level.flat
    if level.flat:
        with Progress("Lipschitz fit", advice="fit a sample of the rows, or use SVR or SVC"):
            problem.expect_a_solve()
            level.converge(RTOL / 10)
            u, v = level.finish_with_highs()
        if level.lower < (1 - RTOL / 2) * level.flat:
            slope, cap = level.point.tolist()
            above = norm.c_transform(points, problem.sinks.points, v)
            below = -norm.c_transform(points, problem.sources.points, -u)
            values = (slope * (above + below) / 2).clip(
                *np.clip([targets.min(), targets.max()], -cap, cap)
            )
            norms = np.array([slope, np.abs(values).max()])
            upper = program.objective(values[sources], values[sinks], norms)
    bounds = min(level.lower, upper) * height, upper * height
    if not abs(upper - level.lower) <= RTOL * upper + _ATOL * program.masses.sum():
        raise UnfinishedError(OUT_OF_DIGITS, *bounds)
    if slope and not 1e-305 < slope * height / norm.unit < math.inf:
        raise ValueError("the function's slope overflows or underflows float64: rescale X or y")
    return LipschitzFit(height * values, slope * height / norm.unit, *bounds)


def _measured(points: Array, order: float) -> tuple[Norm, float]:
    norm, diameter = Norm.spanning(order, points)
    steps = np.abs(np.diff(points, axis=0)).max(axis=1)
    if order == 2 and steps.any() and np.median(steps[steps > 0]) < _SHORTEST * norm.unit:
        raise ValueError(
            f"a few rows lie over {1 / _SHORTEST:g} times further out than the rest, whose squared "
            "distances then underflow: remove them, or use metric='cityblock'"
        )
    return norm, diameter
