"""The engine's speed on Gaussian MMD², with gamma = 1/d on standardised columns."""

import time
from functools import partial

import numpy as np
import pytest

import rkhs_fast as rk
from bench.peers import mmd as peers
from rkhs_fast import kernels

ROWS = 20_000
DTYPES = {"double": np.float64, "single": np.float32}
AGREEMENT = {"double": 1e-10, "single": 1e-5}
HAND_BLOCKED = {
    "pytorch": [partial(peers.pytorch, side=side) for side in (256, 512, 1024, 2048)],
    "jax": [partial(peers.jax, side=side) for side in (250, 500, 1000, 2000)],
}
LIBRARIES = {
    "keops": [peers.keops],
    "scikit-learn": [partial(peers.scikit_learn, side=side) for side in (256, 1024)],
}


def normal_samples(rng, depth, rows=ROWS):
    return rng.normal(size=(rows, depth)), rng.normal(0.1, size=(rows, depth))


def our_mmd2(x, y, precision="double", **settings):
    def run():
        with rk.config_context(precision=precision, **settings):
            return rk.mmd2(x, y, kernel=kernels.Gaussian((x.shape[1] / 2) ** 0.5))

    return run


def tuned(candidates, x, y, precision):
    """Each peer at its best block size, as tried on some rows. Far slower peers drop out."""
    x, y, gamma = x.astype(DTYPES[precision]), y.astype(DTYPES[precision]), 1 / x.shape[1]

    def trial(function):
        times = []
        for _ in range(3):
            started = time.perf_counter()
            function(x[:4000], y[:4000], gamma)
            times.append(time.perf_counter() - started)
        return min(times), function

    best = {name: min(map(trial, each), key=lambda t: t[0]) for name, each in candidates.items()}
    fastest = min(seconds for seconds, _ in best.values())
    return {name: partial(f, x, y, gamma) for name, (t, f) in best.items() if t < 2 * fastest}


@pytest.fixture
def compare(race, report):
    def run(x, y, precision, candidates, target):
        seconds, results = race(our_mmd2(x, y, precision), tuned(candidates, x, y, precision))
        for value in results.values():
            assert value == pytest.approx(results["ours"], abs=AGREEMENT[precision])
        fastest = min(best for name, best in seconds.items() if name != "ours")
        report(
            "times the fastest peer", fastest / seconds["ours"], at_least=target, seconds=seconds
        )

    return run


@pytest.mark.parametrize("depth", [3, 16])
@pytest.mark.parametrize("precision", DTYPES)
def test_against_hand_blocked_sums(precision, depth, compare, rng):
    compare(*normal_samples(rng, depth), precision, HAND_BLOCKED, 2)


@pytest.mark.parametrize(("depth", "target"), [(3, 8), (16, 8), (128, 5)])
@pytest.mark.parametrize("precision", DTYPES)
def test_against_libraries(precision, depth, target, compare, rng):
    compare(*normal_samples(rng, depth), precision, LIBRARIES, target)


def test_on_a_data_set(dataset_name, dataset, compare):
    x = dataset(dataset_name)[0][: 2 * ROWS]
    compare(x[::2].copy(), x[1::2].copy(), "double", HAND_BLOCKED, 2 if x.shape[1] <= 16 else None)


@pytest.mark.parametrize("rows", [100, 1000])
def test_on_small_samples(rows, compare, rng):
    candidates = {"pytorch": HAND_BLOCKED["pytorch"], "scikit-learn": LIBRARIES["scikit-learn"]}
    compare(*normal_samples(rng, 10, rows), "double", candidates, 1)


@pytest.mark.parametrize("depth", [128, 784])
@pytest.mark.parametrize("precision", DTYPES)
def test_against_the_matrix_product_rate(precision, depth, race, report, rng):
    x, y = normal_samples(rng, depth)
    a, b = (z[:4000].astype(DTYPES[precision]) for z in (x, y))
    out = a @ b.T
    products = (2 * ROWS) ** 2 // 2 // out.size  # as many multiplications as one triangle has

    def openblas():
        for _ in range(products):
            np.matmul(a, b.T, out=out)

    seconds, _ = race(our_mmd2(x, y, precision), {"openblas": openblas}, rounds=3, patience=60)
    report(
        "share of OpenBLAS", seconds["openblas"] / seconds["ours"], at_least=0.85, seconds=seconds
    )


@pytest.mark.parametrize("depth", [3, 16])
def test_two_threads_against_one(depth, race, report, rng):
    x, y = normal_samples(rng, depth)
    seconds, results = race(our_mmd2(x, y, threads=2), {"one thread": our_mmd2(x, y, threads=1)})
    assert results["ours"] == results["one thread"]
    report("speed-up", seconds["one thread"] / seconds["ours"], at_least=1.85, seconds=seconds)


KERNELS = {
    "narrow Gaussian": kernels.Gaussian(0.05),
    "Laplacian": kernels.Laplacian(8.0),
    "Matern 0.5": kernels.Matern(3.0, 0.5),
    "Matern 2.5": kernels.Matern(3.0, 2.5),
    "InverseMultiquadric": kernels.InverseMultiquadric(3.0),
    "BSpline": kernels.BSpline(3.0),
    "Sinc": kernels.Sinc(3.0),
    "Energy": kernels.Energy(),
    "Polynomial": kernels.Polynomial(),
    "Linear": kernels.Linear(),
    "Radial Gaussian": kernels.Radial(lambda squared: np.exp(-squared / 2), 3.0),
    "sum of two Gaussians": kernels.Gaussian(1.0) + kernels.Gaussian(3.0),
}


@pytest.mark.parametrize("name", KERNELS)
def test_each_kernel(name, race, report, rng):
    x, y = normal_samples(rng, 8, 5000)
    seconds, _ = race(lambda: rk.mmd2(x, y, kernel=KERNELS[name]), {"Gaussian": our_mmd2(x, y)})
    report("cost in Gaussians", seconds["ours"] / seconds["Gaussian"], seconds=seconds)


@pytest.mark.parametrize(("rows", "target"), [(100, 1), (8000, 2)])
def test_a_stored_matrix(rows, target, race, report, rng):
    from sklearn.metrics.pairwise import rbf_kernel

    x, y = normal_samples(rng, 10, rows)
    seconds, results = race(
        lambda: rk.gram(x, y, kernel=kernels.Gaussian(5**0.5)),
        {"scikit-learn": lambda: rbf_kernel(x, y, gamma=0.1)},
    )
    assert np.abs(results["ours"] - results["scikit-learn"]).max() < 1e-12
    report(
        "times the peer",
        seconds["scikit-learn"] / seconds["ours"],
        at_least=target,
        seconds=seconds,
    )
