"""Pictures of results. Each function draws on `ax`, or on a new figure, and returns the Axes.

Names, labels and classes are shown as they are: a `$` in them starts no formula.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from rkhs_fast.distances.bandwidth import Pooled
from rkhs_fast.kernels import Kernel, Stationary
from rkhs_fast.kernels.stationary import on_columns
from rkhs_fast.samples import Array, Data, as_points, as_samples
from rkhs_fast.theory import spectral

try:
    from matplotlib.axes import Axes
    from matplotlib.patches import Patch
    from matplotlib.ticker import MaxNLocator
except ImportError as error:
    raise ImportError("plots need matplotlib: install rkhs_fast's extra 'plot'") from error

if TYPE_CHECKING:
    from rkhs_fast.distances.result import MetricResult
    from rkhs_fast.inference.result import TestResult

__all__ = ["decision_boundary", "null_distribution", "spectrum", "witness"]

PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}
"""Text properties for words that came from data."""
_BLUE, _RED = "#2166ac", "#d6604d"
_MOST_DOTS = 1500
_GRID = 160


def witness(
    result: MetricResult,
    x: Data,
    y: Data,
    *,
    labels: Sequence[str] = ("x", "y"),
    ax: Axes | None = None,
) -> Axes:
    """Draw a metric's witness over its samples: a curve for one column, a map for two.

    It is high, and blue, where x has more mass. The view leaves out far outliers.
    """
    (x, y), columns = as_samples(x=x, y=y)
    if x.shape[1] > 2:
        raise ValueError(f"a witness is drawn in 1 or 2 columns, but x has {x.shape[1]}")
    ax, pooled, names = _axes(ax), np.concatenate([x, y]), columns.names
    # Adding a constant leaves a witness a witness, so 0 need not lie between the samples.
    low, high = np.sort([np.median(result.witness(_few(side))) for side in (x, y)])
    level = 0.0 if low <= 0 <= high else (low + high) / 2
    if x.shape[1] == 1:
        line = np.linspace(*_view(pooled[:, 0]), 601)
        values, edges = result.witness(line), line[::15]
        handles: list[Any] = ax.plot(line, values, color="black")
        shares = [np.histogram(side, edges)[0] / len(side) for side in (x, y)]
        height = (np.abs(values - level).max() or 1.0) / (np.max(shares) or 1.0)
        for bars, colour in (level + height * shares[0], _BLUE), (level - height * shares[1], _RED):
            handles.append(ax.stairs(bars, edges, baseline=level, fill=True, fc=colour, alpha=0.45))
        ax.set_ylabel("witness")
        _legend(ax, handles, ["witness", *labels])
    else:
        mesh, points = _mesh(ax, pooled)
        values = result.witness(points).reshape(mesh[0].shape)
        reach = np.abs(values - level).max()
        levels = np.linspace(*_widened(level - reach, level + reach), 22)
        shading = ax.contourf(*mesh, values, levels, cmap="RdBu", alpha=0.55, antialiased=True)
        ax.figure.colorbar(shading, ax=ax, label="witness", ticks=MaxNLocator(5))
        _legend(ax, [_dots(ax, x, _BLUE), _dots(ax, y, _RED)], labels)
    return _named(ax, names)


def null_distribution(result: TestResult, *, ax: Axes | None = None) -> Axes:
    """Draw a test's statistic under each resample, and mark the observed one."""
    ax, values = _axes(ax), result.null_distribution
    counts, edges = np.histogram(values, 40, _widened(values.min(), values.max()))
    bars = ax.stairs(counts, edges, fill=True, color="0.6")
    observed = ax.axvline(result.statistic, color=_RED, linewidth=2)
    several = len(result.rungs) > 1
    ax.set(xlabel="largest z-score of the kernels" if several else "statistic", ylabel="resamples")
    _legend(ax, [bars, observed], ["resampled", f"observed, p = {result.pvalue:.3g}"])
    return ax


def spectrum(
    x: Data,
    y: Data,
    *,
    kernel: Kernel | None = None,
    column: Any = 0,
    frequencies: Data = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw |φ_x − φ_y| along one column, against the kernel's spectrum scaled to the same height.

    The kernel sees a difference only where both are high. `column` is a position or a name.
    """
    (x, y), columns = as_samples(x=x, y=y)
    names = columns.names or ()
    if column not in names and column not in range(x.shape[1]):
        raise ValueError(f"column must be a name or a position below {x.shape[1]}, not {column!r}")
    at, pooled = names.index(column) if column in names else column, np.concatenate([x, y])
    kernel = on_columns(Pooled(pooled).resolve(kernel), [at])
    if frequencies is None:
        spread = Pooled(pooled[:, [at]]).spreads[0]
        widths = [np.min(term.bandwidth) for term in kernel.terms if isinstance(term, Stationary)]
        frequencies = np.linspace(0, 1, 601)[1:] * max(12 / spread, 4 / min(widths, default=np.inf))
    line = np.sort(as_points(frequencies, "frequencies")[0], axis=0)
    gap, weight = (
        spectral.characteristic_gap(x[:, at], y[:, at], line),
        spectral.density(kernel, line),
    )
    noise, peak = np.sqrt(1 / len(x) + 1 / len(y)), weight[np.isfinite(weight)].max(initial=0.0)
    ax, weight = _axes(ax), np.minimum(weight, peak) / (peak or 1.0) * max(gap.max(), noise)
    handles = [
        *ax.plot(line, gap, color="black"),
        ax.fill_between(line[:, 0], weight, color=_BLUE, alpha=0.3, linewidth=0),
        ax.axhline(noise, color="0.4", linestyle=":"),
    ]
    ax.set(ylabel="|φx − φy|", ylim=(0, None))
    ax.set_xlabel(f"frequency ({names[at]})" if names else "frequency", **PLAIN)
    _legend(ax, handles, ["difference", "kernel's spectrum", "sampling noise"])
    return ax


def decision_boundary(model: Any, x: Data, y: Data, *, ax: Axes | None = None) -> Axes:
    """Draw a fitted classifier's regions over rows x of two columns, with labels y.

    For two classes it adds the boundary, the margins at ±1 (dashed), and rings around the
    model's `support_vectors_`.
    """
    (points, columns), labels = as_points(x, "x"), np.asarray(y)
    if points.shape[1] != 2 or labels.shape != (len(points),):
        raise ValueError(
            f"x needs 2 columns and y one label a row, but their shapes are {points.shape} "
            f"and {labels.shape}"
        )
    if not hasattr(model, "classes_"):
        raise ValueError(f"model must be a fitted classifier, which {model!r} is not")
    ax, classes = _axes(ax), model.classes_
    mesh, grid = _mesh(ax, points)
    if len(classes) == 2 and hasattr(model, "decision_function"):
        colours = [_RED, _BLUE]
        values = model.decision_function(_like(grid, columns.names, x)).reshape(mesh[0].shape)
        regions = [-values, values]
        for level, style in (-1, "--"), (0, "-"), (1, "--"):
            if values.min() < level < values.max():
                ax.contour(*mesh, values, [level], colors="black", linestyles=style, linewidths=1)
        if len(rings := np.asarray(getattr(model, "support_vectors_", ()))):
            order = list(getattr(model, "feature_names_in_", ()))
            swapped = columns.names is not None and order == list(columns.names[::-1])
            _dots(ax, rings[:, ::-1] if swapped else rings, "none", edgecolors="0.25", s=40)
    else:
        colours = [f"C{index}" for index in range(len(classes))]
        predicted = model.predict(_like(grid, columns.names, x)).reshape(mesh[0].shape)
        regions = [(predicted == each) - 0.5 for each in classes]
    for each, region, colour in zip(classes, regions, colours, strict=True):
        if region.max() > 0:
            ax.contourf(*mesh, region, [0, region.max()], colors=colour, alpha=0.15)
        _dots(ax, points[labels == each], colour)
    _legend(ax, [Patch(color=colour) for colour in colours], classes)
    return _named(ax, columns.names)


def _axes(ax: Axes | None) -> Axes:
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(layout="constrained")[1]
    return ax


def _like(points: Array, names: Sequence[Any] | None, table: Data) -> Data:
    """Give a grid the columns of a table, for a model that was fitted on names."""
    if names is None:
        return points
    columns = dict(zip(names, points.T, strict=True))
    return getattr(type(table), "from_pydict", type(table))(columns)


def _view(values: Array) -> tuple[float, float]:
    """The range of the values, less any that lie far outside the middle nine tenths."""
    low, high = np.quantile(values, [0.05, 0.95], method="nearest")
    if low < high:
        values = values[(values >= low - 2 * (high - low)) & (values <= high + 2 * (high - low))]
    return _widened(values.min(), values.max())


def _widened(low: float, high: float) -> tuple[float, float]:
    margin = max((high - low) / 20, abs(high) * 1e-12) if low < high else max(abs(high) * 1e-9, 0.5)
    return low - margin, high + margin


def _mesh(ax: Axes, points: Array) -> tuple[Sequence[Array], Array]:
    across, down = (_view(column) for column in points.T)
    ax.set(xlim=across, ylim=down)
    mesh = np.meshgrid(np.linspace(*across, _GRID), np.linspace(*down, _GRID))
    return mesh, np.column_stack([side.ravel() for side in mesh])


def _few(points: Array) -> Array:
    return points[np.random.default_rng(0).permutation(len(points))[:_MOST_DOTS]]


def _dots(ax: Axes, points: Array, colour: str, **style: Any) -> Any:
    shown = _few(points)
    size = 14 if len(shown) < 400 else 5
    style = {"edgecolors": "white", "s": size, "linewidths": 0.4 * (size > 5), **style}
    return ax.scatter(shown[:, 0], shown[:, 1], facecolors=colour, **style)


def _legend(ax: Axes, handles: Sequence[Any], labels: Sequence[Any]) -> None:
    # Matplotlib drops a label that starts with an underscore, so the words go in afterwards.
    legend = ax.legend(handles, ["label"] * len(handles), fontsize="small", loc="best")
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set(text=str(label), **PLAIN)


def _named(ax: Axes, names: Sequence[Any] | None) -> Axes:
    for axis, name in zip((ax.xaxis, ax.yaxis), names or (), strict=False):
        axis.set_label_text(str(name), **PLAIN)
    return ax
