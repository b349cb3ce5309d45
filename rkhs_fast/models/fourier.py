"""Random Fourier features."""

from __future__ import annotations

import math
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import check_random_state

from rkhs_fast.aliases import Array, Data
from rkhs_fast.data.parameters import checked_count
from rkhs_fast.engine import Gram
from rkhs_fast.kernels import Kernel, spectrum
from rkhs_fast.kernels.expression import Expression
from rkhs_fast.kernels.formula import Formula
from rkhs_fast.kernels.geometry import DotProduct, middle_of
from rkhs_fast.models.base import Groups, KernelModel
from rkhs_fast.models.kernel_choice import choose_kernel
from rkhs_fast.runtime.config import get_config
from rkhs_fast.runtime.jobs import collective, collective_fit
from rkhs_fast.runtime.memory import require_memory


class FourierFeatures(ClassNamePrefixFeaturesOutMixin, TransformerMixin, KernelModel):  # type: ignore[misc]
    """Features whose dot products estimate a translation-invariant kernel without bias.

    Feature j is √(2·k(x, x) / D)·cos(ωⱼ·(x − centre) + bⱼ). Each frequency is drawn from the
    kernel's spectrum and used at two phases a quarter turn apart. The error falls as 1 / √D. Time
    is O(n·D·d), and the only large array is the result, which is float32 only under
    `precision="single"`.

    Args:
        kernel: "rbf", "laplacian", or a translation-invariant one from `rk.kernels`.
        gamma: The factor in a named kernel, as in `SVC`.
        n_components: The number of features, D.
        random_state: A seed or a NumPy `RandomState` or generator, for the frequencies and phases.

    >>> z = FourierFeatures(n_components=20_000, random_state=0).fit_transform([[0.0], [1.0]])
    >>> (z @ z.T).round(1)
    array([[1. , 0.4],
           [0.4, 1. ]])
    """

    _stored = ("kernel_", "centre_", "amplitude_", "phases_", "frequencies_")
    _copies_of_x, _bytes_a_row = 3, 50
    centre_: Array
    amplitude_: float
    phases_: Array
    frequencies_: Array

    def __init__(
        self,
        kernel: Kernel | str = "rbf",
        *,
        gamma: float | str | None = 1.0,
        n_components: int = 100,
        random_state: Any = None,
    ) -> None:
        self.kernel = kernel
        self.gamma = gamma
        self.n_components = n_components
        self.random_state = random_state

    @collective_fit
    def fit(self, X: Data, y: Data = None) -> FourierFeatures:
        """Settle the bandwidth and the centre, and draw the frequencies."""
        self._fit(X)
        return self

    @collective
    def transform(self, X: Data) -> NDArray[Any]:
        """Return the features, one row for each of X's."""
        return self._features(self._new_rows(X))

    def fit_transform(self, X: Data, y: Data = None) -> NDArray[Any]:
        """`fit` and then `transform`, checking X once."""
        return self._features(self._fit(X))

    def _shapes(self) -> dict[str, tuple[int, ...]]:
        width = self.n_features_in_
        return {"frequencies_": (len(self.phases_), width), "centre_": (width,), "amplitude_": ()}

    def _fit(self, X: Data) -> Array:
        count = checked_count(self.n_components, "n_components")
        if not isinstance(self.kernel, Kernel) and self.kernel not in ("rbf", "laplacian"):
            raise ValueError(
                f"kernel must be 'rbf', 'laplacian' or from rkhs_fast.kernels, not {self.kernel!r}"
            )
        points = self._unlabelled_data(X)
        n_features = points.shape[1]
        require_memory(24 * count * n_features, "holding the frequencies", "lower n_components")
        kernel = choose_kernel(self, points, Groups.of(None, np.ones(len(points))))
        rng = _generator(self.random_state)
        frequencies, mass = spectrum.draw(kernel, ((count + 1) // 2, n_features), rng)
        phases = rng.uniform(0, 2 * math.pi, (len(frequencies), 1)) + np.array([0, math.pi / 2])
        self.kernel_, self.centre_ = kernel, middle_of(points).copy()
        self.amplitude_, self.phases_ = math.sqrt(2 * mass / count), phases.ravel()[:count]
        self.frequencies_ = np.repeat(frequencies, 2, axis=0)[:count]
        return points

    def _features(self, x: Any) -> NDArray[Any]:
        shape = x.shape[0], len(self.phases_)
        dtype = np.dtype(np.float32 if get_config().precision == "single" else np.float64)
        needed = dtype.itemsize * math.prod(shape) + 3 * self.frequencies_.nbytes
        advice = "transform fewer rows at a time"
        require_memory(needed, "holding the features", advice)
        # Moving each column's unit from the frequencies to the rows keeps both in float32's range.
        units = np.abs(self.frequencies_).max(axis=0)
        waves = np.column_stack([self.frequencies_ / np.where(units > 0, units, 1), self.phases_])
        formula = Formula(Expression("cos", DotProduct(1.0, 0.0)) * self.amplitude_)
        features, start = np.empty(shape, dtype), 0
        for batch in self._batches(x, 0):
            rows = np.empty((len(batch), len(units) + 1))
            rows[:, -1] = 1  # picks up the phase
            with np.errstate(over="ignore"):  # reported by the engine
                np.subtract(batch, self.centre_, out=rows[:, :-1])
                rows[:, :-1] *= units
            Gram(formula, rows, waves).store(features[start : start + len(rows)])
            start += len(rows)
        return features

    @property
    def _n_features_out(self) -> int:
        return len(self.frequencies_)


def _generator(seed: Any) -> np.random.Generator:
    if isinstance(seed, Integral | np.random.Generator):
        return np.random.default_rng(seed)  # type: ignore[arg-type]
    return np.random.default_rng(check_random_state(seed).randint(2**31, size=4))
