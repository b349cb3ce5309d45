"""Kernel matrices that are held in memory, whole or as a factor."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from rkhs_fast.aliases import Array
from rkhs_fast.engine import Gram
from rkhs_fast.runtime.memory import share_of_memory
from rkhs_fast.solvers.matrices import ALL, KernelMatrix, Selection

_SMALL = 1500  # rows up to which a stored matrix is read from the processor's cache
_LARGEST = 5800  # rows that take 256 MiB
_ROWS_A_STRIP = 128
_FEWEST_FOR_THE_ENGINE = 500  # rows from which its threads and its one triangle pay


def held_if_cheaper(matrix: KernelMatrix) -> KernelMatrix:
    """For a solver that reads every entry several times: store a matrix that is small, or
    of moderate size and dearer to compute than to read."""
    most = _LARGEST if matrix.entry_flops > Whole.entry_flops else _SMALL
    size = 8 * len(matrix) ** 2
    if isinstance(matrix, Whole) or len(matrix) > most or share_of_memory(size) < size:
        return matrix
    return Whole(matrix.block().store())


@dataclass(frozen=True, eq=False)
class Whole:
    """A symmetric matrix. It is never written to."""

    values: Array
    entry_flops = 100.0

    def __len__(self) -> int:
        return len(self.values)

    def diagonal(self) -> Array:
        return self.values.diagonal().copy()

    def block(self, rows: Selection = ALL, columns: Selection | None = None) -> _WholeBlock:
        return _WholeBlock(self.values, rows, rows if columns is None else columns)

    def subset(self, rows: Selection) -> Whole:
        return Whole(self.block(rows).store())


@dataclass(frozen=True, eq=False)
class _WholeBlock:
    values: Array
    rows: Selection
    columns: Selection

    def store(self) -> Array:
        return self.values[self.rows][:, self.columns].copy()

    def multiply(self, vectors: Array) -> Array:
        """By symmetry it reads rows, which are contiguous, in place of columns."""
        if self.rows is self.columns is ALL and len(self.values) > _FEWEST_FOR_THE_ENGINE:
            matrix = self.values.T if self.values.flags.f_contiguous else self.values
            return Gram.of_matrices(matrix[None]).multiply(vectors)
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

    def block(self, rows: Selection = ALL, columns: Selection | None = None) -> _FactoredBlock:
        left = self.features[rows]
        return _FactoredBlock(left, left if columns is None else self.features[columns])

    def subset(self, rows: Selection) -> Factored:
        return Factored(self.features[rows])


@dataclass(frozen=True, eq=False)
class _FactoredBlock:
    left: Array
    right: Array

    def store(self) -> Array:
        return self.left @ self.right.T

    def multiply(self, vectors: Array) -> Array:
        return np.asarray(vectors @ self.right @ self.left.T)[None]
