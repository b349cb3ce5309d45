"""What sets the Wasserstein distance and the Dudley metric apart: the root's threshold.

Everything here is in the problem's own units of length and mass.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

from rkhs_fast.solvers.cutting_planes import Cut, brackets
from rkhs_fast.solvers.transport.network import Flow, Network

_THRESHOLD_IN_TYPICAL_LENGTHS = 1000


class Totals(NamedTuple):
    """A feasible flow's length times mass, and the mass that it leaves to the root."""

    work: float
    unmoved: float


class Objective(Protocol):
    def settle(self, network: Network, typical: float, diameter: float, rtol: float) -> list[Flow]:
        """Choose the threshold and leave the network optimal at it. Returns the best flows met.

        `typical` is the length of a usual arc.
        """

    def witness_shape(self, threshold: float) -> tuple[float, float]:
        """The witness is slope·clip(potential, ±cap): return the slope and the cap."""

    def upper_bound(self, flows: Sequence[Totals]) -> float:
        """The least bound that these flows prove."""


class Wasserstein:
    def settle(self, network: Network, typical: float, diameter: float, rtol: float) -> list[Flow]:
        # A threshold of the diameter always keeps mass off the root. But potentials grow with it,
        # and beside one far outlier they would then have no digits left for the other points.
        threshold = first = min(_THRESHOLD_IN_TYPICAL_LENGTHS * typical, diameter) or diameter
        while True:
            network.optimise(threshold, resolution=first)
            work, unmoved = network.totals
            if (
                threshold == diameter
                or unmoved * diameter <= rtol * work
                or unmoved <= network.dust
            ):
                return [network.flow]
            threshold = min(16 * threshold, diameter)

    def witness_shape(self, threshold: float) -> tuple[float, float]:
        return 1.0, math.inf

    def upper_bound(self, flows: Sequence[Totals]) -> float:
        return min((work for work, unmoved in flows if unmoved == 0), default=math.inf)


class Dudley:
    """Functions with Lipschitz constant b and bound 1 − b reach b times the least cost of
    transport at the threshold 2(1 − b)/b. That is concave in b, and highest where work = 2·unmoved.

    `two` is the number 2 as a length in the problem's units. Each search for the threshold starts
    where the last one ended.
    """

    def __init__(self, two: float) -> None:
        self._two, self._threshold = two, 0.0

    def settle(self, network: Network, typical: float, diameter: float, rtol: float) -> list[Flow]:
        flows: dict[bool, Flow] = {}

        def optimise(threshold: float) -> Totals:
            network.optimise(threshold)
            flows[self._excess(totals := Totals(*network.totals)) > 0] = network.flow
            return totals

        self.search(optimise, typical, diameter, rtol)
        return list(flows.values())

    def search(
        self, optimise: Callable[[float], Totals], typical: float, diameter: float, rtol: float
    ) -> None:
        """Call `optimise(threshold)` until the last one is the best, to `rtol` in the value."""
        step = 1.0

        def cut_at(threshold: float) -> Cut[Totals]:
            self._threshold, totals = threshold, optimise(threshold)
            return Cut(totals.work, totals.unmoved, self._excess(totals) > 0, totals)

        def stride(cut: Cut[Totals]) -> float:
            nonlocal step
            imbalance = abs(self._excess(cut.proof)) / (cut.intercept + self._two * cut.slope)
            return (step := max(step * step, 1 + imbalance / 2))

        start = self._threshold or min(typical, diameter) or diameter
        for (work, unmoved, _, _), bracket in brackets(cut_at, start, (0.0, diameter), stride):
            reached = self.witness_shape(self._threshold)[0] * (work + self._threshold * unmoved)
            if reached >= (1 - rtol) * self.upper_bound([cut.proof for cut in bracket]):
                break

    def witness_shape(self, threshold: float) -> tuple[float, float]:
        return self._two / (self._two + threshold), threshold / 2

    def upper_bound(self, flows: Sequence[Totals]) -> float:
        """A flow proves max(work, 2·unmoved), and a mix of two flows can make those equal."""
        bounds = [max(work, self._two * unmoved) for work, unmoved in flows]
        for high, low in itertools.permutations(flows, 2):
            above, below = self._excess(high), -self._excess(low)
            if above > 0 and below > 0:
                bounds.append(high.work / (1 + above / below) + low.work / (1 + below / above))
        return min(bounds)

    def _excess(self, totals: Totals) -> float:
        return totals.work - self._two * totals.unmoved
