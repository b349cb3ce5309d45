"""Memory, threads, and data that is too large to copy."""

import threading
import tracemalloc

import numpy as np
import pytest
from threadpoolctl import threadpool_info

import rkhs_fast as rk
from rkhs_fast.data import rows
from rkhs_fast.kernels import BSpline, Energy, Gaussian
from rkhs_fast.runtime import machine
from rkhs_fast.runtime.blas import blas_threads


@pytest.fixture
def mapped(tmp_path, rng):
    def make(shape, dtype):
        np.save(
            path := tmp_path / f"{rng.integers(10**9)}.npy",
            (9 * rng.normal(size=shape)).astype(dtype),
        )
        return np.load(path, mmap_mode="r")

    return make


def peak_of(call):
    call()  # compiling allocates too
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("kernel", [None, Energy() + Gaussian()])
def test_rows_read_in_windows_give_the_same_bits(kernel, precision, mapped, monkeypatch):
    x, y = mapped((1201, 40), np.float32), mapped((1201, 40), np.int16)

    def everything():
        tests = [
            rk.mmd_test(x, y, kernel=kernel, rng=0, n_resamples=9, method=method)
            for method in ("auto", "permutation")
        ]
        tests.append(rk.hsic_test(x, y, kernel_x=kernel, rng=0))
        return [
            rk.mmd2(x, y, kernel=kernel),
            rk.hsic(x, y, kernel_y=kernel),
            rk.mmd(x, y, kernel=kernel, x_weights=np.arange(len(x)) % 3).witness(x[:5]),
            rk.gram_operator(x, y, kernel=kernel) @ x[:, :2],
            rk.gram(
                x,
                kernel=kernel,
                out=np.empty((len(x), len(x)), f"f{8 if precision == 'double' else 4}"),
            ),
            *(test.null_distribution for test in tests),
        ]

    expected = everything()
    monkeypatch.setattr(rows, "_PANEL_VALUES", 5000)
    with rk.config_context(memory="1MB"):
        assert not rows.fits_in_memory(x.size)
        np.testing.assert_equal(everything(), expected)


def test_a_product_over_coordinates_keeps_its_accuracy_in_windows(precision, mapped):
    x = mapped((700, 200), np.float32)
    expected = rk.mmd2(x, x + 1, kernel=BSpline(200.0))
    with rk.config_context(memory="1MB"):
        assert rk.mmd2(x, x + 1, kernel=BSpline(200.0)) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    ("shape", "call"),
    [
        ((1_000_000, 10), lambda x: rk.mmd_test(x[::2], x[1::2], rank=64)),
        ((1_000_000, 10), lambda x: rk.hsic_test(x[:, :6], x[:, 6:], rank=16)),
        ((5000, 2000), lambda x: rk.mmd2(x[:2500], x[2500:], kernel=Gaussian(500.0))),
    ],
    ids=["mmd_test", "hsic_test", "mmd2"],
)
def test_a_memory_map_four_times_the_limit_stays_within_it(shape, call, mapped):
    x = mapped(shape, np.float64)
    with rk.config_context(memory=x.nbytes / 4):
        assert peak_of(lambda: call(x)) < x.nbytes / 4


def test_a_bad_cell_deep_in_a_large_array_is_named():
    x = np.zeros((300_000, 2), np.float16)
    x[299_999, 1] = np.inf
    with pytest.raises(ValueError, match="x has inf at row 299999, column 1"):
        rk.mmd2(x, x)


def test_dense_results_that_cannot_fit_are_refused(rng):
    x = rng.normal(size=(200_000, 2))
    model = rk.KernelPCA(2).fit(x[:9])
    with rk.config_context(memory="2MB"):
        with pytest.raises(MemoryError, match=r"the result needs 3\.2 MB"):
            model.transform(x)
        with pytest.raises(MemoryError, match="a product with 2 vectors"):
            rk.gram_operator(x, kernel=Gaussian(1.0)) @ x


def test_a_matrix_that_cannot_fit_is_refused_with_its_size():
    with (
        rk.config_context(memory="1 GiB"),
        pytest.raises(MemoryError, match=r"8 TB.*1.07 GB.*gram_operator"),
    ):
        rk.gram(np.arange(1e6), kernel=Gaussian(1.0))


@pytest.mark.parametrize("memory", ["lots", 4, -1, float("nan"), "4 PB"])
def test_a_bad_memory_setting_is_refused(memory):
    with pytest.raises(ValueError, match="memory must be"):
        rk.set_config(memory=memory)


@pytest.fixture
def node(monkeypatch, tmp_path):
    """A node of 16 cores, with the files of its cgroups."""

    def build(membership, files):
        for name, text in {"membership": membership, **files}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)

    for name in (*machine._THREADS_GRANTED, *machine._RANKS_ON_NODE):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(machine, "cores", lambda process=0: set(range(16)))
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
