"""Compiles each reduction, geometry and operation for a GPU, in a process with no simulator."""

import ctypes
import math
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from rkhs_fast import kernels as k
from rkhs_fast.engine import Gram
from rkhs_fast.engine.accuracy import Accuracy
from rkhs_fast.kernels.formula import Formula
from rkhs_fast.kernels.geometry import Frame
from tests.devices import every_operation


class _Context:
    device = SimpleNamespace(compute_capability=(9, 0), name="no GPU")
    deallocations = SimpleNamespace(clear=lambda: None)

    def memalloc(self, size):
        from cuda.bindings.driver import CUdeviceptr
        from numba.cuda.cudadrv.driver import MemoryPointer

        return MemoryPointer(self, CUdeviceptr(1 << 20), size)

    def get_memory_info(self):
        return SimpleNamespace(free=math.inf)


class _Gpus(list):
    current = 0


def _without_a_driver():
    """Run the real numba-cuda, but copy and compute nothing. Returns a list of the PTX launched."""
    from numba import cuda
    from numba.cuda import codegen, dispatcher
    from numba.cuda.cudadrv import devices, driver

    from rkhs_fast.engine.cuda import runtime

    launched = []

    def launch(stream, config, ptx, *arguments):
        assert config.shmem_size <= 48 * 1024
        assert len(arguments) == ptx.partition(".entry")[2].partition(")")[0].count(".param")
        if ptx not in launched:
            launched.append(ptx)

    devices._runtime.ensure_context = nullcontext
    devices._runtime.get_or_create_context = lambda number: _Context()
    runtime._gpu_number, cuda.gpus = lambda: 0, _Gpus([nullcontext()])
    driver.host_to_device = lambda *arguments, stream: None
    driver.device_to_host = lambda to, _, size, stream: ctypes.memset(to.ctypes.data, 0, size)
    driver._to_core_stream = lambda stream: stream
    codegen.CUDACodeLibrary.get_cufunc = lambda library: SimpleNamespace(
        kernel=library.get_asm_str()
    )
    dispatcher._Kernel.bind = lambda kernel: None
    dispatcher.launch, dispatcher.LaunchConfig = launch, SimpleNamespace
    return launched


def _matrix(precision, depth, *kernels, symmetric=True):
    x = np.random.default_rng(0).normal(size=(48, depth))
    formula = Formula(*(kernel.expression(Frame((x,))) for kernel in kernels))
    return Gram(formula, x, None if symmetric else x, precision=precision, device="cuda")


def into(folder):
    launched = _without_a_driver()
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
        "repaired store double": lambda: _matrix("double", 5, g).store(),
        "repaired bins single": lambda: _matrix("single", 130, k.Matern(1.0, 0.5)).bin_sums(
            edges, diagonal=True
        ),
        "store single": lambda: _matrix("single", 2, everything).store(),
    }
    thresholds = Accuracy.thresholds
    for name, call in calls.items():
        # Nothing is computed, so the points' norms read as 0, and would never ask for repairs.
        norm = math.inf if name.startswith("repaired") else 0.0
        Accuracy.thresholds = lambda self, _, zeros, norm=norm: thresholds(self, norm, zeros)
        call()
        Path(folder, f"{name}.ptx").write_text([p for p in launched if "reduce_piece" in p][-1])
