"""The kernels that a two-sample test tries together."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from rkhs_fast.aliases import Array
from rkhs_fast.data.rows import Pool
from rkhs_fast.distances.bandwidth import MedianHeuristic
from rkhs_fast.kernels import Gaussian, Kernel
from rkhs_fast.kernels.formula import Formula
from rkhs_fast.kernels.geometry import Frame
from rkhs_fast.runtime.jobs.descriptions import Description

LADDER = (2, 1, 1 / 2, 1 / 4, 1 / 8, 1 / 16, 1 / 32)
"""The default test's bandwidths, as multiples of the median."""


@dataclass(frozen=True, eq=False)
class Kernels:
    """Kernels whose bandwidths are numbers, and the origin that each is measured from."""

    each: list[Kernel]
    origins: list[Array | float]
    is_ladder: bool

    @classmethod
    def of(cls, given: Any, points: Pool) -> Kernels:
        """`given` is a kernel, a list of them, or None for the ladder."""
        pooled = MedianHeuristic(points)
        if given is None:
            median = np.asarray(pooled.on_scaled_columns(Gaussian()).bandwidth)
            each: list[Kernel] = [Gaussian(factor * median) for factor in LADDER]
        else:
            each = list(map(pooled.resolve, given if isinstance(given, list | tuple) else [given]))
        if not each:
            raise ValueError("the list of kernels is empty")
        return cls(each, [kernel.origin_for(points) for kernel in each], given is None)

    def description(self) -> Description:
        fields = {"kernels": self.each, "origins": self.origins, "ladder": self.is_ladder}
        return Description("kernel list", fields)

    @property
    def reference(self) -> Kernel:
        """The one that a result reports, whatever the outcome."""
        return self.each[LADDER.index(1) if self.is_ladder else 0]

    def formula(self, *samples: Pool) -> Formula:
        if not self.is_ladder:
            frames = (Frame(samples, origin) for origin in self.origins)
            return Formula(
                *(k.expression(frame) for k, frame in zip(self.each, frames, strict=True))
            )
        # Halving a Gaussian's bandwidth raises it to the fourth power: one exponential serves all.
        rungs = [self.each[0].expression(Frame(samples))]
        for _ in LADDER[1:]:
            rungs.append(rungs[-1] ** 4)
        return Formula(*rungs)
