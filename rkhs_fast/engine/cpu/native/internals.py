"""The error for a release of Numba or NumPy whose undocumented internals have changed."""

from __future__ import annotations

from types import ModuleType


def unsupported(library: ModuleType, assumption: str) -> RuntimeError:
    name = library.__name__
    return RuntimeError(
        f"rkhs_fast assumes that {assumption}, which is not so in {name} {library.__version__}: "
        f"upgrade rkhs_fast, or install an earlier {name}"
    )
