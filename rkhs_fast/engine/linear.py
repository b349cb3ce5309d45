"""Sums of the linear kernel's matrix A·Bᵀ, in a pass over the points and none over pairs."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from rkhs_fast.aliases import Array
from rkhs_fast.data.rows import Pool, panels
from rkhs_fast.kernels.formula import Formula
from rkhs_fast.kernels.geometry import DotProduct, Geometry
from rkhs_fast.runtime.blas import blas_threads
from rkhs_fast.runtime.progress import still_working


def is_linear(formula: Formula) -> bool:
    is_bare = len(formula.program.steps) == len(formula.program.outputs) == 1
    return is_bare and [type(each) for each in formula.geometries] == [DotProduct]


def _factors(geometry: Geometry, points: Pool) -> Iterator[tuple[slice, Array]]:
    for rows in panels(*points.shape):
        factor = geometry.columns_of(points[rows]) - geometry.origin
        yield rows, factor if geometry.scale == 1 else factor * geometry.scale
        still_working()


@np.errstate(over="ignore", invalid="ignore")  # reported with the result
@blas_threads(1)
def multiply(formula: Formula, rows: Pool, columns: Pool | None, vectors: Array) -> Array:
    (geometry,), result = formula.geometries, np.empty((1, len(vectors), len(rows)))
    parts = _factors(geometry, rows if columns is None else columns)
    weights = sum(vectors[:, at] @ factor for at, factor in parts)
    for at, factor in _factors(geometry, rows):
        result[0, :, at] = weights @ factor.T
    return result


@np.errstate(over="ignore", invalid="ignore")
def bin_sums(formula: Formula, rows: Pool, edges: NDArray[np.intp], diagonal: bool) -> Array:
    (geometry,), count = formula.geometries, len(edges) - 1
    totals, own = np.zeros((count, geometry.columns_of(rows[:1]).shape[1])), np.zeros(count)
    for at, factor in _factors(geometry, rows):
        first, stop = np.searchsorted(edges, [at.start + 1, at.start + len(factor)]) - (1, 0)
        starts = np.maximum(edges[first:stop] - at.start, 0)
        totals[first:stop] += np.add.reduceat(factor, starts)
        own[first:stop] += np.add.reduceat(np.einsum("ij,ij->i", factor, factor), starts)
    return np.asarray(np.einsum("ak,bk->ab", totals, totals) - np.diag(own * (not diagonal)))[None]
