"""The Wasserstein distance and the Dudley metric."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from rkhs_fast.distances.line import wasserstein_on_the_line
from rkhs_fast.distances.merging import Merged
from rkhs_fast.distances.result import MetricResult
from rkhs_fast.samples import Array, Columns, Data, as_samples
from rkhs_fast.solvers.errors import TimeLimitError, UnfinishedError
from rkhs_fast.solvers.transport.certificate import DISTANCE_ERROR, Certificate
from rkhs_fast.solvers.transport.objectives import Dudley, Objective, Wasserstein
from rkhs_fast.solvers.transport.problem import Measure, Norm, Problem
from rkhs_fast.solvers.transport.solve import Stopped, solve

_NORMS = {"euclidean": 2.0, "cityblock": 1.0, "chebyshev": math.inf}
_SMALLEST_RTOL = 1e-11


def wasserstein(
    x: Data,
    y: Data,
    *,
    metric: str = "euclidean",
    x_weights: Data = None,
    y_weights: Data = None,
    rtol: float = 1e-8,
    time_limit: float | None = None,
) -> MetricResult:
    """Return the Wasserstein-1 distance: the least mean distance that moves x's mass onto y's.

    It equals the largest Σ pᵢ f(xᵢ) − Σ qⱼ f(yⱼ) over functions with Lipschitz constant 1.
    `.witness` is such a function and proves `.lower`; `.plan` proves `.upper`; the two are within
    `rtol` of each other. After `time_limit` seconds, `TimeLimitError` carries the bounds so far.
    `metric` is "euclidean", "cityblock" or "chebyshev". Memory is O((m + n)·d), and time about
    ten passes over all pairs plus the pivots; on the line it is a sort.

    >>> result = wasserstein([[0, 0], [0, 1]], [[3, 4], [3, 5]])
    >>> round(result.value, 9), result.plan.toarray().tolist()
    (5.0, [[0.5, 0.0], [0.0, 0.5]])
    """
    order, deadline = _checked_options(metric, rtol, time_limit)
    (x, y), columns = as_samples(x=x, y=y)
    merged = Merged.of(x, y, x_weights, y_weights)
    if x.shape[1] == 1:
        return wasserstein_on_the_line(merged, columns)
    return _by_transport(merged, columns, order, lambda _: Wasserstein(), rtol, deadline, True)


def dudley(
    x: Data,
    y: Data,
    *,
    metric: str = "euclidean",
    x_weights: Data = None,
    y_weights: Data = None,
    rtol: float = 1e-8,
    time_limit: float | None = None,
) -> MetricResult:
    """Return the largest Σ pᵢ f(xᵢ) − Σ qⱼ f(yⱼ) over functions with ‖f‖_L + ‖f‖_∞ ≤ 1.

    This bounded Lipschitz metric is below both the Wasserstein distance and total variation, so
    no outlier can dominate it. The options, the bounds and the cost are those of `wasserstein`.

    >>> round(dudley([0], [2]).value, 9)
    1.0
    """
    order, deadline = _checked_options(metric, rtol, time_limit)
    (x, y), columns = as_samples(x=x, y=y)
    merged = Merged.of(x, y, x_weights, y_weights)
    return _by_transport(
        merged, columns, order, lambda n: Dudley(2 / n.unit), rtol, deadline, False
    )


def _checked_options(metric: str, rtol: float, time_limit: float | None) -> tuple[float, float]:
    """Return the norm's order and the deadline."""
    if not isinstance(metric, str) or metric not in _NORMS:
        raise ValueError(f"metric must be one of {', '.join(_NORMS)}, not {metric!r}")
    if not (isinstance(rtol, Real) and _SMALLEST_RTOL <= rtol < 1):
        raise ValueError(f"rtol must be at least {_SMALLEST_RTOL} and below 1, not {rtol!r}")
    if time_limit is not None and not (isinstance(time_limit, Real) and time_limit >= 0):
        raise ValueError(f"time_limit must be a number of seconds or None, not {time_limit!r}")
    return _NORMS[metric], math.inf if time_limit is None else time.monotonic() + time_limit


def _by_transport(
    merged: Merged,
    columns: Columns,
    order: float,
    objective: Callable[[Norm], Objective],
    rtol: float,
    deadline: float,
    with_plan: bool,
) -> MetricResult:
    sources, sinks = np.flatnonzero(merged.surplus > 0), np.flatnonzero(merged.surplus < 0)
    if not len(sources):
        plan = partial(merged.plan, sources, sinks, np.empty(0))
        return MetricResult(0.0, 0.0, 0.0, _zero, columns, plan if with_plan else None)
    sides = [Measure(merged.points[at], np.abs(merged.surplus[at])) for at in (sources, sinks)]
    norm, diameter = Norm.spanning(order, *(side.points for side in sides))

    def in_user_units(certificate: Certificate) -> tuple[float, ...]:
        upper = certificate.upper
        found = upper, certificate.lower * (1 - DISTANCE_ERROR), upper * (1 + DISTANCE_ERROR)
        return tuple(value / merged.total * norm.unit for value in found)

    try:
        problem = Problem(sides[0], sides[1], norm, diameter)
        certificate = solve(problem, objective(norm), rtol, deadline)
    except Stopped as stop:
        kind = TimeLimitError if stop.timed_out else UnfinishedError
        raise kind(stop.reason, *in_user_units(stop.certificate)[1:]) from None
    value, lower, upper = in_user_units(certificate)
    arcs, masses = certificate.plan
    plan = partial(merged.plan, sources[arcs.sources], sinks[arcs.sinks], masses)
    return MetricResult(
        value, lower, upper, certificate.witness.at, columns, plan if with_plan else None
    )


def _zero(points: Array) -> Any:
    return np.zeros(len(points))
