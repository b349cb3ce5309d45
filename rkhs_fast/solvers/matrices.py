"""The kernel matrix of a training set, as the learning solvers see it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from rkhs_fast.aliases import Array
from rkhs_fast.engine import Gram
from rkhs_fast.engine.checks import out_of_range
from rkhs_fast.kernels import Kernel
from rkhs_fast.kernels.formula import Formula
from rkhs_fast.kernels.geometry import Frame
from rkhs_fast.runtime.config import Precision
from rkhs_fast.runtime.jobs.descriptions import Description

type Indexer = NDArray[Any] | slice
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

    def block(self, rows: Indexer = ALL, columns: Indexer | None = None) -> Block:
        """Without `columns`, the symmetric block of `rows` with themselves."""

    def subset(self, rows: Indexer) -> KernelMatrix: ...


@dataclass(frozen=True, eq=False)
class OnPoints:
    """A kernel on points, measured from `origin`."""

    kernel: Kernel
    points: Array
    origin: Array | float = 0.0
    precision: Precision | None = None

    def __len__(self) -> int:
        return len(self.points)

    def description(self) -> Description:
        fields = {"kernel": self.kernel, "points": self.points, "origin": self.origin}
        return Description("kernel on points", fields | {"precision": self.precision})

    @property
    def entry_flops(self) -> float:
        return float(2 * self.points.shape[1] + 35)

    def diagonal(self) -> Array:
        diagonal: Array = self._formula(self.points).diagonal(self.points)[0]
        if not np.isfinite(diagonal).all():
            raise out_of_range("overflows")
        return diagonal

    def block(self, rows: Indexer = ALL, columns: Indexer | None = None) -> Gram:
        if columns is not None:
            return self.against(self._take(rows), columns)
        points = self._take(rows)
        return Gram(self._formula(points), points, precision=self.precision)

    def against(self, others: Array, columns: Indexer = ALL) -> Gram:
        """The block between other points and some of these."""
        points = self._take(columns)
        return Gram(self._formula(others, points), others, points, precision=self.precision)

    def subset(self, rows: Indexer) -> OnPoints:
        return replace(self, points=self._take(rows))

    def _take(self, rows: Indexer) -> Array:
        return np.ascontiguousarray(self.points[rows])

    def _formula(self, *samples: Array) -> Formula:
        return Formula(self.kernel.expression(Frame(samples, self.origin)))
