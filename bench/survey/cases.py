"""The jobs. Each takes the rows, and returns our call and its peers' by name."""

import subprocess
import sys
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import NamedTuple

import numpy as np

import rkhs_fast as rk
from bench.peers import mmd, others
from rkhs_fast import kernels

DEPTH = 8
GAMMA = 1 / DEPTH
KERNEL = kernels.Gaussian((0.5 / GAMMA) ** 0.5)


class Case(NamedTuple):
    """A peer's time is taken to grow as the rows to the power `growth`, to skip hopeless runs."""

    table: str
    make: Callable
    sizes: dict
    growth: float = 2


CASES = {}


def rows(count, depth=DEPTH, seed=0):
    """Standardised, correlated, heavy-tailed clusters, unlike the data that tuning used."""
    shape, rng = np.random.default_rng(depth), np.random.default_rng(seed)
    centres, mixing = 1.5 * shape.normal(size=(5, depth)), shape.normal(size=(depth, depth))
    x = (
        centres[rng.integers(5, size=count)]
        + rng.standard_t(5, (count, depth)) @ mixing / depth**0.5
    )
    return (x - x.mean(0)) / x.std(0)


def target(x):
    noise = np.random.default_rng(1).normal(size=len(x))
    return np.sin(2 * x[:, 0]) + x[:, 1] * x[:, 2] + 0.3 * noise


def job(name, usual, growth=2, table="jobs"):
    def register(make):
        sizes = {"100 rows": 100, "usual": usual, "ten times": 10 * usual}
        CASES[name] = Case(table, make, sizes, growth)
        return make

    return register


def pair(n):
    return rows(n), rows(n, seed=1)


def blocked(x, y):
    return {"PyTorch": lambda: mmd.pytorch(x, y, GAMMA), "JAX": lambda: mmd.jax(x, y, GAMMA)}


@job("gram", 1500)
def _(n):
    from sklearn.metrics.pairwise import rbf_kernel

    x = rows(n)
    peers = {"scikit-learn": lambda: rbf_kernel(x), "PyTorch": lambda: others.dense(x, x, GAMMA)}
    return lambda: rk.gram(x, kernel=KERNEL), peers


@job("gram_operator, 4 vectors", 5000)
def _(n):
    x, vectors = rows(n), rows(n, 4)
    peer = {"PyTorch": lambda: others.product(x, x, vectors, GAMMA)}
    return lambda: rk.gram_operator(x, kernel=KERNEL) @ vectors, peer


@job("resolve_kernel", 5000, growth=0)
def _(n):
    from scipy.spatial.distance import pdist

    x = rows(n)
    peer = {"SciPy, 1000 rows": lambda: np.median(pdist(x[:: -(-n // 1000)]))}
    return lambda: rk.resolve_kernel(kernels.Gaussian(), x), peer


@job("mmd2", 5000)
def _(n):
    x, y = pair(n)
    return lambda: rk.mmd2(x, y, kernel=KERNEL), blocked(x, y)


@job("mmd2, energy kernel on the line", 100_000, growth=1)
def _(n):
    from scipy.stats import energy_distance

    x, y = (side[:, 0].copy() for side in pair(n))
    return lambda: rk.mmd2(x, y, kernel=kernels.Energy()), {"SciPy": lambda: energy_distance(x, y)}


@job("mmd, weighted, and its witness", 3000)
def _(n):
    (x, y), weights = pair(n), np.linspace(1, 2, n)
    pooled, signed = np.vstack([x, y]), np.r_[weights, -weights][:, None]
    return lambda: rk.mmd(x, y, kernel=KERNEL, x_weights=weights).witness(x), {
        "PyTorch": lambda: [others.product(z, pooled, signed, GAMMA) for z in (pooled, x)]
    }


@job("mmd_test", 3000, growth=2.5)
def _(n):
    x, y = pair(n)
    peer = {"PyTorch, dense": lambda: mmd.dense_permutation_test(x, y, GAMMA)}
    return lambda: rk.mmd_test(x, y, kernel=KERNEL), peer


@job("mmd_test, rank 256", 50_000)
def _(n):
    x, y = pair(n)
    peer = {"Nystroem": lambda: others.mmd_test_on_features(x, y, GAMMA, 256)}
    return lambda: rk.mmd_test(x, y, kernel=KERNEL, rank=256), peer


@job("hsic", 5000, growth=3)
def _(n):
    (x, y), both = pair(n), {"kernel_x": KERNEL, "kernel_y": KERNEL}
    return lambda: rk.hsic(x, y, **both), {"PyTorch, dense": lambda: others.hsic(x, y, GAMMA)}


@job("hsic_test", 3000)
def _(n):
    x, y = pair(n)
    peer = {"hyppo": lambda: import_module("hyppo.independence").Hsic().test(x, y)}
    return lambda: rk.hsic_test(x, y), peer


@job("hsic_test, rank 32", 20_000, growth=1)
def _(n):
    x, y = pair(n)
    peer = {"Nystroem": lambda: others.hsic_test_on_features(x, y, GAMMA, 32)}
    return lambda: rk.hsic_test(x, y, rank=32), peer


for metric, peer in ("wasserstein", "POT"), ("dudley", "POT's Wasserstein"):

    @job(metric, 2000, growth=2.5)
    def _(n, metric=metric, peer=peer):
        x, y = pair(n)
        return lambda: getattr(rk, metric)(x, y), {peer: lambda: others.transport(x, y)}


@job("total_variation", 50_000, growth=1)
def _(n):
    x, y = (side.round() for side in pair(n))
    return lambda: rk.total_variation(x, y), {"NumPy": lambda: others.total_variation(x, y)}


@job("bounds.total_variation", 4000)
def _(n):
    x, y = pair(n)
    return lambda: rk.bounds.total_variation(x, y, kernel=KERNEL), blocked(x, y)


@job("bounds.mmd2_interval", 3000)
def _(n):
    x, y = pair(n)
    pooled, sides = np.vstack([x, y]), np.repeat(np.eye(2), n, axis=0)
    peer = {"PyTorch": lambda: others.product(pooled, pooled, sides, GAMMA)}
    return lambda: rk.bounds.mmd2_interval(x, y, kernel=KERNEL), peer


@job("spectral.characteristic_function", 20_000, growth=1)
def _(n):
    x, frequencies = rows(n), rows(1000, seed=2)
    peer = {"PyTorch": lambda: others.characteristic_function(x, frequencies)}
    return lambda: rk.spectral.characteristic_function(x, frequencies), peer


@job("spectral.mmd2_by_frequency", 10_000, growth=1)
def _(n):
    (x, y), frequencies = pair(n), rows(1000, seed=2)
    peer = {"PyTorch": lambda: [others.characteristic_function(z, frequencies) for z in (x, y)]}
    return lambda: rk.spectral.mmd2_by_frequency(x, y, frequencies, kernel=KERNEL), peer


def estimator(name, usual, options, peers, method="fit", growth=2, labels=False):
    """`peers` maps a name to a module that has the same class, or to a class."""

    @job(f"{name}.{method}", usual, growth, "estimators")
    def _(n):
        x = rows(n)
        y = target(x) > 0 if labels else target(x)
        kinds = {
            peer: getattr(import_module(module), module_name)
            for peer, place in {"ours": f"rkhs_fast:{name}", **peers}.items()
            for module, _, module_name in [place.partition(":")]
        }
        if method.startswith("fit"):
            calls = {
                k: partial(getattr(kind(**options), method), x, y) for k, kind in kinds.items()
            }
        else:
            fitted = {k: kind(**options).fit(x[:3000], y[:3000]) for k, kind in kinds.items()}
            calls = {k: partial(getattr(model, method), x) for k, model in fitted.items()}
        return calls.pop("ours"), calls


RBF = {"kernel": "rbf", "gamma": GAMMA}
for step, growth in ("fit", 2), ("predict", 1):
    for name in "SVC", "SVR":
        peers = {"scikit-learn": f"sklearn.svm:{name}", "intelex": f"sklearnex.svm:{name}"}
        estimator(name, 5000, RBF, peers, step, growth, labels=name == "SVC")
    ridge = {"scikit-learn": "sklearn.kernel_ridge:KernelRidge"}
    estimator("KernelRidge", 4000, RBF, ridge, step, 3 if step == "fit" else 1)
for step, growth in ("fit", 3), ("transform", 1):
    pca = {"scikit-learn": "sklearn.decomposition:KernelPCA"}
    estimator("KernelPCA", 4000, {"n_components": 5, **RBF}, pca, step, growth)
sampler = {"scikit-learn": "sklearn.kernel_approximation:RBFSampler"}
estimator(
    "FourierFeatures", 10_000, {"n_components": 500, "gamma": GAMMA}, sampler, "fit_transform", 1
)


@job("KernelRidgeCV.fit", 500, growth=3, table="estimators")
def _(n):
    x, alphas = rows(n), np.logspace(-3, 1, 9)
    peer = {"LAPACK's eigh": lambda: others.leave_one_out(x, target(x), GAMMA, alphas)}
    return lambda: rk.KernelRidgeCV(alphas, **RBF).fit(x, target(x)), peer


@job("KernelKMeans.fit", 2000, table="estimators")
def _(n):
    x, clustering = rows(n), import_module("tslearn.clustering")
    peer = clustering.KernelKMeans(5, kernel="rbf", kernel_params={"gamma": GAMMA}, random_state=0)
    ours = rk.KernelKMeans(5, random_state=0, **RBF)
    return lambda: ours.fit(x), {"tslearn": lambda: peer.fit(x[:, :, None])}


@job("HSICSelector.fit, 50 columns", 2000, growth=1, table="estimators")
def _(n):
    x = rows(n, 50)
    peer = {"pyHSICLasso": lambda: others.hsic_lasso(x, target(x), 5)}
    return lambda: rk.HSICSelector(5).fit(x, target(x)), peer


@job("KernelICA.fit, 4 sources", 5000, growth=1, table="estimators")
def _(n):
    from sklearn.decomposition import FastICA

    x = np.random.default_rng(0).laplace(size=(n, 4)) @ rows(9, 4)[:4]
    peer = {"FastICA, a cheaper method": lambda: FastICA(random_state=0).fit(x)}
    return lambda: rk.KernelICA(random_state=0).fit(x), peer


for name in "LipschitzRegressor", "LipschitzClassifier":

    @job(f"{name}.fit", 400, growth=3, table="estimators")
    def _(n, name=name):
        x = rows(n)
        y = target(x) if name.endswith("Regressor") else np.sign(target(x))
        peer = {"the whole LP": lambda: others.lipschitz_program(x, y, 0.05)}
        return lambda: getattr(rk, name)(0.05).fit(x, y), peer


def kernel_case(name, depth, factor=1.0):
    """About the same work at each depth. The bandwidth is `factor` times a usual one."""
    by_column = name in ("BSpline", "Sinc", "Laplacian")
    x = rows({1: 6000, 16: 4000 // (1 + by_column), 784: 500 if by_column else 3000}[depth], depth)
    bandwidth, kind = (
        factor * (depth if name == "Laplacian" else depth**0.5),
        getattr(kernels, name),
    )
    kernel = kind(bandwidth) if issubclass(kind, kernels.Stationary) and name != "Radial" else None
    if name == "Radial":
        kernel = kind(lambda squared: 1 / (1 + squared), bandwidth)
    half, peer = len(x) // 2, {"PyTorch": lambda: others.kernel_sum(name, x, bandwidth)}
    if name == "Linear":
        peer = {"NumPy": lambda: [(z.mean(0), z.var(0)) for z in (x[:half], x[half:])]}
    return lambda: rk.mmd2(x[:half], x[half:], kernel=kernel or kind()), peer


for name in [
    name for name in kernels.__all__ if name not in "Kernel Stationary Sum Product Scaled Constant"
]:
    sizes = {"1 column": (1,), "16": (16,), "784": (784,)}
    sizes |= {"16, bandwidth ÷ 30": (16, 1 / 30), "16, bandwidth × 1e6": (16, 1e6)}
    CASES[name] = Case("kernels", lambda size, name=name: kernel_case(name, *size), sizes, 0)

_SCRIPTS = {
    "compare": (
        "compare a.csv b.csv",
        "from bench.peers.mmd import dense_permutation_test as test;"
        "test(*(pd.read_csv(name).values for name in ('a.csv', 'b.csv')), 0.1)",
    ),
    "independence": (
        "independence a.csv --x c0,c1,c2 --y y",
        "from bench.peers.others import hsic_test_on_features as test;"
        "a = pd.read_csv('a.csv').values; test(a[:, :3], a[:, -1:], 0.3, 32)",
    ),
    "fit": (
        "fit a.csv --target y --model svr --output ours.npz",
        "import pickle; from sklearn.svm import SVR; a = pd.read_csv('a.csv').values;"
        "m = SVR().fit(a[:, :-1], a[:, -1]); m.score(a[:, :-1], a[:, -1]);"
        "pickle.dump(m, open('peer', 'wb'))",
    ),
    "predict": (
        "predict ours.npz b.csv",
        "import pickle; m, b = pickle.load(open('peer', 'rb')), pd.read_csv('b.csv').values;"
        "print(pd.Series(m.predict(b[:, :-1])).to_csv())",
    ),
}


def command(arguments, script, n, before=()):
    """Whole processes, in the working folder."""

    def python(*words):
        subprocess.run([sys.executable, *words], check=True, stdout=subprocess.DEVNULL)

    def write(count):
        for name, x in zip("ab", pair(count), strict=True):
            header = ",".join([*(f"c{column}" for column in range(DEPTH)), "y"])
            np.savetxt(f"{name}.csv", np.c_[x, target(x)], "%.8g", ",", header=header, comments="")

    if before:
        write(min(n, 5000))
        python("-m", "rkhs_fast", *before[0].split())
        python("-c", f"import pandas as pd; {before[1]}")
    write(n)
    peers = {"a pandas script": lambda: python("-c", f"import pandas as pd; {script}")}
    return lambda: python("-m", "rkhs_fast", *arguments.split()), peers if script else {}


for name, (arguments, script) in _SCRIPTS.items():
    before = _SCRIPTS["fit"] if name == "predict" else ()
    growth = 1 if name in ("predict", "independence") else 2
    job(f"rkhs-fast {name}", 5000, growth, "commands")(
        partial(command, arguments, script, before=before)
    )


def _plots():
    import matplotlib.figure

    x, y = (side[:, :2] for side in pair(5000))
    result, model = rk.mmd_test(x, y), rk.SVC().fit(x, x[:, 0] * x[:, 1] > 0)
    axes = matplotlib.figure.Figure().subplots(4)
    rk.plot.witness(rk.mmd(x, y), x, y, ax=axes[0])
    rk.plot.null_distribution(result, ax=axes[1])
    rk.plot.spectrum(x[:, 0], y[:, 0], ax=axes[2])
    rk.plot.decision_boundary(model, x, x[:, 0] * x[:, 1] > 0, ax=axes[3])


def _save_and_load():
    rk.KernelRidge(**RBF).fit(rows(100), np.ones(100)).save("model.npz")
    return rk.load("model.npz")


_WITHOUT_PEERS = {
    "diagnose": lambda: rk.diagnose(kernels.Sinc() + kernels.Polynomial(), dim=5),
    "counterexample": lambda: rk.counterexample(kernels.Sinc(1.0), dim=2),
    "bounds.deviation, threshold, sample_size": lambda: (
        rk.bounds.deviation(99, 99),
        rk.bounds.threshold(99),
        rk.bounds.sample_size(0.1),
    ),
    "spectral.sample and density, 10,000 frequencies": lambda: rk.spectral.density(
        KERNEL, rk.spectral.sample(KERNEL, 10_000, dim=DEPTH)
    ),
    "risk.empirical, 100,000 rows": lambda: rk.risk.empirical(
        lambda x: np.ravel(x), np.ones(100_000), np.ones(100_000), "hinge"
    ),
    "all four plots, with their fits, 5000 rows": _plots,
    "fit, save and load, 100 rows": _save_and_load,
}
for name, call in _WITHOUT_PEERS.items():
    CASES[name] = Case("others", lambda _, call=call: (call, {}), {"time": 0})
for name in "--help", "kernel sinc", "info", "demo", "warmup":
    CASES[f"rkhs-fast {name}"] = Case("others", partial(command, name, None), {"time": 2})
