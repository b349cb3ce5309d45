"""Characteristic functions, Fourier features, the interval, and the cost of a diagnosis."""

import timeit

import numpy as np
import pytest
from sklearn.kernel_approximation import RBFSampler

import rkhs_fast as rk
from rkhs_fast.kernels import Gaussian, Polynomial, Sinc


def test_memory_at_a_million_rows_and_1000_frequencies(python, report):
    script = """
    import time, numpy as np, rkhs_fast as rk
    rng = np.random.default_rng(0)
    x, frequencies = rng.normal(size=({rows}, 10)), rng.normal(size=(1000, 10))
    rk.spectral.characteristic_function(x[:2000], frequencies)
    started = time.perf_counter()
    rk.spectral.characteristic_function(x, frequencies)
    status = open("/proc/self/status").read()
    print(time.perf_counter() - started, status.split("VmHWM:")[1].split()[0])
    """
    python(script.format(rows=2000))  # compiling has its own peak
    seconds, kilobytes = map(float, python(script.format(rows=1_000_000))[0].split())
    report("MB in all", kilobytes * 1024 / 1e6, at_most=500, seconds={"ours": seconds})


@pytest.mark.parametrize(("rows", "target"), [(100, 1), (20_000, 2)])
def test_characteristic_function_against_numpy(rows, target, race, report, rng):
    x, frequencies = rng.normal(size=(rows, 10)), rng.normal(size=(1000, 10))

    def in_blocks():
        phases = (frequencies @ x[start : start + 200].T for start in range(0, rows, 200))
        return sum(np.cos(each).sum(1) + 1j * np.sin(each).sum(1) for each in phases) / rows

    seconds, results = race(
        lambda: rk.spectral.characteristic_function(x, frequencies), {"numpy": in_blocks}
    )
    assert results["ours"] == pytest.approx(results["numpy"], abs=1e-12)
    report("times the peer", seconds["numpy"] / seconds["ours"], at_least=target, seconds=seconds)


def race_features(x, count, target, race, report):
    options = {"gamma": 1 / x.shape[1], "n_components": count, "random_state": 0}
    with rk.config_context(precision="single" if x.dtype == np.float32 else "double"):
        seconds, _ = race(
            lambda: rk.FourierFeatures(**options).fit_transform(x)[0].copy(),
            {"sklearn": lambda: RBFSampler(**options).fit_transform(x)[0].copy()},
        )
    report("times the peer", seconds["sklearn"] / seconds["ours"], at_least=target, seconds=seconds)


@pytest.mark.parametrize(
    ("rows", "depth", "count", "dtype"),
    [
        (100, 16, 100, "float64"),
        (200_000, 16, 100, "float64"),
        (20_000, 3, 1000, "float64"),
        (20_000, 16, 1000, "float64"),
        (20_000, 128, 1000, "float64"),
        (5000, 784, 1000, "float64"),
        (20_000, 16, 1000, "float32"),
    ],
)
def test_fourier_features(rows, depth, count, dtype, race, report, rng):
    x = rng.normal(size=(rows, depth)).astype(dtype)
    race_features(x, count, 1 if rows == 100 else 2, race, report)


@pytest.mark.parametrize("name", ["magic", "adult"])
def test_fourier_features_on_real_data(name, dataset, race, report):
    race_features(dataset(name)[0][:20_000], 1000, 2, race, report)


def test_the_interval_against_one_statistic(race, report, rng):
    (x, y), kernel = rng.normal(size=(2, 8000, 16)), Gaussian(4.0)
    seconds, _ = race(
        lambda: rk.bounds.mmd2_interval(x, y, kernel=kernel),
        {"mmd2": lambda: rk.mmd2(x, y, kernel=kernel)},
    )
    report("times mmd2's cost", seconds["ours"] / seconds["mmd2"], seconds=seconds)


def test_a_diagnosis_takes_microseconds(report):
    kernels = {"Gaussian": Gaussian(np.ones(784)), "a sum": Sinc(2.0) * Sinc(1.0) + Polynomial()}
    for name, kernel in kernels.items():
        seconds = min(timeit.repeat(lambda kernel=kernel: rk.diagnose(kernel), number=200))
        report(f"microseconds for {name}", seconds / 200 * 1e6, at_most=100)
