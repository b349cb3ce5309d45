"""What every eigensolver returns, and the conventions that make it unique."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from rkhs_fast.aliases import Array
from rkhs_fast.data.samples import ROUNDING

_NEGLIGIBLE, _CLEARLY_NEGATIVE = 1e-12, 1e-5  # of the largest eigenvalue, as in scikit-learn
_TIE = 1e-6


class Eigenpairs(NamedTuple):
    """`values` descend, and `vectors` is indexed [pair, row]. `row_means` are those of K.

    `passes` counts the products with K, and is 0 for a direct method.
    """

    values: Array
    vectors: Array
    row_means: Array
    passes: int = 0
    converged: bool = True

    def tidied(self) -> Eigenpairs:
        """Set eigenvalues that are rounding error to 0, and make each vector's largest entry
        positive. Of entries that tie, the first decides."""
        values, noise = self.values, rounding_error(self.values, self.row_means)
        if values[-1] < -max(_CLEARLY_NEGATIVE * values[0], noise):
            raise ValueError(
                "the kernel is not positive semi-definite: its centred matrix has the eigenvalue "
                f"{values[-1]:.3g}, beside a largest of {values[0]:.3g}"
            )
        values = np.where(values > max(_NEGLIGIBLE * values[0], noise), values, 0.0)
        sizes = np.abs(self.vectors)
        deciding = (sizes >= (1 - _TIE) * sizes.max(axis=1, keepdims=True)).argmax(axis=1)
        signs = np.sign(np.take_along_axis(self.vectors, deciding[:, None], axis=1))
        return self._replace(values=values, vectors=self.vectors * signs)


def rounding_error(values: Array, row_means: Array) -> float:
    """Of a product with a unit vector. It follows K's norm, most of which centring may remove."""
    return float(4 * ROUNDING * (np.abs(values).max() + np.abs(row_means).sum()))


def centred(vectors: Array) -> Array:
    return np.asarray(vectors - vectors.mean(axis=1, keepdims=True))
