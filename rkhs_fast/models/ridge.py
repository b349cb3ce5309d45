"""Kernel ridge regression."""

from __future__ import annotations

import math
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from sklearn.base import MultiOutputMixin, RegressorMixin

from rkhs_fast.aliases import Array, Data
from rkhs_fast.data.parameters import checked_count, checked_number
from rkhs_fast.models.base import Groups, KernelModel
from rkhs_fast.models.kernel_choice import choose_kernel
from rkhs_fast.runtime.blas import blas_threads
from rkhs_fast.runtime.jobs import collective, collective_fit
from rkhs_fast.runtime.memory import require_memory
from rkhs_fast.runtime.progress import Progress
from rkhs_fast.solvers.in_memory import Stored
from rkhs_fast.solvers.matrices import KernelMatrix, OnPoints
from rkhs_fast.solvers.ridge.exact import solve_exactly, solve_for_weights
from rkhs_fast.solvers.ridge.nystrom import solve_at_rank
from rkhs_fast.solvers.ridge.paths import leave_one_out_errors, solve_within_norm
from rkhs_fast.solvers.ridge.problem import Ridge, RidgeFit, at_unit_scale

_MOST_ROWS_ON_ONE_THREAD = 700
_BYTES_A_TARGET = 130
_ADVICE = "a rank such as rank=2000 fits on that many centres, in time linear in the rows"

Solver = Callable[[Ridge], tuple[RidgeFit, float]]
"""Returns the fit, and the alpha that it used."""


class _TrainingSet(NamedTuple):
    x: Array
    y: Array
    weights: Array
    groups: Groups


class _RidgeModel(MultiOutputMixin, RegressorMixin, KernelModel):  # type: ignore[misc]
    """Predicts from `centres_`, which were the rows `support_`, and `coefficients_`."""

    _copies_of_x, _bytes_a_row = 5, 350
    centres_: Array
    coefficients_: Array
    _precision = "double"  # the coefficients cancel too much for single precision
    _stored: ClassVar[tuple[str, ...]] = (
        "kernel_", "alpha_", "solver_", "residual_", "support_", "centres_", "coefficients_",
        "X_fit_", "dual_coef_",
    )  # fmt: skip

    @collective
    def predict(self, X: Data) -> Array:
        x = self._new_rows(X)
        vectors = self.coefficients_.reshape(len(self.coefficients_), -1).T

        def predict(rows: Array) -> Array:
            block = self._against(rows, self.centres_, self.support_, 0.0)
            return np.asarray(block.multiply(vectors)[0].T)

        return self._in_batches(x, predict, len(vectors)).reshape(-1, *self.coefficients_.shape[1:])

    def _shapes(self) -> dict[str, tuple[int, ...]]:
        count = self.n_features_in_ if self.solver_ == "primal" else len(self.support_)
        return {
            "centres_": self._shape_of_centres(count),
            "coefficients_": (count, *self.dual_coef_.shape[1:]),
        }

    def _checked(self, x: Data, y: Data, sample_weight: Data) -> _TrainingSet:
        x, y, weights = self._training_data(x, y, sample_weight, multi_output=True, y_numeric=True)
        needed = _BYTES_A_TARGET * math.prod(y.shape)
        require_memory(needed, f"fitting y of shape {y.shape}", "fit fewer outputs at a time")
        y = np.asarray(y.toarray() if hasattr(y, "toarray") else y, np.float64)
        groups = Groups.of(None if self._is_precomputed else x, weights)
        self.kernel_ = None
        if not self._is_precomputed:
            self.kernel_ = choose_kernel(self, x[groups.first], groups)
        return _TrainingSet(x, y, weights, groups)

    def _matrix(self, x: Array, rows: Any) -> KernelMatrix:
        if self.kernel_ is None:
            return Stored(x, rows)
        return OnPoints(self.kernel_, x[rows], precision=self._precision)

    def _fit(self, data: _TrainingSet, alphas: Array, solve: Solver | None) -> None:
        """Equal rows become one, with their mean target. No solver means the linear primal."""
        x, y, weights, groups = data
        targets, shares = y.reshape(len(y), -1)[groups.rows], weights[groups.rows, None]
        sums = [np.bincount(groups.labels, column) for column in (shares * targets).T]
        means = np.column_stack(sums) / groups.weights[:, None]
        alphas = np.broadcast_to(alphas, means.shape[1]).copy()
        with _blas_for(len(means)):
            if solve is None:
                dual = self._fit_weights(x[groups.first], means, groups.weights, alphas)
            else:
                dual = self._fit_centres(x, groups, means, alphas, solve)
        self.alpha_ = alphas if len(set(alphas)) > 1 else float(alphas[0])
        self.coefficients_ = self.coefficients_.reshape(-1, *y.shape[1:])
        if self.solver_ == "nystrom":
            self.X_fit_, self.dual_coef_ = self.centres_, self.coefficients_
            return
        # scikit-learn's coefficients are each row's weighted residual over alpha.
        scatter = (targets - means[groups.labels]) / np.where(alphas > 0, alphas, np.inf)
        by_row = np.zeros((len(y), len(alphas)))
        by_row[groups.rows] = shares * ((dual / groups.weights[:, None])[groups.labels] + scatter)
        self.X_fit_ = self.centres_ if self.kernel_ is None else x.copy()
        self.dual_coef_ = by_row.reshape(y.shape)

    def _fit_centres(
        self, x: Array, groups: Groups, means: Array, alphas: Array, solve: Solver
    ) -> Array:
        """Outputs that share an alpha are solved together. An alpha of NaN is found, in place."""
        matrix, dual = self._matrix(x, groups.first), np.zeros_like(means)
        batches = [np.flatnonzero(alphas == alpha) for alpha in np.unique(alphas[alphas >= 0])]
        batches += list(np.argwhere(np.isnan(alphas)))
        fits: list[RidgeFit] = []
        with Progress("Ridge", len(batches), advice=_ADVICE) as progress:
            for outputs in batches:
                ridge = Ridge(matrix, means[:, outputs], groups.weights, alphas[outputs[0]])
                fit, alphas[outputs] = solve(ridge)
                dual[np.ix_(fit.centres, outputs)] = fit.coefficients
                fits.append(fit)
                progress.update(len(fits))
        used = np.unique(np.concatenate([fit.centres for fit in fits]))
        self.solver_, self.residual_ = fits[-1].solver, max(fit.residual for fit in fits)
        self.support_, self.coefficients_ = groups.first[used], dual[used]
        self.centres_ = np.empty((0, 0)) if self.kernel_ is None else x[self.support_]
        return dual

    def _fit_weights(self, points: Array, means: Array, weights: Array, alphas: Array) -> Array:
        """The centres are the unit vectors, so the coefficients are the scaled weights."""
        self.centres_, self.support_ = np.eye(points.shape[1]), np.empty(0, np.intp)
        self.coefficients_ = np.empty((points.shape[1], len(alphas)))
        self.solver_, self.residual_, factor = "primal", 0.0, self._linear_factor or 1.0
        for alpha in np.unique(alphas):
            outputs = alphas == alpha
            found, residual = solve_for_weights(points, means[:, outputs], weights, alpha / factor)
            self.coefficients_[:, outputs] = found / factor
            self.residual_ = max(residual, self.residual_)
        residuals = means - factor * (points @ self.coefficients_)
        return np.asarray(weights[:, None] * residuals / alphas)

    def _solver(
        self, data: _TrainingSet, alphas: Array, name: str, rank: int | None
    ) -> Solver | None:
        is_tall = len(data.groups.first) >= data.x.shape[1]
        if self._linear_factor and name == "auto" and rank is None and is_tall and alphas.all():
            return None
        solve = _method(name, rank)
        return lambda ridge: (solve(ridge), ridge.alpha)


def _blas_for(rows: int) -> AbstractContextManager[None]:
    """BLAS's threads spin after a call, which costs the engine more than they save a small fit."""
    return blas_threads(1 if rows <= _MOST_ROWS_ON_ONE_THREAD else None)


def _method(name: str, rank: int | None) -> Callable[[Ridge], RidgeFit]:
    if rank is None:
        return partial(at_unit_scale, partial(solve_exactly, solver=name))
    return partial(at_unit_scale, partial(solve_at_rank, rank=int(rank)))


class KernelRidge(_RidgeModel):
    """Minimise Σ wᵢ (yᵢ − f(xᵢ))² + alpha·‖f‖², for one output or several.

    Args:
        alpha: The penalty, at least 0: one number, or one for each output.
        kernel, gamma, degree, coef0: The kernel, as in `SVC`.
        kernel_params: Unused, and accepted as in scikit-learn.
        solver: "cholesky" takes O(n³) time and 4n² bytes; "cg" solves the same system without
            storing it; "auto" picks between them.
        rank: Restricts f to that many centres, in time linear in n.
        max_norm: Replaces the penalty by the constraint ‖f‖ ≤ max_norm.

    >>> model = KernelRidge(alpha=0, kernel="rbf").fit([[0], [0], [1]], [0, 2, 5])
    >>> model.predict([[0], [1]]).round(9)
    array([1., 5.])
    """

    def __init__(
        self,
        alpha: Any = 1,
        *,
        kernel: Any = "linear",
        gamma: float | str | None = None,
        degree: int = 3,
        coef0: float = 1,
        kernel_params: None = None,
        solver: str = "auto",
        rank: int | None = None,
        max_norm: float | None = None,
    ) -> None:
        self.alpha, self.kernel, self.gamma, self.degree = alpha, kernel, gamma, degree
        self.coef0, self.kernel_params = coef0, kernel_params
        self.solver, self.rank, self.max_norm = solver, rank, max_norm

    @collective_fit
    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        if self.solver not in ("auto", "cholesky", "cg"):
            raise ValueError(f"solver must be 'auto', 'cholesky' or 'cg', not {self.solver!r}")
        if self.rank is not None:
            checked_count(self.rank, "rank")
        given = np.ravel(self.alpha).tolist()
        alphas = np.array([checked_number(alpha, "alpha", zero_allowed=True) for alpha in given])
        data = self._checked(X, y, sample_weight)
        y = data.y
        if len(alphas) not in (1, y.size // len(y)):
            raise ValueError(f"alpha has {len(alphas)} values, but y has shape {y.shape}")
        if self.max_norm is None:
            self._fit(data, alphas, self._solver(data, alphas, self.solver, self.rank))
        else:
            limit, solve = (
                checked_number(self.max_norm, "max_norm"),
                _method(self.solver, self.rank),
            )
            self._fit(
                data, np.array([np.nan]), partial(solve_within_norm, limit=limit, solve=solve)
            )
        return self


class KernelRidgeCV(_RidgeModel):
    """`KernelRidge` at the alpha with the least exact leave-one-out error.

    One eigendecomposition, in O(n³) time and 32n² bytes, serves all `alphas`. `loo_errors_` holds
    the weighted mean squared error for each, and `cv_results_` each row's own.

    Args:
        alphas: The positive penalties to choose from.
        kernel, gamma, degree, coef0: The kernel, as in `SVC`.

    >>> x = np.linspace(0, 6, 50)[:, None]
    >>> KernelRidgeCV(alphas=[1e-3, 1, 1e3], kernel="rbf").fit(x, np.sin(x[:, 0])).alpha_
    0.001
    """

    _stored = ("loo_errors_", "cv_results_", "best_score_", *_RidgeModel._stored)

    def __init__(
        self,
        alphas: Any = (0.1, 1.0, 10.0),
        *,
        kernel: Any = "linear",
        gamma: float | str | None = None,
        degree: int = 3,
        coef0: float = 1,
    ) -> None:
        self.alphas, self.kernel, self.gamma = alphas, kernel, gamma
        self.degree, self.coef0 = degree, coef0

    @collective_fit
    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        alphas = np.array([checked_number(a, "each alpha") for a in np.ravel(self.alphas).tolist()])
        if not len(alphas):
            raise ValueError("alphas is empty")
        x, y, weights, groups = data = self._checked(X, y, sample_weight)
        rows, targets = groups.rows, y.reshape(len(y), -1)
        advice = "choose alpha on a sample of the rows, and pass it to KernelRidge"
        with _blas_for(len(rows)), Progress("Leave-one-out", advice=advice):
            ridge = Ridge(self._matrix(x, rows), targets[rows], weights[rows], 0.0)
            residuals = leave_one_out_errors(ridge, alphas)
        errors = np.zeros((*targets.shape, len(alphas)))
        if (largest := np.abs(residuals).max()) and not 1e-150 < largest < 1e150:
            raise ValueError("the squared errors overflow or underflow float64: rescale y")
        errors[rows] = residuals**2
        self.loo_errors_ = np.average(errors.mean(axis=1), axis=0, weights=weights)
        self.cv_results_ = errors.reshape(*y.shape, len(alphas))
        self.best_score_ = -float(self.loo_errors_.min())
        best = alphas[[self.loo_errors_.argmin()]]
        self._fit(data, best, self._solver(data, best, "auto", None))
        return self
