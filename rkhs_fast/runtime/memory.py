"""Keeps a call within its memory."""

from __future__ import annotations

from collections.abc import Iterator

from rkhs_fast.runtime.config import LEAST_MEMORY, get_config

FIXED_BYTES = 10e6
"""What any call may take for its buffers, however low `memory` is."""
PANEL_VALUES = 1 << 17
"""A panel is read and used at once, so it should fit the processor's cache."""
BATCH_VALUES = 1 << 22
"""A batch goes to the engine, so it should be worth a call."""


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


def panels(length: int, values_each: int) -> Iterator[slice]:
    """Cut a range into slices that each hold a megabyte or so."""
    step = max(PANEL_VALUES // max(values_each, 1), 1)
    return (slice(start, start + step) for start in range(0, length, step))


def rows_at_a_time(values_each: int) -> int:
    """The rows in a batch of work: 256 or more, unless `memory` has no room for them."""
    wanted = max(BATCH_VALUES // values_each, 256)
    return max(int(share_of_memory(24 * wanted * values_each)) // (24 * values_each), 1)
