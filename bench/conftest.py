"""Races against peers, and the table of figures beside their targets."""

import operator
import os
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

import rkhs_fast as rk

PEAK_MEMORY = """
    def megabytes(field):
        line = next(line for line in open("/proc/self/status") if line.startswith(field))
        return int(line.split()[1]) * 1024 / 1e6
"""
_SETTLE_SECONDS = 0.2  # lets the last contender's threads stop spinning
_figures = []


def pytest_addoption(parser):
    parser.addoption("--data", type=Path, help="folder of .npz files that hold X and y")
    parser.addoption("--rounds", type=int, default=5, help="timed runs of each contender")


@pytest.fixture(autouse=True)
def equal_threads():
    """Every library uses all the cores of the process: choose them with `taskset`."""
    with threadpool_limits(rk.get_config().thread_count), rk.config_context(progress=False):
        yield


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def dataset(request, rng):
    """Load a set from --data by name: shuffled rows, standardised columns."""

    def load(name):
        folder = request.config.getoption("--data")
        if folder is None or not (folder / f"{name}.npz").exists():
            pytest.skip(f"needs {name}.npz in --data")
        with np.load(folder / f"{name}.npz") as file:
            x, y = file["X"], file["y"]
        order, deviation = rng.permutation(len(x)), x.std(0)
        return (x[order] - x.mean(0)) / np.where(deviation > 0, deviation, 1), y[order]

    return load


def pytest_generate_tests(metafunc):
    if "dataset_name" in metafunc.fixturenames:
        folder = metafunc.config.getoption("--data")
        names = sorted(file.stem for file in folder.glob("*.npz")) if folder else []
        metafunc.parametrize("dataset_name", names)


@pytest.fixture
def race(benchmark, request):
    """Time `ours` and each peer in turn, round after round, so that noise hits them alike.

    Returns the best seconds and the last result of each, with ours under "ours". A peer that
    takes over `patience` seconds in all sits out the remaining rounds.
    """

    def run(ours, peers, *, rounds=None, patience=20):
        seconds, results = {name: [] for name in ["ours", *peers]}, {}

        def timed(name, function):
            # A very short call is repeated, so that it is also seen with warm caches.
            for _ in range(50):
                started = time.perf_counter()
                results[name] = function()
                seconds[name].append(time.perf_counter() - started)
                if seconds[name][-1] > 0.01:
                    break

        def run_peers():
            for name, peer in peers.items():
                if sum(seconds[name]) < patience:
                    timed(name, peer)
                    time.sleep(_SETTLE_SECONDS)

        rounds = rounds or request.config.getoption("--rounds")
        benchmark.pedantic(lambda: timed("ours", ours), setup=run_peers, rounds=rounds)
        best = {name: min(times) for name, times in seconds.items()}
        benchmark.extra_info.update(best)
        return best, results

    return run


@pytest.fixture
def report(request):
    """Record a figure for the closing table. A missed target is shown there, and fails nothing."""

    def record(what, value, *, at_least=None, at_most=None, seconds=None):
        target = ""
        for bound, holds, sign in (at_least, operator.ge, "≥"), (at_most, operator.le, "≤"):
            if bound is not None:
                target = f"{sign} {bound:g} {'met' if holds(value, bound) else 'MISSED'}"
        times = ", ".join(f"{name} {best:.3g} s" for name, best in (seconds or {}).items())
        _figures.append(
            (request.node.name.removeprefix("test_"), what, f"{value:.3g}", target, times)
        )

    return record


@pytest.fixture
def python():
    """Run a script in a new interpreter. Returns its output and its wall time."""

    def run(script, **environment):
        started = time.perf_counter()
        output = subprocess.check_output(
            [sys.executable, "-c", textwrap.dedent(script)],
            env={**os.environ, **environment},
            text=True,
        )
        return output, time.perf_counter() - started

    return run


def pytest_terminal_summary(terminalreporter):
    if _figures:
        terminalreporter.section("figures and targets")
        widths = [max(map(len, column)) for column in zip(*_figures, strict=True)]
        for row in _figures:
            terminalreporter.write_line("  ".join(map(str.ljust, row, widths)).rstrip())
