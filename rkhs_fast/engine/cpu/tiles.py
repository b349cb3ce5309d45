"""A formula and its points, ready to produce any tile of their matrix."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, Self

import numpy as np

from rkhs_fast.aliases import Array
from rkhs_fast.data.rows import Pool, require_room_for_a_window
from rkhs_fast.engine.accuracy import DOUBLE, instructions
from rkhs_fast.engine.blocks import Plan
from rkhs_fast.engine.cpu import profile_code
from rkhs_fast.engine.cpu.geometry_code import Operands, stored_entries
from rkhs_fast.engine.cpu.geometry_setup import prepare
from rkhs_fast.engine.cpu.native.pointers import WORD, Record
from rkhs_fast.engine.cpu.packing import TILE
from rkhs_fast.engine.cpu.walk import Source
from rkhs_fast.kernels.formula import Formula
from rkhs_fast.kernels.geometry import Geometry, few_of
from rkhs_fast.runtime.memory import memory_limit

_BYTES_A_CYCLE = 64  # taken as the same everywhere, so that all processors cut a job alike
_MOST_WINDOW_BYTES = 1 << 28


class Tiles:
    """Holds the packed points. Reductions may use one instance from several threads at once.

    Points that are not in memory are packed a window at a time, as the tasks reach them.
    """

    whole: list[Operands] | None = None

    def __init__(
        self,
        formula: Formula,
        rows: Pool,
        columns: Pool | None,
        dtype: np.dtype[Any],
        *,
        exact_zeros: bool,
    ) -> None:
        self._rows, self._columns = rows, rows if columns is None else columns
        self._few, self._exact_zeros = few_of(self._columns), exact_zeros
        self._set_up(
            formula, dtype, (len(rows), len(self._columns)), rows.shape[1], columns is None
        )
        if isinstance(self._rows, np.ndarray) and isinstance(self._columns, np.ndarray):
            self.whole = self._prepared(self._rows, self._columns, is_window=False)

    @classmethod
    def of_stored(cls, matrices: Array) -> Self:
        """Tiles that are copied from contiguous symmetric matrices, one for each output."""
        tiles, size = cls.__new__(cls), matrices.shape[1]
        tiles._set_up(Formula(*(Geometry() for _ in matrices)), DOUBLE, (size, size), 0, True)
        tiles.whole = [Operands(stored_entries(), size, matrix) for matrix in matrices]
        return tiles

    def _set_up(
        self,
        formula: Formula,
        dtype: np.dtype[Any],
        shape: tuple[int, int],
        n_features: int,
        symmetric: bool,
    ) -> None:
        self.program, self.dtype, self.symmetric = formula.program, dtype, symmetric
        self.outputs, self._geometries = len(self.program.outputs), formula.geometries
        self.shape, self.n_features = shape, n_features
        with np.errstate(over="ignore"):  # reported when it reaches a result
            self._numbers = np.array(formula.numbers, dtype)
        self._tile_bytes = TILE * TILE * dtype.itemsize
        self.scratch_bytes = max(len(self._geometries), self.outputs) * self._tile_bytes

    def source(self, *, diagonal: bool = True) -> SourceRecord:
        """`diagonal` says whether `trim` keeps the pairs (i, i)."""
        source = Source(
            Record(*(self.whole or [Operands(0)] * len(self._geometries))),
            len(self._geometries),
            self._numbers,
            profile_code.evaluate(self.dtype, self.program),
            self.outputs,
            self._tile_bytes,
            self.symmetric,
            diagonal,
        )
        return SourceRecord(self, source)

    def plan(self, each_output: float) -> Plan:
        """Cut up a reduction that spends this many vector instructions on each output."""
        count = 16 + len(self.program.steps) + each_output * self.outputs
        count += sum(instructions(geometry, self.n_features) for geometry in self._geometries)
        cost = count * self.dtype.itemsize / _BYTES_A_CYCLE
        return Plan.balanced(*self.shape, self.symmetric, TILE, cost)

    def window(self, rows: slice, columns: slice) -> list[Operands]:
        return self._prepared(self._rows[rows], self._columns[columns], is_window=True)

    def _prepared(self, rows: Array, columns: Array, *, is_window: bool) -> list[Operands]:
        options = {"exact_zeros": self._exact_zeros, "is_window": is_window}
        return [
            prepare(geometry, rows, columns, self._few, self.dtype, **options)
            for geometry in self._geometries
        ]


class SourceRecord(Record):
    """One job's `Source`."""

    def __init__(self, tiles: Tiles, source: Source) -> None:
        super().__init__(source)
        self._tiles, self._operands, self._copies = tiles, source.geometries, source.geometry_count

    def load(self, plan: Plan, first: int, stop: int) -> Iterator[range]:
        """Yield the tasks in runs, each while its points are packed."""
        if self._tiles.whole is not None:
            yield range(first, stop)
            return
        least = min(plan.height, plan.rows) + min(plan.width, plan.columns)
        require_room_for_a_window(least, self._tiles.n_features, self._copies + 1)
        point_bytes = WORD * (self._tiles.n_features + 1) * (self._copies + 2)
        room = min(memory_limit() / 4, _MOST_WINDOW_BYTES)
        for run, rows, columns in plan.windows(first, stop, int(room / point_bytes)):
            window = self._tiles.window(rows, columns)
            moved = Record(*(each.starting_at(rows.start, columns.start) for each in window))
            self._operands.words[:] = moved.words
            yield run
            del window, moved
