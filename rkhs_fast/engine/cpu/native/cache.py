"""Compiles functions through Numba's disk cache, in a way that cannot load the wrong code.

Numba checks only the defining file for changes, ignores options, and lets concurrent writers
mix up the signatures of one function. So each variant gets a name of its own, hashed from
everything that shapes its code: any file stored under that name holds the same function.
"""

from __future__ import annotations

import contextlib
import hashlib
from collections.abc import Callable, Hashable
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Any

import llvmlite
import numba

from rkhs_fast.engine.cpu.native import host

_ALSO_COMPILED = ("kernels/formula.py", "engine/tasks.py", "engine/accuracy.py")
_OPTIONS = {"error_model": "numpy", "boundscheck": False}


@cache
def _environment() -> str:
    digest = hashlib.sha256()
    package = Path(__file__).parents[3]
    others = [package / name for name in _ALSO_COMPILED]
    for source in sorted([*package.glob("engine/cpu/**/*.py"), *others]):
        digest.update(source.read_bytes())
    versions = numba.__version__, llvmlite.__version__, numba.config.OPT, numba.config.DEBUG
    return repr(
        (digest.hexdigest(), versions, host.TRIPLE, host.NAME, host.FEATURES, host.VECTOR_BYTES)
    )


def compile_native(function: Callable[..., None], argument: Any, variant: Hashable = ()) -> Any:
    """Compile a function of one argument so that other compiled code can call it by address.

    `variant` must describe, in its repr, everything that the function closes over.
    """
    signature = numba.types.void(argument)
    return _compile(function, variant, lambda **kw: numba.cfunc(signature, **_OPTIONS, **kw))


@cache
def compile_function(function: Callable[..., Any], signature: str, parallel: bool = False) -> Any:
    """Compile a function that Python calls, and that releases the GIL.

    What it calls must be defined in its own file or in this engine, where changes are noticed.
    """
    options = {"parallel": parallel, "nogil": True, "no_cfunc_wrapper": True, **_OPTIONS}
    variant = signature, Path(function.__code__.co_filename).read_bytes()
    return _compile(function, variant, lambda **kw: numba.njit(signature, **options, **kw))


def describe() -> dict[str, Any]:
    """What code is compiled for, and the folder that it is kept under, if any can be written."""
    folder = None
    with contextlib.suppress(RuntimeError):
        beside = Path(numba.njit(cache=True)(describe).stats.cache_path)
        folder = str(Path(__file__).parents[3] if beside.name == "__pycache__" else beside.parent)
    return {"processor": host.NAME, "vector_bits": 8 * host.VECTOR_BYTES, "cache": folder}


def _compile(function: Any, variant: Hashable, decorator: Callable[..., Any]) -> Any:
    identity = repr((function.__module__, function.__qualname__, variant, _environment()))
    name = f"{function.__name__}_{hashlib.sha256(identity.encode()).hexdigest()[:20]}"
    named = FunctionType(function.__code__, function.__globals__, name, None, function.__closure__)
    named.__qualname__ = name
    # The cache may be damaged or unwritable. An error of any other kind recurs on the last line.
    with contextlib.suppress(Exception):
        return decorator(cache=True)(named)
    with contextlib.suppress(Exception):
        for file in Path(numba.njit(cache=True)(named).stats.cache_path).glob(f"*.{name}-*"):
            file.unlink()
        return decorator(cache=True)(named)
    return decorator(cache=False)(named)
