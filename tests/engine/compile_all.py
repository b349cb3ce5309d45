"""Compiles each reduction, geometry and operation for a GPU, in a process with no simulator."""

from pathlib import Path

import numpy as np

from rkhs_fast import kernels as k
from rkhs_fast.engine import Gram
from rkhs_fast.kernels.formula import Formula
from rkhs_fast.kernels.geometry import Frame
from tests.devices import every_operation
from tests.engine.without_gpu import launched


def _matrix(precision, depth, *kernels, symmetric=True):
    x = np.random.default_rng(0).normal(size=(48, depth))
    formula = Formula(*(kernel.expression(Frame((x,))) for kernel in kernels))
    return Gram(formula, x, None if symmetric else x, precision=precision, device="cuda")


def into(folder):
    g, edges, bits = k.Gaussian(9.0), np.array([0, 5, 48]), np.ones((6, 3), np.uint8)
    everything = k.Radial(every_operation) + k.Sinc(9.0) + k.Polynomial(40) + k.Energy()
    calls = {
        "bins single": lambda: _matrix("single", 3, g).bin_sums(edges, diagonal=True),
        "bins double": lambda: _matrix("double", 32, g).bin_sums(edges, diagonal=True),
        "product single": lambda: _matrix("single", 130, g).multiply(np.ones((1, 48))),
        "columns double": lambda: _matrix(
            "double", 1, k.Radial(every_operation), k.Constant(1.0), symmetric=False
        ).column_sums(edges),
        "subsets single": lambda: _matrix("single", 2, k.Laplacian(1.0)).subset_sums(
            bits, diagonal=True
        ),
        "shifts double": lambda: _matrix("double", 2, g, g).shifted_sums(edges[2:], bits[:1]),
        "store single": lambda: _matrix("single", 2, everything).store(),
    }
    for name, call in calls.items():
        call()
        Path(folder, f"{name}.ptx").write_text([p for p in launched if "reduce_piece" in p][-1])
