"""A progress bar on standard error, which appears only once a call has proved to be long."""

from __future__ import annotations

import sys
import threading
import time
from typing import Any

from rkhs_fast.config import get_config

_PATIENCE_SECONDS = 1.0


class Progress:
    """Reports `update(done)` out of `total` inside a `with` block."""

    def __init__(self, total: int) -> None:
        self._total = total
        self._started = time.perf_counter()
        self._bar: Any = None

    def __enter__(self) -> Progress:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.stop()

    def update(self, done: int) -> None:
        is_long = time.perf_counter() - self._started > _PATIENCE_SECONDS
        if self._bar is None and is_long and done < self._total and _is_wanted():
            self._bar = _new_bar()
            self._task = self._bar.add_task("Kernel sums", total=self._total, completed=done)
            self._bar.start()
        if self._bar is not None:
            self._bar.update(self._task, completed=done, refresh=True)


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
