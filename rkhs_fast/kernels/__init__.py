"""Kernels: small frozen objects that `+`, `*` and positive scaling combine."""

from rkhs_fast.kernels.bandwidths import Stationary
from rkhs_fast.kernels.base import Constant, Kernel, Product, Scaled, Sum
from rkhs_fast.kernels.nonstationary import Energy, Linear, Polynomial
from rkhs_fast.kernels.radial import Radial
from rkhs_fast.kernels.stationary import (
    BSpline,
    Gaussian,
    InverseMultiquadric,
    Laplacian,
    Matern,
    Sinc,
)

__all__ = [
    "BSpline",
    "Constant",
    "Energy",
    "Gaussian",
    "InverseMultiquadric",
    "Kernel",
    "Laplacian",
    "Linear",
    "Matern",
    "Polynomial",
    "Product",
    "Radial",
    "Scaled",
    "Sinc",
    "Stationary",
    "Sum",
]
