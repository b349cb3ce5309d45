"""MPI ranks, checkpoints, and data larger than `memory`."""

import subprocess
import sys
import time
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

import rkhs_fast as rk
from rkhs_fast.data.rows import Rows
from rkhs_fast.engine.cpu import CpuDevice
from rkhs_fast.kernels import Gaussian
from rkhs_fast.kernels.formula import Formula
from rkhs_fast.kernels.geometry import Frame
from rkhs_fast.runtime.jobs.job import run_in_batches

ON_RANKS = """
import time, numpy as np, rkhs_fast as rk
from mpi4py import MPI
rk.set_config(comm=MPI.COMM_WORLD, threads=1, progress=False)
x, y = np.random.default_rng(0).normal(size=(2, 50_000, 3))
rk.{0}(x[:5000], y[:5000])
started = time.perf_counter()
rk.{0}(x, y)
if MPI.COMM_WORLD.rank == 0:
    print(time.perf_counter() - started)
"""


@pytest.mark.parametrize("function", ["mmd2", "mmd_test"])
def test_two_ranks_against_one(function, report):
    mpiexec, times = Path(sys.executable).with_name("mpiexec"), {1: [], 2: []}
    for ranks in [1, 2] * 2:
        command = [mpiexec, "-n", str(ranks), sys.executable, "-c", ON_RANKS.format(function)]
        times[ranks].append(float(subprocess.check_output(command)))
    seconds = {f"{ranks} ranks": min(each) for ranks, each in times.items()}
    report("times as fast", min(times[1]) / min(times[2]), at_least=1.85, seconds=seconds)


def test_checkpointing_overhead(race, report, rng, tmp_path):
    x, y = rng.normal(size=(2, 50_000, 3))

    def with_a_checkpoint():
        with rk.config_context(checkpoint=tmp_path / str(time.time_ns())):
            return rk.mmd_test(x, y)

    seconds, _ = race(with_a_checkpoint, {"plain": lambda: rk.mmd_test(x, y)})
    report(
        "% more time", 100 * (seconds["ours"] / seconds["plain"] - 1), at_most=2, seconds=seconds
    )


def test_kills_at_random_moments(report, rng, tmp_path):
    """Each run is killed once, and is finished with another number of threads."""
    script = """if True:
        import sys, numpy as np, rkhs_fast as rk
        rk.set_config(checkpoint=sys.argv[1], threads=int(sys.argv[2]))
        x, y = np.random.default_rng(0).normal(size=(2, 25_000, 3))
        print(rk.mmd_test(x, y, rng=0).null_distribution.tobytes().hex())
    """

    def command(folder, threads):
        return [sys.executable, "-c", script, tmp_path / folder, str(threads)]

    started = time.perf_counter()
    expected, same = subprocess.check_output(command("whole", 1)), 0
    for run, moment in enumerate(rng.uniform(0.2, 1, 20) * (time.perf_counter() - started)):
        with subprocess.Popen(command(str(run), 1), stdout=subprocess.DEVNULL) as process:
            time.sleep(moment)
            process.kill()
        same += subprocess.check_output(command(str(run), 2)) == expected
    report("identical results of 20", same, at_least=20)
    assert same == 20


def peak_megabytes(call):
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def test_a_memory_map_four_times_the_limit(report, rng, tmp_path):
    np.save(tmp_path / "x.npy", rng.normal(size=(2, 1_000_000, 10)))
    x, y = np.load(tmp_path / "x.npy", mmap_mode="r")
    rk.mmd_test(x[:9000], y[:9000], rank=256)
    with rk.config_context(memory="40MB"):
        report("MB allocated", peak_megabytes(lambda: rk.mmd_test(x, y, rank=256)), at_most=40)


def test_merge_state_at_ten_million_rows_a_side(report):
    """The last batches of a test's job, on rows that take no memory."""
    rows = Rows((np.broadcast_to(np.ones(3), (20_000_000, 3)),))
    formula = Formula(Gaussian(1.0).expression(Frame(())))

    def start(count):
        device = CpuDevice(formula, rows, None, np.dtype(float), exact_zeros=False)
        job = device.upper_bin_sums(np.linspace(0, len(rows), 129).astype(int), False)
        run_in_batches(job, job.task_count - count)

    start(1)
    report("MB allocated", peak_megabytes(lambda: start(200)), at_most=50)


def test_rows_read_in_windows(race, report, rng):
    x, y = rng.normal(size=(2, 20_000, 100)).astype(np.float32)

    def in_windows():
        with rk.config_context(memory="32MB"):
            return rk.mmd2(x, y)

    seconds, results = race(in_windows, {"in memory": lambda: rk.mmd2(x, y)}, rounds=2)
    assert results["ours"] == results["in memory"]
    report("times the time in memory", seconds["ours"] / seconds["in memory"], seconds=seconds)
