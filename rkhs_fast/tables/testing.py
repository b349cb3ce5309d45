"""What the jobs share: a test's options and seed, its kernel, and a forecast of its time."""

from __future__ import annotations

import secrets
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from rkhs_fast.aliases import Array
from rkhs_fast.data.samples import as_points
from rkhs_fast.distances.bandwidth import MedianHeuristic
from rkhs_fast.kernels import Kernel, Stationary
from rkhs_fast.runtime.config import get_config, using
from rkhs_fast.runtime.progress import duration, log
from rkhs_fast.tables.features.schema import Schema
from rkhs_fast.tables.messages import InputError, counted, listing, option

Scaling = Literal["spread", "none"]

_PAIRS_A_SECOND = 3e10  # on one thread, times the columns and the profile's worth of them
_PROFILE_COLUMNS = 80
_TRIAL_SECONDS, _LONG_SECONDS = 0.3, 10


@dataclass(frozen=True)
class TestOptions:
    __test__ = False  # not a case for pytest to collect, despite the name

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


def fit_kernel(
    kernel: Kernel | None, schema: Schema, pooled: Array
) -> tuple[Kernel | None, Scaling]:
    """Settle the kernel's bandwidth for these features, and say how that scales the columns."""
    if kernel is None:
        return None, "spread"
    if not isinstance(kernel, Stationary):
        return kernel, "none"
    if kernel.bandwidth == "median":
        return MedianHeuristic(as_points(pooled, "the table")[0]).on_scaled_columns(
            kernel
        ), "spread"
    if isinstance(kernel.bandwidth, tuple):
        if len(kernel.bandwidth) != len(schema.features):
            raise InputError(
                f"{option('bandwidth')} has {len(kernel.bandwidth)} numbers, for "
                f"{counted(len(schema.features), 'column')}: {listing(schema.names)}"
            )
        widths = [feature.width for feature in schema.features]
        kernel = replace(kernel, bandwidth=np.repeat(kernel.bandwidth, widths))  # type: ignore[type-var]
    return kernel, "none"


def announce_if_long(trial: Callable[[int], object], rows: int, n_features: int) -> None:
    """Before a job on all pairs of rows. `trial(step)` does the same for every step-th row."""
    guess = (
        rows**2 / 2 * (n_features + _PROFILE_COLUMNS) / _PAIRS_A_SECOND / get_config().thread_count
    )
    if guess < _LONG_SECONDS / 2:
        return
    step = round((guess / _TRIAL_SECONDS) ** 0.5)
    with using(checkpoint=None, progress=False):
        trial(3 * step)  # compiles
        started = time.perf_counter()
        trial(step)
    if (seconds := (time.perf_counter() - started) * step**2) > _LONG_SECONDS:
        log(
            f"The exact test takes about {duration(seconds)} from start to finish. "
            "--rank 256 approximates it in time linear in the rows, at the same level."
        )
