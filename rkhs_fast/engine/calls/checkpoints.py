"""One call's finished tasks, kept in a file. docs/hpc.md specifies its format."""

from __future__ import annotations

import os
import secrets
import time
from pathlib import Path
from typing import Any

from rkhs_fast.engine.tasks import Job, run_in_batches
from rkhs_fast.runtime.archives import read_archive, write_archive
from rkhs_fast.runtime.progress import log
from rkhs_fast.runtime.signals import Postponed, termination_as_exit

FORMAT, VERSION = "rkhs_fast checkpoint", 1
_SOONEST_SECONDS, _LATEST_SECONDS = 1.0, 60.0
_WORK_AT_RISK = 0.05  # of the time since the call began
_TIME_FOR_SAVING = 0.005


class Checkpoint:
    """Opens the call's file in `folder`, or starts it with a fresh seed."""

    def __init__(self, folder: str | os.PathLike[str], call: str, fingerprint: str) -> None:
        self._path = Path(folder, f"{call}-{fingerprint}.npz")
        self._identity = {"format": FORMAT, "version": VERSION, "fingerprint": fingerprint}
        self._done: dict[str, int] = {}
        self._results: dict[str, Any] = {}
        self._started = time.monotonic()
        self._due = self._started + _SOONEST_SECONDS
        if not self._path.exists():
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self.seed = secrets.randbelow(10**9)
            self._save()
            return
        with read_archive(self._path, FORMAT, VERSION) as (header, arrays):
            owner, self.seed = header["fingerprint"], int(header["seed"])
            self._done = {job: int(count) for job, count in header["tasks_done"].items()}
            self._results = {job: arrays[job] for job in self._done}
        if owner != fingerprint:
            raise ValueError(f"{self._path} belongs to another call: move it away")

    def run(self, job: Job, name: str) -> Any:
        """Go on with a job from where it stopped. `name` is a fingerprint of all that shapes it."""
        saved = done = self._done.get(name, 0)
        if saved:
            job.result[...] = self._results[name]
        if 0 < saved < job.task_count:
            log(f"resuming at {saved / job.task_count:.0%}, from {self._path}")

        def save() -> None:
            nonlocal saved
            if done > saved:
                self._done[name], self._results[name], saved = done, job.result.copy(), done
                self._save()

        def after(count: int) -> None:
            nonlocal done
            done = count
            if signals.seconds_waited is not None or time.monotonic() >= self._due:
                save()
            if signals.seconds_waited is not None:
                log(f"a signal came; {done / job.task_count:.0%} is saved in {self._path}")
            signals.deliver()

        with termination_as_exit(), Postponed() as signals:
            try:
                return run_in_batches(job, done, after)
            finally:
                save()

    def _save(self) -> None:
        before = time.monotonic()
        header = {**self._identity, "seed": self.seed, "tasks_done": self._done}
        write_archive(self._path, header, self._results)
        now = time.monotonic()
        pause = max(_WORK_AT_RISK * (now - self._started), (now - before) / _TIME_FOR_SAVING)
        self._due = now + min(max(pause, _SOONEST_SECONDS), _LATEST_SECONDS)
