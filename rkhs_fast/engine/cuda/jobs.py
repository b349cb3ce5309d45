"""A matrix cut into tasks of one launch each, and the `Job` that runs them.

A task is a grid of pieces, one for each block of threads. Blocks that would add to the same sum
add to separate layers, and a second kernel folds the layers in order. With no atomics, and no
dependence on the GPU's model, results have the same bits from run to run.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rkhs_fast.aliases import Array
from rkhs_fast.engine.blocks import block_of
from rkhs_fast.engine.cuda.runtime import (
    HoldsGpuArrays,
    cuda,
    kernel,
    launch,
    launch_for_each,
    on_gpu,
)
from rkhs_fast.engine.cuda.tile_code import CompiledKernel, Task
from rkhs_fast.engine.cuda.tiles import WORK_BYTES, Tiles
from rkhs_fast.runtime.jobs.job import Job

MOST_PIECES_A_SIDE = 64
_BYTES_A_CYCLE = 50_000  # of results, over a whole GPU; taken as the same for all models
DEAREST_TASK = 6e6  # cycles: a few milliseconds, which hide the cost of a launch


class Axis(NamedTuple):
    """Piece p starts at point cuts[p], and task t at piece starts[t]. Both close with the end."""

    cuts: NDArray[np.int64]
    starts: NDArray[np.int64]

    @classmethod
    def of(cls, edges: Any, side: int, most: int) -> Axis:
        """No piece crosses one of the `edges`."""
        cuts = _subdivided(edges, side)
        count = len(cuts) - 1
        evenly = -(-count // -(-count // most))
        return cls(cuts, _subdivided([0, count], evenly))

    @property
    def pieces(self) -> int:
        """The most in any task."""
        return int(np.diff(self.starts).max())

    @property
    def points(self) -> int:
        """The most in any task."""
        return int(np.diff(self.cuts[self.starts]).max())


def _subdivided(edges: Any, step: int) -> NDArray[np.int64]:
    parts = map(np.arange, edges[:-1], edges[1:], [step] * len(edges))
    return np.concatenate([*parts, edges[-1:]], dtype=np.int64)


class Grid(HoldsGpuArrays):
    """The tasks of one reduction, which spends `extra` instructions on each pair.

    A piece with that side adds to `values(side)` sums. Pieces end at the rows' `edges`.
    """

    def __init__(
        self,
        tiles: Tiles,
        code: CompiledKernel,
        extra: float,
        values: Callable[[int], int],
        edges: NDArray[np.intp] | None = None,
    ) -> None:
        (height, width), tile, most = tiles.shape, code.layout.size, MOST_PIECES_A_SIDE
        pair_cost = (tiles.instructions + extra) * tiles.dtype.itemsize / _BYTES_A_CYCLE
        reach = min(math.sqrt(DEAREST_TASK / pair_cost), max(tiles.shape))
        side = tile * math.ceil(reach / most / tile)
        most = min(max(math.isqrt(WORK_BYTES // (8 * values(side))), 1), most)
        self.rows = self.columns = Axis.of([0, height] if edges is None else edges, side, most)
        if not tiles.symmetric:
            self.columns = Axis.of([0, width], side, most)
        down, self._across = len(self.rows.starts) - 1, len(self.columns.starts) - 1
        self.task_count = down * (down + 1) // 2 if tiles.symmetric else down * self._across
        self.cost = pair_cost * height * width / (1 + tiles.symmetric)
        self._tiles, self._code = tiles, code
        self._row_cuts = cuda.to_device(self.rows.cuts)
        self._column_cuts = cuda.to_device(self.columns.cuts + tiles.first_column)

    def cuts(self, task: int) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Where a task's pieces start and end, down and across."""
        top, left, down, across = self._pieces(task)
        return self.rows.cuts[top : top + down + 1], self.columns.cuts[left : left + across + 1]

    def block(self, task: int) -> tuple[slice, slice]:
        down, across = self.cuts(task)
        return slice(int(down[0]), int(down[-1])), slice(int(across[0]), int(across[-1]))

    def launch(self, task: int, given: Any, sums: Any) -> None:
        pieces = Task(self._row_cuts, self._column_cuts, *self._pieces(task))
        code, layout, shared_bytes = self._code
        arguments = self._tiles.source, pieces, given, sums
        launch(code, pieces.down * pieces.across, layout.threads, shared_bytes, *arguments)

    def _pieces(self, task: int) -> tuple[int, int, int, int]:
        row, column = block_of(task, self._tiles.symmetric, self._across)
        top, bottom = self.rows.starts[row : row + 2].tolist()
        left, right = self.columns.starts[column : column + 2].tolist()
        return top, left, bottom - top, right - left


def by_bins(sums: Array, axis: int, cuts: Any, edges: Any) -> tuple[NDArray[np.intp], Array]:
    """Add up the pieces between `cuts`, along one axis. Returns their bins and the totals."""
    bins, firsts = np.unique(np.searchsorted(edges, cuts[:-1], "right") - 1, return_index=True)
    return bins, np.add.reduceat(sums.take(range(len(cuts) - 1), axis), firsts, axis)


class GpuJob(Job, HoldsGpuArrays):
    """The kernel adds to an array indexed [layer, sum], and `add(task, sums)` gets its total.

    With `apart`, it gets the layers one after another instead.
    """

    is_cost_known = False  # in double precision, GPUs differ a hundredfold

    def __init__(
        self,
        grid: Grid,
        given: Any,
        shape: tuple[int, int],
        result: NDArray[Any],
        add: Callable[[int, Array], None],
        *,
        apart: bool = False,
    ) -> None:
        self.task_count, self.cost, self.result = grid.task_count, grid.cost, result
        self._grid, self._given, self._add = grid, given, add
        self._sums = cuda.device_array(shape, np.float64)
        self._layers = self._sums.reshape(1, math.prod(shape)) if apart else self._sums
        self.partial_bytes = 8 * (self._layers.shape[1] + 1)

    @on_gpu()
    def compute(self, first: int, stop: int) -> NDArray[Any]:
        """Each partial result ends with its task's number."""
        width, layers = self._layers.shape[1], self._layers
        partials = cuda.device_array((stop - first, width + 1), np.float64)
        launch_for_each(_fold, width, layers, partials, 0, -1)
        for task in range(int(first), int(stop)):
            self._grid.launch(task, self._given, self._sums)
            launch_for_each(_fold, width, layers, partials, task - first, task)
        return np.asarray(partials.copy_to_host())

    def merge(self, partials: NDArray[Any]) -> None:
        with np.errstate(over="ignore", invalid="ignore"):  # reported with the result
            for partial in partials:
                self._add(int(partial[-1]), partial[:-1])


@kernel
def _fold(layers: Any, partials: Any, row: int, task: int) -> None:
    """Move the layers' total to a row of `partials`, and leave zeros. Task −1 only clears them."""
    index, (count, width) = cuda.grid(1), layers.shape
    if index < width:
        total = 0.0
        for layer in range(count if task >= 0 else 0):
            total += layers[layer, index]
        for layer in range(count):  # in a loop of its own, so that the loads above overlap
            layers[layer, index] = 0.0
        partials[row, index] = total
        if index == 0:
            partials[row, width] = task
