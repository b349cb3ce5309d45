"""numba-cuda, this process's GPU, and all that differs on the simulator."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib.util import find_spec
from typing import Any

import numpy as np

from rkhs_fast.runtime import machine
from rkhs_fast.runtime.memory import in_units

# Without the package, Numba would offer an older CUDA target of its own.
if find_spec("numba_cuda") is None:
    raise ImportError("device='cuda' needs numba-cuda: install rkhs_fast's extra 'cuda'")
if np.lib.NumpyVersion(np.__version__) >= "2.5.0":
    raise ImportError(
        f"device='cuda' needs numba-cuda, which fails on NumPy {np.__version__}: "
        "pip install 'numpy<2.5'"
    )

from numba import config
from numba import cuda as cuda

SIMULATED = bool(config.ENABLE_CUDASIM)
LOAD_BYTES = 16
"""A thread reads this much shared memory in one instruction, if it is so aligned."""
ALIGNMENT = None if SIMULATED else LOAD_BYTES
_OUT_OF_MEMORY = 2  # the driver's CUDA_ERROR_OUT_OF_MEMORY
_FEWEST_BLOCKS = 1 if SIMULATED else 128  # numba-cuda warns of fewer
_THREADS_IN_A_ROW = 4 if SIMULATED else 128


@cache
def _gpu_number() -> int:
    if not cuda.is_available() or not len(cuda.gpus):
        cause = cuda.cuda_error() or "there is no GPU, or CUDA's compiler (NVVM) is missing"
        raise RuntimeError(
            f"device='cuda' found no usable GPU: {' '.join(str(cause).split())} "
            "(device='cpu' needs none)"
        )
    return machine.local_rank() % len(cuda.gpus)


@contextmanager
def on_gpu() -> Iterator[None]:
    """Use this rank's GPU, and then give the thread back the one that it had, or none."""
    with cuda.gpus[_gpu_number()]:
        try:
            yield
        except Exception as error:
            if getattr(error, "code", None) != _OUT_OF_MEMORY:
                raise
            raise MemoryError(
                f"the GPU ran out of memory, with {in_units(free_memory())} free: "
                "use fewer resamples or vectors at a time, or device='cpu'"
            ) from None


class HoldsGpuArrays:
    """Freeing an array needs its GPU to be current, which it is not between calls."""

    def __del__(self) -> None:
        if not sys.is_finalizing():
            with suppress(Exception), on_gpu():  # there may be no GPU, as in a forked child
                vars(self).clear()


@on_gpu()
def describe() -> str:
    """The name and memory of the GPU that this process would use."""
    if SIMULATED:
        return "the CUDA simulator"
    total = cuda.current_context().get_memory_info().total
    return f"{cuda.get_current_device().name}, {in_units(total)}"


def free_memory() -> float:
    """What other arrays and other programs leave of the GPU's memory."""
    context = cuda.current_context()
    if not SIMULATED:
        context.deallocations.clear()  # Numba frees lazily
    return float(context.get_memory_info().free)


def inlined(function: Callable[..., Any]) -> Any:
    """Device code. Local arrays stay in registers only if no real call is left."""
    if not SIMULATED:
        return cuda.jit(device=True, forceinline=True)(function)
    return cuda.jit(device=True)(function) if "cuda" in function.__code__.co_names else function


def from_lines(parameters: str, lines: list[str], names: dict[str, Any]) -> Any:
    """Device code for straight-line text, since Numba compiles only Python's bytecode."""
    names = names | {"__name__": __name__}
    exec("\n    ".join([f"def generated({parameters}):", *lines]), names)
    return inlined(names["generated"])


def unrolled(body: Any, count: int) -> Any:
    """Return f(*arguments), which calls body(i, *arguments) for `count` values of i.

    The compiler leaves a long loop rolled, and the arrays that it indexes then go to memory.
    """
    calls = [f"body({index}, *arguments)" for index in range(count)]
    return from_lines("*arguments", calls, {"body": body})


def kernel(function: Callable[..., None], threads: int = _THREADS_IN_A_ROW) -> Any:
    """Two blocks fit a multiprocessor, so that one computes while the other waits for memory.

    Without link-time optimisation, the PTX that the tests read is the PTX that runs.
    """
    options = {} if SIMULATED else {"launch_bounds": (threads, 2), "lto": False}
    return cuda.jit(**options)(function)


def launch(code: Any, blocks: int, threads: int, shared_bytes: int, *arguments: Any) -> None:
    """Start at least that many blocks, without waiting. Those in excess must return at once."""
    code[max(int(blocks), _FEWEST_BLOCKS), threads, 0, shared_bytes](*arguments)


def launch_for_each(code: Any, count: int, *arguments: Any) -> None:
    launch(code, -(-count // _THREADS_IN_A_ROW), _THREADS_IN_A_ROW, 0, *arguments)


def instruction(name: str, meaning: Callable[[Any], Any]) -> Any:
    """One PTX instruction on a float32. Numba's `fastmath` would loosen all the others too."""
    if SIMULATED:
        return meaning
    from llvmlite import ir
    from numba.cuda import types
    from numba.cuda.extending import intrinsic

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(ir.FloatType(), [ir.FloatType()])
        return builder.call(ir.InlineAsm(kind, f"{name} $0, $1;", "=f,f"), arguments)

    @intrinsic
    def one_instruction(typing_context: Any, x: Any) -> Any:
        return types.float32(types.float32), emit

    return one_instruction
