"""Eigenpairs by LAPACK, of a stored matrix or of a factor."""

from __future__ import annotations

from contextlib import suppress

import numpy as np
from scipy.linalg import LinAlgError, qr

from rkhs_fast.aliases import Array
from rkhs_fast.runtime.blas import blas_threads
from rkhs_fast.runtime.memory import require_memory
from rkhs_fast.runtime.progress import expect, seconds_for
from rkhs_fast.solvers.eigen.pairs import Eigenpairs
from rkhs_fast.solvers.lapack import eigh, eigh_flops, stoppable
from rkhs_fast.solvers.matrices import KernelMatrix
from rkhs_fast.solvers.products import product, scatter

_ROWS_WORTH_THREADS = 1000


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
