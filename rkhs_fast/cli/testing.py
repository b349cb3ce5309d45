"""What the commands that run a test share."""

from __future__ import annotations

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from rkhs_fast.cli.messages import InputError
from rkhs_fast.kernels import Kernel


@dataclass(frozen=True)
class TestOptions:
    kernel: Kernel | None = None
    alpha: float = 0.05
    resamples: int = 999
    seed: int | None = None
    rank: int | None = None

    @property
    def keywords(self) -> dict[str, Any]:
        return {"n_resamples": self.resamples, "rank": self.rank}


def drawn(seed: int | None) -> int:
    """A seed that is short enough to report, if there is none."""
    return secrets.randbelow(10**9) if seed is None else seed


@contextmanager
def refusals_as_messages() -> Iterator[None]:
    """The library's refusals, a missing device and an unwritable checkpoint, as messages."""
    try:
        yield
    except (ValueError, OverflowError, OSError, RuntimeError) as error:
        raise InputError(str(error)) from None
