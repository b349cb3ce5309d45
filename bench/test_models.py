"""The estimators, on standardised columns with gamma = 1/d, tol = 1e-3 and a 2000 MB cache."""

import contextlib

import numpy as np
import pytest
import scipy.stats
from sklearn import svm
from sklearn.kernel_approximation import Nystroem
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

import rkhs_fast as rk

# name: estimator, C, rows
SETS = {
    "magic": ("SVC", 10, None),
    "htru2": ("SVC", 10, None),
    "adult": ("SVC", 1, 20_000),
    "letter": ("SVC", 10, None),
    "shuttle": ("SVC", 10, None),
    "mnist5k": ("SVC", 10, None),
    "power_plant": ("SVR", 10, None),
    "casp": ("SVR", 1, 20_000),
}
_ratios = {"fit": [], "predict": []}


def peer_modules():
    modules = {"scikit-learn": svm}
    with contextlib.suppress(ImportError):
        import sklearnex.svm

        modules["intelex"] = sklearnex.svm
    return modules


def dual_objective(model, x, y, gamma):
    """Summed over all pairs of classes, from the attributes that every implementation has."""
    kernel, beta = rk.kernels.Gaussian((0.5 / gamma) ** 0.5), np.asarray(model.dual_coef_)
    points = x[model.support_]
    if not hasattr(model, "classes_"):
        linear = y[model.support_] @ beta[0] - model.epsilon * np.abs(beta).sum()
        return beta[0] @ (rk.gram_operator(points, kernel=kernel) @ beta[0]) / 2 - linear
    codes, total = np.searchsorted(model.classes_, y[model.support_]), -np.abs(beta).sum()
    for first, second in zip(*np.triu_indices(len(model.classes_), 1), strict=True):
        pair = np.where(codes == first, beta[second - 1], (codes == second) * beta[first])
        operator = rk.gram_operator(points[pair != 0], kernel=kernel)
        total += pair[pair != 0] @ (operator @ pair[pair != 0]) / 2
    return total


@pytest.fixture
def svm_set(dataset):
    def load(name):
        kind, cost, rows = SETS[name]
        x, y = (values[:rows] for values in dataset(name))
        y = (y - y.mean()) / y.std() if kind == "SVR" else y
        return kind, x, y, {"C": cost, "gamma": 1 / x.shape[1], "cache_size": 2000}

    return load


_fitted = {}


@pytest.mark.parametrize("name", SETS)
def test_svm_fit(name, svm_set, race, report):
    kind, x, y, options = svm_set(name)

    def fit(module):
        return lambda: getattr(module, kind)(**options).fit(x, y)

    peers = {peer: fit(module) for peer, module in peer_modules().items()}
    seconds, _fitted[name] = race(fit(rk), peers, patience=4)
    objectives = {
        who: dual_objective(m, x, y, options["gamma"]) for who, m in _fitted[name].items()
    }
    assert objectives["ours"] == pytest.approx(objectives["scikit-learn"], rel=1e-5)
    _ratios["fit"].append(min(seconds[peer] for peer in peers) / seconds["ours"])
    report("times the faster peer", _ratios["fit"][-1], at_least=2, seconds=seconds)


@pytest.mark.parametrize("name", SETS)
def test_svm_predict(name, svm_set, race, report):
    if name not in _fitted:
        pytest.skip("needs test_svm_fit")
    rows = svm_set(name)[1][:5000]
    runs = {who: lambda model=model: model.predict(rows) for who, model in _fitted[name].items()}
    seconds, results = race(runs.pop("ours"), runs, patience=1)
    assert np.isclose(results["ours"], results["scikit-learn"], atol=0.01).mean() > 0.999
    _ratios["predict"].append(min(seconds[peer] for peer in runs) / seconds["ours"])
    report("times the faster peer", _ratios["predict"][-1], seconds=seconds)


@pytest.mark.parametrize(("job", "target"), [("fit", 3), ("predict", 2)])
def test_svm_geometric_mean(job, target, report):
    if not _ratios[job]:
        pytest.skip("needs the tests above")
    report(f"over {len(_ratios[job])} sets", scipy.stats.gmean(_ratios[job]), at_least=target)


@pytest.mark.parametrize("rows", [100, 1000])
@pytest.mark.parametrize("name", ["magic", "letter", "power_plant"])
def test_small_fits(name, rows, svm_set, race, report):
    kind, x, y, options = svm_set(name)
    x, y = x[:rows], y[:rows]
    peer = {"scikit-learn": lambda: getattr(svm, kind)(**options).fit(x, y)}
    seconds, _ = race(lambda: getattr(rk, kind)(**options).fit(x, y), peer)
    report("times the peer", seconds["scikit-learn"] / seconds["ours"], at_least=1, seconds=seconds)


def test_ridge_at_10_000_rows(dataset, race, report):
    x, y = dataset("casp")

    def fit(kind, **options):
        return lambda: kind(0.1, kernel="rbf", **options).fit(x[:10_000], y[:10_000])

    others = {"scikit-learn": fit(KernelRidge), "cholesky": fit(rk.KernelRidge, solver="cholesky")}
    seconds, models = race(fit(rk.KernelRidge), others, patience=9)
    expected = models["scikit-learn"].predict(x[-2000:])
    for model in models.values():
        assert np.abs(model.predict(x[-2000:]) - expected).max() < 1e-6 * np.abs(expected).max()
    report("auto", seconds["scikit-learn"] / seconds["ours"], at_least=3, seconds=seconds)
    report("cholesky", seconds["scikit-learn"] / seconds["cholesky"], at_least=1.6)


REGRESSION = """
rng = np.random.default_rng(0)
x = rng.normal(size=({rows}, 10))
y = np.sin(x[:, 0]) + x[:, 1] * x[:, 2] + 0.1 * rng.normal(size=len(x))
"""
PEAK = 'print(next(line for line in open("/proc/self/status") if "VmHWM" in line).split()[1])'


def test_ridge_at_rank_2000(race, report):
    data = {"np": np}
    exec(REGRESSION.format(rows=202_000), data)
    x, y = data["x"], data["y"]
    theirs = make_pipeline(Nystroem(gamma=0.1, n_components=2000), Ridge(0.1, fit_intercept=False))
    ours = rk.KernelRidge(0.1, kernel="rbf", rank=2000)
    seconds, models = race(
        lambda: ours.fit(x[2000:], y[2000:]),
        {"scikit-learn": lambda: theirs.fit(x[2000:], y[2000:])},
        rounds=1,
    )
    errors = {who: np.mean((m.predict(x[:2000]) - y[:2000]) ** 2) for who, m in models.items()}
    report("times the peer", seconds["scikit-learn"] / seconds["ours"], at_least=2, seconds=seconds)
    report("test error over the peer's", errors["ours"] / errors["scikit-learn"], at_most=1.02)


def test_memory_at_rank_2000_on_a_million_rows(python, report):
    fit = "rk.KernelRidge(0.1, kernel='rbf', rank=2000).fit(x, y)"
    script = f"import numpy as np, rkhs_fast as rk{REGRESSION.format(rows=10**6)}{fit}\n{PEAK}"
    output, seconds = python(script)
    report("MB in all", int(output) * 1024 / 1e6, at_most=1000, seconds={"process": seconds})


def test_memory_of_exact_ridge_on_all_of_casp(dataset, python, report, tmp_path):
    np.savez(tmp_path / "casp.npz", *dataset("casp"))
    output, seconds = python(f"""
        import numpy as np, rkhs_fast as rk
        rk.KernelRidge(0.1, kernel="rbf").fit(*np.load({str(tmp_path / "casp.npz")!r}).values())
        {PEAK}
    """)
    report("MB in all", int(output) * 1024 / 1e6, at_most=2000, seconds={"process": seconds})
