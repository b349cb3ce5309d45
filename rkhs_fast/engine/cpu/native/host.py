"""The processor that Numba compiles for."""

from __future__ import annotations

from typing import Any

import numba
import numpy as np
from llvmlite.binding import get_process_triple

from rkhs_fast.engine.cpu.native.internals import unsupported


def _target() -> tuple[str, str, str]:
    """Numba's own choice, which follows NUMBA_CPU_NAME and NUMBA_CPU_FEATURES."""
    failure = unsupported(numba, "magic_tuple() gives a triple, a processor and its features")
    try:
        from numba.core.registry import cpu_target

        triple, name, features = cpu_target.target_context.codegen().magic_tuple()
    except (ImportError, AttributeError, TypeError, ValueError) as error:
        raise failure from error
    if not all(isinstance(each, str) for each in (triple, name, features)):
        raise failure
    if triple.split("-")[0] != get_process_triple().split("-")[0] or name.startswith(("+", "-")):
        raise failure
    return triple, name, features


TRIPLE, NAME, _features = _target()
FEATURES = sorted(feature[1:] for feature in _features.split(",") if feature.startswith("+"))
IS_X86 = TRIPLE.startswith("x86_64")
IS_ARM = TRIPLE.startswith(("aarch64", "arm64"))

VECTOR_BYTES = 64 if "avx512f" in FEATURES else 32 if "avx" in FEATURES else 16
VECTOR_REGISTERS = 16 if IS_X86 and VECTOR_BYTES < 64 else 32
ADDS_BESIDE_MULTIPLIES = NAME.startswith("znver")
"""Whether additions have their own pipes, so that a subtraction costs a product little time."""


def lanes(dtype: np.dtype[Any]) -> int:
    """How many values of `dtype` one vector register holds."""
    return VECTOR_BYTES // dtype.itemsize
