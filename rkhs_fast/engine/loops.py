"""Compiles the sequential loops of the layers below, through the engine's safe disk cache."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from rkhs_fast.runtime.loading import importing


def compiled[**P, R](signature: str) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Like `numba.njit(signature)`, but Numba is imported and run on the first call."""

    def decorate(function: Callable[P, R]) -> Callable[P, R]:
        @functools.cache
        def machine_code() -> Any:
            with importing():
                from rkhs_fast.engine.cpu.native.cache import compile_function

            return compile_function(function, signature)

        @functools.wraps(function)
        def run(*arguments: Any) -> Any:
            return machine_code()(*arguments)

        return run  # type: ignore[return-value]

    return decorate
