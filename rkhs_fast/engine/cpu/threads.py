"""Runs a job's tasks on several threads, and adds up their partial results in task order."""

from __future__ import annotations

import multiprocessing
import os
import threading
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numba
import numpy as np
from numba import prange
from numba.extending import register_jitable
from numpy.typing import NDArray

from rkhs_fast.engine.blocks import Plan, block_of
from rkhs_fast.engine.cpu.native.cache import compile_function, compile_native
from rkhs_fast.engine.cpu.native.pointers import (
    CACHE_LINE,
    WORD,
    Record,
    aligned_empty,
    call,
    call_without_subnormals,
    pointer,
    read,
    take_next,
)
from rkhs_fast.runtime import machine
from rkhs_fast.runtime.config import get_config
from rkhs_fast.runtime.jobs.job import Job
from rkhs_fast.runtime.loading import importing

_CYCLES_WORTH_A_THREAD = 1e5
# Hardware prefetchers follow a tile's stride far past the end of a worker's memory, and would steal
# its neighbour's. On AMD Zen 3, a gap of 8 KB costs a quarter of the speed, and 32 KB is enough.
_GAP_BYTES = 1 << 16
_PATCHES = 3
_PATCH_WORDS = 4
_HEADER_BYTES = _PATCHES * _PATCH_WORDS * WORD
_FORKED_WITHOUT_EXEC = 0x40  # PF_FORKNOEXEC among Linux's process flags

register_jitable(block_of)


class Task(NamedTuple):
    """The argument of a task function: a block of the matrix, and memory to work in."""

    job: int
    row_start: int
    row_stop: int
    column_start: int
    column_stop: int
    scratch: int
    partial: int


class _Batch(NamedTuple):
    """Tasks `first` to `stop`. The first two fields are counters that the workers share."""

    next_task: int
    next_worker: int
    first: int
    stop: int
    function: Any
    job: Any
    rows: int
    columns: int
    symmetric: int
    height: int
    width: int
    scratch: Any
    scratch_bytes: int
    partials: Any
    partial_bytes: int


class _Merge(NamedTuple):
    partials: Any
    tasks: int
    partial_bytes: int
    result: Any


@register_jitable
def open_patch(task: Task, index: int, start: int, runs: int, length: int, stride: int) -> int:
    """Return the address of runs × length zeros, which the task adds its partial sums to.

    Run r is later added to the flat result from start + r·stride on. A task opens its patches
    in order, from 0.
    """
    header = pointer(task.partial, np.int64)
    at = index * _PATCH_WORDS
    header[at], header[at + 1], header[at + 2], header[at + 3] = start, runs, length, stride
    address: int = task.partial + _HEADER_BYTES
    for earlier in range(0, at, _PATCH_WORDS):
        address += header[earlier + 1] * header[earlier + 2] * WORD
    values = pointer(address, np.float64)
    for position in range(runs * length):
        values[position] = 0.0
    return address


class NativeJob(Job):
    """A task function run over a plan. Each task adds up to `partial_size` sums to `result`.

    `fields` is the named tuple that tasks read. `result` may be any view that starts where the
    flat array of sums does. With `length`, its last two axes are tiles and places in them, which
    `total` joins and cuts to that length.
    """

    def __init__(
        self,
        function: Any,
        fields: Any,
        plan: Plan,
        scratch_bytes: int,
        partial_size: int,
        result: NDArray[np.float64],
        length: int | None = None,
    ) -> None:
        self.task_count, self.cost, self.result = plan.task_count, plan.cost, result
        workers = min(self.task_count, int(plan.cost / _CYCLES_WORTH_A_THREAD))
        self.workers = min(get_config().thread_count, workers) if workers > 1 else 1
        self.partial_bytes = _whole_lines(_HEADER_BYTES + partial_size * WORD)
        scratch_bytes = _whole_lines(scratch_bytes) + _GAP_BYTES * (self.workers > 1)
        scratch = aligned_empty((self.workers, scratch_bytes), np.uint8)
        self._shared = (function, Record(fields), *plan[:5], scratch, scratch_bytes)
        self._plan, self._length, self._partials = plan, length, scratch[:0]
        self._source = getattr(fields, "source", None)

    def compute(self, first: int, stop: int) -> NDArray[np.uint8]:
        if len(self._partials) < stop - first:
            del self._partials  # frees the old memory first
            self._partials = aligned_empty((stop - first, self.partial_bytes), np.uint8)
        whole = [range(first, stop)]
        for run in self._source.load(self._plan, first, stop) if self._source else whole:
            partials = self._partials[run.start - first :], self.partial_bytes
            batch = Record(_Batch(run.start, 0, run.start, run.stop, *self._shared, *partials))
            _run_workers(batch.address, self.workers)
        return self._partials[: stop - first]

    def merge(self, partials: NDArray[np.uint8]) -> None:
        if self.result.size:
            record = Record(_Merge(partials, len(partials), self.partial_bytes, self.result))
            _native(_merge).ctypes(record.address)

    def total(self) -> NDArray[np.float64]:
        if self._length is None:
            return self.result
        joined = np.ascontiguousarray(self.result).reshape(*self.result.shape[:-2], -1)
        return joined[..., : self._length]


def _whole_lines(size: int) -> int:
    return -(-size // CACHE_LINE) * CACHE_LINE


@cache
def _native(function: Any) -> Any:
    return compile_native(function, numba.int64)


def _work(address: int) -> None:
    batch = read(_Batch, address)
    scratch = batch.scratch + take_next(address + WORD) * batch.scratch_bytes
    across = (batch.columns + batch.width - 1) // batch.width
    index = take_next(address)
    while index < batch.stop:
        row, column = block_of(index, batch.symmetric, across)
        row, column = row * batch.height, column * batch.width
        row_stop = min(row + batch.height, batch.rows)
        column_stop = min(column + batch.width, batch.columns)
        partial = batch.partials + (index - batch.first) * batch.partial_bytes
        for word in range(_PATCHES * _PATCH_WORDS):
            pointer(partial, np.int64)[word] = 0
        task = Task(batch.job, row, row_stop, column, column_stop, scratch, partial)
        call_without_subnormals(batch.function, task)
        index = take_next(address)


def _merge(address: int) -> None:
    batch = read(_Merge, address)
    for index in range(batch.tasks):
        partial = batch.partials + index * batch.partial_bytes
        header = pointer(partial, np.int64)
        source = partial + _HEADER_BYTES
        for at in range(0, _PATCHES * _PATCH_WORDS, _PATCH_WORDS):
            start, runs, length, stride = header[at], header[at + 1], header[at + 2], header[at + 3]
            for run in range(runs):
                values = pointer(source, np.float64)
                totals = pointer(batch.result + (start + run * stride) * WORD, np.float64)
                for position in range(length):
                    totals[position] += values[position]
                source += length * WORD


def _work_in_parallel(work: int, batch: int, workers: int) -> None:
    for _ in prange(workers):
        call(work, batch)


def _run_workers(batch: int, workers: int) -> None:
    work = _native(_work)
    if workers == 1:
        work.ctypes(batch)
    elif _numba_threads_are_safe() and workers <= numba.config.NUMBA_NUM_THREADS:
        driver = _parallel_driver()
        callers = numba.get_num_threads()
        try:
            numba.set_num_threads(workers)
            driver(work.address, batch, workers)
        finally:
            numba.set_num_threads(callers)
    else:
        _run_on_python_threads(work.ctypes, batch, workers)


def _run_on_python_threads(work: Any, batch: int, workers: int) -> None:
    """ctypes releases the GIL, so these run side by side."""
    running = [threading.Lock() for _ in range(workers - 1)]
    cancelled = False

    def assist(lock: Any) -> None:
        with lock:
            if not cancelled:
                work(batch)

    try:
        with machine.unpinned():
            for lock in running:
                threading.Thread(target=assist, args=(lock,)).start()
        work(batch)
    finally:
        # Even after Ctrl-C, no thread may still be using the batch when its memory is freed.
        cancelled, interrupt = True, None
        while running:
            try:
                with running[-1]:
                    running.pop()
            except BaseException as error:
                interrupt = error
        if interrupt is not None:
            raise interrupt


def _numba_threads_are_safe() -> bool:
    """GNU OpenMP kills a forked child, and Numba's workqueue aborts under two callers.

    An OpenMP library that loads after another has pinned this thread knows only that one core.
    """
    if machine.openmp_pins_threads():
        return False
    if threading.current_thread() is not threading.main_thread() or _is_forked(os.getpid()):
        return False
    _parallel_driver()
    return threading.active_count() == 1 or numba.threading_layer() != "workqueue"


_IMPORTING_PROCESS = os.getpid()


@cache
def _is_forked(process: int) -> bool:
    """Only Linux can tell whether a fork came before this module was imported."""
    try:
        flags = int(Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()[6])
    except OSError:
        flags = 0
    return process != _IMPORTING_PROCESS or bool(flags & _FORKED_WITHOUT_EXEC)


@cache
def _parallel_driver() -> Any:
    # Starting Numba's threads fixes multiprocessing's start method, which is the caller's choice.
    with importing():
        start_method = multiprocessing.get_start_method(allow_none=True)
        numba.get_num_threads()
        multiprocessing.set_start_method(start_method, force=True)
    return compile_function(_work_in_parallel, "void(int64, int64, int64)", parallel=True)
