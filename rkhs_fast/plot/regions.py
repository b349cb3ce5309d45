"""A classifier's regions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from rkhs_fast.aliases import Array, Data
from rkhs_fast.data.samples import as_points
from rkhs_fast.plot.canvas import BLUE, RED, Sample, View, axes_or_new, dots, legend, named


def decision_boundary(model: Any, x: Data, y: Data, *, ax: Axes | None = None) -> Axes:
    """Draw a fitted classifier's regions over rows x of two columns, with labels y.

    For two classes it adds the boundary, the margins at ±1 (dashed), and rings around the
    model's `support_vectors_`.

    Args:
        model: A fitted classifier.
        x, y: The rows to draw, and their labels.
        ax: The Axes to draw on. None makes a new figure.

    >>> import rkhs_fast as rk
    >>> x, y = [[0, 0], [0, 1], [2, 0], [2, 1]], list("aabb")
    >>> ax = decision_boundary(rk.SVC().fit(x, y), x, y)
    """
    (points, columns), labels = as_points(x, "x"), np.asarray(y)
    if points.shape[1] != 2 or labels.shape != (len(points),):
        raise ValueError(
            f"x needs 2 columns and y one label a row, but their shapes are {points.shape} "
            f"and {labels.shape}"
        )
    if not hasattr(model, "classes_"):
        raise ValueError(f"model must be a fitted classifier, which {model!r} is not")
    classes = model.classes_
    groups = [points[labels == each] for each in classes]
    if not any(map(len, groups)):
        raise ValueError(f"y has none of the model's classes, {np.asarray(classes).tolist()}")
    ax, view = axes_or_new(ax), View.of([Sample.of(rows) for rows in groups if len(rows)])
    mesh, grid = view.mesh(ax)
    if len(classes) == 2 and hasattr(model, "decision_function"):
        colours = [RED, BLUE]
        values = model.decision_function(_like(grid, columns.names, x)).reshape(mesh[0].shape)
        regions = [-values, values]
        for level, style in (-1, "--"), (0, "-"), (1, "--"):
            if values.min() < level < values.max():
                ax.contour(*mesh, values, [level], colors="black", linestyles=style, linewidths=1)
        if len(rings := np.asarray(getattr(model, "support_vectors_", ()))):
            order = list(getattr(model, "feature_names_in_", ()))
            swapped = columns.names is not None and order == list(columns.names[::-1])
            dots(ax, Sample.of(rings[:, ::-1] if swapped else rings), "none", 40, edgecolors="0.25")
    else:
        colours = [f"C{index}" for index in range(len(classes))]
        predicted = model.predict(_like(grid, columns.names, x)).reshape(mesh[0].shape)
        regions = [(predicted == each) - 0.5 for each in classes]
    for rows, region, colour in zip(groups, regions, colours, strict=True):
        if region.max() > 0:
            ax.contourf(*mesh, region, [0, region.max()], colors=colour, alpha=0.15)
        if len(rows):
            dots(ax, Sample.of(rows), colour)
    legend(ax, [Patch(color=colour) for colour in colours], classes, view.outside)
    return named(ax, columns.names)


def _like(points: Array, names: Sequence[Any] | None, table: Data) -> Data:
    """Give a grid the columns of a table, for a model that was fitted on names."""
    if names is None:
        return points
    columns = dict(zip(names, points.T, strict=True))
    return getattr(type(table), "from_pydict", type(table))(columns)
