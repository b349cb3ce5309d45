"""What every test returns, and how resampled statistics become a p-value."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from rkhs_fast.aliases import Array
from rkhs_fast.data.parameters import checked_count
from rkhs_fast.distances.hsic import DELTA_KERNEL
from rkhs_fast.kernels import Kernel
from rkhs_fast.kernels.diagnosis import diagnose
from rkhs_fast.runtime.progress import Progress


class Rung(NamedTuple):
    """One kernel's evidence, taken alone. Its p-value ignores that other kernels were tried.

    `zscore` is the statistic standardised over all resamples, the observed one included.
    """

    kernel: Any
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
        kernel: The kernel at the median bandwidth, or the first one given. For HSIC, a pair.
        method: "exact" (all arrangements), "permutation" (of rows), "bins" or "shifts".
        rank: The most features that stood in for each kernel, or None if it was used whole.
        rungs: Each kernel's own evidence.
    """

    __test__ = False  # not a case for pytest to collect, despite the name

    statistic: float
    pvalue: float
    null_distribution: Array
    kernel: Any
    method: str
    rank: int | None
    rungs: tuple[Rung, ...]
    _depths: tuple[int, ...]

    @property
    def approximate(self) -> bool:
        """Whether the statistic comes from features. The test's level is exact either way."""
        return self.rank is not None

    @property
    def blind_spot(self) -> str | None:
        """What the test cannot detect, if its kernels are known not to be characteristic."""
        together: Any = sum(rung.kernel for rung in self.rungs)
        return diagnose(together, dim=self._depths[0]).blind_spot

    @property
    def strongest(self) -> Rung:
        """The rung that shows the difference best."""
        return max(self.rungs, key=lambda rung: rung.zscore)

    @property
    def _reference(self) -> Rung:
        return next(rung for rung in self.rungs if rung.kernel is self.kernel)

    def _describe(self, title: str, statistic: str, arrangements: str, kernel: str) -> str:
        count = len(self.null_distribution)
        how = {
            "exact": f"all {count} {arrangements}",
            "permutation": f"{count} permutations of rows",
            "bins": f"{count} permutations of bins",
            "shifts": f"{count} shifts of rows within groups",
        }
        lines = [
            f"{title}: p = {self.pvalue:.4g} ({how[self.method]})",
            f"{statistic} = {self._reference.statistic:.6g} with {kernel}",
        ]
        if self.approximate:
            lines.append(f"The statistic is approximate (rank {self.rank}); the level is exact.")
        if self.blind_spot:
            lines.append(f"It cannot detect {self.blind_spot}.")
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
        return self._describe("MMD two-sample test", "MMD²", "splits", str(self.kernel))


@dataclass(frozen=True, eq=False, repr=False)
class IndependenceResult(TestResult):
    """The outcome of `hsic_test`. Its `kernel` is the pair (`kernel_x`, `kernel_y`)."""

    _on_classes: tuple[bool, ...] = (True, True)  # older pickles lack it, so the kernel decides

    @property
    def hsic(self) -> float:
        return self.statistic

    @property
    def blind_spot(self) -> str | None:
        """What the test cannot detect, if either kernel is known not to be characteristic."""
        spots = [
            f"a dependence that shows in {name} only as {spot}"
            for name, kernel, n_features in zip("xy", self.kernel, self._depths, strict=True)
            if (spot := diagnose(kernel, dim=n_features).blind_spot)
        ]
        return ", or ".join(spots) or None

    @property
    def kernel_x(self) -> Kernel:
        return self.kernel[0]  # type: ignore[no-any-return]

    @property
    def kernel_y(self) -> Kernel:
        return self.kernel[1]  # type: ignore[no-any-return]

    @property
    def _shown_kernels(self) -> list[Any]:
        return [
            "equal classes" if on_classes and kernel == DELTA_KERNEL else kernel
            for kernel, on_classes in zip(self.kernel, self._on_classes, strict=True)
        ]

    def __repr__(self) -> str:
        x, y = self._shown_kernels
        return self._describe("HSIC independence test", "HSIC", "pairings", f"{x} and {y}")


def check_options(
    n_resamples: int, method: str, rank: int | None, rows: int
) -> tuple[int, int | None]:
    """Return the number of resamples, and the rank unless it covers all rows."""
    if method not in ("auto", "permutation"):
        raise ValueError(f"method must be 'auto' or 'permutation', not {method!r}")
    count = checked_count(n_resamples, "n_resamples")
    return count, None if rank is None or checked_count(rank, "rank") >= rows else int(rank)


def progress_of(label: str, method: str, rank: int | None) -> Progress:
    """A test's progress, with the option that would save it the most time."""
    advice = "rank=256 takes time linear in the rows, and keeps the level exact"
    if method == "permutation":
        advice = "method='auto' is far quicker, and keeps the level exact"
    return Progress(label, advice=advice if rank is None or method != "auto" else "lower rank")


def max_statistic_test(
    statistics: Array, tolerances: Array, kernels: Sequence[Any], *, complete: bool
) -> dict[str, Any]:
    """Return a result's statistic, pvalue, null_distribution and rungs.

    `statistics` is indexed [kernel, resample], with the observed one first. `complete` says that
    the resamples are all there are. The largest z-score combines the kernels (Westfall and Young,
    1993). Statistics within a kernel's tolerance count as ties.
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
