"""Runs the real numba-cuda up to the driver: kernels compile, but nothing is copied or computed."""

import ctypes
import math
from contextlib import nullcontext
from types import SimpleNamespace

from cuda.bindings.driver import CUdeviceptr
from numba import cuda
from numba.cuda import codegen, dispatcher
from numba.cuda.cudadrv import devices, driver

from rkhs_fast.engine.cuda import runtime

launched = []
"""The PTX of each kernel that was launched."""


class _Context:
    device = SimpleNamespace(compute_capability=(9, 0), name="no GPU")

    def memalloc(self, size):
        return driver.MemoryPointer(self, CUdeviceptr(1 << 20), size)

    def get_memory_info(self):
        return SimpleNamespace(total=math.inf)


class _Gpus(list):
    current = 0


def _launch(stream, config, ptx, *arguments):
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
codegen.CUDACodeLibrary.get_cufunc = lambda library: SimpleNamespace(kernel=library.get_asm_str())
dispatcher._Kernel.bind = lambda kernel: None
dispatcher.launch, dispatcher.LaunchConfig = _launch, SimpleNamespace
