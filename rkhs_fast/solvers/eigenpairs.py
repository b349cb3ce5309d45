"""Eigenpairs of HKH, the kernel matrix of features less their mean, and LAPACK's solvers."""

from __future__ import annotations

from contextlib import suppress
from typing import NamedTuple

import numpy as np
from scipy.linalg import LinAlgError, qr

from rkhs_fast.aliases import Array
from rkhs_fast.data.samples import ROUNDING
from rkhs_fast.runtime.blas import blas_threads
from rkhs_fast.runtime.memory import require_memory
from rkhs_fast.runtime.progress import expect, seconds_for
from rkhs_fast.solvers.lapack import eigh, eigh_flops, stoppable
from rkhs_fast.solvers.matrices import KernelMatrix
from rkhs_fast.solvers.products import product, scatter

_NEGLIGIBLE, _CLEARLY_NEGATIVE = 1e-12, 1e-5  # of the largest eigenvalue, as in scikit-learn
_TIE = 1e-6
_ROWS_WORTH_THREADS = 1000


class Eigenpairs(NamedTuple):
    """`values` descend, and `vectors` is indexed [pair, row]. `row_means` are those of K.

    `passes` counts the products with K, and is 0 for a direct method.
    """

    values: Array
    vectors: Array
    row_means: Array
    passes: int = 0
    converged: bool = True

    def tidied(self) -> Eigenpairs:
        """Set eigenvalues that are rounding error to 0, and make each vector's largest entry
        positive. Of entries that tie, the first decides."""
        values, noise = self.values, rounding_error(self.values, self.row_means)
        if values[-1] < -max(_CLEARLY_NEGATIVE * values[0], noise):
            raise ValueError(
                "the kernel is not positive semi-definite: its centred matrix has the eigenvalue "
                f"{values[-1]:.3g}, beside a largest of {values[0]:.3g}"
            )
        values = np.where(values > max(_NEGLIGIBLE * values[0], noise), values, 0.0)
        sizes = np.abs(self.vectors)
        deciding = (sizes >= (1 - _TIE) * sizes.max(axis=1, keepdims=True)).argmax(axis=1)
        signs = np.sign(np.take_along_axis(self.vectors, deciding[:, None], axis=1))
        return self._replace(values=values, vectors=self.vectors * signs)


def rounding_error(values: Array, row_means: Array) -> float:
    """Of a product with a unit vector. It follows K's norm, most of which centring may remove."""
    return float(4 * ROUNDING * (np.abs(values).max() + np.abs(row_means).sum()))


def centred(vectors: Array) -> Array:
    return np.asarray(vectors - vectors.mean(axis=1, keepdims=True))


def of_stored_matrix(matrix: KernelMatrix, count: int) -> Eigenpairs:
    size = len(matrix)
    require_memory(
        32 * size**2, f"finding {count} components of {size} rows densely", "set n_components lower"
    )
    expect(seconds_for(eigh_flops(size), "cpu"))
    entries = matrix.block().store()
    row_means = entries.mean(axis=1)
    entries -= row_means[:, None]
    entries -= entries.mean(axis=0)
    with blas_threads(None if size > _ROWS_WORTH_THREADS else 1):
        values, vectors = _leading(entries, count)
    return Eigenpairs(values, vectors, row_means)


def of_features(features: Array, count: int) -> Eigenpairs:
    """For K = features·featuresᵀ, in time linear in the rows. The features are centred in place."""
    size = len(features)
    require_memory(32 * size * count, f"holding {count} components", "set n_components lower")
    found, axes = principal_axes(features, min(count, features.shape[1]))
    values, vectors = np.zeros(count), np.zeros((count, size))
    values[: len(found)], vectors[: len(found)] = found, product(axes, features.T)
    # Reflections give unit vectors for the zero eigenvalues too.
    basis, _ = stoppable(8 * size * count**2, qr, vectors.T, overwrite_a=True, mode="economic")
    return Eigenpairs(values, basis.T, np.zeros(size))


def principal_axes(features: Array, count: int) -> tuple[Array, Array]:
    """Centre the features in place. Return their scatter's eigenvalues, and its axes as rows."""
    features -= features.mean(axis=0)
    with np.errstate(over="ignore", invalid="ignore"):
        products = scatter(features)
    if not np.isfinite(products).all():
        raise ValueError("the eigenvalues overflow float64: rescale the data or the kernel")
    if products.diagonal().max(initial=0) < 1e-302 and features.any():
        raise ValueError("the eigenvalues underflow float64: rescale the data or the kernel")
    return _leading(products, count) if count else (np.empty(0), products)


def _leading(matrix: Array, count: int) -> tuple[Array, Array]:
    size, values = len(matrix), np.empty(0)
    if 5 * count < size:
        with suppress(LinAlgError):
            last = (size - count, size - 1)
            values, vectors = eigh(matrix.T, subset_by_index=last)
    if len(values) != count:  # a search for a subset can lose eigenvalues that cluster
        values, vectors = eigh(matrix.T, overwrite_a=True, driver="evd")
    return values[::-1][:count], np.ascontiguousarray(vectors.T[::-1][:count])
