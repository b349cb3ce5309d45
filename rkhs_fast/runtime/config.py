"""Where and how calls run."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral, Real
from typing import Any, Literal, TypedDict, Unpack

from rkhs_fast.runtime import hooks, machine

Precision = Literal["double", "single"]
DeviceName = Literal["cpu", "cuda"]

_SIZE = re.compile(r"(?P<number>\d+(\.\d*)?(e\d+)?) *((?P<prefix>[kmgt])(?P<binary>i)?)?b?")
LEAST_MEMORY = 1e6


class Settings(TypedDict, total=False):
    """The keywords of `set_config` and `config_context`."""

    threads: int | None
    precision: Precision
    device: DeviceName
    comm: Any
    memory: float | str | None
    checkpoint: str | os.PathLike[str] | None
    progress: bool | None


@dataclass(frozen=True)
class Config:
    """The settings in force, which `set_config` describes."""

    threads: int | None = None
    precision: Precision = "double"
    device: DeviceName = "cpu"
    comm: Any = None
    memory: float | str | None = None
    checkpoint: str | os.PathLike[str] | None = None
    progress: bool | None = None

    def __post_init__(self) -> None:
        if self.threads is not None and not (
            isinstance(self.threads, Integral) and self.threads >= 1
        ):
            raise ValueError(f"threads must be a positive integer or None, not {self.threads!r}")
        if self.precision not in ("double", "single"):
            raise ValueError(f"precision must be 'double' or 'single', not {self.precision!r}")
        if self.device not in ("cpu", "cuda"):
            raise ValueError(f"device must be 'cpu' or 'cuda', not {self.device!r}")
        if self.comm is not None and not hasattr(self.comm, "Ibarrier"):
            raise ValueError(f"comm must be an mpi4py communicator or None, not {self.comm!r}")
        if self.memory is not None:
            _in_bytes(self.memory)
        if not isinstance(self.checkpoint, str | os.PathLike | None):
            raise ValueError(f"checkpoint must be a folder or None, not {self.checkpoint!r}")
        if self.progress not in (None, True, False):
            raise ValueError(f"progress must be True, False or None, not {self.progress!r}")

    @property
    def thread_count(self) -> int:
        return machine.thread_count() if self.threads is None else int(self.threads)

    @property
    def memory_bytes(self) -> float:
        return machine.memory_bytes() if self.memory is None else _in_bytes(self.memory)


def _in_bytes(memory: object) -> float:
    size = float(memory) if isinstance(memory, Real) else 0.0
    if isinstance(memory, str) and (found := _SIZE.fullmatch(memory.strip().lower())):
        power = " kmgt".index(found["prefix"] or " ")
        size = float(found["number"]) * (1024 if found["binary"] else 1000) ** power
    if not size >= LEAST_MEMORY:
        raise ValueError(
            f"memory must be at least 1 MB, in bytes or as text like '4GB', not {memory!r}"
        )
    return size


_process_wide = Config()
_in_context: ContextVar[Config | None] = ContextVar("rkhs_fast_config", default=None)


def get_config() -> Config:
    """Return the settings that a call made here would use.

    >>> get_config().device
    'cpu'
    """
    return _in_context.get() or _process_wide


def set_config(**settings: Unpack[Settings]) -> None:
    """Change settings for the whole process or, inside `config_context`, until it ends.

    Args:
        **settings: Any of those below.
        threads: How many threads compute. None uses this process's share of the cores.
        precision: The arithmetic of kernel values. Long sums are always in double precision.
        device: Where kernel values are computed.
        comm: An mpi4py communicator whose ranks share each call's work.
        memory: Working memory, in bytes or as text like "4GB". None is most of what there is.
        checkpoint: A folder in which MMD and HSIC calls keep their finished work.
        progress: Whether long calls report on standard error. None waits longer off a terminal.

    >>> with config_context():
    ...     set_config(threads=1)
    ...     get_config().threads
    1
    """
    global _process_wide
    config = _chosen(settings)
    if _in_context.get() is None:
        _process_wide = config
    else:
        _in_context.set(config)


@contextmanager
def config_context(**settings: Unpack[Settings]) -> Iterator[None]:
    """Change settings inside a `with` block, for the calling thread and its joblib workers.

    Args:
        **settings: As in `set_config`.

    >>> with config_context(precision="single"):
    ...     get_config().precision
    'single'
    """
    with using(_chosen(settings)):
        yield


@contextmanager
def using(config: Config | None = None, **settings: Unpack[Settings]) -> Iterator[None]:
    """`config_context` for the package's own use, starting from `config` if one is given."""
    config = config or get_config()
    token = _in_context.set(replace(config, **settings) if settings else config)
    try:
        yield
    finally:
        _in_context.reset(token)


def _chosen(settings: Settings) -> Config:
    """Check a user's settings, and see that they reach beyond this thread."""
    known = Settings.__annotations__
    if unknown := [name for name in settings if name not in known]:
        raise TypeError(f"unknown setting {unknown[0]!r}; the settings are {', '.join(known)}")
    config = replace(get_config(), **settings)
    hooks.carry_into_joblib(_with_settings)
    if config.comm is not None and config.comm.size > 1:
        hooks.abort_ranks_on_error()
    return config


def _with_settings() -> Callable[[Callable[..., Any]], Callable[..., Any]] | None:
    """What wraps a joblib task in the settings now in force, unless they are the defaults."""
    return None if (config := get_config()) == Config() else partial(_ConfiguredCall, config)


@dataclass(frozen=True)
class _ConfiguredCall:
    config: Config
    function: Callable[..., Any]

    def __call__(self, /, *arguments: Any, **keywords: Any) -> Any:
        with using(self.config):
            return self.function(*arguments, **keywords)

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process is no rank of this one's communicator."""
        return _ConfiguredCall, (replace(self.config, comm=None), self.function)
