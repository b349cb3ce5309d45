"""Classification and regression under the Lipschitz, bounded Lipschitz and sup norms."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets

from rkhs_fast.aliases import Array, Data
from rkhs_fast.data.parameters import checked_number
from rkhs_fast.data.samples import as_points
from rkhs_fast.distances.lipschitz import checked_options
from rkhs_fast.distances.merging import distinct_rows
from rkhs_fast.models.base import Groups, KernelModel
from rkhs_fast.runtime.jobs import collective, collective_fit
from rkhs_fast.runtime.memory import require_memory
from rkhs_fast.runtime.progress import Progress
from rkhs_fast.solvers.lipschitz.extension import least_slope, mcshane_whitney
from rkhs_fast.solvers.lipschitz.fit import RTOL, LipschitzFit, WeightedTargets, fit

_NORMS = {"lipschitz": (1, 0), "bounded": (1, 1), "sup": (0, 1)}
"""How much each counts the Lipschitz constant, and the largest absolute value."""
_ADVICE = "fit a sample of the rows, or use SVC"
_FEWEST_ROWS = 100  # a penalty that grew further would flatten every fit to a handful of rows


class _LipschitzModel(KernelModel):
    """A function is its `values_` at `points_`, and its `lipschitz_constant_` in the p-norm of
    this `order_`. The optimum lies between `lower_bound_` and the function's `objective_`."""

    kernel = None
    _copies_of_x, _bytes_a_row = 12, 4500  # each row is both a source and a sink
    alpha_: Any
    length_: Any
    lipschitz_constant_: Any
    _stored: ClassVar[tuple[str, ...]] = (
        "order_", "points_", "alpha_", "length_", "lipschitz_constant_", "lower_bound_",
        "objective_", "values_",
    )  # fmt: skip

    def __init__(
        self, alpha: float | str = "auto", *, norm: str = "lipschitz", metric: str = "euclidean"
    ) -> None:
        self.alpha, self.norm, self.metric = alpha, norm, metric

    def _prepare(self, x: Array, targets: NDArray[Any], weights: Array) -> Groups:
        if not isinstance(self.alpha, str):
            checked_number(self.alpha, "alpha", zero_allowed=True)
        elif self.alpha != "auto":
            raise ValueError(f"alpha must be 'auto' or a number, not {self.alpha!r}")
        if not isinstance(self.norm, str) or self.norm not in _NORMS:
            raise ValueError(f"norm must be one of {', '.join(_NORMS)}, not {self.norm!r}")
        self.order_, _ = checked_options(self.metric, RTOL, None)
        groups = Groups.of(np.column_stack([x, targets]), weights)
        self.points_ = x[groups.first]
        return groups

    def _penalty(self, points: Array, weights: Array, factor: float = 1.0) -> tuple[float, float]:
        """`alpha_` and `length_`. The penalty follows the sampling error of the mean loss."""
        if not isinstance(self.alpha, str):
            return float(self.alpha), 1.0
        rate = factor / math.sqrt(max(float(weights.sum()), len(points), _FEWEST_ROWS))
        radius = 1.0 if self.norm == "sup" else _radius(points, weights, self.order_)
        return rate * radius, radius if self.norm == "bounded" else 1.0

    def _solve(self, rows: WeightedTargets, alpha: float, length: float) -> LipschitzFit:
        slope_share, cap_share = _NORMS[self.norm]
        slope_price, cap_price = alpha * slope_share, alpha / length * cap_share
        if slope_price:
            return fit(rows, self.order_, slope_price, cap_price)
        # With the slope free, all that matters is which points are equal.
        _, sites = distinct_rows(rows.points)
        found = fit(rows._replace(points=sites[:, None].astype(np.float64)), 1.0, 0.0, cap_price)
        return found._replace(slope=least_slope(rows.points, found.values, self.order_))


class LipschitzRegressor(RegressorMixin, _LipschitzModel):  # type: ignore[misc]
    """Minimise the weighted mean of |yᵢ − f(xᵢ)|, plus alpha·‖f‖, over all functions f.

    A new point gets the mean of the highest and the lowest value that the Lipschitz constant
    allows. Memory is O(n·d). A fit takes some tens of passes over all pairs, and a prediction two.

    Args:
        alpha: The penalty. "auto" is the rows' median distance from their centre over √n, and
            measures ‖f‖_∞ from the median of y, so that the fit depends on no unit and no offset.
        norm: "lipschitz" (‖f‖_L), "bounded" (‖f‖_L + ‖f‖_∞) or "sup" (‖f‖_∞).
        metric: The distance between points, as in `wasserstein`.

    >>> model = LipschitzRegressor(alpha=0.3).fit([[0], [1], [2], [3], [4]], [0, 2, 99, 6, 8])
    >>> model.predict([[0.5], [3.5]]).round(6).tolist(), round(model.lipschitz_constant_, 6)
    ([1.0, 7.0], 2.0)
    """

    @collective_fit
    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        x, y, weights = self._training_data(X, y, sample_weight, y_numeric=True)
        y = as_points(y, "y")[0][:, 0]
        groups = self._prepare(x, y, weights)
        shares, targets, level = _shares(groups.weights), y[groups.first], 0.0
        if self.alpha == "auto" and self.norm != "lipschitz":  # which no constant changes
            level = float(_median(targets, shares))
        self.alpha_, self.length_ = penalty = self._penalty(self.points_, groups.weights)
        found = self._solve(
            WeightedTargets(self.points_, targets - level, shares, shares), *penalty
        )
        _, self.lipschitz_constant_, self.lower_bound_, self.objective_ = found
        self.values_ = found.values + level
        return self

    @collective
    def predict(self, X: Data) -> Array:
        def extend(rows: Array) -> Array:
            return mcshane_whitney(
                rows, self.points_, self.values_, self.lipschitz_constant_, self.order_
            )

        return self._in_batches(self._new_rows(X), extend, 8)

    def _shapes(self) -> dict[str, tuple[int, ...]]:
        count = len(self.points_)
        return {
            "points_": (count, self.n_features_in_),
            "values_": (count,),
            "lipschitz_constant_": (),
        }


class LipschitzClassifier(ClassifierMixin, _LipschitzModel):  # type: ignore[misc]
    """Minimise the weighted mean of max(0, 1 − yᵢ f(xᵢ)), plus alpha·‖f‖, over all functions f.

    The cost is that of `LipschitzRegressor`. Several classes are fitted one against one, each pair
    on its own rows, and `alpha_`, `length_`, `lipschitz_constant_`, `objective_` and `lower_bound_`
    have an entry for each pair.

    Args:
        alpha: The penalty. "auto" is the regressor's times 4p(1 − p), for a class's share p, so
            that a rare class is worth fitting.
        norm, metric: As in `LipschitzRegressor`.

    >>> model = LipschitzClassifier().fit([[0], [1], [3], [4]], list("aabb"))
    >>> model.predict([[1.9], [2.1]]).tolist(), model.decision_function([[2.5]]).round(6).tolist()
    (['a', 'b'], [0.5])
    """

    _stored = ("classes_", "codes_", *_LipschitzModel._stored)

    @collective_fit
    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        x, y, weights = self._training_data(X, y, sample_weight)
        check_classification_targets(y)
        classes, codes = np.unique(y, return_inverse=True)
        groups = self._prepare(x, codes, weights)
        present, self.codes_ = np.unique(codes[groups.first], return_inverse=True)
        if len(present) < 2:
            raise ValueError("y needs two or more classes that have weight, but has only 1 class")
        needed = 8 * len(present) * (len(self.codes_) + 20 * len(present))
        require_memory(needed, f"fitting {len(present):,} classes in pairs", "use fewer classes")
        self.classes_, values = classes[present], np.empty((len(present) - 1, len(self.codes_)))
        fits: list[tuple[float, ...]] = []
        with Progress(
            "Lipschitz classifier", math.comb(len(present), 2), advice=_ADVICE
        ) as progress:
            for _, second, (rivals, rows) in self._pairs():
                shares, is_second = _shares(groups.weights[rows]), self.codes_[rows] == second
                weighted = shares * is_second, shares * ~is_second
                balance = 4 * float(weighted[0].sum() * weighted[1].sum())
                points = self.points_[rows]
                penalty = self._penalty(points, groups.weights[rows], balance)
                found = self._solve(
                    WeightedTargets(points, 2.0 * is_second - 1, *weighted), *penalty
                )
                values[rivals, rows] = found.values
                fits.append((*penalty, *found[1:]))
                progress.update(len(fits))
        self.alpha_, self.length_, *numbers = np.array(fits).T.copy()
        self.lipschitz_constant_, self.lower_bound_, self.objective_ = numbers
        self.values_ = values
        return self

    @collective
    def decision_function(self, X: Data) -> Array:
        """For two classes, f: within ±1, and positive for the second. Otherwise each class's
        votes, plus a third of its functions' mean to break ties."""
        return self._in_batches(self._new_rows(X), self._scores, 8 + len(self.classes_))

    @collective
    def predict(self, X: Data) -> NDArray[Any]:
        def winners(rows: Array) -> NDArray[np.intp]:
            scores = self._scores(rows)
            return np.asarray(scores.argmax(axis=1) if scores.ndim == 2 else scores > 0, np.intp)

        codes = self._in_batches(self._new_rows(X), winners, 8 + len(self.classes_))
        return np.asarray(self.classes_[codes])

    def _shapes(self) -> dict[str, tuple[int, ...]]:
        count, classes = len(self.points_), len(self.classes_)
        return {
            "points_": (count, self.n_features_in_),
            "codes_": (count,),
            "values_": (classes - 1, count),
            "lipschitz_constant_": (math.comb(classes, 2),),
        }

    def _scores(self, x: Array) -> Array:
        scores = np.full((len(x), len(self.classes_)), (rivals := len(self.classes_) - 1) / 2)
        for (first, second, at), slope in zip(self._pairs(), self.lipschitz_constant_, strict=True):
            f = mcshane_whitney(x, self.points_[at[1]], self.values_[at], float(slope), self.order_)
            if rivals == 1:
                return f
            lead = np.sign(f) / 2 + f / (3 * rivals)
            scores[:, first] -= lead
            scores[:, second] += lead
        return scores

    def _pairs(self) -> Iterator[tuple[int, int, tuple[NDArray[Any], NDArray[Any]]]]:
        """Two classes, and their function's place in `values_`, which is indexed [rival, point].
        A point's rivals are the other classes, in order."""
        for first, second in itertools.combinations(range(len(self.classes_)), 2):
            rows = np.flatnonzero((self.codes_ == first) | (self.codes_ == second))
            yield first, second, (np.where(self.codes_[rows] == first, second - 1, first), rows)


def _shares(weights: Array) -> Array:
    weights = weights / weights.max()
    return np.asarray(weights / weights.sum())


def _radius(points: Array, weights: Array, order: float) -> float:
    """The median of the non-zero distances from the columns' medians, or 1 if there are none."""
    offsets = points - _median(points, weights)
    sizes = np.abs(offsets).max(axis=1)
    if not (is_away := sizes > 0).any():
        return 1.0
    # Each row in a unit of its own, which keeps its squares in range.
    distances = np.linalg.norm(offsets[is_away] / sizes[is_away, None], order, axis=1)
    return float(_median(distances * sizes[is_away], weights[is_away]))


def _median(values: Array, weights: Array) -> Array:
    """Midway between the lowest and the highest, however the weights' sums round."""
    levels = [0.5 - 1e-12, 0.5 + 1e-12]
    ends = np.quantile(values, levels, axis=0, weights=weights, method="inverted_cdf")
    return np.asarray(ends.mean(axis=0))
