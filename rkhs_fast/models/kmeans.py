"""Kernel k-means."""

from __future__ import annotations

import warnings
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClusterMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state

from rkhs_fast.aliases import Array, Data
from rkhs_fast.data.parameters import checked_count, checked_number
from rkhs_fast.data.samples import checked_weights
from rkhs_fast.kernels.geometry import power_of_two_near
from rkhs_fast.models.base import Groups, KernelModel
from rkhs_fast.models.kernel_choice import choose_kernel
from rkhs_fast.runtime.blas import blas_threads
from rkhs_fast.runtime.jobs import collective, collective_fit
from rkhs_fast.runtime.progress import Progress
from rkhs_fast.solvers.clustering import Search, cluster
from rkhs_fast.solvers.in_memory import Stored
from rkhs_fast.solvers.matrices import KernelMatrix, OnPoints


class KernelKMeans(ClusterMixin, KernelModel):  # type: ignore[misc]
    """Minimise `inertia_`, Σ wᵢ‖k(·, xᵢ) − its cluster's centre‖², in the kernel's feature space.

    A fit takes O(n²d) time and O(n) memory a cluster.

    Args:
        n_clusters: How many clusters to find.
        kernel, gamma, degree, coef0: The kernel, as in `SVC`.
        rank: Restricts the centres to the span of that many rows, in time linear in n.
        n_init: The number of k-means++ starts, of which the best is kept. "auto" is 1.
        max_iter: The most steps of Lloyd's iteration in each run.
        tol: A run stops when a step lowers the inertia by less than this share.
        random_state: A seed or a NumPy `RandomState`, for the starts.

    >>> x = [[0], [0.1], [0.2], [5], [5.1]]
    >>> model = KernelKMeans(2, random_state=0).fit(x)
    >>> model.labels_, model.predict([[4.5]])
    (array([0, 0, 0, 1, 1]), array([1]))
    """

    _precision = "double"  # sums are updated many times, and their errors add up
    _stored = (
        "kernel_", "origin_", "support_", "centres_", "coefficients_", "squared_norms_",
        "inertia_", "n_iter_", "labels_",
    )  # fmt: skip

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        kernel: Any = "rbf",
        gamma: float | str | None = "scale",
        degree: int = 3,
        coef0: float = 1,
        rank: int | None = None,
        n_init: int | str = "auto",
        max_iter: int = 300,
        tol: float = 1e-6,
        random_state: Any = None,
    ) -> None:
        self.n_clusters, self.kernel, self.gamma = n_clusters, kernel, gamma
        self.degree, self.coef0, self.rank, self.n_init = degree, coef0, rank, n_init
        self.max_iter, self.tol, self.random_state = max_iter, tol, random_state

    @collective_fit
    def fit(self, X: Data, y: Data = None, sample_weight: Data = None) -> Self:
        rank = None if self.rank is None else checked_count(self.rank, "rank")
        x = self._unlabelled_data(X)
        weights = checked_weights(sample_weight, len(x), "sample_weight")
        groups = Groups.of(None if self._is_precomputed else x, weights)
        search, matrix = self._search(len(x), len(groups.first)), self._matrix(x, groups)
        unit = power_of_two_near(groups.weights.sum())  # keeps weighted sums in range
        advice = "a rank such as rank=500 makes the time linear in the rows"
        with blas_threads(1), Progress("k-means", advice=advice):
            found = cluster(matrix, groups.weights / unit, search, rank)
        self.support_ = groups.first[found.support]
        self.centres_ = np.empty((0, 0)) if self.kernel_ is None else x[self.support_]
        self.coefficients_, self.squared_norms_ = found.coefficients.T.copy(), found.norms
        self.inertia_, self.n_iter_ = found.inertia * unit, found.steps
        labels = np.empty(len(x), np.intp)
        labels[groups.rows] = found.labels[groups.labels]
        if len(groups.rows) < len(x):
            labels[weights == 0] = self._nearest(x[weights == 0])
        self.labels_ = labels
        return self

    @collective
    def predict(self, X: Data) -> NDArray[np.intp]:
        """The cluster with the nearest centre, for each row."""
        return self._in_batches(self._new_rows(X), self._nearest, len(self.squared_norms_))

    def _shapes(self) -> dict[str, tuple[int, ...]]:
        return {
            "centres_": self._shape_of_centres(len(self.support_)),
            "coefficients_": (len(self.support_), len(self.squared_norms_)),
            "origin_": (self.n_features_in_,) * np.ndim(self.origin_),
        }

    def _nearest(self, rows: Array) -> NDArray[np.intp]:
        block = self._against(rows, self.centres_, self.support_, self.origin_)
        with blas_threads(1):
            products = block.multiply(self.coefficients_.T)[0].T
        return np.asarray((self.squared_norms_ - 2 * products).argmin(axis=1))

    def _search(self, rows: int, distinct: int) -> Search:
        clusters = checked_count(self.n_clusters, "n_clusters")
        if clusters > rows:
            raise ValueError(f"n_clusters={clusters} is more than the rows of X, n_samples={rows}")
        if clusters > distinct:
            message = f"X has {distinct} distinct rows with weight, so only as many clusters"
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        return Search(
            min(clusters, distinct),
            1 if self.n_init == "auto" else checked_count(self.n_init, "n_init"),
            checked_count(self.max_iter, "max_iter"),
            checked_number(self.tol, "tol", zero_allowed=True),
            check_random_state(self.random_state),
        )

    def _matrix(self, x: Array, groups: Groups) -> KernelMatrix:
        self.origin_: Array | float = 0.0
        if self._is_precomputed:
            self.kernel_ = None
            return Stored(x if len(groups.rows) == len(x) else x[np.ix_(groups.rows, groups.rows)])
        points = x[groups.first]
        self.kernel_ = choose_kernel(self, points, groups)
        self.origin_ = self.kernel_.origin_for(points)
        return OnPoints(self.kernel_, points, self.origin_, self._precision)
