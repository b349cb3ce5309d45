"""The kernel matrix of a training set, as the learning solvers see it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from rkhs_fast.aliases import Array
from rkhs_fast.engine import Gram
from rkhs_fast.engine.gram import out_of_range
from rkhs_fast.kernels import Kernel
from rkhs_fast.kernels.formula import Formula
from rkhs_fast.kernels.geometry import Frame
from rkhs_fast.runtime.config import Precision

Selection: TypeAlias = NDArray[Any] | slice
ALL = slice(None)


class Block(Protocol):
    """The part of `Gram` that solvers use."""

    def store(self) -> NDArray[Any]: ...

    def multiply(self, vectors: Array) -> Array: ...


class KernelMatrix(Protocol):
    """A symmetric matrix whose blocks are made on demand."""

    def __len__(self) -> int: ...

    @property
    def entry_flops(self) -> float:
        """What one entry costs, in floating-point operations at a matrix product's rate."""

    def diagonal(self) -> Array: ...

    def block(self, rows: Selection = ALL, columns: Selection | None = None) -> Block:
        """Without `columns`, the symmetric block of `rows` with themselves."""

    def subset(self, rows: Selection) -> KernelMatrix: ...


@dataclass(frozen=True, eq=False)
class OnPoints:
    """A kernel on points, measured from `origin`."""

    kernel: Kernel
    points: Array
    origin: Array | float = 0.0
    precision: Precision | None = None

    def __len__(self) -> int:
        return len(self.points)

    @property
    def entry_flops(self) -> float:
        return float(2 * self.points.shape[1] + 35)

    def diagonal(self) -> Array:
        diagonal: Array = self._formula(self.points).diagonal(self.points)[0]
        if not np.isfinite(diagonal).all():
            raise out_of_range("overflows")
        return diagonal

    def block(self, rows: Selection = ALL, columns: Selection | None = None) -> Gram:
        if columns is not None:
            return self.against(self._take(rows), columns)
        points = self._take(rows)
        return Gram(self._formula(points), points, precision=self.precision)

    def against(self, others: Array, columns: Selection = ALL) -> Gram:
        """The block between other points and some of these."""
        points = self._take(columns)
        return Gram(self._formula(others, points), others, points, precision=self.precision)

    def subset(self, rows: Selection) -> OnPoints:
        return replace(self, points=self._take(rows))

    def _take(self, rows: Selection) -> Array:
        return np.ascontiguousarray(self.points[rows])

    def _formula(self, *samples: Array) -> Formula:
        return Formula(self.kernel.expression(Frame(samples, self.origin)))


@dataclass(frozen=True, eq=False)
class Precomputed:
    """Some rows and columns of a matrix that the user holds."""

    values: Array
    indices: NDArray[Any]
    entry_flops: float = 100.0  # reading memory is that slow

    def __len__(self) -> int:
        return len(self.indices)

    def diagonal(self) -> Array:
        return np.asarray(self.values[self.indices, self.indices])

    def block(self, rows: Selection = ALL, columns: Selection | None = None) -> Gathered:
        across = rows if columns is None else columns
        return Gathered(self.values, self.indices[rows], self.indices[across])

    def subset(self, rows: Selection) -> Precomputed:
        return replace(self, indices=self.indices[rows])


@dataclass(frozen=True, eq=False)
class Gathered:
    """A block of a stored matrix, copied out a strip at a time."""

    values: Array
    rows: NDArray[Any]
    columns: NDArray[Any]

    def store(self) -> Array:
        if np.array_equal(self.columns, np.arange(self.values.shape[1])):
            return np.asarray(self.values[self.rows])  # whole rows copy several times faster
        return np.asarray(self.values[np.ix_(self.rows, self.columns)])

    def multiply(self, vectors: Array) -> Array:
        strips = np.array_split(self.rows, len(self.rows) * len(self.columns) // 2**20 + 1)
        products = [vectors @ replace(self, rows=rows).store().T for rows in strips]
        return np.asarray(np.hstack(products)[None])
