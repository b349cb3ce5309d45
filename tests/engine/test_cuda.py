"""What is particular to CUDA. test_contract.py holds what it shares with the CPU."""

import re

import numpy as np
import pytest

import rkhs_fast as rk
from rkhs_fast.data.rows import Rows
from rkhs_fast.engine import Gram
from rkhs_fast.runtime import machine
from tests import naive
from tests.catalogue import TOLERANCE, G
from tests.devices import on_cuda, require_the_extra

_ASK_FOR_CUDA = """
    import rkhs_fast as rk
    rk.set_config(device="cuda")
    try:
        rk.mmd2([0, 1], [2, 3])
    except Exception as error:
        print(error)
"""


def test_asking_for_cuda_with_no_gpu_is_an_error(run_python):
    require_the_extra()
    message = run_python(_ASK_FOR_CUDA, NUMBA_ENABLE_CUDASIM=0, CUDA_VISIBLE_DEVICES="")
    assert re.match(r"device='cuda' found no usable GPU: \w+", message)


def test_asking_for_cuda_without_the_extra_is_an_error(run_python):
    hidden = "\n    import sys; sys.modules['numba_cuda'] = None"
    assert "extra 'cuda'" in run_python(hidden + _ASK_FOR_CUDA)


def test_every_kernel_compiles_for_a_gpu(run_python, tmp_path):
    """The simulator checks no types, and shows nothing of registers."""
    require_the_extra()
    run_python(
        f"from tests.engine import compile_all; compile_all.into({str(tmp_path)!r})",
        NUMBA_ENABLE_CUDASIM=0,
    )
    ptx = {file.stem: file.read_text() for file in tmp_path.iterdir()}
    assert not any(re.search(r"\b(atom|red)\.", text) for text in ptx.values())
    for name in "bins single", "bins double", "product single", "subsets single", "shifts double":
        assert ".local" not in ptx[name]
        assert "call" not in re.findall(r"^\s*(\w+)", ptx[name], re.MULTILINE)
    assert ".local" in ptx["repaired bins single"]
    # Vector loads, and double precision only for the running total.
    assert set(re.findall(r"ld\.shared\S+", ptx["bins single"])) == {"ld.shared.v4.f32"}
    assert set(re.findall(r"ld\.shared\S+", ptx["bins double"])) == {"ld.shared.v2.f64"}
    assert not re.search(r"(mul|fma|div)\S*\.f64", ptx["bins single"] + ptx["product single"])


def test_full_blocks_of_threads_give_the_right_product(precision, rng):
    x, vector = rng.normal(size=(83, 1)), rng.random((1, 83))
    with on_cuda(shrunk=False):
        found = Gram.of_kernel(G, x).multiply(vector)[0]
    np.testing.assert_allclose(found, vector @ naive.gaussian(x, x, 0.5**0.5), TOLERANCE[precision])


def test_points_that_are_not_in_memory_reach_the_gpu(rng):
    x, y = rng.normal(size=(4, 2)).astype(np.float32), rng.integers(3, size=(3, 2))
    with on_cuda():
        found = Gram.of_kernel(G, Rows((x, y)), Rows((y,))).store()
    np.testing.assert_allclose(found, naive.gaussian(np.vstack([x, y]), y, 0.5**0.5), atol=1e-12)


def test_a_result_does_not_depend_on_how_tasks_are_shared_out(rng):
    x = rng.normal(size=(19, 2))
    with on_cuda():
        matrix = Gram.of_kernel(G, x)
        first, second = (matrix._device.multiply(x.T) for _ in range(2))
        for task in range(first.task_count):
            second.merge(first.compute(task, task + 1))
        assert second.result.tobytes() == matrix.multiply(x.T).tobytes()


def test_points_that_exceed_the_gpus_memory_are_refused(monkeypatch):
    with on_cuda():
        monkeypatch.setattr("rkhs_fast.engine.cuda.tiles.free_memory", lambda: 1e6)
        with pytest.raises(MemoryError, match=r"MB on the GPU, which has 1 MB free"):
            rk.gram_operator(np.arange(1e5), kernel=G) @ np.ones(100_000)


def test_the_device_describes_itself():
    with on_cuda():
        from rkhs_fast.engine import cuda

        assert re.fullmatch(r"the CUDA simulator|.+, [\d.]+ GB", cuda.describe())


def test_the_launchers_local_rank_comes_before_the_schedulers(monkeypatch):
    monkeypatch.setattr("os.environ", {})
    assert machine.local_rank() == 0
    monkeypatch.setattr("os.environ", {"SLURM_LOCALID": "3"})
    assert machine.local_rank() == 3
    monkeypatch.setattr("os.environ", {"SLURM_LOCALID": "3", "MPI_LOCALRANKID": "0"})
    assert machine.local_rank() == 0


class _OnGpu:
    """Like the arrays of CuPy and PyTorch, it refuses to be copied unasked."""

    __cuda_array_interface__ = None

    def __init__(self, values):
        self._values = np.array(values)

    def __array__(self, *arguments, **keywords):
        raise TypeError("implicit conversion is not allowed")


class _LikeCupy(_OnGpu):
    def get(self):
        return self._values


class _LikeTorch(_OnGpu):
    def detach(self):
        return self

    def cpu(self):
        return self._values


def test_arrays_on_a_gpu_are_accepted():
    found = rk.mmd2(_LikeCupy([0, 1]), _LikeTorch([0, 1, 2]), kernel=G)
    assert found == pytest.approx(-0.4214137058857051, abs=1e-12)


def test_the_drivers_lack_of_memory_is_a_memory_error():
    class DriverError(Exception):
        code = 2

    with on_cuda():
        from rkhs_fast.engine.cuda.runtime import on_gpu

        with pytest.raises(MemoryError, match="GPU ran out of memory"), on_gpu():
            raise DriverError


def test_the_first_batch_is_one_task(monkeypatch, rng):
    with on_cuda():
        from rkhs_fast.engine.cuda.jobs import GpuJob

        compute, batches = GpuJob.compute, []
        monkeypatch.setattr(
            GpuJob, "compute", lambda job, *span: batches.append(span) or compute(job, *span)
        )
        rk.mmd2(*rng.normal(size=(2, 12)), kernel=G)
    assert batches[0] == (0, 1)


def test_an_estimator_gives_the_cpus_answer(rng):
    x, model = rng.normal(size=(12, 2)), rk.SVR(kernel=G, tol=1e-9)
    expected = model.fit(x, x[:, 0]).predict(x)
    with on_cuda():
        assert model.fit(x, x[:, 0]).predict(x) == pytest.approx(expected, abs=1e-7)
