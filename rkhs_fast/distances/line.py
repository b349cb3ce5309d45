"""The Wasserstein distance and the Dudley metric on the line, where no LP is needed."""

from __future__ import annotations

import time
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from rkhs_fast.aliases import Array, Data
from rkhs_fast.data.samples import ROUNDING, Columns
from rkhs_fast.distances.merging import Merged
from rkhs_fast.distances.result import MetricResult
from rkhs_fast.runtime.progress import Progress, still_working
from rkhs_fast.solvers.errors import OUT_OF_DIGITS, OUT_OF_TIME, TimeLimitError, UnfinishedError
from rkhs_fast.solvers.transport.chain import Chain
from rkhs_fast.solvers.transport.matching import match_in_order
from rkhs_fast.solvers.transport.objectives import Dudley, Totals


def wasserstein_on_the_line(
    x: Array, y: Array, x_weights: Data, y_weights: Data, columns: Columns
) -> MetricResult:
    """The flow across each gap gives the upper bound, and a function that descends along that
    flow at slope 1 gives the lower."""
    if x_weights is None and y_weights is None:
        # Sorting values is several times faster than sorting rows, which only the plan needs.
        merged = Merged.of(np.sort(x, axis=0), np.sort(y, axis=0), None, None, in_runs=True)
        plan = partial(_unweighted_plan, x.copy(), y.copy())
    else:
        merged = Merged.of(x, y, x_weights, y_weights)
        plan = partial(_monotone_plan, merged)
    knots, signed_mass = merged.points[:, 0], merged.signed_mass
    crossing, middle = _crossing(signed_mass)
    # The witness is built outwards, so that the heavy points in the middle keep their digits.
    drops = np.sign(crossing) * np.diff(knots)
    heights = np.concatenate(
        [np.cumsum(drops[:middle][::-1])[::-1], [0], -np.cumsum(drops[middle:])]
    )
    value = float((crossing / merged.total * drops).sum())
    attained = float((signed_mass / merged.total * heights).sum())
    lower, upper = min(attained, value) * (1 - 4 * ROUNDING), value * (1 + 4 * ROUNDING)
    witness = partial(_interpolate, knots, heights)
    return MetricResult(value, lower, upper, witness, columns, plan)


def dudley_on_the_line(
    merged: Merged, columns: Columns, rtol: float, deadline: float
) -> MetricResult:
    knots, shares = merged.points[:, 0], merged.signed_mass / merged.total
    gaps, crossing = np.diff(knots), _crossing(merged.signed_mass)[0] / merged.total
    chain, objective = Chain(gaps, crossing), Dudley(2.0)
    distance, mass = float((gaps * np.abs(crossing)).sum()), float(np.abs(shares).sum() / 2)
    flows, lower, heights = [Totals(distance, 0.0), Totals(0.0, mass)], 0.0, np.zeros(len(knots))

    def bounds() -> tuple[float, float]:
        upper = objective.upper_bound(flows)
        return min(lower, upper) * (1 - 4 * ROUNDING), upper * (1 + 4 * ROUNDING)

    def check() -> None:
        if time.monotonic() > deadline:
            raise TimeLimitError(OUT_OF_TIME, *bounds())

    def optimise(threshold: float) -> Totals:
        nonlocal lower, heights
        still_working(f"gap {1 - lower / bounds()[1]:.1e}")
        chain.optimise(threshold)
        flows.append(Totals(*chain.totals))
        candidate = objective.witness_shape(threshold)[0] * chain.potentials
        if (attained := -float((crossing * np.diff(candidate)).sum())) > lower:
            lower, heights = attained, candidate
        return flows[-1]

    with suppress(TimeLimitError), Progress("Transport", check=check):
        objective.search(optimise, distance / mass, 1.01 * float(knots[-1] - knots[0]), rtol / 10)
    if bounds()[0] < bounds()[1] * (1 - rtol):
        check()
        raise UnfinishedError(OUT_OF_DIGITS, *bounds())
    witness = partial(_interpolate, knots, heights)
    return MetricResult(objective.upper_bound(flows), *bounds(), witness, columns)


def _crossing(signed_mass: Array) -> tuple[Array, int]:
    """The signed mass to the left of each gap, and the median point.

    Sums run inwards from both ends, so that light points far out keep their digits.
    """
    weight = np.cumsum(np.abs(signed_mass))
    middle = int(np.searchsorted(weight, weight[-1] / 2))
    return np.append(
        np.cumsum(signed_mass[:middle]), -np.cumsum(signed_mass[:middle:-1])[::-1]
    ), middle


def _interpolate(knots: Array, heights: Array, points: Array) -> Array:
    return np.asarray(np.interp(points[:, 0], knots, heights))


def _unweighted_plan(x: Array, y: Array) -> Any:
    return _monotone_plan(Merged.of(x, y, None, None))


def _monotone_plan(merged: Merged) -> Any:
    return merged.plan(*match_in_order(merged.signed_mass, -merged.signed_mass))
