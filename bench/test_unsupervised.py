"""Kernel PCA and k-means, on standardised columns with a Gaussian kernel at gamma = 1/d."""

import numpy as np
import pytest
from sklearn.decomposition import KernelPCA

import rkhs_fast as rk


@pytest.mark.parametrize(
    ("name", "rows", "narrowing", "target"),
    [
        ("casp", 10_000, 1, 3),
        ("casp", 100, 1, 1),
        ("magic", 1000, 1, 2),
        ("letter", 5000, 1, 2),
        ("letter", 5000, 30, 2),
        ("mnist5k", 5000, 1, 2),
    ],
)
def test_pca(name, rows, narrowing, target, dataset, race, report):
    x = dataset(name)[0][:rows]
    options = {"kernel": "rbf", "gamma": narrowing / x.shape[1], "random_state": 0}
    solvers = ["arpack", "randomized"] + ["dense"] * (rows <= 1000)
    peers = {
        solver: lambda solver=solver: KernelPCA(10, eigen_solver=solver, **options).fit(x)
        for solver in solvers
    }
    seconds, models = race(lambda: rk.KernelPCA(10, **options).fit(x), peers)
    exact = models["arpack"].eigenvalues_
    errors = {key: np.abs(model.eigenvalues_ / exact - 1).max() for key, model in models.items()}
    fastest = min(seconds[solver] for solver in solvers if errors[solver] <= 1e-6)
    report("speed-up", fastest / seconds["ours"], at_least=target, seconds=seconds)
    report("eigenvalue error", errors["ours"], at_most=1e-6)


@pytest.mark.parametrize(
    "model",
    ["KernelPCA(10, kernel='rbf')", "KernelKMeans(random_state=0)", "KernelKMeans(rank=128)"],
)
def test_100_000_rows(model, python, report):
    script = f"""
    import time, numpy as np, rkhs_fast as rk
    x = np.random.default_rng(0).normal(size=(100_000, 9)) * np.geomspace(2, 0.2, 9)
    rk.{model}.fit(x[:2000])
    started = time.perf_counter()
    rk.{model}.fit(x)
    print(time.perf_counter() - started)
    print(next(line for line in open("/proc/self/status") if "VmHWM" in line).split()[1])
    """
    seconds, kibibytes = map(float, python(script)[0].split())
    report("MB, whole process", kibibytes * 1024 / 1e6, at_most=1000, seconds={"fit": seconds})


def objective(x, labels):
    """Σ ‖φᵢ − its cluster's mean‖². tslearn's own `inertia_` is another quantity."""
    kernel = rk.kernels.Gaussian((x.shape[1] / 2) ** 0.5)
    parts = (x[labels == label] for label in np.unique(labels))
    return len(x) - sum(
        (rk.gram_operator(p, kernel=kernel) @ np.ones(len(p))).mean() for p in parts
    )


@pytest.mark.parametrize(
    ("name", "rows", "target"), [("casp", 10_000, 3), ("pendigits", 3000, 3), ("casp", 100, 1)]
)
def test_k_means(name, rows, target, dataset, race, report):
    clustering = pytest.importorskip("tslearn.clustering")
    x = dataset(name)[0][:rows]
    gamma, options = {"gamma": 1 / x.shape[1]}, {"kernel": "rbf", "random_state": 0}
    peer = clustering.KernelKMeans(8, kernel_params=gamma, **options)
    seconds, models = race(
        lambda: rk.KernelKMeans(8, **gamma, **options).fit(x),
        {"tslearn": lambda: peer.fit(x[:, :, None])},
        patience=5,
    )
    report("speed-up", seconds["tslearn"] / seconds["ours"], at_least=target, seconds=seconds)
    if peer.labels_ is None:
        pytest.skip("every start of tslearn's emptied a cluster")
    ratio = objective(x, models["ours"].labels_) / objective(x, peer.labels_)
    report("objective over tslearn's", ratio, at_most=1)
