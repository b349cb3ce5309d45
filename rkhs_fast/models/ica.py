"""Independent component analysis with a kernel contrast."""

from __future__ import annotations

import warnings
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_random_state

from rkhs_fast.aliases import Array, Data
from rkhs_fast.data.parameters import checked_count, checked_number
from rkhs_fast.data.samples import as_points
from rkhs_fast.models.base import KernelModel
from rkhs_fast.runtime.blas import blas_threads
from rkhs_fast.runtime.jobs import collective, collective_fit
from rkhs_fast.runtime.memory import require_memory
from rkhs_fast.runtime.progress import Progress
from rkhs_fast.solvers.ica.contrast import centres
from rkhs_fast.solvers.ica.descent import separate
from rkhs_fast.solvers.ica.whitening import whiten

_BANDWIDTHS = (1.0, 0.5, 0.25)


class KernelICA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, KernelModel):  # type: ignore[misc]
    """Find sources s = components_ · (x − mean_) of variance 1 that are most nearly independent.

    After whitening, minimise over rotations the kernel generalised variance
    −½ log(det C / Π det Cᵢᵢ), where C is the regularised covariance of the sources' features under
    a Gaussian kernel. With k sources a step takes O(nk²) time, and memory is O(nk).

    Args:
        n_components: How many principal components to unmix. None is the rank of the centred data.
        bandwidth: From 0.05 to 4 standard deviations. "auto" tries 1, then 0.5 and 0.25 if needed.
        n_init: The number of random starts of the coarse search.
        max_iter: The most steps of the descent.
        tol: The descent stops when no slope exceeds this, for a radian.
        random_state: A seed or a NumPy `RandomState`, for the starts.

    >>> sources = np.random.default_rng(0).exponential(size=(2000, 2))
    >>> x = sources @ [[2, 1], [1, -1]]
    >>> KernelICA(random_state=0).fit(x).mixing_.round()
    array([[ 2., -1.],
           [ 1.,  1.]])
    """

    _is_precomputed = False
    _copies_of_x = 8
    _stored: ClassVar[tuple[str, ...]] = (
        "bandwidth_", "contrast_", "n_iter_", "mean_", "whitening_", "mixing_", "components_",
    )  # fmt: skip

    def __init__(
        self,
        n_components: int | None = None,
        *,
        bandwidth: float | str = "auto",
        n_init: int = 1,
        max_iter: int = 200,
        tol: float = 1e-4,
        random_state: Any = None,
    ) -> None:
        self.n_components, self.bandwidth, self.n_init = n_components, bandwidth, n_init
        self.max_iter, self.tol, self.random_state = max_iter, tol, random_state

    @collective_fit
    def fit(self, X: Data, y: Data = None) -> Self:
        checked_count(self.n_init, "n_init")
        checked_count(self.max_iter, "max_iter")
        if self.n_components is not None:
            checked_count(self.n_components, "n_components")
        tol = checked_number(self.tol, "tol", zero_allowed=True)
        bandwidths: tuple[float, ...] = _BANDWIDTHS
        if self.bandwidth != "auto":
            if not (isinstance(self.bandwidth, Real) and 0.05 <= float(self.bandwidth) <= 4):
                raise ValueError(
                    "bandwidth must be 'auto' or from 0.05 to 4 standard deviations, "
                    f"not {self.bandwidth!r}"
                )
            bandwidths = (float(self.bandwidth),)
        rng = check_random_state(self.random_state)
        x = self._unlabelled_data(X)
        # Products alternate with the engine's passes, and two pools of threads are slow at that.
        with blas_threads(1), Progress("ICA", advice="set n_components, or use fewer rows"):
            self.mean_, self.whitening_, back = whiten(x, self.n_components)
            white = self.whitening_ @ (x - self.mean_).T
            needed = 64 * (len(white) * len(centres(bandwidths[-1]))) ** 2
            require_memory(needed, f"separating {len(white)} sources", "set n_components")
            end = separate(white, bandwidths, self.n_init, self.max_iter, tol, rng)
        if not end.converged:
            message = f"KernelICA stopped at max_iter={self.max_iter}: raise max_iter or tol"
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        self.bandwidth_, self.contrast_, self.n_iter_ = end.bandwidth, end.contrast, end.iterations
        rotation = _in_standard_form(end.rotation, back)
        self.mixing_, self.components_ = back @ rotation.T, rotation @ self.whitening_
        return self

    @collective
    def transform(self, X: Data) -> Array:
        def unmix(rows: Array) -> Array:
            return np.asarray((rows - self.mean_) @ self.components_.T)

        return self._in_batches(self._new_rows(X), unmix, self._n_features_out)

    def inverse_transform(self, X: Data) -> Array:
        """Mix sources back into the columns that `fit` saw."""
        self._require_fitted()
        sources, _ = as_points(X, "X")
        if sources.shape[1] != self._n_features_out:
            raise ValueError(
                f"X has {sources.shape[1]} columns, but there are {self._n_features_out} sources"
            )
        with blas_threads(1):
            return np.asarray(sources @ self.mixing_.T + self.mean_)

    def _shapes(self) -> dict[str, tuple[int, ...]]:
        sources, width = self._n_features_out, self.n_features_in_
        return {"components_": (sources, width), "mixing_": (width, sources), "mean_": (width,)}

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)


def _in_standard_form(rotation: Array, back: Array) -> Array:
    """Order the sources by the variance they explain, with their largest weights positive."""
    mixing = rotation @ back.T / np.abs(back).max()
    signs = np.sign(np.take_along_axis(mixing, np.abs(mixing).argmax(axis=1, keepdims=True), 1))
    rotation = rotation * np.where(signs < 0, -1, 1)
    return np.asarray(rotation[np.argsort(-np.linalg.norm(mixing, axis=1), kind="stable")])
