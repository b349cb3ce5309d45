"""The error bounds by which every device keeps the accuracy promise.

Distances are computed from centred, scaled and rounded points, and mostly as
‖x‖² + ‖y‖² − 2⟨x, y⟩. Both steps lose digits when two points are close to each other compared
with their distance from the centre. The error of each step is bounded below, and entries that
it could spoil are recomputed from the raw points.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from rkhs_fast.aliases import Array
from rkhs_fast.kernels.geometry import (
    CoordinateProduct,
    Distance,
    DotProduct,
    Geometry,
    NormSum,
    middle_of,
)

DOUBLE = np.dtype(np.float64)
COLUMN_CHUNK = 128
"""A sum over columns starts afresh after this many, so that its error does not grow with them.

On a CPU, two panels of that many columns also stay in the L1 cache.
"""

FARTHEST = {8: 1e300, 4: 1e36}
"""Distances are capped here, by item size, so that no profile meets an infinity."""

# The geometry's share of the promised 1e-12 and 1e-5, by item size. The profile has the rest.
_ERROR_BUDGET = {8: 0.75e-12, 4: 0.75e-5}
_EPSILON = {8: 2.0**-52, 4: 2.0**-23}
_MOST_COLUMNS_BY_DIFFERENCES = 3  # up to here they are as fast as dot products


def instructions(geometry: Geometry, n_features: int) -> float:
    """About how many instructions an entry takes, whichever method a processor picks."""
    n_features = n_features if geometry.span is None else geometry.span[1] - geometry.span[0]
    if isinstance(geometry, Distance):
        return n_features * (
            1 if geometry.power == 2 and n_features > _MOST_COLUMNS_BY_DIFFERENCES else 2
        )
    return {DotProduct: n_features, CoordinateProduct: 25 * n_features}.get(type(geometry), 4)


def _dot_product_error(size: int, n_features: int) -> float:
    """The error of a dot product, relative to the squared norms.

    Roundings add up like a random walk, and this allows some eight standard deviations.
    """
    steps = (
        3 + 2 * math.sqrt(min(n_features, COLUMN_CHUNK)) + 2 * math.sqrt(n_features // COLUMN_CHUNK)
    )
    return steps * _EPSILON[size]


def dot_product_arithmetic(
    geometry: DotProduct, n_features: int, dtype: np.dtype[Any]
) -> np.dtype[Any]:
    error = geometry.degree * _dot_product_error(dtype.itemsize, n_features)
    return dtype if error < _ERROR_BUDGET[dtype.itemsize] else DOUBLE


def can_round_points(
    geometry: CoordinateProduct, n_features: int, largest_norm: float, dtype: np.dtype[Any]
) -> bool:
    """Rounding the points moves the product by at most an epsilon times their L1 norms."""
    roundings = n_features * geometry.rounding + largest_norm
    return bool(roundings * _EPSILON[dtype.itemsize] < _ERROR_BUDGET[dtype.itemsize])


def require_norms_in_range(geometry: NormSum, few: Array, dtype: np.dtype[Any]) -> None:
    usual = middle_of(np.abs(few - geometry.origin).max(axis=1) * geometry.scale)
    if 0 < usual < 1e6 * math.sqrt(np.finfo(dtype).tiny):
        raise ValueError(
            f"some rows are so much larger than the rest that {dtype} cannot hold the squares of "
            "both: look for a code that stands for missing values"
        )


class Accuracy(NamedTuple):
    """Which distances from a point can be trusted, given that point's norm (to the `power`).

    Up to a norm of `limit` all can. Past it, those above `share` times the norm: they have
    relative accuracy, which is enough because profiles have |s·k'(s)| ≤ ½. Below `noise` times
    the norm, a distance cannot be told from zero.
    """

    by_dot_products: bool
    power: int
    limit: float
    share: float
    noise: float

    @classmethod
    def of(cls, geometry: Distance, few: Array, size: int, differences_up_to: float) -> Accuracy:
        """Choose a method for points like `few`, which are to be centred on their middle.

        Up to the number of columns given, differences beat dot products that need many repairs.
        """
        # The L1 norm bounds the rounding of a largest difference too.
        power, n_features = 2 if geometry.power == 2 else 1, few.shape[1]
        error, budget = _dot_product_error(size, n_features), _ERROR_BUDGET[size]
        by_dot_products = power == 2 and n_features > _MOST_COLUMNS_BY_DIFFERENCES
        if by_dot_products and size == 4 and n_features <= differences_up_to:
            with np.errstate(over="ignore"):
                norms = np.square((few - middle_of(few)) * geometry.scale).sum(axis=1)
            by_dot_products = not geometry.relative and bool(np.mean(norms > budget / error) <= 0.1)
        if by_dot_products:
            limit, share, noise = budget / error, 0.5 * error / budget, 4 * error
        else:
            # Rounding the points moves a distance by at most two epsilons times the norm.
            limit = (budget / (2 * _EPSILON[size])) ** power
            share, noise = 1 / limit, 0.0
        return cls(by_dot_products, power, 0.0 if geometry.relative else limit, share, noise)

    def thresholds(self, largest_norm: float, exact_zeros: bool) -> list[float] | None:
        """Return None if no distance needs repair, else (limit, share past it, share within it).

        A distance is recomputed if it is NaN, or below that share of its row's norm.
        """
        exact_zeros = exact_zeros and self.noise > 0
        if largest_norm <= self.limit and not exact_zeros:
            return None
        return [self.limit, self.share, self.noise if exact_zeros else -1.0]
