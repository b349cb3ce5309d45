"""Where and how calls run."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Literal, TypedDict, Unpack

Precision = Literal["double", "single"]


class Settings(TypedDict, total=False):
    """The keywords of `set_config` and `config_context`."""

    threads: int | None
    precision: Precision
    progress: bool | None


@dataclass(frozen=True)
class Config:
    """The settings in force.

    Attributes:
        threads: How many threads compute. None uses every core this process may run on.
        precision: The arithmetic of kernel values. Long sums are always in double precision.
        progress: Whether long calls draw a bar on standard error. None does so on a terminal.
    """

    threads: int | None = None
    precision: Precision = "double"
    progress: bool | None = None

    def __post_init__(self) -> None:
        if self.threads is not None and not (
            isinstance(self.threads, Integral) and self.threads >= 1
        ):
            raise ValueError(f"threads must be a positive integer or None, not {self.threads!r}")
        if self.precision not in ("double", "single"):
            raise ValueError(f"precision must be 'double' or 'single', not {self.precision!r}")
        if self.progress not in (None, True, False):
            raise ValueError(f"progress must be True, False or None, not {self.progress!r}")

    @property
    def thread_count(self) -> int:
        """`threads`, with None replaced by the number of usable cores."""
        if self.threads is not None:
            return int(self.threads)
        if hasattr(os, "sched_getaffinity"):
            return len(os.sched_getaffinity(0))
        return os.cpu_count() or 1


_process_wide = Config()
_in_context: ContextVar[Config | None] = ContextVar("rkhs_fast_config", default=None)


def get_config() -> Config:
    """Return the settings that a call made here would use."""
    return _in_context.get() or _process_wide


def set_config(**settings: Unpack[Settings]) -> None:
    """Change settings for the whole process or, inside `config_context`, until it ends."""
    global _process_wide
    changed = _with(settings)
    if _in_context.get() is None:
        _process_wide = changed
    else:
        _in_context.set(changed)


@contextmanager
def config_context(**settings: Unpack[Settings]) -> Iterator[None]:
    """Change settings inside a `with` block, for the calling thread alone.

    >>> with config_context(precision="single"):
    ...     get_config().precision
    'single'
    """
    token = _in_context.set(_with(settings))
    try:
        yield
    finally:
        _in_context.reset(token)


def _with(settings: Settings) -> Config:
    known = Settings.__annotations__
    if unknown := [name for name in settings if name not in known]:
        raise TypeError(f"unknown setting {unknown[0]!r}; the settings are {', '.join(known)}")
    return replace(get_config(), **settings)
