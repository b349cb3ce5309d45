"""Holds signals back during a step that must not be left half done."""

from __future__ import annotations

import signal
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

_ALL = sorted(signal.valid_signals())


class Postponed:
    """Inside a `with` block, signals that Python handles wait for `deliver`, or for its end."""

    def __init__(self, numbers: Sequence[int] = _ALL) -> None:
        self._numbers = numbers
        self._usual: dict[int, Any] = {}
        self._arrivals: dict[int, float] = {}

    def __enter__(self) -> Postponed:
        if threading.current_thread() is threading.main_thread():
            for number in self._numbers:
                if callable(signal.getsignal(number)):
                    self._usual[number] = signal.signal(number, self._note)
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._usual.items():
            if signal.getsignal(number) == self._note:  # unless a handler has set another
                signal.signal(number, handler)
        self.deliver()

    @property
    def seconds_waited(self) -> float | None:
        """By the oldest signal, if there is one."""
        return time.monotonic() - min(self._arrivals.values()) if self._arrivals else None

    def deliver(self) -> None:
        for number in list(self._arrivals):
            del self._arrivals[number]
            self._usual[number](number, None)

    def _note(self, number: int, _: object) -> None:
        self._arrivals.setdefault(number, time.monotonic())


@contextmanager
def termination_as_exit() -> Iterator[None]:
    """Where SIGTERM would kill the process, it first unwinds the `with` block, and then does."""
    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or signal.getsignal(signal.SIGTERM) != signal.SIG_DFL:
        yield
        return
    received = False

    def unwind(number: int, _: object) -> None:
        nonlocal received
        received = True
        raise SystemExit(128 + number)

    signal.signal(signal.SIGTERM, unwind)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        if received:
            signal.raise_signal(signal.SIGTERM)
