"""The one pass over the rows that the joint views share: their sums within each bin."""

from __future__ import annotations

import itertools
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rkhs_fast.aliases import Array, Indices
from rkhs_fast.engine import Gram
from rkhs_fast.inference.views.additive import Model, Singles
from rkhs_fast.inference.views.lines import MOST_CELLS, count_cells
from rkhs_fast.kernels import Gaussian
from rkhs_fast.kernels.formula import Formula
from rkhs_fast.runtime.background import on_threads
from rkhs_fast.runtime.blas import blas_threads
from rkhs_fast.runtime.config import get_config
from rkhs_fast.runtime.jobs import run_job
from rkhs_fast.runtime.jobs.job import Job

_VERSION = 1
_VALUES_A_TASK, _FEWEST_ROWS, _MOST_ROWS = 1 << 20, 256, 8192
_CYCLES_A_FEATURE, _CYCLES_A_LANDMARK = 10, 3


class Plan(NamedTuple):
    """What is summed.

    Attributes:
        cuts: The edges of the cells, for each relation of each model.
        paired: The coordinates whose ranks are multiplied in pairs.
        landmarks, bandwidths: Each pair of these makes a Gaussian feature of the coordinates.
    """

    models: list[Model]
    cuts: list[Array]
    paired: Indices
    landmarks: Array
    bandwidths: list[float]

    @property
    def widths(self) -> list[int]:
        """How many sums a bin has of each kind, in the order of `BinSums`."""
        return [
            sum(len(model.layout) for model in self.models),
            len(self.paired) * (len(self.paired) - 1) // 2,
            len(self.bandwidths) * len(self.landmarks),
            sum(len(edges) + 1 for edges in self.cuts),
        ]


class BinSums(NamedTuple):
    """Each is indexed [bin, sum]."""

    features: Array
    products: Array
    gaussians: Array
    cells: Array


class Panel(NamedTuple):
    """The models at some rows. The arrays are indexed [feature or coordinate, row]."""

    features: list[Singles]
    coordinates: Singles
    ranks: Singles
    residuals: list[Array]

    @classmethod
    def of(cls, models: list[Model], positions: Singles, start: int, stop: int) -> Panel:
        features, coordinates, ranks = [], [], []
        residuals: list[Array] = []
        for model in models:
            features.append(model.features(positions, start, stop))
            outputs, count = model.weights @ features[-1], len(model.owners)
            coordinates.append(outputs[:count])
            ranks.append(outputs[count : 2 * count])
            residuals += model.residuals(outputs, positions[:, start:stop])
        return cls(features, np.concatenate(coordinates), np.concatenate(ranks), residuals)


def bin_sums(plan: Plan, positions: Singles, edges: Indices) -> BinSums:
    sums = run_job("view_sums", _VERSION, _SumsJob, plan, positions, edges)
    return BinSums(*np.split(sums, np.cumsum(plan.widths)[:-1], axis=1))


class _SumsJob(Job):
    """A task takes some thousands of rows in few bins. Its partial sums follow its number."""

    def __init__(self, plan: Plan, positions: Singles, edges: Indices) -> None:
        self._plan, self._positions, self._edges = plan, positions, edges
        rows, bins, features = int(edges[-1]), len(edges) - 1, plan.widths[0]
        step = min(max(_VALUES_A_TASK // features, _FEWEST_ROWS), _MOST_ROWS)
        self._most_bins = min(2 * bins * step // rows + 2, bins)
        self._starts = [0]
        while (start := self._starts[-1]) < rows:
            last = min(int(edges.searchsorted(start, "right")) - 1 + self._most_bins, bins)
            self._starts.append(min(start + step, int(edges[last])))
        self.task_count, self.workers = len(self._starts) - 1, get_config().thread_count
        self.cost = rows * (_CYCLES_A_FEATURE * features + _CYCLES_A_LANDMARK * plan.widths[2])
        self.result = np.zeros((bins, sum(plan.widths)))
        self.partial_bytes = 8 * (1 + self._most_bins * sum(plan.widths))
        widest, *others = map(Gaussian, plan.bandwidths)
        self._formula = Formula(*widest.expressions(*others))

    def compute(self, first: int, stop: int) -> NDArray[Any]:
        partials = np.zeros((stop - first, self.partial_bytes // 8))
        partials[:, 0] = np.arange(first, stop)
        with blas_threads(1):  # or the bits would depend on the threads
            on_threads(self._fill, list(partials), min(self.workers, len(partials)))
        return partials

    def merge(self, partials: NDArray[Any]) -> None:
        for partial in partials:
            first, edges = self._bins(int(partial[0]))
            sums = partial[1:].reshape(self._most_bins, -1)[: len(edges) - 1]
            self.result[first : first + len(sums)] += sums

    def _bins(self, task: int) -> tuple[int, Indices]:
        """A task's first bin, and its bins' edges among its own rows."""
        start, stop = self._starts[task : task + 2]
        first, last = self._edges.searchsorted([start + 1, stop]).tolist()
        return first - 1, np.clip(self._edges[first - 1 : last + 1] - start, 0, stop - start)

    def _fill(self, partial: Array) -> None:
        task, plan = int(partial[0]), self._plan
        (_, edges), (start, stop) = self._bins(task), self._starts[task : task + 2]
        panel, bins = Panel.of(plan.models, self._positions, start, stop), len(edges) - 1
        sums = [np.add.reduceat(each, edges[:-1], axis=1).T for each in panel.features]

        ranks = panel.ranks[plan.paired]
        products = [ranks[:, a:b] @ ranks[:, a:b].T for a, b in itertools.pairwise(edges.tolist())]
        sums.append(np.array(products)[:, *np.triu_indices(len(ranks), 1)])

        points = np.ascontiguousarray(panel.coordinates.T, np.float64)
        matrix = Gram(self._formula, points, plan.landmarks, precision="single", device="cpu")
        sums.extend(matrix.column_sums(edges.astype(np.intp)))

        padded = np.full(MOST_CELLS, np.inf)
        for residuals, cut in zip(panel.residuals, plan.cuts, strict=True):
            padded[: len(cut)], padded[len(cut) :] = cut, np.inf
            sums.append(np.zeros((bins, len(cut) + 1), np.int32))
            count_cells(residuals, padded, edges, sums[-1])
        np.concatenate(sums, axis=1, out=partial[1:].reshape(self._most_bins, -1)[:bins])
