"""One call's finished tasks, kept in a file. docs/hpc.md specifies its format."""

from __future__ import annotations

import os
import secrets
import time
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from rkhs_fast.runtime.archives import read_archive, write_archive
from rkhs_fast.runtime.jobs import format_1
from rkhs_fast.runtime.jobs.descriptions import JobDescription
from rkhs_fast.runtime.jobs.fingerprints import Fingerprint
from rkhs_fast.runtime.jobs.job import Job, run_in_batches
from rkhs_fast.runtime.progress import log
from rkhs_fast.runtime.signals import Postponed, termination_as_exit

FORMAT, VERSION = "rkhs_fast checkpoint", 2
_SOONEST_SECONDS, _LATEST_SECONDS = 1.0, 60.0
_WORK_AT_RISK = 0.05  # of the time since the call began
_TIME_FOR_SAVING = 0.005


class Checkpoint:
    """Opens the call's file in `folder`, or starts it with a fresh seed."""

    def __init__(self, folder: str | os.PathLike[str], call: str, inputs: dict[str, Any]) -> None:
        fingerprint = _fingerprint_in(Path(folder), call, inputs)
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

    def run(self, job: Job, description: JobDescription) -> NDArray[Any]:
        """Go on with a job from where it stopped."""
        name = self._key_of(job, description)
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

    def _key_of(self, job: Job, description: JobDescription) -> str:
        """Work that was saved in format 1, whose keys have no hyphen, moves to this key."""
        digest = Fingerprint(description.inputs, job.task_count, job.partial_bytes).digest
        key = f"{description.name}-{description.version}-{digest}"
        has_old_keys = key not in self._done and any("-" not in each for each in self._done)
        if has_old_keys and (old := format_1.job_fingerprint(description, job)) in self._done:
            self._done[key], self._results[key] = self._done.pop(old), self._results.pop(old)
        return key

    def _save(self) -> None:
        before = time.monotonic()
        header = {**self._identity, "seed": self.seed, "tasks_done": self._done}
        write_archive(self._path, header, self._results)
        now = time.monotonic()
        pause = max(_WORK_AT_RISK * (now - self._started), (now - before) / _TIME_FOR_SAVING)
        self._due = now + min(max(pause, _SOONEST_SECONDS), _LATEST_SECONDS)


def _fingerprint_in(folder: Path, call: str, inputs: dict[str, Any]) -> str:
    """A call's fingerprint, or the one that it had in format 1 if only that has a file."""
    fingerprint = Fingerprint(call, inputs).digest
    known = {path.stem.rpartition("-")[2] for path in folder.glob(f"{call}-*.npz")}
    if (
        known
        and fingerprint not in known
        and (old := format_1.call_fingerprint(call, inputs)) in known
    ):
        return old
    return fingerprint
