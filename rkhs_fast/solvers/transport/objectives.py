"""What sets the Wasserstein distance and the Dudley metric apart: the hub's toll.

Everything here is in the problem's own units of length and mass.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

from rkhs_fast.solvers.transport.network import Flow, Network

_TOLL_IN_TYPICAL_LENGTHS = 1000
_MOST_TOLLS_TRIED = 200


class Totals(NamedTuple):
    """A feasible flow's length times mass, and the mass that it leaves to the hub."""

    work: float
    unmoved: float


class Objective(Protocol):
    def settle(self, network: Network, typical: float, diameter: float, rtol: float) -> list[Flow]:
        """Choose the toll and leave the network optimal at it. Returns the best flows met.

        `typical` is the length of a usual arc.
        """

    def witness_shape(self, toll: float) -> tuple[float, float]:
        """The witness is slope·clip(potential, ±cap): return the slope and the cap."""

    def upper_bound(self, flows: Sequence[Totals]) -> float:
        """The least bound that these flows prove."""


class Wasserstein:
    def settle(self, network: Network, typical: float, diameter: float, rtol: float) -> list[Flow]:
        # A toll of the diameter always keeps mass off the hub. But potentials grow with the toll,
        # and beside one far outlier they would then have no digits left for the other points.
        toll = first = min(_TOLL_IN_TYPICAL_LENGTHS * typical, diameter) or diameter
        while True:
            network.optimise(toll, resolution=first)
            work, unmoved = network.totals
            if toll == diameter or unmoved * diameter <= rtol * work or unmoved <= network.dust:
                return [network.flow]
            toll = min(16 * toll, diameter)

    def witness_shape(self, toll: float) -> tuple[float, float]:
        return 1.0, math.inf

    def upper_bound(self, flows: Sequence[Totals]) -> float:
        return min((work for work, unmoved in flows if unmoved == 0), default=math.inf)


class Dudley:
    """Functions with Lipschitz constant b and bound 1 − b reach b times the least cost of
    transport at the toll 2(1 − b)/b. That is concave in b, and highest where work = 2·unmoved.

    `two` is the number 2 as a length in the problem's units. Each search for the toll starts
    where the last one ended.
    """

    def __init__(self, two: float) -> None:
        self._two, self._toll = two, 0.0

    def settle(self, network: Network, typical: float, diameter: float, rtol: float) -> list[Flow]:
        flows: dict[bool, Flow] = {}

        def optimise(toll: float) -> Totals:
            network.optimise(toll)
            flows[self._excess(totals := Totals(*network.totals)) > 0] = network.flow
            return totals

        self.search(optimise, typical, diameter, rtol)
        return list(flows.values())

    def search(
        self, optimise: Callable[[float], Totals], typical: float, diameter: float, rtol: float
    ) -> None:
        """Call `optimise(toll)` until the last toll is the best, to within `rtol` in the value."""
        toll, step = self._toll or min(typical, diameter) or diameter, 1.0
        # The latest flows at a toll that was too high (True) and too low (False).
        bracket: dict[bool, Totals] = {}
        for _ in range(_MOST_TOLLS_TRIED):
            self._toll, totals = toll, optimise(toll)
            excess = self._excess(totals)
            bracket[excess > 0] = totals
            reached = self.witness_shape(toll)[0] * (totals.work + toll * totals.unmoved)
            if reached >= (1 - rtol) * self.upper_bound(list(bracket.values())):
                break
            if len(bracket) == 2:
                high, low = bracket[True], bracket[False]
                if low.unmoved <= high.unmoved:
                    break
                toll = (high.work - low.work) / (low.unmoved - high.unmoved)  # both cost the same
            else:
                imbalance = abs(excess) / (totals.work + self._two * totals.unmoved)
                step = max(step * step, 1 + imbalance / 2)
                toll = toll / step if excess > 0 else toll * step
            toll = min(toll, diameter)
            if toll == self._toll or not toll > 0:
                break

    def witness_shape(self, toll: float) -> tuple[float, float]:
        return self._two / (self._two + toll), toll / 2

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
