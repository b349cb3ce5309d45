"""A kernel from a user's own formula."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from rkhs_fast.aliases import Array
from rkhs_fast.kernels.bandwidths import Bandwidth, Stationary
from rkhs_fast.kernels.expression import Expression
from rkhs_fast.kernels.formula import Formula
from rkhs_fast.kernels.geometry import Distance, DotProduct, Frame
from rkhs_fast.kernels.tracing import trace
from rkhs_fast.runtime.jobs.descriptions import Description
from rkhs_fast.runtime.loading import importing


@dataclass(frozen=True)
class Radial(Stationary):
    """k = profile(‖t‖₂²), compiled into the same vector code as the built-in kernels.

    Whether it is positive definite is not checked.

    Args:
        profile: A plain function of one number. It may use arithmetic, `if`, helper functions, and
            the elementary functions of `math` and NumPy.
        bandwidth: The unit of t, as in `Stationary`.

    >>> import rkhs_fast as rk
    >>> cauchy = Radial(lambda squared: 1 / (1 + squared))
    >>> rk.gram([0.0], [1.0, 2.0], kernel=cauchy).round(12)
    array([[0.5, 0.2]])
    """

    profile: Callable[[Any], Any]
    bandwidth: Bandwidth = 1.0
    is_non_negative: ClassVar[bool] = False  # as far as anyone knows

    def __post_init__(self) -> None:
        super().__post_init__()
        trace(self.profile, Distance(2, 1.0))  # a profile that cannot compile fails here

    def description(self) -> Description:
        formula = Formula(Radial(self.profile).expression(Frame(())))
        fields = {"bandwidth": self.bandwidth, "profile": formula}
        return Description("radial kernel", fields, shared=(self.profile,))

    def values(self, radii: Array) -> Array:
        """k at ‖t‖₂ = radii."""
        formula = Formula(trace(self.profile, DotProduct(1.0, 0.0)))
        return np.asarray(formula.diagonal(radii[:, None])[0])

    def expression(self, frame: Frame) -> Expression:
        return trace(self.profile, Distance(2, self._scale(), relative=True))

    def draw_frequencies(self, shape: tuple[int, int], rng: np.random.Generator) -> Array:
        with importing():
            from rkhs_fast.kernels import profiles  # imports SciPy, which is slow

        return profiles.draw(self.values, shape, rng)

    def spectral_density(self, frequencies: Array) -> Array:
        """It is found numerically, and is negative where the profile is not positive definite."""
        with importing():
            from rkhs_fast.kernels import profiles

        bandwidths = np.broadcast_to(self.bandwidth, frequencies.shape[1])
        with np.errstate(over="ignore", divide="ignore"):
            lengths = np.linalg.norm(frequencies * bandwidths, axis=1)
            return np.asarray(
                profiles.density(self.values, lengths, len(bandwidths)) * bandwidths.prod()
            )
