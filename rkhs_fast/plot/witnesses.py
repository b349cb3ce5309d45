"""A metric's witness over its samples."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from rkhs_fast.aliases import Array, Data
from rkhs_fast.data.samples import as_points, as_samples
from rkhs_fast.distances.result import MetricResult
from rkhs_fast.plot.canvas import BLUE, RED, Sample, View, axes_or_new, dots, legend, named, widened


def witness(
    result: MetricResult,
    x: Data,
    y: Data,
    *,
    x_weights: Data = None,
    y_weights: Data = None,
    labels: Sequence[str] = ("x", "y"),
    ax: Axes | None = None,
) -> Axes:
    """Draw a metric's witness over its samples: a curve for one column, a map for two.

    It is high, and blue, where x has more mass. Total variation's witness is 0 away from the rows,
    so it is marked at the rows alone.

    Args:
        result: What a metric such as `mmd` returned.
        x, y, x_weights, y_weights: The samples and weights that the metric had.
        labels: The samples' names in the legend.
        ax: The Axes to draw on. None makes a new figure.

    >>> import rkhs_fast as rk
    >>> x, y = [0, 1, 2], [2, 3, 4]
    >>> ax = witness(rk.mmd(x, y), x, y)
    """
    if not isinstance(result, MetricResult):
        raise TypeError(
            f"result must come from a metric such as mmd, but is a {type(result).__name__}. "
            "For a test, pass mmd(x, y, kernel=test.strongest.kernel)"
        )
    for argument, data in ("x", x), ("y", y):
        as_points(data, argument, result._columns._replace(argument="the metric's sample"))
    (x, y), columns = as_samples(x=x, y=y)
    if x.shape[1] > 2:
        raise ValueError(f"a witness is drawn in 1 or 2 columns, but x has {x.shape[1]}")
    names, wanted = columns.names, result._columns.names
    order = [names.index(name) for name in wanted] if names and wanted else slice(None)
    samples = [Sample.of(x, x_weights, "x_weights"), Sample.of(y, y_weights, "y_weights")]
    function = _Function.of(lambda points: result.witness(points[:, order]), samples)
    ax, view = axes_or_new(ax), View.of(samples)
    if x.shape[1] == 1:
        legend(ax, _curve(ax, function, samples, view), ["witness", *labels], view.outside)
    else:
        legend(ax, _map(ax, function, samples, view), labels, view.outside)
    return named(ax, names)


class _Function(NamedTuple):
    """A witness, the level that parts the samples, and its points if it is 0 between them."""

    at: Callable[[Array], Array]
    level: float
    atoms: Array | None

    @classmethod
    def of(cls, at: Callable[[Array], Array], samples: Sequence[Sample]) -> _Function:
        few = [each.few() for each in samples]
        rows = np.unique(np.concatenate([each.points for each in few]), axis=0)
        if (values := at(rows)).any() and not at(np.nextafter(rows, np.inf)).any():
            return cls(at, 0.0, rows)
        # Adding a constant leaves a witness a witness, so 0 need not lie between the samples.
        low, high = sorted(
            float(np.quantile(at(points), 0.5, weights=shares, method="inverted_cdf"))
            for points, shares in few
        )
        is_near_zero = low <= 0 <= high or min(-values.min(), values.max()) > np.ptp(values) / 10
        return cls(at, 0.0 if is_near_zero else (low + high) / 2, None)


def _curve(ax: Axes, function: _Function, samples: Sequence[Sample], view: View) -> list[Any]:
    (at, level, atoms), line = function, np.linspace(*view.ranges[0], 601)
    places, edges = line[:, None] if atoms is None else atoms, line[::10]
    values = at(places)
    handles: list[Any] = ax.plot(places[:, 0], values, "-" if atoms is None else ".", color="black")
    bars = [np.histogram(points[:, 0], edges, weights=shares)[0] for points, shares in samples]
    height = (np.abs(values - level).max() or 1.0) / np.max(bars)
    for ends, colour in (level + height * bars[0], BLUE), (level - height * bars[1], RED):
        handles.append(ax.stairs(ends, edges, baseline=level, fill=True, fc=colour, alpha=0.45))
    ax.set(xlim=view.ranges[0], ylabel="witness")
    return handles


def _map(ax: Axes, function: _Function, samples: Sequence[Sample], view: View) -> list[Any]:
    (at, level, atoms), (mesh, grid) = function, view.mesh(ax)
    values = at(grid if atoms is None else atoms)
    reach = np.abs(values - level).max()
    low, high = widened(level - reach, level + reach)
    style: dict[str, Any] = {"cmap": "RdBu", "alpha": 0.55}
    shading: Any
    if atoms is None:
        levels = np.linspace(low, high, 22)
        values = values.reshape(mesh[0].shape)
        shading = ax.contourf(*mesh, values, levels, antialiased=True, **style)
    else:
        style |= {"marker": "s", "linewidths": 0, "s": 150 if len(atoms) < 200 else 30}
        shading = ax.scatter(atoms[:, 0], atoms[:, 1], c=values, vmin=low, vmax=high, **style)
    ax.figure.colorbar(shading, ax=ax, label="witness", ticks=MaxNLocator(5))
    return [dots(ax, each, colour) for each, colour in zip(samples, (BLUE, RED), strict=True)]
