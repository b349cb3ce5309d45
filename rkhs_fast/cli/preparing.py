"""The commands that prepare a job: what it will run on, and its compiled code."""

from __future__ import annotations

import platform
from collections.abc import Sequence
from importlib import import_module, metadata
from typing import Any

import numpy as np

import rkhs_fast as rk
from rkhs_fast.cli.printing import print_blocks, print_json
from rkhs_fast.engine import cpu
from rkhs_fast.kernels import Kernel
from rkhs_fast.runtime import machine
from rkhs_fast.runtime.config import get_config, using
from rkhs_fast.runtime.memory import in_units
from rkhs_fast.runtime.progress import Progress
from rkhs_fast.tables.messages import InputError

_DEPTHS = (2, 10, 50)  # one for each way in which the engine computes a distance
_LIBRARIES = ("numba", "numpy", "scipy", "highspy", "scikit-learn", "mpi4py", "numba-cuda")


def print_info(as_json: bool) -> None:
    config = get_config()
    facts: dict[str, Any] = {
        "threads": config.thread_count,
        "cores": len(machine.cores()),
        **cpu.describe(),
        "memory": config.memory_bytes,
        "device": config.device,
        "cuda": _gpu(),
        "versions": {"rkhs-fast": rk.__version__, "python": platform.python_version()}
        | {
            name: found.version
            for name in _LIBRARIES
            for found in metadata.distributions(name=name)
        },
    }
    if as_json:
        print_json(facts)
        return
    lines = {
        "Threads": f"{facts['threads']}, on {facts['cores']} usable cores",
        "Processor": f"{facts['processor']}, vector width {facts['vector_bits']} bits",
        "Memory": f"{in_units(facts['memory'])} for a call",
        "Cache": facts["cache"] or "no folder can be written, so each process compiles",
        "Device": f"{facts['device']} (CUDA: {facts['cuda']})",
        "Versions": ", ".join(map(" ".join, facts["versions"].items())),
    }
    print_blocks(f"{name + ':':11}{text}" for name, text in lines.items())


def _gpu() -> str:
    try:
        return str(import_module("rkhs_fast.engine.cuda").describe())
    except (ImportError, RuntimeError) as error:
        return str(error)


def warm_up(kernels: Sequence[Kernel | None]) -> None:
    """Run every job on a few rows. Two threads compile the parallel driver too."""
    if (folder := cpu.describe()["cache"]) is None:
        raise InputError("no cache folder can be written: set NUMBA_CACHE_DIR to one that can")
    earlier_errors = len(cpu.storage_errors())
    cases = [(kernel, n_features) for kernel in kernels for n_features in _DEPTHS]
    with (
        using(threads=2),
        Progress("Compiling", len(cases) + 1) as progress,
    ):
        for done, (kernel, n_features) in enumerate(cases):
            x, y = np.random.default_rng(0).normal(size=(2, 300, n_features))
            _run_statistics(x, y, kernel)
            progress.update(done + 1)
        _run_solvers(x[:, :2], y[:, :2], kernels)
    if errors := cpu.storage_errors()[earlier_errors:]:
        raise InputError(
            f"cannot store compiled code in {folder}: {errors[0]}. "
            "Set NUMBA_CACHE_DIR to a folder with room"
        )
    print_blocks([f"The compiled code is in {folder}"])


def _run_statistics(x: Any, y: Any, kernel: Kernel | None) -> None:
    rk.mmd2(x, y, kernel=kernel)
    rk.mmd(x, y, kernel=kernel).witness(x)
    rk.gram_operator(x, kernel=kernel) @ np.eye(len(x), 16)
    for other in y, np.where(y[:, 0] > 0, "a", "b"):
        pair = {"kernel_x": kernel, "kernel_y": kernel if other is y else None}
        rk.hsic(x, other, **pair)  # type: ignore[arg-type]
        for rows in 20, None:
            rk.hsic_test(x[:rows], other[:rows], n_resamples=9, **pair)  # type: ignore[arg-type]
    if kernel is None:
        rk.compare(x, y, n_resamples=9).to_dict()
    for rows, rank in (20, None), (None, None), (None, 8):
        rk.mmd_test(x[:rows], y[:rows], kernel=kernel, n_resamples=9, rank=rank)


def _run_solvers(x: Any, y: Any, kernels: Sequence[Kernel | None]) -> None:
    for columns in 1, 2:
        rk.wasserstein(x[:, :columns], y[:, :columns])
        rk.dudley(x[:, :columns], y[:, :columns])
    rk.FourierFeatures().fit_transform(x)
    for kernel in kernels:
        rk.SVC(kernel=kernel or "rbf").fit(x, y[:, 0] > 0).predict(x)
        rk.KernelRidge(kernel=kernel or "rbf").fit(x, y).predict(x)
        rk.KernelKMeans(2, kernel=kernel or "rbf", random_state=0).fit(x)
