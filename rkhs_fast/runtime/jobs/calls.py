"""Where a public call meets the `comm` and `checkpoint` settings, and its jobs follow them."""

from __future__ import annotations

import functools
import inspect
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from typing import Any

from numpy.typing import NDArray

from rkhs_fast.runtime.config import get_config, using
from rkhs_fast.runtime.jobs.checkpoints import Checkpoint
from rkhs_fast.runtime.jobs.descriptions import JobDescription
from rkhs_fast.runtime.jobs.job import Job, run_in_batches
from rkhs_fast.runtime.jobs.ranks import Team, require_connected
from rkhs_fast.runtime.signals import termination_as_exit

_CYCLES_WORTH_SHARING = 2e7
_CYCLES_WORTH_SAVING = 2e8

_team: ContextVar[Team | None] = ContextVar("rkhs_fast_team", default=None)
_checkpoint: ContextVar[Checkpoint | None] = ContextVar("rkhs_fast_checkpoint", default=None)


def run_job(name: str, version: int, make: Callable[..., Job], *inputs: Any) -> NDArray[Any]:
    """Run the job with this `JobDescription`: on all ranks, and from a checkpoint, if set."""
    job, team, checkpoint = make(*inputs), _team.get(), _checkpoint.get()
    if team is None and checkpoint is None:
        return run_in_batches(job)
    description = JobDescription(name, version, make, inputs)
    with _holding(_team, None), _holding(_checkpoint, None):  # jobs inside its tasks stay local
        if team is not None and job.cost > _CYCLES_WORTH_SHARING and job.task_count > 1:
            job = team.shared(description, job)
        if checkpoint is None or job.cost < _CYCLES_WORTH_SAVING:
            return run_in_batches(job)
        return checkpoint.run(job, description)


def collective[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Mark a call that all ranks make together, and whose result they all get."""
    return _on_all_ranks(function, fits=False)


def collective_fit[**P, R](method: Callable[P, R]) -> Callable[P, R]:
    """Mark a collective method that changes its estimator, which every rank then gets."""
    return _on_all_ranks(method, fits=True)


def _on_all_ranks[**P, R](function: Callable[P, R], *, fits: bool) -> Callable[P, R]:
    @functools.wraps(function)
    def call(*arguments: P.args, **keywords: P.kwargs) -> R:
        config = get_config()
        if config.comm is None or threading.current_thread() is not threading.main_thread():
            return function(*arguments, **keywords)
        if config.comm.size == 1:
            require_connected()
            return function(*arguments, **keywords)
        # With a checkpoint, the other ranks must outlive SIGTERM until rank 0 has saved.
        with termination_as_exit() if config.checkpoint else nullcontext():
            inputs, fitted = _inputs(function, arguments, keywords), arguments[0] if fits else None
            team = Team(config.comm, function.__qualname__, inputs, fitted)
            with using(comm=None, threads=config.threads or team.threads):
                if team.rank == 0:
                    with _holding(_team, team):
                        return team.lead(lambda: function(*arguments, **keywords))
                with using(progress=False, checkpoint=None):
                    return team.serve()  # type: ignore[no-any-return]

    return call


def resumable[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Mark a collective call that keeps a checkpoint. An `rng` of None becomes its stored seed.

    The names of the function and of its parameters identify the file, so they must not change.
    """

    @functools.wraps(function)
    def call(*arguments: P.args, **keywords: P.kwargs) -> R:
        if (folder := get_config().checkpoint) is None:
            return function(*arguments, **keywords)
        name, inputs = function.__name__.strip("_"), _inputs(function, arguments, keywords)
        checkpoint = Checkpoint(folder, name, inputs)
        if "rng" in inspect.signature(function).parameters and keywords.get("rng") is None:
            keywords["rng"] = checkpoint.seed
        with using(checkpoint=None), _holding(_checkpoint, checkpoint):
            return function(*arguments, **keywords)

    return collective(call)


def _inputs(function: Callable[..., Any], arguments: Any, keywords: Any) -> dict[str, Any]:
    """Arguments at their default are left out, so that a new option keeps old fingerprints."""
    signature, config = inspect.signature(function), get_config()
    try:
        given = signature.bind(*arguments, **keywords).arguments
    except TypeError:
        given = {"arguments": arguments, **keywords}  # the call itself will say what is wrong
    defaults = {name: parameter.default for name, parameter in signature.parameters.items()}
    return {"precision": config.precision, "device": config.device} | {
        name: value
        for name, value in given.items()
        if not (type(value) is type(defaults.get(name, ...)) and value == defaults.get(name))
    }


@contextmanager
def _holding(variable: ContextVar[Any], value: Any) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)
