"""Keeps a call within its memory."""

from __future__ import annotations

from rkhs_fast.runtime.config import LEAST_MEMORY, get_config


def memory_limit() -> float:
    return get_config().memory_bytes


def require_memory(needed: float, purpose: str, alternative: str) -> None:
    if needed > LEAST_MEMORY and needed > (limit := memory_limit()):
        raise MemoryError(
            f"{purpose} needs {in_units(needed)}, and {in_units(limit)} can be spared: "
            f"{alternative}"
        )


def in_units(size: float) -> str:
    unit, name = (1e12, "TB") if size > 999e9 else (1e9, "GB") if size > 999e6 else (1e6, "MB")
    return f"{size / unit:.3g} {name}"
