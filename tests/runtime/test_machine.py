"""The cores and the memory that a process is granted."""

import os
import sys
import threading

import pytest
from threadpoolctl import threadpool_info

import rkhs_fast as rk
from rkhs_fast.runtime import machine
from rkhs_fast.runtime.blas import blas_threads

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")


@pytest.fixture
def node(monkeypatch, tmp_path):
    """A node of 16 cores, with the files of its cgroups."""

    def build(membership, files):
        for name, text in {"membership": membership, **files}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)

    for name in (*machine._THREADS_GRANTED, *machine._CORES_ON_NODE, *machine._RANKS_ON_NODE):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(machine, "_affinity", lambda process=0: set(range(16)))
    monkeypatch.setattr(machine, "_MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(machine, "_CGROUPS", tmp_path)
    for name in "_core_quota", "_all_memory":
        monkeypatch.setattr(machine, name, getattr(machine, name).__wrapped__)
    return build


@pytest.mark.parametrize(
    ("environment", "threads"),
    [
        ({}, 16),
        ({"OMP_NUM_THREADS": "4,2"}, 4),
        ({"OMP_NUM_THREADS": "", "SLURM_CPUS_PER_TASK": "99"}, 16),
        ({"SLURM_CPUS_PER_TASK": "6", "SLURM_STEP_TASKS_PER_NODE": "2(x8)"}, 6),
        ({"OMPI_COMM_WORLD_LOCAL_SIZE": "5"}, 3),
        ({"MPI_LOCALNRANKS": "64"}, 1),
    ],
)
def test_threads_follow_the_scheduler_and_the_launcher(environment, threads, node, monkeypatch):
    for item in environment.items():
        monkeypatch.setenv(*item)
    assert rk.get_config().thread_count == threads


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        (
            "0::/job/step\n",
            {"job/cpu.max": "250000 100000\n", "job/memory.max": "1000000000\n"}
            | {"job/step/cpu.max": "max 100000\n", "job/step/memory.max": "max\n"},
        ),
        (
            "4:memory:/job\n3:cpu,cpuacct:/\n",
            {
                "cpu,cpuacct/cpu.cfs_quota_us": "300000\n",
                "cpu,cpuacct/cpu.cfs_period_us": "100000\n",
            }
            | {"memory/job/memory.limit_in_bytes": "1000000000\n"},
        ),
    ],
    ids=["version 2", "version 1"],
)
def test_defaults_follow_any_enclosing_cgroup(membership, files, node):
    node(membership, files)
    assert (rk.get_config().thread_count, rk.get_config().memory_bytes) == (3, pytest.approx(7e8))


def test_overlapping_blas_limits_leave_the_callers_setting():
    def counts():
        return [each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"]

    with blas_threads(64):
        pass
    before, first = counts(), blas_threads(1)
    first.__enter__()
    with rk.config_context(threads=1), blas_threads():
        other = threading.Thread(target=first.__exit__, args=(None, None, None))
        other.start()
        other.join()
        assert set(counts()) == {1}
    assert counts() == before


@pytest.mark.parametrize(
    "environment",
    [
        {"SLURM_MEM_PER_NODE": "1000"},
        {"SLURM_MEM_PER_CPU": "250", "SLURM_CPUS_ON_NODE": "4"},
        {"SLURM_MEM_PER_NODE": "2000", "SLURM_STEP_TASKS_PER_NODE": "2"},
    ],
)
def test_memory_follows_the_scheduler(environment, node, monkeypatch):
    for item in environment.items():
        monkeypatch.setenv(*item)
    assert rk.get_config().memory_bytes == pytest.approx(0.7 * 1000 * 2**20)


def test_memory_is_known_without_sysconf(node, monkeypatch):
    monkeypatch.delattr(os, "sysconf", raising=False)
    assert 1e8 < rk.get_config().memory_bytes < 1e15


@linux_only
def test_memory_stays_under_ulimit(run_python):
    script = """
        import resource, rkhs_fast as rk
        resource.setrlimit(resource.RLIMIT_AS, (3 << 30, 3 << 30))
        print(rk.get_config().memory_bytes)
    """
    assert 0 < float(run_python(script, OPENBLAS_NUM_THREADS=1)) < 0.7 * 2**30 * 3


@pytest.mark.slow
@linux_only
@pytest.mark.parametrize("binding", [{"OMP_PLACES": "threads"}, {"OMP_PROC_BIND": "true"}])
def test_openmp_binding_costs_no_core(binding, run_python):
    script = """
        import sklearn.cluster, numpy as np, rkhs_fast as rk
        rk.mmd2(*np.random.default_rng(0).normal(size=(2, 3000, 2)))
        print(rk.get_config().thread_count)
    """
    assert int(run_python(script, **binding)) == rk.get_config().thread_count


def test_torchrun_numbers_its_own_ranks(monkeypatch):
    monkeypatch.setenv("SLURM_LOCALID", "0")
    monkeypatch.setenv("LOCAL_RANK", "3")
    assert machine.local_rank() == 3
