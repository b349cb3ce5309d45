"""The Wasserstein distance and the Dudley metric."""

from __future__ import annotations

import math
import time
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from rkhs_fast.aliases import Array, Data
from rkhs_fast.data.rounding import too_few_digits
from rkhs_fast.data.samples import Columns, as_samples
from rkhs_fast.distances.line import dudley_on_the_line, wasserstein_on_the_line
from rkhs_fast.distances.merging import Merged
from rkhs_fast.distances.result import MetricResult
from rkhs_fast.solvers.errors import UnfinishedError
from rkhs_fast.solvers.transport.objectives import Dudley, Wasserstein
from rkhs_fast.solvers.transport.problem import Measure, Norm, Problem, require_room_to_solve
from rkhs_fast.solvers.transport.solve import solve

_NORMS = {"euclidean": 2.0, "cityblock": 1.0, "chebyshev": math.inf}
_SHORTEST = 1e-140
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
    `.witness` is such a function and proves `.lower`; `.plan` proves `.upper`. Memory is O((m +
    n)·d), and time about ten passes over all pairs plus the pivots; on the line it is a sort.

    Args:
        x, y: The samples, as in `mmd`.
        metric: The distance between points: "euclidean", "cityblock" or "chebyshev".
        x_weights, y_weights: Row weights, as in `mmd`.
        rtol: How near the two bounds must come, relative to the upper one. At least 1e-11.
        time_limit: Seconds after which `TimeLimitError` carries the bounds so far.

    >>> result = wasserstein([[0, 0], [0, 1]], [[3, 4], [3, 5]])
    >>> round(result.value, 9), result.plan.toarray().tolist()
    (5.0, [[0.5, 0.0], [0.0, 0.5]])
    """
    order, deadline = checked_options(metric, rtol, time_limit)
    (x, y), columns = _checked_samples(x, y)
    if x.shape[1] == 1:
        result = wasserstein_on_the_line(x, y, x_weights, y_weights, columns)
    else:
        merged = Merged.of(x, y, x_weights, y_weights)
        result = _by_transport(merged, columns, order, rtol, deadline, bounded=False)
    return _with_enough_digits(result, rtol)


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

    This bounded Lipschitz metric is below both the Wasserstein distance and total variation, so no
    outlier can dominate it. The bounds and the cost are those of `wasserstein`; on the line it
    takes some fifteen passes of O(n log n).

    Args:
        x, y: The samples, as in `mmd`.
        x_weights, y_weights: Row weights, as in `mmd`.
        metric, rtol, time_limit: As in `wasserstein`.

    >>> round(dudley([0], [2]).value, 9)
    1.0
    """
    order, deadline = checked_options(metric, rtol, time_limit)
    (x, y), columns = _checked_samples(x, y)
    merged = Merged.of(x, y, x_weights, y_weights)
    if x.shape[1] == 1 and merged.signed_mass.any():
        result = dudley_on_the_line(merged, columns, rtol, deadline)
    else:
        result = _by_transport(merged, columns, order, rtol, deadline, bounded=True)
    return _with_enough_digits(result, rtol)


def _checked_samples(x: Data, y: Data) -> tuple[list[Array], Columns]:
    (x, y), columns = as_samples(x=x, y=y)
    require_room_to_solve(len(x) + len(y), x.shape[1])
    return [x, y], columns


def _with_enough_digits(result: MetricResult, rtol: float) -> MetricResult:
    """The bounds are those of the points as float64, which must be near enough to the user's."""
    if 0 < rtol * result.value < (rounding := result._columns.rounding):
        raise too_few_digits("x or y", rounding)
    return result


def checked_options(metric: str, rtol: float, time_limit: float | None) -> tuple[float, float]:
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
    rtol: float,
    deadline: float,
    *,
    bounded: bool,
) -> MetricResult:
    sources, sinks = np.flatnonzero(merged.signed_mass > 0), np.flatnonzero(merged.signed_mass < 0)
    if not len(sources):
        plan = partial(merged.plan, sources, sinks, np.empty(0))
        return MetricResult(0.0, 0.0, 0.0, _zero, columns, None if bounded else plan)
    sides = [Measure(merged.points[at], np.abs(merged.signed_mass[at])) for at in (sources, sinks)]
    norm, diameter = Norm.spanning(order, *(side.points for side in sides))

    def in_user_units(*values: float) -> list[float]:
        return [value / merged.total * norm.unit for value in values]

    objective = Dudley(2 / norm.unit) if bounded else Wasserstein()
    try:
        certificate = solve(Problem(sides[0], sides[1], norm, diameter), objective, rtol, deadline)
    except UnfinishedError as error:
        raise type(error)(error.reason, *in_user_units(error.lower, error.upper)) from None
    if order == 2 and certificate.least_work < _SHORTEST * sides[0].masses.sum():
        raise ValueError(
            f"the points span over {1 / _SHORTEST:g} times the distances that matter, whose "
            "squares then underflow: remove the farthest, or use metric='cityblock'"
        )
    value, lower, upper = in_user_units(certificate.upper, *certificate.bounds)
    arcs, masses = certificate.plan
    plan = partial(merged.plan, sources[arcs.sources], sinks[arcs.sinks], masses)
    return MetricResult(
        value, lower, upper, certificate.witness.at, columns, None if bounded else plan
    )


def _zero(points: Array) -> Any:
    return np.zeros(len(points))
