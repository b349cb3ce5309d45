"""Progress on standard error, once a call has proved to be long: a bar, or lines for a log."""

from __future__ import annotations

import sys
import threading
import time
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from rkhs_fast.runtime.config import DeviceName, get_config
from rkhs_fast.runtime.loading import importing

_PATIENCE_SECONDS = 1.0
_FIRST_LINE_SECONDS, _LONGEST_SILENCE_SECONDS = 10.0, 600.0
_LONG_SECONDS = 900.0  # estimates can be off severalfold, and a run of hours must not slip by
_FLOPS_A_SECOND = {"cpu": 4e10, "cuda": 2e12}  # on one thread, and on one GPU
_USUAL_ADVICE = "more threads or MPI ranks, precision='single' or fewer rows would shorten it"


class Progress:
    """One step of a call, as a `with` block. Steps nest, and the outermost one reports for all.

    Args:
        total: What `update(done)` counts up to. Without it, no percentage is claimed.
        check: Called at each update of this step or of one inside it. It may raise, to stop them.
        advice: What would shorten the step, to be said if it is going to be very long.
    """

    def __init__(
        self,
        label: str,
        total: float | None = None,
        *,
        done: float = 0.0,
        check: Callable[[], None] | None = None,
        advice: str | None = None,
    ) -> None:
        self._label, self._total, self._done, self._detail = label, total, done, ""
        self._check, self._advice = check, advice
        self._started = time.perf_counter()
        self._first_gain: tuple[float, float] | None = None

    def __enter__(self) -> Progress:
        outer = _steps.get()
        self._display: _Display = outer[0]._display if outer else _Display()
        self._token = _steps.set((*outer, self))
        return self

    def __exit__(self, *_: object) -> None:
        _steps.reset(self._token)
        if not _steps.get():
            self._display.close()

    def advance(self, amount: float = 1) -> None:
        self.update(self._done + amount)

    def update(self, done: float | None = None, detail: str | None = None) -> None:
        """Record what is done, or a few words on the state of an iteration."""
        now, steps = time.perf_counter(), _steps.get()
        if done is not None and done != self._done:
            self._done, self._first_gain = done, self._first_gain or (now, done)
        self._detail = self._detail if detail is None else detail
        for step in steps:
            if step._check is not None:
                step._check()
        if (seconds := now - steps[0]._started) > _PATIENCE_SECONDS:
            expect(self._seconds_to_go(now) or 0)
            slow = [each for each in steps if now - each._started > _PATIENCE_SECONDS]
            shares = [each._share for each in slow if each._share is not None]
            texts = [each._text(now) for each in steps if each in slow or each._detail]
            self._display.show("; ".join(texts), shares[0] if shares else None, seconds)

    @property
    def _share(self) -> float | None:
        return self._done / self._total if self._total and self._done else None

    def _seconds_to_go(self, now: float) -> float | None:
        """The time before the first gain is left out, since it may have gone into compiling."""
        if self._total is None or self._first_gain is None:
            return None
        seconds, gained = now - self._first_gain[0], self._done - self._first_gain[1]
        is_known = gained > 0 and seconds > _PATIENCE_SECONDS
        return seconds * (self._total - self._done) / gained if is_known else None

    def _text(self, now: float) -> str:
        parts = [self._detail] if self._detail else []
        if (share := self._share) is not None:
            parts.append(f"{share:.0%}" if share >= 0.01 else f"{100 * share:.1g}%")
        if (seconds := self._seconds_to_go(now)) is not None:
            parts.append(f"about {duration(seconds)} to go")
        return f"{self._label}: {', '.join(parts)}" if parts else self._label


_steps: ContextVar[tuple[Progress, ...]] = ContextVar("rkhs_fast_progress", default=())


def still_working(detail: str | None = None) -> None:
    """Give the open `Progress`, if there is one, a chance to redraw or to stop the work."""
    if steps := _steps.get():
        steps[-1].update(detail=detail)


def expect(seconds: float) -> None:
    """Say, once in a call, that the open steps will take very long, and what would shorten them."""
    if seconds > _LONG_SECONDS and (steps := _steps.get()) and not steps[0]._display.has_warned:
        steps[0]._display.has_warned = True
        advice = next((step._advice for step in steps if step._advice), _USUAL_ADVICE)
        log(f"{steps[0]._label} may take about {duration(seconds)}: {advice}")


def seconds_for(flops: float, device: DeviceName | None = None) -> float:
    """A rough time for work that runs at a matrix product's rate on all threads, or on the GPU."""
    config = get_config()
    if (device or config.device) == "cuda":
        return flops / _FLOPS_A_SECOND["cuda"]
    is_short = flops < _FLOPS_A_SECOND["cpu"]  # and not worth counting the threads for
    return flops / _FLOPS_A_SECOND["cpu"] / (1 if is_short else config.thread_count)


class _Display:
    """A bar on a terminal, and elsewhere lines at doubling intervals."""

    has_warned = False
    _last_line = 0.0
    _bar: Any = None

    def show(self, text: str, share: float | None, seconds: float) -> None:
        choice = get_config().progress
        # Reports from several threads at once would overwrite one another.
        is_wanted = choice or (
            choice is None and threading.current_thread() is threading.main_thread()
        )
        if not is_wanted or sys.stderr is None or (share == 1 and self._bar is None):
            return
        if sys.stderr.isatty():
            self._bar = self._bar or _started_bar()
            (task,) = self._bar.tasks
            task.description, task.total, task.completed = text, share and 1.0, share or 0
            self._bar.refresh()
        elif seconds > max(
            0 if choice else _FIRST_LINE_SECONDS,
            self._last_line + min(self._last_line, _LONGEST_SILENCE_SECONDS),
        ):
            self._last_line = seconds
            log(f"{text} (after {duration(seconds)})")

    def close(self) -> None:
        if self._bar is not None:
            self._bar.stop()


def log(line: str) -> None:
    if get_config().progress is not False and sys.stderr is not None:
        print(f"rkhs_fast: {line}", file=sys.stderr, flush=True)


def duration(seconds: float) -> str:
    for size, unit in (86400, "days"), (3600, "hours"), (60, "minutes"):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{seconds:.0f} s"


def _started_bar() -> Any:
    with importing():
        from rich import console, progress

    bar = progress.Progress(
        progress.BarColumn(20),
        progress.TimeElapsedColumn(),
        progress.TextColumn("{task.description}", markup=False),
        console=console.Console(stderr=True, force_terminal=True),
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
    )
    bar.add_task("")
    bar.start()
    return bar
