"""Keeps a call within its memory."""

from __future__ import annotations

from rkhs_fast.runtime.config import LEAST_MEMORY, get_config

FIXED_BYTES = 10e6
"""What any call may take for its buffers, however low `memory` is."""


def memory_limit() -> float:
    return get_config().memory_bytes


def share_of_memory(wanted: float) -> float:
    """The bytes for a buffer that only saves time: `wanted`, or a third of the limit if less."""
    return wanted if wanted <= LEAST_MEMORY / 3 else min(wanted, memory_limit() / 3)


def require_memory(needed: float, purpose: str, alternative: str) -> None:
    if needed > LEAST_MEMORY and needed > (limit := memory_limit()):
        raise MemoryError(
            f"{purpose} needs {in_units(needed)}, and {in_units(limit)} can be spared: "
            f"{alternative}"
        )


def require_memory_for_rows(count: int, bytes_each: float) -> None:
    """For the few numbers that a call keeps for each row, even if it reads them in panels."""
    require_memory(count * bytes_each, f"a call on {count:,} rows", "use a sample of them")


def in_units(size: float) -> str:
    unit, name = (1e12, "TB") if size > 999e9 else (1e9, "GB") if size > 999e6 else (1e6, "MB")
    return f"{size / unit:.3g} {name}"
