"""Real MPI jobs on this host."""

import json
import os
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

MPIEXEC = shutil.which("mpiexec", path=Path(sys.executable).parent)
pytestmark = pytest.mark.skipif(MPIEXEC is None, reason="needs the mpich package")

PRELUDE = """
import hashlib, json, sys, numpy as np, rkhs_fast as rk
from mpi4py import MPI
comm = MPI.COMM_WORLD
rk.set_config(comm=comm)
x, y = np.random.default_rng(0).normal(size=(2, 5001, 5))
def bits(*values):
    return hashlib.sha256(b"".join(np.array(value).tobytes() for value in values)).hexdigest()
def report(value):
    everyone = comm.gather(value)
    if comm.rank == 0:
        print(json.dumps(everyone))
"""


def mpiexec(ranks, *arguments):
    command = [MPIEXEC, "-launcher", "fork", "-n", str(ranks), sys.executable, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=200, env=os.environ)


def run(ranks, script):
    done = mpiexec(ranks, "-c", PRELUDE + textwrap.dedent(script))
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


EVERYTHING = """
    from rkhs_fast.engine.cpu.threads import NativeJob
    computed, compute = [], NativeJob.compute
    NativeJob.compute = lambda job, *tasks: computed.append(1) or compute(job, *tasks)
    cauchy, rng, found = rk.kernels.Radial(lambda s: 1 / (1 + s)), np.random.default_rng(1), {}
    calls = {
        "mmd2": lambda: [rk.mmd2(x, y)],
        "witness": lambda: [rk.mmd(x, y, kernel=cauchy, x_weights=x[:, 0] ** 2).witness(x[:9])],
        "mmd_test": lambda: [rk.mmd_test(x, y, rng=rng).null_distribution, rng.random()],
        "mmd_test at a rank": lambda: [rk.mmd_test(*np.tile([x, y], (99, 1)), rank=9, rng=0).mmd2],
        "compare": lambda: [c.pvalue for c in rk.compare(*np.tile([x, y], (9, 1)), rng=0).columns],
        "hsic": lambda: [rk.hsic(x, y, kernel_y=cauchy)],
        "hsic_test": lambda: [rk.hsic_test(x, y, rng=rng).null_distribution],
        "product": lambda: [rk.gram_operator(x, y, kernel=None) @ y],
        "ridge": lambda: [rk.KernelRidge(kernel="rbf", solver="cg").fit(x, y[:, 0]).predict(y)],
        "pca": lambda: [rk.KernelPCA(3, kernel="rbf").fit(x).transform(y)],
    }
    for name, call in calls.items():
        computed.clear()
        found[name] = bits(*call()), bool(computed)
    report(found)
"""


@pytest.fixture(scope="module")
def alone():
    return run(1, EVERYTHING)[0]


@pytest.mark.slow
@pytest.mark.parametrize("ranks", [2, 3])
def test_every_rank_works_and_gets_the_bits_of_one_process(ranks, alone):
    assert run(ranks, EVERYTHING) == [alone] * ranks


def test_ranks_agree_on_a_seed_and_on_errors_and_can_go_on():
    first, second = run(
        2,
        """
        from rkhs_fast.engine.cpu.threads import NativeJob
        def outcome(call):
            try:
                return call()
            except Exception as error:
                return f"{type(error).__name__}: {error}"
        def fail_on(rank):
            compute = NativeJob.compute
            if comm.rank == rank:
                NativeJob.compute = lambda job, *at: 1 / 0 if job.cost > 2e7 else compute(job, *at)
            try:
                return rk.mmd2(x, y)
            finally:
                NativeJob.compute = compute
        report(list(map(outcome, [
            lambda: bits(rk.mmd_test(x, y).null_distribution),
            lambda: rk.mmd2(x + comm.rank * 1e-15, y),
            lambda: (rk.hsic if comm.rank else rk.mmd2)(x, y),
            lambda: rk.mmd2(x, y * np.nan),
            lambda: fail_on(0),
            lambda: fail_on(1),
            lambda: rk.mmd2(x, y),
        ])))
        """,
    )
    assert first == second
    unseeded, *errors, afterwards = first
    expected = ["rank 1 differs", "with hsic", "y has NaN", "ZeroDivision", "ZeroDivision"]
    assert all(text in found for text, found in zip(expected, errors, strict=True))
    assert (len(bytes.fromhex(unseeded)), type(afterwards)) == (32, float)


def test_an_error_between_calls_ends_the_whole_job():
    done = mpiexec(2, "-c", PRELUDE + "rk.mmd2(x, y); 1 / (1 - comm.rank); rk.mmd2(x, y)")
    assert done.returncode != 0
    assert "ZeroDivisionError" in done.stderr


def test_ranks_that_mpi_did_not_connect_say_so(start_python):
    process = start_python(PRELUDE + "rk.mmd2(x, y)", SLURM_STEP_NUM_TASKS=4)
    assert "started 4 ranks, but MPI connected none" in process.communicate(timeout=100)[1]


@pytest.mark.slow
def test_generators_and_estimators_stay_in_step():
    first, second = run(
        2,
        """
        np.random.seed(0)
        x = x[:50]
        streams = [np.random.RandomState(0), np.random.default_rng(0), np.random.PCG64(0)]
        models = [rk.KernelKMeans(3, random_state=seed) for seed in (streams[0], None)]
        found = [bits(model.fit(x).predict(x)) for model in models]
        rk.FourierFeatures(random_state=streams[1]).fit(x)
        found += [rk.mmd_test(x, x + 0.1, rng=streams[2]).statistic for _ in range(2)]
        found += [np.random.random(), streams[0].random(), streams[1].random()]
        model = rk.SVC()
        try:
            model.fit(x, np.zeros(50))
        except ValueError:
            found.append(model.fit(x, x[:, 0] > 0).score(x, x[:, 0] > 0))
        np.random.seed(comm.rank)
        rk.KernelKMeans(3).fit(x)
        report([found, np.random.random()])
        """,
    )
    assert (first[0], len(first[0])) == (second[0], 8)
    assert first[1] != second[1]


@pytest.mark.slow
def test_a_signal_while_a_rank_waits_ends_the_call_on_all():
    outcomes = run(
        2,
        """
        import signal, time
        from rkhs_fast.distances.bandwidth import MedianHeuristic
        rk.mmd2(x, y)
        resolve = MedianHeuristic.resolve
        MedianHeuristic.resolve = lambda *arguments: time.sleep(1) or resolve(*arguments)
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        signal.setitimer(signal.ITIMER_REAL, 0.5 * comm.rank)
        try:
            rk.mmd2(x, y)
        except KeyboardInterrupt:
            report("stopped")
        """,
    )
    assert outcomes == ["stopped"] * 2


@pytest.mark.slow
def test_the_command_prints_once(tmp_path, rng):
    files = [tmp_path / "a.csv", tmp_path / "b.csv"]
    for file in files:
        file.write_text("a,b\n" + "\n".join(f"{a},{b}" for a, b in rng.normal(size=(3000, 2))))
    command = ["-m", "rkhs_fast", "compare", "--seed", "1", "--json", files[0]]
    shared, single = mpiexec(2, *command, files[1], "--mpi"), mpiexec(1, *command, files[1])
    assert (shared.returncode, json.loads(shared.stdout)) == (0, json.loads(single.stdout))
    failed = mpiexec(2, *command, tmp_path / "absent.csv", "--mpi")
    assert (failed.returncode, failed.stderr.count("absent.csv")) == (1, 1)
