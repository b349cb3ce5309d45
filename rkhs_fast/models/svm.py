"""Support vector machines. The attributes are laid out as in scikit-learn."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from rkhs_fast.aliases import Array, Data
from rkhs_fast.data.parameters import checked_number
from rkhs_fast.models.support_vectors import SupportVectorModel
from rkhs_fast.runtime.jobs import collective, collective_fit
from rkhs_fast.runtime.memory import require_memory
from rkhs_fast.solvers.svm.batch import Duals

_BYTES_A_VARIABLE = 160


class SVC(ClassifierMixin, SupportVectorModel):  # type: ignore[misc]
    """Support vector classification: minimise ½‖f‖² + C·Σ wᵢ max(0, 1 − yᵢ(f(xᵢ) + b)).

    Several classes are fitted one against one. Time is about O(n·s·d) for s support vectors, and
    memory O(n·d) plus at most `cache_size` megabytes. In every estimator, the wᵢ are `fit`'s
    `sample_weight`.

    Args:
        C: The cost of a unit of loss. Infinity asks for a hard margin.
        kernel: One from `rk.kernels`, "rbf", "linear", "poly", "laplacian" or "precomputed".
        degree, coef0: For "poly", which is (gamma·⟨x, y⟩ + coef0)^degree.
        gamma: The factor in "rbf", "poly" and "laplacian". "scale" is 1 over the sum of the
            columns' variances, and "auto" or None is 1 over their number.
        shrinking: Whether to set aside variables that have settled at a bound.
        probability: Must be False. For probabilities, use `CalibratedClassifierCV`.
        tol: The KKT gap at which the solver stops.
        cache_size: The most kernel values to keep, in megabytes.
        class_weight: A factor on C for each class, as a dict, or "balanced" for equal totals.
        max_iter: The most steps. -1 means 10⁷, or 100 for each row if that is more.
        decision_function_shape: "ovr" for a value for each class, or "ovo" for each pair.
        break_ties: Whether confidence decides between classes with equal votes.
        verbose, random_state: Unused, and accepted as in scikit-learn.

    >>> model = SVC(kernel="linear", C=float("inf")).fit([[0], [1], [3], [4]], list("aabb"))
    >>> model.predict([[1.9], [2.1]]).tolist(), model.margin_.round(6).tolist()
    (['a', 'b'], [1.0])
    """

    _stored = ("classes_", "class_weight_", *SupportVectorModel._stored)

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool = False,
        tol: float = 1e-3,
        cache_size: float = 200,
        class_weight: dict[Any, float] | str | None = None,
        verbose: bool = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
    ) -> None:
        self.C, self.kernel, self.degree, self.gamma, self.coef0 = C, kernel, degree, gamma, coef0
        self.shrinking, self.probability, self.tol = shrinking, probability, tol
        self.cache_size, self.class_weight, self.verbose = cache_size, class_weight, verbose
        self.max_iter, self.decision_function_shape = max_iter, decision_function_shape
        self.break_ties, self.random_state = break_ties, random_state

    @collective_fit
    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        if self.probability:
            raise ValueError("for probabilities, wrap SVC in scikit-learn's CalibratedClassifierCV")
        if self.decision_function_shape not in ("ovr", "ovo"):
            raise ValueError("decision_function_shape must be 'ovr' or 'ovo'")
        cost = math.inf if math.inf == self.C else checked_number(self.C, "C")
        x, y, weights = self._training_data(X, y, sample_weight)
        if y.dtype.kind not in "biuU":
            check_classification_targets(y)
        codes, weights = self._encode_classes(y, weights)
        groups, matrix = self._prepare(x, codes, weights)
        classes = codes[groups.first]
        limits = cost * groups.weights * self.class_weight_[classes]
        # Each point has a variable against each other class: a row of `dual_coef_`.
        count = len(self.classes_)
        needed = _BYTES_A_VARIABLE * (count - 1) * len(classes)
        require_memory(needed, f"fitting {count:,} classes in pairs", "use fewer classes or rows")
        rivals = np.arange(count - 1)[:, None]
        rivals = rivals + (rivals >= classes)
        pairs = (np.minimum(classes, rivals) * count + np.maximum(classes, rivals)).ravel()
        order = np.argsort(pairs, kind="stable")
        edges = np.flatnonzero(np.diff(pairs[order], prepend=-1, append=-1))
        # scikit-learn's functions favour the first class of a pair, unless there is one pair.
        targets = np.where((classes < rivals) == (count > 2), 1.0, -1.0).ravel()[order]
        ends = targets * limits[points := order % len(classes)]
        duals = Duals(matrix, points, edges, targets, np.minimum(ends, 0), np.maximum(ends, 0))
        coefficients = np.empty(rivals.shape)
        coefficients.ravel()[order] = self._solve(duals)
        self._keep_support(x, groups, weights, coefficients, classes)
        return self

    @collective
    def decision_function(self, X: Data) -> Array:
        """One value a row for two classes, positive for the second. Otherwise one for each class
        ("ovr") or each pair of classes ("ovo")."""
        check_is_fitted(self)
        if len(self.classes_) == 2:
            return self._decisions(X, np.ravel)
        return self._decisions(
            X, self._scores if self.decision_function_shape == "ovr" else np.asarray
        )

    @collective
    def predict(self, X: Data) -> NDArray[Any]:
        def winners(values: Array) -> NDArray[Any]:
            if len(self.classes_) == 2:
                return (values[:, 0] > 0).astype(np.intp)
            return np.asarray((self._scores if self.break_ties else self._votes)(values).argmax(1))

        codes = self._decisions(X, winners)
        return np.asarray(self.classes_[codes])

    def _encode_classes(self, y: NDArray[Any], weights: Array) -> tuple[NDArray[Any], Array]:
        """A class with no weight is left out, and so are its rows."""
        classes, codes = np.unique(y, return_inverse=True)
        totals = np.bincount(codes, weights)
        if isinstance(self.class_weight, dict):
            names = classes.tolist()
            if set(self.class_weight) - set(names) and set(names) - set(self.class_weight):
                raise ValueError(f"class_weight names {list(self.class_weight)}, but y has {names}")
            given = (self.class_weight.get(name, 1.0) for name in names)
            factors = np.array(
                [checked_number(w, "class_weight", zero_allowed=True) for w in given]
            )
        elif self.class_weight == "balanced":
            factors = totals.sum() / np.count_nonzero(totals) / np.where(totals > 0, totals, np.inf)
        elif self.class_weight is None:
            factors = np.ones(len(classes))
        else:
            raise ValueError(
                f"class_weight must be a dict or 'balanced', not {self.class_weight!r}"
            )
        present = totals * factors > 0
        if np.count_nonzero(present) < 2:
            raise ValueError("y needs two or more classes that have weight, but has only 1 class")
        self.classes_, self.class_weight_ = classes[present], factors[present]
        return (np.cumsum(present) - 1)[codes], weights * present[codes]

    def _pairs_of(self, code: int) -> NDArray[np.intp]:
        """The functions that involve a class, in the order of `dual_coef_`'s rows."""
        first, second = np.triu_indices(len(self.classes_), 1)
        return np.flatnonzero((first == code) | (second == code))

    def _by_function(self, expand: Callable[[slice, Array], Array]) -> Array:
        if len(self.classes_) == 2:
            return super()._by_function(expand)
        edges, totals = np.append(0, np.cumsum(self.n_support_)).tolist(), None
        for code, among in enumerate(itertools.starmap(slice, itertools.pairwise(edges))):
            part = expand(among, self.dual_coef_[:, among])
            if totals is None:
                totals = np.zeros((len(self.offset_), part.shape[1]))
            totals[self._pairs_of(code)] += part
        assert totals is not None
        return totals

    def _by_class(self, for_first: NDArray[Any], for_second: NDArray[Any]) -> Array:
        """Add up, for each class, what its pairs give to their first or second class."""
        pairs = enumerate(map(self._pairs_of, range(len(self.classes_))))
        sums = [
            for_second.T[at[:code]].sum(0) + for_first.T[at[code:]].sum(0) for code, at in pairs
        ]
        return np.array(sums, np.float64).T

    def _votes(self, values: Array) -> Array:
        return self._by_class(values > 0, values <= 0)

    def _scores(self, values: Array) -> Array:
        """Votes, with ties broken by confidence squeezed into (−⅓, ⅓)."""
        confidence = self._by_class(values, -values)
        return np.asarray(self._votes(values) + confidence / (3 * (np.abs(confidence) + 1)))


class SVR(RegressorMixin, SupportVectorModel):  # type: ignore[misc]
    """Support vector regression: minimise ½‖f‖² + C·Σ wᵢ max(0, |yᵢ − f(xᵢ) − b| − epsilon).

    Time and memory are as for `SVC`.

    Args:
        kernel, gamma, degree, coef0: The kernel, as in `SVC`.
        C: The cost of a unit of loss.
        epsilon: The largest error that costs nothing.
        tol, shrinking, cache_size, verbose, max_iter: As in `SVC`.

    >>> SVR(kernel="linear", epsilon=0, C=10).fit([[0], [1], [2]], [1, 3, 5]).coef_.round(3)
    array([[2.]])
    """

    def __init__(
        self,
        *,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        C: float = 1.0,
        epsilon: float = 0.1,
        shrinking: bool = True,
        cache_size: float = 200,
        verbose: bool = False,
        max_iter: int = -1,
    ) -> None:
        self.kernel, self.degree, self.gamma, self.coef0 = kernel, degree, gamma, coef0
        self.tol, self.C, self.epsilon, self.shrinking = tol, C, epsilon, shrinking
        self.cache_size, self.verbose, self.max_iter = cache_size, verbose, max_iter

    @collective_fit
    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        cost = checked_number(self.C, "C")
        epsilon = checked_number(self.epsilon, "epsilon", zero_allowed=True)
        x, y, weights = self._training_data(X, y, sample_weight, y_numeric=True)
        groups, matrix = self._prepare(x, y, weights)
        # Each point has one variable that pulls the function up, and one that pulls it down.
        values, limits = y[groups.first].astype(np.float64), cost * groups.weights
        level, zeros = values[0], np.zeros(len(values))  # an offset in y would cost digits
        targets = np.concatenate([values - level - epsilon, values - level + epsilon])
        points, edges = np.tile(np.arange(len(values)), 2), np.array([0, len(targets)])
        bounds = np.append(zeros, -limits), np.append(limits, zeros)
        beta = self._solve(Duals(matrix, points, edges, targets, *bounds))
        self.offset_, self.n_iter_ = self.offset_ + level, int(self.n_iter_[0])
        coefficients = beta.reshape(2, -1).sum(axis=0, keepdims=True)
        self._keep_support(x, groups, weights, coefficients, np.zeros(len(values), np.intp))
        return self

    @collective
    def predict(self, X: Data) -> Array:
        return self._decisions(X, np.ravel)
