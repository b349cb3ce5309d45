"""How far apart the samples are, beside the test of whether they differ."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from rkhs_fast.aliases import Array
from rkhs_fast.distances.bandwidth import MedianHeuristic
from rkhs_fast.distances.lipschitz import dudley, wasserstein
from rkhs_fast.distances.mmd import mmd
from rkhs_fast.distances.result import MetricResult
from rkhs_fast.distances.variation import total_variation
from rkhs_fast.kernels import Kernel
from rkhs_fast.solvers.errors import UnfinishedError
from rkhs_fast.tables.messages import InputError
from rkhs_fast.tables.samples import Samples
from rkhs_fast.tables.testing import Scaling


class Measured(NamedTuple):
    """`divisors` are what the encoded columns were divided by, if they were."""

    result: MetricResult
    scaling: Scaling
    divisors: list[float] | None = None


def measure(
    names: Sequence[str], samples: Samples, kernel: Kernel | None, scaling: Scaling, raw_units: bool
) -> dict[str, Measured]:
    """Compute each named metric once. The MMD takes the test's kernel, or else the default one."""
    pooled, m = samples.schema.encode(samples.tables), len(samples.tables[0])
    found = {}
    for name in dict.fromkeys(names):
        if name == "mmd":
            found[name] = Measured(mmd(pooled[:m], pooled[m:], kernel=kernel), scaling)
        elif name == "tv":
            found[name] = Measured(total_variation(pooled[:m], pooled[m:]), "none")
        else:
            found[name] = _lipschitz(name, pooled, m, raw_units)
    return found


def _lipschitz(name: str, pooled: Array, m: int, raw_units: bool) -> Measured:
    summary = MedianHeuristic(pooled)
    points = pooled if raw_units else (pooled - summary.centre) / summary.spreads
    try:
        result = {"wasserstein": wasserstein, "dudley": dudley}[name](points[:m], points[m:])
    except UnfinishedError as error:
        raise InputError(f"{name}: {error}") from None
    if raw_units:
        return Measured(result, "none")
    return Measured(result, "spread", summary.spreads.tolist())
