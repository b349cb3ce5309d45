"""Risk, the expected loss E L(y, f(x)): on a sample, or exactly under a known distribution.

A function f may be a fitted estimator, a metric's result (for its witness), a callable on rows
of points, or its values at those points. A loss is one of the five here, or its name.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from rkhs_fast.aliases import Array, Data
from rkhs_fast.data.samples import as_points, as_weights
from rkhs_fast.runtime.containers import column_names
from rkhs_fast.runtime.memory import require_memory, require_memory_for_rows
from rkhs_fast.theory.losses import Loss, absolute, as_loss, hinge, linear, squared, zero_one

__all__ = [
    "ExcessRisk", "Joint", "Loss", "absolute", "empirical", "hinge", "linear", "squared",
    "zero_one",
]  # fmt: skip


def empirical(f: Any, x: Data, y: Data, loss: Loss | str, *, weights: Data = None) -> float:
    """Return Σ wᵢ L(yᵢ, f(xᵢ)) / Σ wᵢ, at the cost of evaluating f.

    For a classifier, y holds its own labels. The hinge and linear losses judge its decision
    function, with the second of its two classes as 1. The others judge the label it predicts.

    Args:
        f: A fitted estimator, a metric's result, a callable on rows, or its values at x.
        x, y: The rows, and a target for each.
        loss: A `Loss`, or "squared", "absolute", "hinge", "zero_one" or "linear".
        weights: Row weights, as in `mmd`.

    >>> empirical(lambda x: 2 * x, [0, 1, 2], [0, 2, 7], "squared")
    3.0
    """
    points, _ = as_points(x, "x")
    losses = _losses(f, x if column_names(x) else points, y, as_loss(loss), paired=True)
    return float(np.average(losses, weights=as_weights(weights, len(points), "weights")))


class ExcessRisk(NamedTuple):
    """A model's risk is `bayes` + `approximation` + `estimation`.

    Attributes:
        risk: The model's expected loss.
        bayes: The least risk of any function.
        approximation: What the best function of the model's class adds to that.
        estimation: What the model adds to the risk of that best function.
    """

    risk: float
    bayes: float
    approximation: float
    estimation: float


class Joint:
    """The distribution that gives the pair (x[i], y[j]) the chance `probabilities[i, j]`.

    Every method takes time and memory in proportion to that table.

    Args:
        x, y: The possible points and the possible targets. None may repeat.
        probabilities: A row for each point and a column for each target, scaled to sum to 1.

    >>> joint = Joint([0, 1], [-1, 1], [[3, 1], [0, 4]])
    >>> joint.bayes_function("hinge").tolist(), joint.bayes_risk("zero_one")
    ([-1.0, 1.0], 0.125)
    """

    def __init__(self, x: Data, y: Data, probabilities: Data) -> None:
        self.x, self.y = as_points(x, "x")[0].copy(), _vector(y, "y").copy()
        table, _ = as_points(probabilities, "probabilities")
        if table.shape != (shape := (len(self.x), len(self.y))):
            raise ValueError(
                f"probabilities has shape {table.shape}, but needs a row for each point and a "
                f"column for each y: {shape}"
            )
        if table.min() < 0 or not table.any():
            raise ValueError("probabilities must be non-negative, and not all zero")
        if len(np.unique(self.x + 0.0, axis=0)) < len(self.x):
            raise ValueError("x repeats a point: add up its rows of probabilities")
        if len(np.unique(self.y)) < len(self.y):
            raise ValueError("y repeats a value: add up its columns of probabilities")
        table = table / table.max()
        self.probabilities: Array = table / table.sum()

    @classmethod
    def on_grid(
        cls,
        density: Callable[[Array, float], Data],
        *axes: Data,
        y: Data,
        discrete: bool | None = None,
    ) -> Joint:
        """Tabulate `density(points, one y)`, which need not integrate to 1, on the axes' product.

        Each axis ascends, and is weighted by the trapezoid rule. Each value of `y` is weighted by
        the width of its cell, unless it is `discrete`, as labels and counts are. That matters only
        for uneven values, and must be stated if those are whole numbers.

        >>> density = lambda x, y: np.exp(-((x - y) ** 2) / 2)
        >>> joint = Joint.on_grid(density, np.linspace(-8, 8, 2000), y=[-1, 1])
        >>> round(joint.bayes_risk("zero_one"), 4)
        0.1587
        """
        ticks, y = [_vector(axis, "an axis") for axis in axes], _vector(y, "y")
        if not ticks or not all(len(axis) > 1 and (np.diff(axis) > 0).all() for axis in ticks):
            raise ValueError("a grid needs one or more axes, each of 2 or more ascending values")
        count = math.prod(map(len, ticks))
        require_memory(32 * count * (len(ticks) + len(y)), "the grid", "use fewer points")
        widths = [np.convolve(np.diff(axis) / np.ptp(axis), [0.5, 0.5]) for axis in ticks]
        points, sides = (
            np.stack(np.meshgrid(*each, indexing="ij"), axis=-1).reshape(count, -1)
            for each in (ticks, widths)
        )
        columns = [_vector(density(points, each), "the density", count) for each in y.tolist()]
        volumes = np.outer(sides.prod(axis=1), _cells(y, discrete))
        return cls(points, y, np.column_stack(columns) * volumes)

    def sample(self, n: int, rng: Any = None) -> tuple[Array, Array]:
        """Draw n independent rows and their targets."""
        require_memory_for_rows(n, 8 * (self.x.shape[1] + 3))
        x, y, chances = self.support()
        drawn = np.random.default_rng(rng).choice(len(y), n, p=chances)
        return x[drawn], y[drawn]

    def support(self) -> tuple[Array, Array, Array]:
        """Every possible row, its target and its chance: `fit(*support())` sees the whole truth."""
        i, j = np.nonzero(self.probabilities)
        return self.x[i], self.y[j], self.probabilities[i, j]

    def risk(self, f: Any, loss: Loss | str) -> float:
        """Return Σ probabilities[i, j]·L(y[j], f(x[i]))."""
        losses = _losses(f, self.x, self.y, as_loss(loss), paired=False)
        return float((self.probabilities * losses).sum())

    def bayes_function(self, loss: Loss | str) -> Array:
        """Return the prediction of least risk at each point of `x`.

        That is y's conditional mean for the squared loss, its median for the absolute loss, and
        the likeliest label for the others. The linear loss is minimised over |f| ≤ 1.
        """
        (loss := as_loss(loss))(self.y, self.y)  # refuses labels that the loss cannot take
        # Any prediction will do at a point that never occurs.
        is_possible = self.probabilities.any(axis=1, keepdims=True)
        table = np.where(is_possible, self.probabilities, self.probabilities.sum(axis=0))
        return loss.minimiser(self.y, table / table.sum(axis=1, keepdims=True))

    def bayes_risk(self, loss: Loss | str) -> float:
        """Return the least risk of any function."""
        return self.risk(self.bayes_function(loss), loss)

    def excess_risk(self, f: Any, loss: Loss | str, *, best: Any) -> ExcessRisk:
        """Split f's risk, given the `best` function of the class that f was chosen from.

        Approximation error is the best's risk less the Bayes risk, and estimation error is f's
        risk less the best's. A negative one shows that `best` is not the best.

        >>> joint = Joint([0, 1], [0, 2], [[1, 0], [0, 1]])
        >>> joint.excess_risk([1.5, 1.5], "squared", best=[1, 1])  # among constants
        ExcessRisk(risk=1.25, bayes=0.0, approximation=1.0, estimation=0.25)
        """
        risk, least, bayes = self.risk(f, loss), self.risk(best, loss), self.bayes_risk(loss)
        return ExcessRisk(risk, bayes, least - bayes, risk - least)


def _cells(y: Array, discrete: bool | None) -> Array:
    """The relative width of each value's cell."""
    values, positions = np.unique(y, return_inverse=True)
    if discrete or len(values) < 3:
        return np.ones(len(y))
    if discrete is None and not (values % 1).any() and np.ptp(np.diff(values)):
        raise ValueError(
            "y holds unevenly spaced whole numbers: pass discrete=True if they are labels or "
            "counts, or discrete=False if they are a grid"
        )
    return np.asarray(np.gradient(values)[positions] / np.ptp(values))


def _losses(f: Any, x: Data, y: Data, loss: Loss, *, paired: bool) -> Array:
    """The loss at each row for its own target if `paired`, and otherwise for every target."""
    count = len(x) if paired else None
    if hasattr(f, "classes_") and not loss.needs_signs:
        if loss is zero_one:
            # A classifier's training rows may have lacked one of a distribution's labels.
            classes = y if not paired and np.isin(f.classes_, y).all() else f.classes_
            codes, predicted = _codes(y, classes, count), _codes(f.predict(x), classes, len(x))
            return np.asarray((predicted if paired else predicted[:, None]) != codes, np.float64)
        if np.asarray(np.asarray(f.classes_).tolist()).dtype.kind not in "biuf":
            raise ValueError(f"the {loss.name} loss needs classes that are numbers: use zero_one")
        f = f.predict(x)
    elif hasattr(f, "classes_"):
        codes = _codes(y, f.classes_, count)
        if len(f.classes_) != 2:
            raise ValueError(f"the {loss.name} loss is for two classes, not {len(f.classes_)}")
        if not hasattr(f, "decision_function"):
            f = 2 * _codes(f.predict(x), f.classes_, len(x)) - 1
        y = 2 * codes - 1
    names = ("witness", "decision_function", "predict")
    f = next((getattr(f, name) for name in names if hasattr(f, name)), f)
    values = _vector(f(x) if callable(f) else f, "f(x)", len(x))
    return loss.broadcast(_vector(y, "y", count), values if paired else values[:, None])


def _codes(labels: Data, classes: Any, count: int | None) -> Array:
    """Each label's position among a classifier's classes."""
    positions = {label: code for code, label in enumerate(np.asarray(classes).tolist())}
    try:
        return _vector([positions[label] for label in np.ravel(labels).tolist()], "y", count)
    except KeyError as error:
        raise ValueError(f"y has the label {error}, but the classes are {[*positions]}") from None


def _vector(data: Data, argument: str, count: int | None = None) -> Array:
    """One number stands for `count` equal ones."""
    values, _ = as_points(np.full(count, data) if count and np.isscalar(data) else data, argument)
    if values.shape != (count or len(values), 1):
        wanted = f"one value for each of {count} rows" if count else "one column"
        raise ValueError(f"{argument} has shape {values.shape}, but needs {wanted}")
    return values[:, 0]
