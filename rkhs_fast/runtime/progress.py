"""Progress on standard error, once a call has proved to be long: a bar, or lines for a log."""

from __future__ import annotations

import sys
import threading
import time
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from rkhs_fast.runtime.config import get_config

_PATIENCE_SECONDS = 1.0
_FIRST_LINE_SECONDS, _LONGEST_SILENCE_SECONDS = 10.0, 600.0


class Progress:
    """Reports `update(done)` out of `total` inside a `with` block.

    One that opens inside another draws nothing, and only keeps the outer one up to date.
    `check` is called at each update of either, and may raise to stop the work.
    """

    def __init__(
        self,
        total: float,
        label: str = "Kernel sums",
        check: Callable[[], None] | None = None,
        *,
        done: float = 0.0,
    ) -> None:
        self.label = label
        self._total, self._done, self._check = total, done, check
        self._resumed_at, self._last_line = done, 0.0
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
        elif (seconds := time.perf_counter() - self._started) > _PATIENCE_SECONDS:
            self._begin_or_log(seconds)

    def _begin_or_log(self, seconds: float) -> None:
        choice = get_config().progress
        # Reports from several threads at once would overwrite one another.
        is_wanted = choice or (
            choice is None and threading.current_thread() is threading.main_thread()
        )
        if not is_wanted or sys.stderr is None or self._done >= self._total:
            return
        if sys.stderr.isatty():
            self._bar = _new_bar()
            self._task = self._bar.add_task(self.label, total=self._total, completed=self._done)
            self._bar.start()
        elif seconds > max(
            0 if choice else _FIRST_LINE_SECONDS,
            self._last_line + min(self._last_line, _LONGEST_SILENCE_SECONDS),
        ):
            self._last_line, gained = seconds, self._done - self._resumed_at
            line = f"{self.label}: {self._done / self._total:.0%} after {duration(seconds)}"
            if gained > 0:
                line += f", about {duration(seconds * (self._total - self._done) / gained)} to go"
            log(line)


def log(line: str) -> None:
    if get_config().progress is not False and sys.stderr is not None:
        print(f"rkhs_fast: {line}", file=sys.stderr, flush=True)


def duration(seconds: float) -> str:
    for size, unit in (86400, "days"), (3600, "hours"), (60, "minutes"):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{seconds:.0f} s"


_innermost: ContextVar[Progress | None] = ContextVar("rkhs_fast_progress", default=None)


def still_working() -> None:
    """Give the open `Progress`, if there is one, a chance to redraw or to stop the work."""
    if (progress := _innermost.get()) is not None:
        progress.update()


def _new_bar() -> Any:
    from rich import console, progress

    return progress.Progress(
        console=console.Console(stderr=True, force_terminal=True),
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
    )
