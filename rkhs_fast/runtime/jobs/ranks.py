"""One call on many MPI ranks. Rank 0 runs it, and the others compute tasks for it.

All decisions are made in one place, so ranks cannot drift apart, whatever their processors.
Rank 0 broadcasts orders: to set up a job, to compute a share of a batch, or to end the call.
"""

from __future__ import annotations

import io
import pickle
import socket
import time
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rkhs_fast.runtime import machine
from rkhs_fast.runtime.config import get_config, using
from rkhs_fast.runtime.jobs.descriptions import JobDescription
from rkhs_fast.runtime.jobs.fingerprints import Fingerprint
from rkhs_fast.runtime.jobs.job import Job
from rkhs_fast.runtime.jobs.side_effects import SideEffects
from rkhs_fast.runtime.loading import importing
from rkhs_fast.runtime.signals import Postponed

_SPIN_SECONDS, _NAP_SECONDS = 0.002, 0.0002
_LONGEST_SIGNAL_SECONDS = 15
_MOST_BYTES_GATHERED = 1 << 30


def world() -> Any:
    """Start MPI, and return its communicator of all ranks."""
    from mpi4py import MPI

    return MPI.COMM_WORLD


def require_connected() -> None:
    """An MPI library that does not match its launcher makes each rank a job of its own."""
    if (started := machine.ranks_in_job()) > 1 and world().size == 1:
        raise RuntimeError(
            f"the launcher started {started} ranks, but MPI connected none of them, so each would "
            "do the whole job. Start it with the mpiexec of the library that mpi4py uses, or "
            "choose a matching plugin with srun --mpi. On a cluster, uninstall the mpich package"
        )


class Team:
    """The ranks of one call. Every rank constructs it, and all get an error if they disagree.

    Attributes:
        threads: A thread count that leaves room for the other ranks on this node.
    """

    def __init__(self, comm: Any, call: str, inputs: Any, fitted: Any = None) -> None:
        with importing():
            from mpi4py.util import pkl5

        # pkl5 carries messages of over 2 GB, but its gathers send one for each pair of ranks.
        self._comm, self._large = comm, pkl5.Intracomm(comm)
        self.rank, self.size = comm.rank, comm.size
        try:
            fingerprint = Fingerprint(call, inputs)
            self._parts, digest = fingerprint.parts, fingerprint.digest
        except Exception as error:
            self._parts, digest = [], repr(error)  # the call itself will say what is wrong
        host, cores = socket.gethostname(), machine.cores()
        with self._exchange():
            self._meet()
            everyone = self._comm.allgather((call, digest, host, cores))
        for rank, (other_call, other_digest, _, _) in enumerate(everyone):
            if other_digest != everyone[0][1]:
                what = "other data or settings" if other_call == everyone[0][0] else other_call
                raise ValueError(
                    f"rank 0 called {everyone[0][0]}, but rank {rank} differs, with {what}: "
                    "every rank must make the same call on the same data"
                )
        masks = [mask for _, _, name, mask in everyone if name == host]
        share = sum(1 / sum(core in mask for mask in masks) for core in cores)
        self.threads = machine.thread_count(share + 1e-9)
        self._numbers = {_identity(part): number for number, part in enumerate(self._parts)}
        self._effects = SideEffects(self._parts, fitted)

    def lead[R](self, call: Callable[[], R]) -> R:
        """On rank 0: run the call, and send its result or its error to all."""
        message = None
        try:
            message = self._pickled(("result", (result := call(), self._effects.states())))
        except BaseException as error:
            message = self._pickled(("error", (_portable(error), self._effects.states())))
            raise
        finally:
            with self._exchange():
                self._order(message)
        return result

    def serve(self) -> Any:
        """On the other ranks: follow orders, and return the result or raise the error."""
        job: Any = None
        reply: Any
        with self._exchange():
            while (order := self._unpickled(self._order(None)))[0] in ("job", "tasks"):
                started = time.perf_counter()
                try:
                    self._signals.deliver()
                    if order[0] == "job":
                        job = None  # frees the last one first
                        description, settings = self._unpickled(order[1])
                        with using(**settings):
                            job = description.build()
                        reply = job.task_count, job.partial_bytes, job.workers
                    else:
                        with using(**settings):
                            reply = _share_of(job, order[1], self.rank)
                except BaseException as error:
                    reply = _portable(error)
                self._replies(reply, started, order[2])
            kind, (outcome, states) = order
            self._effects.apply(states)
        if kind == "error":
            raise outcome
        return outcome

    def shared(self, description: JobDescription, job: Job) -> Job:
        """On rank 0: have every rank make this job, and return one that runs on all of them."""
        config = get_config()  # the call may have changed these since it began
        message = self._pickled(
            (description, {"precision": config.precision, "device": config.device})
        )
        _, shapes, _ = self._with_replies(("job", message, 0), lambda: None)
        if any(shape[:2] != (job.task_count, job.partial_bytes) for shape in shapes):
            raise RuntimeError("the ranks cut a job differently: run one release on all of them")
        return _SharedJob(job, self, np.array([job.workers, *(shape[2] for shape in shapes)]))

    def compute(self, job: Job, edges: list[int]) -> tuple[list[Any], list[float]]:
        """On rank 0: have rank r compute tasks edges[r] to edges[r + 1], and time each."""
        mine, others, seconds = self._with_replies(
            ("tasks", edges, (edges[-1] - edges[0]) * job.partial_bytes),
            lambda: _share_of(job, edges, 0),
        )
        return [mine, *others], seconds

    def _exchange(self) -> Postponed:
        """A signal's exception in the middle of an exchange would leave other ranks waiting."""
        self._signals = Postponed()
        return self._signals

    def _with_replies(
        self, order: Any, work: Callable[[], Any]
    ) -> tuple[Any, list[Any], list[float]]:
        message = self._pickled(order)
        with self._exchange():
            self._order(message)
            started = time.perf_counter()
            try:
                mine = work()
            finally:
                replies, seconds = zip(*self._replies(None, started, order[2]), strict=True)
        for rank, reply in enumerate(replies):
            if isinstance(reply, BaseException):
                reply.add_note(f"This happened on rank {rank}.")
                raise reply
        return mine, list(replies[1:]), list(seconds)

    def _order(self, message: Any) -> Any:
        self._meet()
        return self._large.bcast(message)

    def _replies(self, reply: Any, started: float, size: int) -> Any:
        seconds = time.perf_counter() - started
        self._meet()
        return (self._comm if size < _MOST_BYTES_GATHERED else self._large).gather((reply, seconds))

    def _meet(self) -> None:
        """Wait for all ranks. MPI's own waiting would spin, on a core that another may need."""
        request, nap_from = self._comm.Ibarrier(), time.perf_counter() + _SPIN_SECONDS
        while not request.Test():
            if time.perf_counter() > nap_from:
                time.sleep(_NAP_SECONDS)
                if (self._signals.seconds_waited or 0) > _LONGEST_SIGNAL_SECONDS:
                    self._signals.deliver()  # another rank may be dead

    def _pickled(self, value: Any) -> NDArray[np.uint8]:
        """What every rank has among its inputs is sent by number."""
        numbers = self._numbers

        class Pickler(pickle.Pickler):
            def persistent_id(self, item: Any) -> int | None:
                return numbers.get(_identity(item))

        Pickler(file := io.BytesIO(), pickle.HIGHEST_PROTOCOL).dump(value)
        return np.frombuffer(file.getbuffer(), np.uint8)

    def _unpickled(self, message: NDArray[np.uint8]) -> Any:
        parts = self._parts

        class Unpickler(pickle.Unpickler):
            def persistent_load(self, number: int) -> Any:
                return parts[number]

        return Unpickler(io.BytesIO(message.data)).load()


class _SharedJob(Job):
    """Deals each batch out in proportion to the speed that each rank has shown."""

    def __init__(self, job: Job, team: Team, workers: NDArray[Any]) -> None:
        self.task_count, self.cost, self.workers = job.task_count, job.cost, int(workers.sum())
        self.partial_bytes, self.result = job.partial_bytes, job.result
        self.is_cost_known = job.is_cost_known
        self._job, self._team, self._shares = job, team, workers / workers.sum()

    def compute(self, first: int, stop: int) -> NDArray[Any]:
        edges = first + np.rint((stop - first) * np.cumsum([0, *self._shares])).astype(int)
        partials, seconds = self._team.compute(self._job, edges.tolist())
        if (counts := np.diff(edges)).all():
            speeds = counts / np.array(seconds)
            self._shares = 0.7 * self._shares + 0.3 * speeds / speeds.sum()
        return np.concatenate([part for part in partials if part is not None])

    def merge(self, partials: NDArray[Any]) -> None:
        self._job.merge(partials)

    def total(self) -> NDArray[Any]:
        return self._job.total()


def _share_of(job: Job, edges: list[int], rank: int) -> Any:
    return job.compute(edges[rank], edges[rank + 1]) if edges[rank] < edges[rank + 1] else None


def _identity(item: Any) -> Hashable:
    """Views of one array that show the same values are the same input."""
    if isinstance(item, np.ndarray):
        return item.ctypes.data, item.shape, item.strides, item.dtype
    return id(item)


def _portable(error: BaseException) -> BaseException:
    try:
        copy: BaseException = pickle.loads(pickle.dumps(error))
    except Exception:
        return RuntimeError(repr(error))
    return copy
