"""A progress bar on standard error, which appears only once a call has proved to be long."""

from __future__ import annotations

import sys
import threading
import time
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from rkhs_fast.config import get_config

_PATIENCE_SECONDS = 1.0


class Progress:
    """Reports `update(done)` out of `total` inside a `with` block.

    One that opens inside another draws nothing, and only keeps the outer one up to date.
    `check` is called at each update of either, and may raise to stop the work.
    """

    def __init__(
        self, total: float, label: str = "Kernel sums", check: Callable[[], None] | None = None
    ) -> None:
        self.label = label
        self._total, self._done, self._check = total, 0.0, check
        self._started = time.perf_counter()
        self._bar: Any = None
        self._task: Any = None

    def __enter__(self) -> Progress:
        self._outer = _innermost.get()
        self._token = _innermost.set(self)
        return self

    def __exit__(self, *_: object) -> None:
        _innermost.reset(self._token)
        if self._bar is not None:
            self._bar.stop()

    def update(self, done: float | None = None) -> None:
        self._done = self._done if done is None else done
        if self._check is not None:
            self._check()
        if self._outer is not None:
            self._outer.update()
        elif self._bar is not None:
            self._bar.update(self._task, completed=self._done, description=self.label, refresh=True)
        elif self._is_long() and _is_wanted():
            self._bar = _new_bar()
            self._task = self._bar.add_task(self.label, total=self._total, completed=self._done)
            self._bar.start()

    def _is_long(self) -> bool:
        return time.perf_counter() - self._started > _PATIENCE_SECONDS and self._done < self._total


_innermost: ContextVar[Progress | None] = ContextVar("rkhs_fast_progress", default=None)


def still_working() -> None:
    """Give the open `Progress`, if there is one, a chance to redraw or to stop the work."""
    if (progress := _innermost.get()) is not None:
        progress.update()


def _is_wanted() -> bool:
    if (choice := get_config().progress) is not None:
        return choice
    # Bars drawn by several threads at once would overwrite one another.
    on_main_thread = threading.current_thread() is threading.main_thread()
    return on_main_thread and sys.stderr is not None and sys.stderr.isatty()


def _new_bar() -> Any:
    from rich import console, progress

    return progress.Progress(
        console=console.Console(stderr=True, force_terminal=True),
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
    )
