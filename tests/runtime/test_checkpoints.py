import json
import shutil
import signal
import sys
from array import array
from collections import deque
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import rkhs_fast as rk
from rkhs_fast.engine.cpu.threads import NativeJob
from rkhs_fast.kernels import Gaussian, Radial
from rkhs_fast.runtime.jobs import calls, checkpoints
from rkhs_fast.runtime.jobs import job as tasks
from rkhs_fast.runtime.jobs.fingerprints import Fingerprint
from tests.runtime.saved_calls import CALLS as SAVED_CALLS

X, Y = np.random.default_rng(0).normal(size=(2, 11000, 2))
CALLS = {
    "mmd2": lambda: [rk.mmd2(X, Y)],
    "weighted": lambda: [rk.mmd(X, Y, x_weights=X[:, 0] ** 2).value],
    "mmd_test": lambda: rk.mmd_test(X, Y, rng=1).null_distribution,
    "at a rank": lambda: rk.mmd_test(*np.tile([X, Y], (15, 8)), rank=200, rng=1).null_distribution,
    "hsic": lambda: [rk.hsic(X, Y)],
    "hsic_test": lambda: rk.hsic_test(X, Y, rng=1).null_distribution,
}


class KilledError(Exception):
    pass


def header_of(path):
    return json.loads(np.load(path)["header"].tobytes())


@pytest.fixture
def stop_after_a_save(monkeypatch):
    """Makes batches short, and a call end as soon as it has saved some of its tasks."""
    write = checkpoints.write_archive

    def write_and_stop(path, header, arrays):
        write(path, header, arrays)
        if arrays:
            raise KilledError

    monkeypatch.setattr(checkpoints, "write_archive", write_and_stop)
    monkeypatch.setattr(checkpoints, "_SOONEST_SECONDS", 0)
    monkeypatch.setattr(checkpoints, "_LATEST_SECONDS", 0)
    monkeypatch.setattr(tasks, "_FIRST_BATCH", 2e7)
    return monkeypatch.undo


@pytest.mark.parametrize("name", CALLS)
def test_a_stopped_call_goes_on_to_the_same_bits(name, stop_after_a_save, tmp_path, monkeypatch):
    expected, starts, run = CALLS[name](), [], checkpoints.run_in_batches
    with rk.config_context(checkpoint=tmp_path, threads=1), pytest.raises(KilledError):
        CALLS[name]()
    stop_after_a_save()

    def spy(job, first, after):
        starts.append(first / job.task_count)
        return run(job, first, after)

    monkeypatch.setattr(checkpoints, "run_in_batches", spy)
    with rk.config_context(checkpoint=tmp_path, threads=3):
        assert np.array_equal(CALLS[name](), expected)
        assert 0 < starts[0] < 1
        starts.clear()
        assert np.array_equal(CALLS[name](), expected)
    assert (set(starts), len(list(tmp_path.iterdir()))) == ({1}, 1)


def test_saved_work_is_used_whatever_the_memory(tmp_path):
    x, y = np.tile([X, Y], 10)
    for memory in None, "2MB":
        with rk.config_context(checkpoint=tmp_path, memory=memory):
            rk.mmd_test(x, y)
    (file,) = tmp_path.iterdir()
    assert len(header_of(file)["tasks_done"]) == 1


def test_fingerprints_follow_the_values_in_any_container():
    for wrap in list, deque, partial(array, "d"), partial(np.array, dtype=np.longdouble):
        for count in 3, 300:
            digests = [Fingerprint(wrap([1.0] * count + [last])).digest for last in (0, 0, 2)]
            assert digests[0] == digests[1] != digests[2]


def test_an_unseeded_call_keeps_its_seed_and_other_calls_get_other_files(tmp_path):
    x, y = X[:50], Y[:50]
    with rk.config_context(checkpoint=tmp_path / "new" / "folder"):
        first = rk.mmd_test(x, y).null_distribution
        (file,) = tmp_path.rglob("*.npz")
        others = [
            {"n_resamples": 99},
            {"rng": 1},
            {"kernel": Gaussian(1.0)},
            {"kernel": Gaussian(2.0)},
        ]
        others += [{"kernel": Radial(lambda s, c=c: 1 / (c + s))} for c in (1, 2)]
        for options in others:
            rk.mmd_test(x, y, **options)
        rk.mmd_test(y, x)
        with rk.config_context(precision="single"):
            rk.mmd_test(x, y)
        assert np.array_equal(rk.mmd_test(x.copy(), y=y, rank=None).null_distribution, first)
    assert len(list(file.parent.iterdir())) == 9
    assert np.array_equal(rk.mmd_test(x, y, rng=header_of(file)["seed"]).null_distribution, first)


def test_a_foreign_damaged_or_newer_file_is_refused_and_kept(tmp_path):
    with rk.config_context(checkpoint=tmp_path):
        rk.mmd2([0, 1], [2, 3])
        (file,) = tmp_path.iterdir()
        for change, message in [
            ({"fingerprint": "0"}, "belongs to another call"),
            ({"version": 3}, "format 3.*upgrade"),
            ({"format": "other"}, "is damaged"),
        ]:
            header = json.dumps({**header_of(file), **change}).encode()
            np.savez(file, header=np.frombuffer(header, np.uint8))
            before = file.read_bytes()
            with pytest.raises(ValueError, match=message):
                rk.mmd2([0, 1], [2, 3])
            assert file.read_bytes() == before


def test_a_file_in_format_1_still_resumes(tmp_path, monkeypatch):
    """It holds half of this call's tasks. Never write it again."""
    shutil.copy(next(Path(__file__).parent.glob("format_1/*.npz")), tmp_path)
    x, starts, compute = np.arange(12000) % 97, [], NativeJob.compute
    expected = rk.mmd2(x, x + 9, kernel=Gaussian(8.0))
    monkeypatch.setattr(
        NativeJob, "compute", lambda job, *at: starts.append((job.cost, at[0])) or compute(job, *at)
    )
    with rk.config_context(checkpoint=tmp_path):
        assert rk.mmd2(x, x + 9, kernel=Gaussian(8.0)) == pytest.approx(expected, abs=1e-12)
    assert min(first for cost, first in starts if cost == max(starts)[0]) > 0
    assert len(list(tmp_path.iterdir())) == 1


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
def test_sigterm_saves_and_a_rerun_survives_kill_9(start_python, run_python, tmp_path):
    script = f"""
        import os, numpy as np, rkhs_fast as rk
        from rkhs_fast.runtime.jobs import job as tasks
        from rkhs_fast.runtime.jobs import checkpoints
        tasks._FIRST_BATCH, tasks._BATCH_SECONDS, update = 2e7, 0.01, tasks.Progress.update
        if os.environ["SIGNAL"] == "9":
            checkpoints._SOONEST_SECONDS = checkpoints._LATEST_SECONDS = 0
        def signal_midway(progress, done=None, detail=None):
            total = progress._total or 0
            if done and total > 400 and done > float(os.environ["AT"]) * total:
                os.kill(os.getpid(), int(os.environ["SIGNAL"]))
            update(progress, done, detail)
        tasks.Progress.update = signal_midway
        x, y = np.random.default_rng(0).normal(size=(2, 12000, 2))
        rk.set_config(checkpoint={str(tmp_path)!r})
        print(rk.mmd_test(x, y, kernel=rk.kernels.Gaussian(1.0)).null_distribution.sum())
    """
    done = [0]
    for number, share in (signal.SIGTERM, 0.1), (signal.SIGKILL, 0.6):
        assert start_python(script, SIGNAL=int(number), AT=share).wait(200) == -number
        (file,) = tmp_path.glob("*.npz")
        done.extend(header_of(file)["tasks_done"].values())
    assert done[0] < done[1] < done[2]
    x, y = np.random.default_rng(0).normal(size=(2, 12000, 2))
    expected = rk.mmd_test(x, y, kernel=Gaussian(1.0), rng=header_of(file)["seed"])
    assert float(run_python(script, SIGNAL=0, AT=2)) == expected.null_distribution.sum()


@pytest.mark.parametrize("folder", ["format_1/each_job", "format_2"])
@pytest.mark.parametrize("name", SAVED_CALLS)
def test_every_kind_of_job_finds_its_saved_work(name, folder, tmp_path, monkeypatch):
    """The files hold all the tasks of these calls. Never write them again."""
    monkeypatch.chdir(tmp_path)
    expected, left, run = SAVED_CALLS[name](), [], checkpoints.run_in_batches
    shutil.rmtree("saved", ignore_errors=True)
    shutil.copytree(Path(__file__).parent / folder, "saved")

    def spy(job, first, after):
        left.append(job.task_count - first)
        return run(job, first, after)

    monkeypatch.setattr(checkpoints, "run_in_batches", spy)
    monkeypatch.setattr(calls, "_CYCLES_WORTH_SAVING", 0)
    with rk.config_context(checkpoint="saved"):
        assert SAVED_CALLS[name]() == pytest.approx(expected)
    assert set(left) == {0}
