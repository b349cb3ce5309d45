"""The one pass over the rows that the joint views share: their sums within each bin."""

from __future__ import annotations

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rkhs_fast.aliases import Array, Indices
from rkhs_fast.engine import Gram
from rkhs_fast.inference.views.additive import Model
from rkhs_fast.inference.views.evidence import Singles
from rkhs_fast.inference.views.lines import count_cells
from rkhs_fast.kernels import Gaussian
from rkhs_fast.kernels.formula import Formula
from rkhs_fast.runtime.background import map_on_threads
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
        paired: Weights on all features, which give the ranks that are multiplied in pairs.
        landmarks, bandwidths: Each pair of these makes a Gaussian feature of the coordinates.
    """

    models: list[Model]
    cuts: list[Array]
    paired: Singles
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

    features: Singles
    products: Singles
    gaussians: Singles
    cells: Singles


class Panel(NamedTuple):
    """The models at some rows. The arrays are indexed [feature or coordinate, row]."""

    features: Singles
    coordinates: Singles
    residuals: list[Array]

    @classmethod
    def of(cls, models: list[Model], positions: Singles, start: int, stop: int) -> Panel:
        features = [model.features(positions, start, stop) for model in models]
        coordinates, residuals = [], list[Array]()
        for model, own in zip(models, features, strict=True):
            coordinates.append(model.to_coordinates @ own)
            residuals += model.residuals(own, positions[:, start:stop])
        joined = np.concatenate(features) if len(features) > 1 else features[0]
        return cls(joined, np.concatenate(coordinates), residuals)


def bin_sums(plan: Plan, positions: Singles, sizes: Indices) -> BinSums:
    """The rows must be sorted by bin."""
    edges = np.append(0, sizes.cumsum())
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
        self.result = np.zeros((bins, sum(plan.widths)), np.float32)
        self.partial_bytes = 4 * (1 + self._most_bins * sum(plan.widths))

    def compute(self, first: int, stop: int) -> NDArray[Any]:
        partials = np.zeros((stop - first, self.partial_bytes // 4), np.float32)
        partials[:, 0] = np.arange(first, stop)
        with blas_threads(1):  # or the bits would depend on the threads
            map_on_threads(self._fill, list(partials), self._starts[stop] - self._starts[first])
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

    def _fill(self, partial: Singles) -> None:
        task, plan = int(partial[0]), self._plan
        (_, edges), (start, stop) = self._bins(task), self._starts[task : task + 2]
        panel, sizes = Panel.of(plan.models, self._positions, start, stop), np.diff(edges)
        out = partial[1:].reshape(self._most_bins, -1)[: len(sizes)]
        sums = BinSums(*np.split(out, np.cumsum(plan.widths)[:-1], axis=1))
        sums.features[:] = np.add.reduceat(panel.features, edges[:-1], axis=1).T
        _add_products(plan.paired @ panel.features, edges, sums.products)
        if plan.bandwidths:
            widest, *others = map(Gaussian, plan.bandwidths)
            points = np.ascontiguousarray(panel.coordinates.T, np.float64)
            formula = Formula(*widest.expressions(*others))
            matrix = Gram(formula, points, plan.landmarks, precision="single", device="cpu")
            sums.gaussians[:] = np.hstack([*matrix.column_sums(edges.astype(np.intp))])
        bins, first = np.repeat(np.arange(len(sizes), dtype=np.uint16), sizes), 0
        for residuals, cut in zip(panel.residuals, plan.cuts, strict=True):
            table = np.zeros((len(sizes), len(cut) + 1), np.int32)
            count_cells(residuals, cut, bins, table)
            sums.cells[:, first : (first := first + len(cut) + 1)] = table


def _add_products(ranks: Singles, edges: Indices, sums: Singles) -> None:
    down, across = np.triu_indices(len(ranks), 1)
    places = down * len(ranks) + across
    for products, (start, stop) in zip(sums, pairwise(edges.tolist()), strict=True):
        products[:] = (ranks[:, start:stop] @ ranks[:, start:stop].T).take(places)
