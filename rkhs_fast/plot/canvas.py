"""What the pictures share: the view, the dots and the words."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes

from rkhs_fast.aliases import Array, Data
from rkhs_fast.data.samples import as_weights
from rkhs_fast.distances.bandwidth import MedianHeuristic

PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}
"""Text properties for words that came from data."""
BLUE, RED = "#2166ac", "#d6604d"
_MOST_DOTS = 1500
_GRID = 160
_MOST_CROPPED = 0.005
_ROWS_FOR_A_STRAY = 20


class Sample(NamedTuple):
    """The rows that have weight, and their shares of it."""

    points: Array
    shares: Array

    @classmethod
    def of(cls, points: Array, weights: Data = None, argument: str = "weights") -> Sample:
        weights = as_weights(weights, len(points), argument)
        return cls(points[weights > 0], weights[weights > 0] / weights.sum())

    def few(self) -> Sample:
        """At most 1500 rows. If there are more, heavy ones are likelier to stay."""
        if len(self.points) <= _MOST_DOTS:
            return self
        keys = np.random.default_rng(0).exponential(size=len(self.points))
        with np.errstate(over="ignore", divide="ignore"):
            order = np.argpartition(keys := keys / self.shares, _MOST_DOTS)
        # A row that stays stands for the light ones that went.
        kept, least = order[:_MOST_DOTS], 1 / keys[order[_MOST_DOTS]]
        return Sample.of(self.points[kept], np.maximum(self.shares[kept], least))


class View(NamedTuple):
    """Each column's range, and the number of rows beyond them."""

    ranges: list[tuple[float, float]]
    outside: int

    @classmethod
    def of(cls, samples: Sequence[Sample]) -> View:
        """Leave out rows far from all the rest: at most 0.5% of each sample, or one stray row."""
        pooled, kept = MedianHeuristic(np.concatenate([each.points for each in samples])), []
        for points, shares in samples:
            with np.errstate(over="ignore"):
                order = np.argsort(-(np.abs(points - pooled.centre) / pooled.spreads).max(axis=1))
            spare = max(_MOST_CROPPED, (len(points) >= _ROWS_FOR_A_STRAY) / len(points))
            kept.append(points[order[shares[order].cumsum() > spare * (1 + 1e-9)]])
        ranges, is_outside = [], np.zeros(len(pooled.points), bool)
        for values, core in zip(pooled.points[:].T, np.concatenate(kept).T, strict=True):
            reach = np.ptp(core) or np.inf
            near = values[(values >= core.min() - reach) & (values <= core.max() + reach)]
            ranges.append(widened(near.min(), near.max()))
            is_outside |= (values < ranges[-1][0]) | (values > ranges[-1][1])
        return cls(ranges, int(is_outside.sum()))

    def mesh(self, ax: Axes) -> tuple[Sequence[Array], Array]:
        """Fix the axes to two columns' ranges. Return a grid over them, and its points."""
        ax.set(xlim=self.ranges[0], ylim=self.ranges[1])
        mesh = np.meshgrid(*(np.linspace(*ends, _GRID) for ends in self.ranges))
        return mesh, np.column_stack([side.ravel() for side in mesh])


def axes_or_new(ax: Axes | None) -> Axes:
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(layout="constrained")[1]
    return ax


def widened(low: float, high: float) -> tuple[float, float]:
    margin = max((high - low) / 20, abs(high) * 1e-12) if low < high else max(abs(high) * 1e-9, 0.5)
    return low - margin, high + margin


def dots(ax: Axes, sample: Sample, colour: str, size: float = 0, **style: Any) -> Any:
    """A dot's area follows its weight."""
    points, shares = sample.few()
    size = size or (14 if len(points) < 400 else 5)
    style = {"edgecolors": "white", "linewidths": 0.4 * (size > 5), **style}
    areas = size * np.clip(shares * len(shares), 0.1, 20)
    return ax.scatter(points[:, 0], points[:, 1], areas, facecolors=colour, **style)


def legend(ax: Axes, handles: Sequence[Any], labels: Sequence[Any], outside: int = 0) -> None:
    title = f"{outside:,} row{'s' * (outside > 1)} outside the view" if outside else None
    # Matplotlib drops a label that starts with an underscore, so the words go in afterwards.
    box = ax.legend(
        handles, ["label"] * len(handles), fontsize="small", title=title, title_fontsize="small",
        loc="best",
    )  # fmt: skip
    for text, label in zip(box.get_texts(), labels, strict=True):
        text.set(text=str(label), **PLAIN)


def named(ax: Axes, names: Sequence[Any] | None) -> Axes:
    for axis, name in zip((ax.xaxis, ax.yaxis), names or (), strict=False):
        axis.set_label_text(str(name), **PLAIN)
    return ax
