"""The processor that Numba compiles for."""

from __future__ import annotations

from typing import Any

import numpy as np
from numba.core.registry import cpu_target

TRIPLE, NAME, _features = cpu_target.target_context.codegen().magic_tuple()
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
