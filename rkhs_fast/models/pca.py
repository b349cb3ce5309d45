"""Kernel principal component analysis."""

from __future__ import annotations

import warnings
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.utils.validation import check_is_fitted

from rkhs_fast.aliases import Array, Data
from rkhs_fast.data.parameters import checked_count, checked_number
from rkhs_fast.kernels import Kernel, Linear
from rkhs_fast.kernels.bandwidths import Stationary
from rkhs_fast.models.base import Groups, KernelModel
from rkhs_fast.models.kernel_choice import choose_gamma, choose_kernel
from rkhs_fast.models.ridge import KernelRidge
from rkhs_fast.runtime.blas import blas_threads
from rkhs_fast.runtime.jobs import collective, collective_fit
from rkhs_fast.runtime.progress import Progress
from rkhs_fast.solvers.davidson import leading_eigenpairs
from rkhs_fast.solvers.eigenpairs import Eigenpairs, centred, of_features, of_stored_matrix
from rkhs_fast.solvers.in_memory import Stored
from rkhs_fast.solvers.matrices import KernelMatrix, OnPoints

_SOLVERS = ("auto", "dense", "arpack", "randomized")
_ADVICE = "ask for a few components, or fit a sample of the rows and transform the rest"
_TOLERANCE, _MOST_PASSES = 1e-7, 1000


class KernelPCA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, KernelModel):  # type: ignore[misc]
    """Project on the leading eigenvectors of the centred Gram matrix, HKH with H = I − 11ᵀ/n.

    A few components take a few passes of O(n²d) time, in O(n) memory. All of them take O(n³) time
    and 32n² bytes, unless the matrix has a low rank.

    Args:
        n_components: How many to keep. None keeps all whose eigenvalue is not 0.
        kernel, gamma, degree, coef0: The kernel, as in `SVC`.
        alpha: The penalty of the ridge regression behind `inverse_transform`.
        fit_inverse_transform: Whether to fit that regression.
        eigen_solver: "dense" stores the matrix. "arpack" and "randomized" mean "auto".
        tol: The largest residual of an eigenpair, relative to its eigenvalue. 0 means 1e-7.
        max_iter: The most passes over the matrix. None means 1000.
        remove_zero_eig: Whether to drop components whose eigenvalue is 0.
        kernel_params, iterated_power, random_state, copy_X, n_jobs: Unused, and accepted as in
            scikit-learn.

    >>> model = KernelPCA(1).fit([[1.7e9], [1.7e9 + 1], [1.7e9 + 2]])
    >>> model.eigenvalues_.round(9), model.transform([[1.7e9 - 4]]).round(9)
    (array([2.]), array([[5.]]))
    """

    _precision = "double"  # centring cancels too much for single precision
    _stored = (
        "kernel_", "gamma_", "origin_", "X_fit_", "eigenvalues_", "eigenvectors_",
        "coefficients_", "offsets_", "n_passes_", "inverse_",
    )  # fmt: skip

    def __init__(
        self,
        n_components: int | None = None,
        *,
        kernel: Any = "linear",
        gamma: float | str | None = None,
        degree: int = 3,
        coef0: float = 1,
        kernel_params: None = None,
        alpha: float = 1.0,
        fit_inverse_transform: bool = False,
        eigen_solver: str = "auto",
        tol: float = 0,
        max_iter: int | None = None,
        iterated_power: int | str = "auto",
        remove_zero_eig: bool = False,
        random_state: Any = None,
        copy_X: bool = True,
        n_jobs: int | None = None,
    ) -> None:
        self.n_components, self.kernel, self.gamma = n_components, kernel, gamma
        self.degree, self.coef0, self.kernel_params = degree, coef0, kernel_params
        self.alpha, self.fit_inverse_transform = alpha, fit_inverse_transform
        self.eigen_solver, self.tol, self.max_iter = eigen_solver, tol, max_iter
        self.iterated_power, self.remove_zero_eig = iterated_power, remove_zero_eig
        self.random_state, self.copy_X, self.n_jobs = random_state, copy_X, n_jobs

    @collective_fit
    def fit(self, X: Data, y: Data = None) -> Self:
        if self.eigen_solver not in _SOLVERS:
            raise ValueError(f"eigen_solver must be one of {_SOLVERS}, not {self.eigen_solver!r}")
        if self.fit_inverse_transform and self._is_precomputed:
            raise ValueError("fit_inverse_transform needs points, not a precomputed kernel")
        x = self._unlabelled_data(X)
        with blas_threads(1), Progress("Kernel PCA", advice=_ADVICE):
            self._keep(x, self._eigenpairs(x).tidied())
        self.inverse_ = self._fit_inverse(x) if self.fit_inverse_transform else None
        return self

    def fit_transform(self, X: Data, y: Data = None) -> Array:
        return self.fit(X)._training_scores()

    @collective
    def transform(self, X: Data) -> Array:
        scores = self._in_batches(self._new_rows(X), self._project, self._n_features_out)
        scores -= self.offsets_
        return scores

    def inverse_transform(self, X: Data) -> Array:
        """Map components back to points, by the ridge regression learnt in `fit`."""
        ridge = KernelRidge()
        for name, value in self._inverse().items():
            setattr(ridge, name, value)
        return ridge.predict(np.asarray(X) if hasattr(X, "columns") else X)

    @property
    def dual_coef_(self) -> Array:
        return np.asarray(self._inverse()["dual_coef_"])

    @property
    def X_transformed_fit_(self) -> Array:
        return np.asarray(self._inverse()["X_fit_"])

    @property
    def _n_features_out(self) -> int:
        return len(self.eigenvalues_)

    @property
    def _holds_axes(self) -> bool:
        """Whether `coefficients_` has a row for each column. That is part of the file format."""
        return self.kernel_ == Linear()

    def _shapes(self) -> dict[str, tuple[int, ...]]:
        rows = self.n_features_in_ if self.kernel_ is None else len(self.eigenvectors_)
        count = self._n_features_out
        return {
            "X_fit_": self._shape_of_centres(rows),
            "eigenvectors_": (rows, count),
            "coefficients_": (self.n_features_in_ if self._holds_axes else rows, count),
            "offsets_": (count,),
            "origin_": (self.n_features_in_,) * np.ndim(self.origin_),
        }

    def _eigenpairs(self, x: Array) -> Eigenpairs:
        count = self.n_components
        count = None if count is None else min(checked_count(count, "n_components"), len(x))
        tolerance = checked_number(self.tol, "tol", zero_allowed=True) or _TOLERANCE
        passes = _MOST_PASSES if self.max_iter is None else checked_count(self.max_iter, "max_iter")
        matrix = self._matrix(x)
        if (factor := self._linear_factor) and len(x) >= x.shape[1]:
            return of_features((x - self.origin_) * factor**0.5, count or x.shape[1])
        if self.eigen_solver == "dense":
            return of_stored_matrix(matrix, count or len(x))
        pairs = leading_eigenpairs(matrix, count, tolerance, passes)
        if not pairs.converged:
            message = f"the eigenvectors are not within tol after {passes} passes: raise max_iter"
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        return pairs

    def _matrix(self, x: Array) -> KernelMatrix:
        groups = Groups.of(None, np.ones(len(x)))
        self.gamma_ = choose_gamma(self.gamma, x, groups.weights)
        self.origin_: Array | float = 0.0
        if self._is_precomputed:
            self.kernel_, self.X_fit_ = None, np.empty((0, 0))
            return Stored(x)
        self.kernel_, self.X_fit_ = choose_kernel(self, x, groups), x.copy()
        self.origin_ = self.kernel_.origin_for(x)
        return OnPoints(self.kernel_, self.X_fit_, self.origin_, self._precision)

    def _keep(self, x: Array, pairs: Eigenpairs) -> None:
        """Coefficients that sum to 0 centre a new row's kernel values, but for one offset."""
        drops_zeros = self.remove_zero_eig or self.n_components is None
        kept = slice(np.count_nonzero(pairs.values) if drops_zeros else None)
        values, vectors = pairs.values[kept], pairs.vectors[kept]
        self.eigenvalues_, self.eigenvectors_ = values, np.ascontiguousarray(vectors.T)
        self.coefficients_ = centred(vectors).T / np.sqrt(np.where(values > 0, values, np.inf))
        self.offsets_, self.n_passes_ = pairs.row_means @ self.coefficients_, pairs.passes
        if factor := self._linear_factor:
            points = x - self.origin_
            axes = factor * (points.T @ self.coefficients_)
            self.offsets_ = points.mean(axis=0) @ axes
            self.coefficients_ = axes if self._holds_axes else self.coefficients_

    def _project(self, rows: Array) -> Array:
        if self._holds_axes:
            return np.asarray((rows - self.origin_) @ self.coefficients_)
        if not self._n_features_out:
            return np.empty((len(rows), 0))
        every = np.arange(len(self.coefficients_))
        block = self._against(rows, self.X_fit_, every, self.origin_)
        return np.asarray(block.multiply(self.coefficients_.T)[0].T)

    def _training_scores(self) -> Array:
        return np.asarray(self.eigenvectors_ * np.sqrt(self.eigenvalues_))

    def _fit_inverse(self, x: Array) -> dict[str, Any]:
        """The fitted attributes of a `KernelRidge`, which a model file can hold."""
        assert self.kernel_ is not None
        if not self._n_features_out:
            raise ValueError("fit_inverse_transform needs a component, but every eigenvalue is 0")
        ridge = KernelRidge(self.alpha, kernel=self.kernel_.map_terms(_for_any_columns))
        ridge.fit(self._training_scores(), x)
        return {name: getattr(ridge, name) for name in (*ridge._stored, "n_features_in_")}

    def _inverse(self) -> dict[str, Any]:
        check_is_fitted(self)
        if self.inverse_ is None:
            raise NotFittedError("the inverse was not fitted: set fit_inverse_transform=True")
        return self.inverse_


def _for_any_columns(kernel: Kernel) -> Kernel:
    """Bandwidths for the columns of X say nothing about components."""
    if isinstance(kernel, Stationary) and isinstance(kernel.bandwidth, tuple):
        changed: Any = kernel  # every stationary kernel is a dataclass
        kernel = replace(changed, bandwidth="median")
    return kernel
