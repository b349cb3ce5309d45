"""Compiles functions through Numba's disk cache, in a way that cannot load the wrong code.

Numba checks only the defining file for changes, ignores options, and lets concurrent writers
mix up the signatures of one function. So each variant gets a name of its own, hashed from
everything that shapes its code: any file stored under that name holds the same function.
"""

from __future__ import annotations

import contextlib
import hashlib
import secrets
from collections.abc import Callable, Hashable, Iterator
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Any

import llvmlite
import numba

from rkhs_fast.engine.cpu.native import host
from rkhs_fast.engine.cpu.native.internals import unsupported
from rkhs_fast.runtime.background import on_a_side_thread
from rkhs_fast.runtime.loading import LOADING

_ALSO_COMPILED = (
    "kernels/formula.py",
    "engine/blocks.py",
    "engine/accuracy.py",
    "engine/methods.py",
    "engine/operations.py",
    "engine/orbits.py",
)
_OPTIONS = {"error_model": "numpy", "boundscheck": False}
_DIGEST_BYTES = hashlib.sha256().digest_size
_storage_errors: list[Exception] = []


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
    with contextlib.suppress(RuntimeError), _compiler():
        beside = _folder_for(describe)
        folder = str(Path(__file__).parents[3] if beside.name == "__pycache__" else beside.parent)
    return {"processor": host.NAME, "vector_bits": 8 * host.VECTOR_BYTES, "cache": folder}


def storage_errors() -> list[Exception]:
    """What has kept this process from storing code that it compiled."""
    return list(_storage_errors)


def _compile(function: Any, variant: Hashable, decorator: Callable[..., Any]) -> Any:
    identity = repr((function.__module__, function.__qualname__, variant, _environment()))
    name = f"{function.__name__}_{hashlib.sha256(identity.encode()).hexdigest()[:20]}"
    named = FunctionType(function.__code__, function.__globals__, name, None, function.__closure__)
    named.__qualname__ = name

    @_compiler()
    def load_or_compile() -> Any:
        try:
            return _through_cache(named, decorator)
        except Exception as error:
            compiled = decorator(cache=False)(named)  # an error that is not the cache's recurs here
            _storage_errors.append(error)
            return compiled

    return on_a_side_thread(load_or_compile)


def _through_cache(function: Any, decorator: Callable[..., Any]) -> Any:
    """Numba would run damaged machine code, so each file ends in a digest, which pickle ignores."""
    folder, pattern = _folder_for(function), f"*.{function.__name__}-*.nb[ic]"
    for file in folder.glob(pattern):
        with contextlib.suppress(FileNotFoundError):  # another process may be doing the same
            if not _is_sealed(file.read_bytes()):
                file.unlink()
    compiled = decorator(cache=True)(function)
    if not (files := list(folder.glob(pattern))):
        _require_known_names(folder, function.__name__, pattern)
    for file in files:
        with contextlib.suppress(FileNotFoundError):
            if not _is_sealed(content := file.read_bytes()):
                sealed = file.with_name(f"{file.name}.{secrets.token_hex(8)}")
                sealed.write_bytes(content + hashlib.sha256(content).digest())
                sealed.replace(file)
    return compiled


def _require_known_names(folder: Path, name: str, pattern: str) -> None:
    """Files under other names would never be sealed. Those still being written have a suffix."""
    if not all(file.match(f"{pattern}*") for file in folder.glob(f"*{name}*")):
        raise unsupported(numba, "cache files are named module.function-*.nbi and .nbc")


def _is_sealed(content: bytes) -> bool:
    return hashlib.sha256(content[:-_DIGEST_BYTES]).digest() == content[-_DIGEST_BYTES:]


def _folder_for(function: Any) -> Path:
    dispatcher = numba.njit(cache=True)(function)
    try:
        return Path(dispatcher.stats.cache_path)
    except (AttributeError, TypeError) as error:
        raise unsupported(numba, "stats.cache_path is a function's cache folder") from error


@contextlib.contextmanager
def _compiler() -> Iterator[None]:
    """The engine has no interpreted form, so NUMBA_DISABLE_JIT applies to users' code alone."""
    with LOADING:
        is_disabled, numba.config.DISABLE_JIT = numba.config.DISABLE_JIT, 0
        try:
            yield
        finally:
            numba.config.DISABLE_JIT = is_disabled
