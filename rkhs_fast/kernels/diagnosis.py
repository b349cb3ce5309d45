"""Which differences between distributions a kernel can see."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np

from rkhs_fast.kernels.bandwidths import dimension_of
from rkhs_fast.kernels.base import Kernel, require_kernel
from rkhs_fast.kernels.radial import Radial
from rkhs_fast.kernels.support import Extent, Support
from rkhs_fast.runtime.loading import importing

_VERDICTS = {True: "yes", False: "no", None: "unknown"}


@dataclass(frozen=True, repr=False)
class Diagnosis:
    """What is proved about a kernel. Each verdict is True, False, or None for unknown.

    Attributes:
        universal: Whether ∬ k dμ dμ > 0 for every non-zero finite signed measure μ.
        characteristic: Whether the MMD is 0 only for equal distributions.
        strictly_positive_definite: Whether all Gram matrices of distinct points are invertible.
        blind_spot: A clause to follow "it cannot detect", or None unless it is known that the
            kernel is not characteristic.
    """

    kernel: Kernel
    dim: int
    domain: str
    universal: bool | None
    characteristic: bool | None
    strictly_positive_definite: bool | None
    blind_spot: str | None
    _support: Support = field(compare=False)

    @cached_property
    def reason(self) -> str:
        """Why the verdicts hold, and what a numerical look at each `Radial` profile suggests."""
        sentences = [_reason(self._support, self.domain)]
        if self._support.extent == Extent.UNKNOWN:
            with importing():
                from rkhs_fast.kernels.profiles import evidence  # imports SciPy, which is slow

            radial = [term for term in self.kernel.terms if isinstance(term, Radial)]
            sentences += dict.fromkeys(evidence(term.values, self.dim) for term in radial)
        return " ".join(sentences)

    def __repr__(self) -> str:
        lines = {
            "Kernel": self.kernel,
            "Domain": "all of space" if self.domain == "all" else "any compact set",
            "Universal": _VERDICTS[self.universal],
            "Characteristic": _VERDICTS[self.characteristic],
            "Strictly positive definite": _VERDICTS[self.strictly_positive_definite],
            "Cannot detect": self.blind_spot,
            "Reason": self.reason,
        }
        return "\n".join(f"{name + ':':28}{text}" for name, text in lines.items() if text)


def diagnose(
    kernel: Kernel, *, dim: int = 1, domain: Literal["all", "compact"] = "all"
) -> Diagnosis:
    """Say whether a kernel is universal, characteristic and strictly positive definite, and why.

    MMD = ‖φ_P − φ_Q‖ in L²(Λ), for the kernel's spectrum Λ, so the verdicts follow from where Λ
    lies. Only the numerical evidence on a `Radial` profile depends on `dim`. It is gathered when
    `reason` is read; the rest takes microseconds.

    Args:
        kernel: One from `rk.kernels`.
        dim: The number of columns. Bandwidths for each column replace the default by their number.
        domain: "all" of space, or "compact" to ask whether the verdicts hold on every compact set.

    >>> from rkhs_fast.kernels import Gaussian, Sinc
    >>> diagnose(Sinc(2.0) * Sinc(4.0)).blind_spot
    'differences at frequencies above 0.75'
    >>> diagnose(Sinc(2.0) * Gaussian()).characteristic
    True
    """
    dim = dimension_of(require_kernel(kernel), dim)
    if domain not in ("all", "compact"):
        raise ValueError(f"domain must be 'all' or 'compact', not {domain!r}")
    support = kernel.support
    # A measure on a compact set, such as finitely many points, has an analytic transform, which
    # any band determines.
    on_compact = None if support.extent == Extent.UNKNOWN else support.extent >= Extent.BAND
    characteristic = on_compact and (support.extent == Extent.ALL or domain == "compact")
    # What is left unseen is a mass at the origin, which no two distributions differ by alone.
    sees_origin = 0 in support.degrees
    verdicts = sees_origin and characteristic, characteristic, sees_origin and on_compact
    blind_spot = _blind_spot(support) if characteristic is False else None
    return Diagnosis(kernel, dim, domain, *verdicts, blind_spot, support)


def _blind_spot(support: Support) -> str:
    if support.extent == Extent.BAND:
        low, high = float(np.min(support.band)), float(np.max(support.band))
        if np.isnan(high):
            return "differences at frequencies above the cut-off that its bandwidth sets"
        limit = f"{low:.4g}" if low == high else f"each column's cut-off ({low:.4g} to {high:.4g})"
        return f"differences at frequencies above {limit}"
    degrees = sorted(support.degrees - {0})
    if not degrees:
        return "any difference"
    if degrees == [1]:
        return "differences that leave the means equal"
    if degrees[-1] == len(degrees):
        return f"differences that leave the moments up to degree {degrees[-1]} equal"
    return f"differences that leave the moments of degree {' and '.join(map(str, degrees))} equal"


def _reason(support: Support, domain: str) -> str:
    if support.extent == Extent.EMPTY:
        return "It is 0 everywhere."
    if support.extent == Extent.ZERO:
        if support.degrees == {0}:
            return "It is constant, so every MMD is 0."
        return "It is a polynomial, so it sees only finitely many moments."
    if support.extent == Extent.UNKNOWN:
        reason = "It holds a formula whose spectrum is not known, nor known to be non-negative"
    elif support.extent == Extent.ALL:
        reason = "Its spectrum reaches every frequency"
        if support.degrees != {0}:
            reason += ", so it tells apart distributions that have the moments it needs"
    elif domain == "compact":
        reason = "Its spectrum holds a band of frequencies, which determines a bounded distribution"
    else:
        reason = (
            "Its spectrum holds only a band of frequencies, which determines a bounded "
            "distribution but not an unbounded one"
        )
    return f"{reason}{'' if 0 in support.degrees else '; it is 0 at the origin'}."
