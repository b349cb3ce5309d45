"""Memory, and data that is too large to copy."""

import re
import signal
import sys
import tracemalloc
from contextlib import suppress

import numpy as np
import pytest

import rkhs_fast as rk
from rkhs_fast.data import rows
from rkhs_fast.kernels import BSpline, Energy, Gaussian
from rkhs_fast.runtime import memory
from rkhs_fast.runtime.memory import FIXED_BYTES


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
    for module in rows, memory:
        monkeypatch.setattr(module, "PANEL_VALUES", 5000)
    with rk.config_context(memory="1MB"):
        assert not rows.fits_in_memory(x.size)
        np.testing.assert_equal(everything(), expected)


def test_a_product_over_coordinates_keeps_its_accuracy_in_windows(precision, mapped):
    x = mapped((700, 200), np.float32)
    expected = rk.mmd2(x, x + 1, kernel=BSpline(200.0))
    with rk.config_context(memory="1MB"):
        assert rk.mmd2(x, x + 1, kernel=BSpline(200.0)) == pytest.approx(expected, abs=1e-6)


@pytest.mark.slow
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


@pytest.mark.parametrize("setting", ["lots", 4, -1, float("nan"), "4 PB"])
def test_a_bad_memory_setting_is_refused(setting):
    with pytest.raises(ValueError, match="memory must be"):
        rk.set_config(memory=setting)


SMALL = Gaussian(3.0)
GROWING = {
    "rows": ((400_000, 2), lambda x: rk.mmd_test(x, x)),
    "columns": ((1000, 4000), lambda x: rk.mmd2(x, x)),
    "resamples": ((1000, 3), lambda x: rk.mmd_test(x, x, n_resamples=300_000)),
    "resamples of HSIC": ((3000, 2), lambda x: rk.hsic_test(x, x, n_resamples=300_000)),
    "rank": ((10_000, 20), lambda x: rk.mmd_test(x, x, rank=800)),
    "rank of HSIC": ((10_000, 20), lambda x: rk.hsic_test(x, x, rank=200)),
    "rank of ridge": ((9000, 10), lambda x: rk.KernelRidge(kernel=SMALL, rank=900).fit(x, x[:, 0])),
    "classes": ((3000, 3), lambda x: rk.SVC().fit(x, np.arange(len(x)) % 1000)),
    "clusters": ((4000, 5), lambda x: rk.KernelKMeans(1000).fit(x)),
    "outputs": ((2000, 1000), lambda x: rk.KernelRidge(kernel=SMALL).fit(x[:, :3], x)),
    "components": ((2500, 5), lambda x: rk.KernelPCA(kernel=SMALL).fit(x)),
    "rows to transport": ((40_000, 2), lambda x: rk.wasserstein(x, x + 1)),
    "timestamps": ((1_500_000, 1), lambda x: rk.mmd_test(*[x.view(np.int64)] * 2, rank=20)),
    "rows of a witness": ((1_500_000, 2), lambda x: rk.wasserstein(x[:9], x[9:20]).witness(x)),
    "rows of a fit": ((400_000, 4), lambda x: rk.SVR().fit(x, x[:, 0])),
}


class OutOfTime(BaseException):
    pass


def peak_and_refusal(call, limit):
    """Run a call for at most a second."""

    def stop(*_):
        raise OutOfTime

    usual, refusal = signal.signal(signal.SIGALRM, stop), None
    tracemalloc.start()
    try:
        signal.setitimer(signal.ITIMER_REAL, 1)
        with suppress(OutOfTime), rk.config_context(memory=limit):
            call()
    except MemoryError as error:
        refusal = str(error)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, usual)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    return peak, refusal


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
@pytest.mark.filterwarnings("ignore:The number of unique classes")
@pytest.mark.parametrize("size", GROWING)
def test_memory_bounds_a_call_whichever_size_grows(size, rng):
    """A refusal must come before the limit is passed, and what it asks for must be enough."""
    (shape, call), limit = GROWING[size], 20e6
    x = rng.normal(size=shape)
    rk.SVR().fit([[0], [1]], [0, 1])  # what imports allocate is not working memory
    while limit < 2e9:
        peak, refusal = peak_and_refusal(lambda: call(x), limit)
        assert peak < limit + FIXED_BYTES + 5e6
        if refusal is None:
            return
        number, prefix = re.search(r"needs ([\d.]+) (\w)B", refusal).groups()
        limit = 1.01 * float(number) * {"M": 1e6, "G": 1e9, "T": 1e12}[prefix]
