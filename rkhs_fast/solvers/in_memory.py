"""Kernel matrices that are held in memory, whole or as a factor."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rkhs_fast.aliases import Array
from rkhs_fast.engine import StoredMatrices
from rkhs_fast.runtime.memory import share_of_memory
from rkhs_fast.solvers.matrices import ALL, Indexer, KernelMatrix

_SMALL = 1500  # rows up to which a stored matrix is read from the processor's cache
_LARGEST = 5800  # rows that take 256 MiB
_ROWS_A_STRIP = 128
_FEWEST_FOR_THE_ENGINE = 500  # rows from which its threads and its one triangle pay


def held_if_cheaper(matrix: KernelMatrix) -> KernelMatrix:
    """For a solver that reads every entry several times: store a matrix that is small, or
    of moderate size and dearer to compute than to read."""
    most = _LARGEST if matrix.entry_flops > Stored.entry_flops else _SMALL
    size = 8 * len(matrix) ** 2
    if isinstance(matrix, Stored) or len(matrix) > most or share_of_memory(size) < size:
        return matrix
    return Stored(matrix.block().store())


@dataclass(frozen=True, eq=False)
class Stored:
    """The rows and columns `indices` of a symmetric matrix, which is never written to."""

    values: Array
    indices: NDArray[Any] | None = None
    entry_flops = 100.0  # reading memory is that slow

    def __len__(self) -> int:
        return len(self.values if self.indices is None else self.indices)

    def diagonal(self) -> Array:
        return np.array(self.values.diagonal()[self._among(ALL)])

    def block(self, rows: Indexer = ALL, columns: Indexer | None = None) -> StoredBlock:
        across = rows if columns is None else columns
        return StoredBlock(
            self.values, self._among(rows), self._among(across), self.indices is None
        )

    def subset(self, rows: Indexer) -> Stored:
        return Stored(self.values, np.arange(len(self.values))[self._among(rows)])

    def _among(self, rows: Indexer) -> Indexer:
        return rows if self.indices is None else self.indices[rows]


@dataclass(frozen=True, eq=False)
class StoredBlock:
    """A block of any matrix. By `symmetry`, rows can be read in place of scattered columns."""

    values: Array
    rows: Indexer
    columns: Indexer
    symmetry: bool = False

    def store(self) -> Array:
        if isinstance(self.rows, slice) or isinstance(self.columns, slice):
            return np.array(self.values[self.rows, self.columns], order="C")
        if np.array_equal(self.columns, np.arange(self.values.shape[1])):
            return np.asarray(self.values[self.rows])  # whole rows copy several times faster
        return np.asarray(self.values[np.ix_(self.rows, self.columns)])

    def multiply(self, vectors: Array) -> Array:
        if not self.symmetry:
            rows = np.arange(len(self.values))[self.rows]
            strips = np.array_split(rows, len(rows) * vectors.shape[1] // 2**20 + 1)
            return np.hstack([vectors @ replace(self, rows=at).store().T for at in strips])[None]
        if self.rows is self.columns is ALL and len(self.values) > _FEWEST_FOR_THE_ENGINE:
            matrix = self.values.T if self.values.flags.f_contiguous else self.values
            return StoredMatrices(matrix[None]).multiply(vectors)
        if isinstance(self.columns, slice):
            return np.asarray(vectors @ self.values[self.columns])[None, :, self.rows]
        total = np.zeros((len(vectors), len(self.values)))
        for start in range(0, len(self.columns), _ROWS_A_STRIP):
            strip = slice(start, start + _ROWS_A_STRIP)
            total += vectors[:, strip] @ self.values[self.columns[strip]]
        return total[None, :, self.rows]


@dataclass(frozen=True, eq=False)
class Factored:
    """features·featuresᵀ."""

    features: Array

    def __len__(self) -> int:
        return len(self.features)

    @property
    def entry_flops(self) -> float:
        return float(2 * self.features.shape[1])

    def diagonal(self) -> Array:
        return np.asarray(np.einsum("ij,ij->i", self.features, self.features))

    def block(self, rows: Indexer = ALL, columns: Indexer | None = None) -> _FactoredBlock:
        left = self.features[rows]
        return _FactoredBlock(left, left if columns is None else self.features[columns])

    def subset(self, rows: Indexer) -> Factored:
        return Factored(self.features[rows])


@dataclass(frozen=True, eq=False)
class _FactoredBlock:
    left: Array
    right: Array

    def store(self) -> Array:
        return self.left @ self.right.T

    def multiply(self, vectors: Array) -> Array:
        return np.asarray(vectors @ self.right @ self.left.T)[None]
