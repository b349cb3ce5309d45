"""Support vector machines. The attributes are laid out as in scikit-learn."""

from __future__ import annotations

import itertools
import math
import warnings
from collections.abc import Callable
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from rkhs_fast.aliases import Array, Data
from rkhs_fast.data.parameters import checked_number
from rkhs_fast.models.base import Groups, KernelModel
from rkhs_fast.models.kernel_choice import choose_kernel
from rkhs_fast.runtime.jobs import collective, collective_fit
from rkhs_fast.runtime.memory import require_memory, share_of_memory
from rkhs_fast.solvers.in_memory import Stored
from rkhs_fast.solvers.matrices import KernelMatrix, OnPoints
from rkhs_fast.solvers.svm.batch import Duals, solve
from rkhs_fast.solvers.svm.working_sets import NotSeparableError, Options

_BYTES_A_VARIABLE = 160


class SupportVectorModel(KernelModel):
    """Decision functions are computed about `origin_`, with the intercepts `offset_`.

    The coefficients sum to 0, so centring a linear or energy kernel changes only the intercept,
    and it keeps the digits of data far from the origin.
    """

    _copies_of_x, _bytes_a_row = 5, 400
    C: float
    tol: float
    cache_size: float
    shrinking: bool
    max_iter: int
    offset_: Array
    gap_: Array
    objective_: Array
    squared_norm_: Array
    n_iter_: Any
    _stored: ClassVar[tuple[str, ...]] = (
        "kernel_", "origin_", "offset_", "n_iter_", "gap_", "objective_", "squared_norm_",
        "support_", "support_vectors_", "n_support_", "dual_coef_",
    )  # fmt: skip

    @property
    def intercept_(self) -> Array:
        self._require_fitted()
        if not np.any(self.origin_):
            return self.offset_
        zero = np.zeros((1, self.n_features_in_))
        return np.asarray(
            self.offset_ + self._sums(zero, self.origin_)[0] - self._sums(zero, 0.0)[0]
        )

    @property
    def coef_(self) -> Array:
        """The weights of each decision function, for the linear kernel."""
        if (factor := self._linear_factor) is None:
            raise AttributeError("coef_ is only available when using a linear kernel")
        self._require_fitted()
        centred = factor * (self.support_vectors_ - self.origin_)
        return self._by_function(lambda among, coefficients: coefficients @ centred[among])

    @property
    def margin_(self) -> Array:
        """1 / ‖w‖ for each decision function: the distance from its boundary to the margin."""
        if (self.squared_norm_ < -self.tol * np.abs(self.objective_)).any():
            raise ValueError("the kernel is not positive definite, so there is no margin")
        with np.errstate(divide="ignore"):
            return np.asarray(1 / np.sqrt(np.maximum(self.squared_norm_, 0)))

    @property
    def fit_status_(self) -> int:
        return int(self.gap_.max() > self.tol)

    def _by_function(self, expand: Callable[[slice, Array], Array]) -> Array:
        """Sum `expand(support vectors, their coefficients)` into a row for each function."""
        return expand(slice(None), self.dual_coef_)

    def _sums(self, rows: Array, origin: Any) -> Array:
        def expand(among: slice, coefficients: Array) -> Array:
            if not coefficients.size:
                return np.zeros((len(coefficients), len(rows)))
            block = self._against(rows, self.support_vectors_, self.support_, origin, among)
            return np.asarray(block.multiply(coefficients)[0])

        return self._by_function(expand).T

    def _decisions(self, x: Data, finish: Callable[[Array], NDArray[Any]]) -> NDArray[Any]:
        x = self._new_rows(x)
        weights = self.coef_.T if self._linear_factor else None

        def decide(rows: Array) -> NDArray[Any]:
            if weights is None:
                return finish(self._sums(rows, self.origin_) + self.offset_)
            return finish((rows - self.origin_) @ weights + self.offset_)

        return self._in_batches(x, decide, 3 * len(self.offset_))

    def _shapes(self) -> dict[str, tuple[int, ...]]:
        classes, count = len(getattr(self, "classes_", [0])), int(np.sum(self.n_support_))
        return {
            "n_support_": (classes,),
            "support_": (count,),
            "support_vectors_": self._shape_of_centres(count),
            "dual_coef_": (max(classes - 1, 1), count),
            "offset_": (max(math.comb(classes, 2), 1),),
            "origin_": (self.n_features_in_,),
        }

    def _prepare(self, x: Array, labels: Array, weights: Array) -> tuple[Groups, KernelMatrix]:
        self.origin_: Array = np.zeros(x.shape[1])
        if self._is_precomputed:
            groups, self.kernel_ = Groups.of(None, weights), None
            return groups, Stored(x, groups.first)
        groups = Groups.of(np.column_stack([x, labels]), weights)
        points = x[groups.first]
        self.kernel_ = kernel = choose_kernel(self, points, groups)
        self.origin_ += kernel.origin_for(points)
        return groups, OnPoints(kernel, points, self.origin_)

    def _solve(self, duals: Duals) -> Array:
        """Solve the problems, record how that went, and return the coefficients."""
        if not isinstance(self.max_iter, Integral) or self.max_iter < -1:
            raise ValueError(f"max_iter must be -1 or a count, not {self.max_iter!r}")
        options = Options(
            checked_number(self.tol, "tol"),
            max(10**7, 100 * len(duals.matrix)) if self.max_iter == -1 else int(self.max_iter),
            share_of_memory(checked_number(self.cache_size, "cache_size") * 2**20),
            bool(self.shrinking),
        )
        beta, self.offset_, self.gap_, self.n_iter_, self.objective_, self.squared_norm_ = solve(
            duals, options
        )
        if self.gap_.max() > options.tolerance:
            message = (
                f"the solver stopped after {options.most_steps} steps at a KKT gap of "
                f"{self.gap_.max():.3g}, above tol={self.tol:g}"
            )
            if self.max_iter == -1 and math.isinf(self.C):
                raise NotSeparableError(f"no hard margin was found: {message}. Use a finite C")
            advice = "scale the columns, lower C or raise max_iter"
            warnings.warn(f"{message}: {advice}", ConvergenceWarning, stacklevel=3)
        return beta

    def _keep_support(
        self, x: Array, groups: Groups, weights: Array, coefficients: Array, classes: NDArray[Any]
    ) -> None:
        """Share each group's coefficients among its rows, and list those class by class."""
        used = np.flatnonzero(np.count_nonzero(coefficients, axis=0)[groups.labels])
        used = used[np.argsort(classes[groups.labels[used]], kind="stable")]
        rows, labels = groups.rows[used], groups.labels[used]
        self.support_ = rows.astype(np.int32)
        self.support_vectors_ = np.empty((0, 0)) if self.kernel_ is None else x[rows]
        self.n_support_ = np.bincount(classes[labels], minlength=classes.max() + 1).astype(np.int32)
        self.dual_coef_: Array = coefficients[:, labels] * (weights[rows] / groups.weights[labels])


class SVC(ClassifierMixin, SupportVectorModel):  # type: ignore[misc]
    """Support vector classification: minimise ½‖f‖² + C·Σ wᵢ max(0, 1 − yᵢ(f(xᵢ) + b)).

    The parameters are scikit-learn's. `kernel` may also be one of ours, and `C=inf` asks for a
    hard margin. Several classes are fitted one against one. Time is about O(n·s·d) for s support
    vectors, and memory O(n·d) plus at most `cache_size` megabytes.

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

    The parameters are scikit-learn's, and `kernel` may also be one of ours. The cost is `SVC`'s.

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
        self.kernel, self.degree, self.gamma, self.coef0, self.tol = (
            kernel,
            degree,
            gamma,
            coef0,
            tol,
        )
        self.C, self.epsilon, self.shrinking = C, epsilon, shrinking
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
