"""What `SVC` and `SVR` share: solving the duals, and predicting from the support vectors."""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning

from rkhs_fast.aliases import Array, Data
from rkhs_fast.data.parameters import checked_number
from rkhs_fast.models.base import Groups, KernelModel
from rkhs_fast.models.kernel_choice import choose_kernel
from rkhs_fast.runtime.blas import blas_threads
from rkhs_fast.runtime.memory import share_of_memory
from rkhs_fast.solvers.in_memory import Stored
from rkhs_fast.solvers.matrices import KernelMatrix, OnPoints
from rkhs_fast.solvers.svm.batch import Duals, solve
from rkhs_fast.solvers.svm.working_sets import NotSeparableError, Options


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
        with blas_threads(1):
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
