"""What every test returns, and how resampled statistics become a p-value."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from rkhs_fast.kernels import Kernel
from rkhs_fast.samples import Array


class Rung(NamedTuple):
    """One kernel's evidence, taken alone. Its p-value ignores that other kernels were tried.

    `zscore` is the statistic standardised over all resamples, the observed one included.
    """

    kernel: Kernel
    statistic: float
    zscore: float
    pvalue: float


@dataclass(frozen=True, eq=False, repr=False)
class TestResult:
    """The outcome of a permutation test.

    Attributes:
        statistic: With one kernel, its statistic. With several, their largest z-score.
        pvalue: The share of resamples, the observed one included, whose statistic is as large.
        null_distribution: `statistic` under each resample.
        kernel: The kernel at the median bandwidth, or the first one given.
        method: "exact" (all splits), "permutation" (of rows) or "bins".
        rungs: Each kernel's own evidence.
    """

    __test__ = False  # not a case for pytest to collect, despite the name

    statistic: float
    pvalue: float
    null_distribution: Array
    kernel: Kernel
    method: str
    rungs: tuple[Rung, ...]

    @property
    def strongest(self) -> Rung:
        """The rung that shows the difference best."""
        return max(self.rungs, key=lambda rung: rung.zscore)

    @property
    def _reference(self) -> Rung:
        return next(rung for rung in self.rungs if rung.kernel is self.kernel)

    def _describe(self, title: str, statistic: str) -> str:
        count = len(self.null_distribution)
        how = {
            "exact": f"all {count} splits",
            "permutation": f"{count} permutations of rows",
            "bins": f"{count} permutations of bins",
        }
        lines = [
            f"{title}: p = {self.pvalue:.4g} ({how[self.method]})",
            f"{statistic} = {self._reference.statistic:.6g} with {self.kernel}",
        ]
        if len(self.rungs) > 1:
            lines.append(f"{statistic:>12} {'z':>7} {'own p':>7}  kernel")
            lines.extend(
                f"{rung.statistic:12.4g} {rung.zscore:7.2f} {rung.pvalue:7.3g}  {rung.kernel}"
                for rung in self.rungs
            )
        return "\n".join(lines)


class TwoSampleResult(TestResult):
    """The outcome of `mmd_test`."""

    @property
    def mmd2(self) -> float:
        """The unbiased squared MMD under `kernel`, which the outcome had no part in choosing."""
        return self._reference.statistic

    def __repr__(self) -> str:
        return self._describe("MMD two-sample test", "MMD²")


def weigh_evidence(
    statistics: Array, tolerances: Array, kernels: Sequence[Kernel], *, complete: bool
) -> dict[str, Any]:
    """Return a result's statistic, pvalue, null_distribution and rungs.

    `statistics` is indexed [kernel, resample], with the observed one first. `complete` says that
    the resamples are all there are. Statistics within a kernel's tolerance count as ties.
    """
    # Each step treats all resamples alike, so the observed one stays exchangeable with the rest.
    centred = statistics - statistics.mean(axis=1, keepdims=True)
    reach = np.abs(centred).max(axis=1)
    unit = np.where(reach > tolerances, reach, np.inf)  # dividing first keeps squares in range
    # A kernel that varies by little more than its rounding must not drown out the others.
    deviation = np.maximum((centred / unit[:, None]).std(axis=1), 1000 * tolerances / unit)
    deviation = unit * np.where(deviation > 0, deviation, 1.0)
    zscores = centred / deviation[:, None]
    # The benefit of the doubt goes to the resamples, which can only raise the p-value.
    generous = zscores + (2 * tolerances / deviation)[:, None]
    alone = (generous >= zscores[:, :1]).mean(axis=1)
    combined = statistics[0] if len(kernels) == 1 else zscores.max(axis=0)
    columns = (statistics[:, 0].tolist(), (zscores[:, 0] + 0.0).tolist(), alone.tolist())
    return {
        "statistic": float(combined[0]) + 0.0,
        "pvalue": float(np.mean(generous.max(axis=0) >= zscores[:, 0].max())),
        "null_distribution": combined if complete else combined[1:],
        "rungs": tuple(map(Rung, kernels, *columns)),
    }
