"""The lazy Gram matrix. Every loop over pairs of points in the package is behind it."""

from rkhs_fast.engine.gram import Gram
from rkhs_fast.engine.stored import StoredMatrices

__all__ = ["Gram", "StoredMatrices"]
