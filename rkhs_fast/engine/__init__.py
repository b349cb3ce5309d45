"""The lazy Gram matrix. Every loop over pairs of points in the package is behind it."""

from rkhs_fast.engine.gram import Gram

__all__ = ["Gram"]
