"""CUDA's tests run on the simulator, or with NUMBA_ENABLE_CUDASIM=0 on a GPU."""

import math
import os
import threading
from contextlib import contextmanager
from importlib.util import find_spec

import numba
import numpy as np
import pytest

import rkhs_fast as rk

SIMULATED = os.environ.setdefault("NUMBA_ENABLE_CUDASIM", "1") != "0"
numba.config.reload_config()  # pytest has imported Numba already, for its warnings


def require_the_extra():
    if SIMULATED and find_spec("numba_cuda") is None:
        pytest.skip("needs the extra `cuda`")


@contextmanager
def on_cuda(*, shrunk=True):
    """On the simulator, blocks shrink to 2 × 2 threads, and tasks to a few tiles."""
    require_the_extra()
    from rkhs_fast.engine.cuda import geometry_setup, jobs, layout

    with pytest.MonkeyPatch.context() as patch, rk.config_context(device="cuda"):
        if SIMULATED and shrunk:
            patch.setattr(layout, "EDGE", 2)
            patch.setattr(layout, "SIDES", (2,))
            patch.setattr(geometry_setup, "PADDING", 4)
            patch.setattr(jobs, "MOST_PIECES_A_SIDE", 2)
            patch.setattr(jobs, "DEAREST_TASK", 0.5)
        if SIMULATED:
            patch.setattr("numba.cuda.simulator.kernel.BlockThread.is_alive", _yielding_is_alive)
        yield


def _yielding_is_alive(thread):
    """The simulator polls its threads in a loop, which would keep them waiting for the GIL."""
    os.sched_yield()
    return threading.Thread.is_alive(thread)


def every_operation(s):
    """A profile that uses all that a device must offer."""
    t = 1 / (2 + s)
    trigonometric = np.sin(s) + np.cos(s) + np.tan(t) + np.arcsin(t) + np.arccos(t) + np.arctan(s)
    hyperbolic = np.sinh(t) + np.cosh(t) + np.tanh(s) + np.log1p(s) + np.expm1(t) + np.exp(-s)
    special = math.erf(s) + math.erfc(t) + math.gamma(1 + t) + math.lgamma(2 + t) + np.log2(t)
    steps = np.floor(3 * t) + np.ceil(t) + (t < 0.3) + (t <= 0.2) + (s == -1) + abs(+t - 0.3)
    bounded = np.minimum(t, 0.3) + np.maximum(t, 0.3) + np.sqrt(s)
    return (trigonometric + hyperbolic + special + steps + bounded) / 16
