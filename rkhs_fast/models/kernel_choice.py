"""scikit-learn's `kernel`, `gamma`, `degree` and `coef0`, as one of our kernels."""

from __future__ import annotations

import inspect
import math
import warnings
from typing import Any

import numpy as np

from rkhs_fast.aliases import Array
from rkhs_fast.data.parameters import checked_number
from rkhs_fast.distances.bandwidth import MedianHeuristic
from rkhs_fast.kernels import Gaussian, Kernel, Laplacian, Linear, Polynomial
from rkhs_fast.models.base import Groups

_NAMES = "'rbf', 'linear', 'poly', 'laplacian', 'precomputed'"
_MOST_REPEATED_ROWS = 100_000


def choose_kernel(model: Any, points: Array, groups: Groups) -> Kernel:
    """Return the model's kernel with every parameter a number. Each group has one of `points`."""
    name = model.kernel
    if isinstance(name, Kernel):
        given, defaults = model.get_params(deep=False), inspect.signature(type(model)).parameters
        for unused in {"gamma", "degree", "coef0"} & given.keys():
            if given[unused] != defaults[unused].default:
                message = f"{unused} has no effect beside {name}: set the kernel's own parameters"
                warnings.warn(message, stacklevel=2)
        return MedianHeuristic(_repeated(points, groups)).resolve(name)
    if not isinstance(name, str) or name not in (
        "rbf",
        "linear",
        "poly",
        "polynomial",
        "laplacian",
    ):
        raise ValueError(f"kernel must be {_NAMES} or from rkhs_fast.kernels, not {name!r}")
    if name == "linear":
        return Linear()
    gamma = choose_gamma(model.gamma, points, groups.weights)
    if name == "rbf":
        return Gaussian(math.sqrt(0.5 / gamma))
    if name == "laplacian":
        return Laplacian(1 / gamma)
    return Polynomial(model.degree, checked_number(model.coef0, "coef0", zero_allowed=True), gamma)


def _repeated(points: Array, groups: Groups) -> Array:
    """The rows that a median bandwidth sees. Whole-number weights count as repeats."""
    counts = np.bincount(groups.labels) if (groups.weights % 1).any() else groups.weights
    thinning = min(max(len(groups.rows), _MOST_REPEATED_ROWS) / counts.sum(), 1)
    return np.repeat(points, np.ceil(counts * thinning).astype(np.intp), axis=0)


def choose_gamma(gamma: Any, points: Array, weights: Array) -> float:
    if gamma is None or gamma == "auto":
        return float(1 / points.shape[1])
    if gamma != "scale":
        return checked_number(gamma, "gamma")
    # Each column's own variance, where scikit-learn takes that of all entries: no offset moves it.
    shares, offsets = weights / weights.sum(), points - points[0]
    offsets -= np.einsum("i,ij->j", shares, offsets)
    total_variance = float(np.einsum("i,ij,ij->", shares, offsets, offsets))
    if offsets.any() and not 1e-307 < total_variance < 1e307:
        raise ValueError("gamma='scale' overflows or underflows float64: rescale the data")
    return 1 / total_variance if offsets.any() else 1.0
