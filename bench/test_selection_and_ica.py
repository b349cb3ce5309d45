"""`HSICSelector` beside pyHSICLasso, and `KernelICA` beside FastICA, all at their defaults."""

import time

import numpy as np
import pytest
from sklearn.decomposition import FastICA
from sklearn.neighbors import KNeighborsClassifier

import rkhs_fast as rk
from bench.peers.others import hsic_lasso
from tests.sources import LAWS, amari_error, mixture

DIRECTIONS = ("forward", "backward")
# name: rows, columns before any copies, how many matter, target
PROBLEMS = {
    "xor": (300, 22, 2, lambda x, noise: x[0] * x[1] > 0),
    "additive": (
        100,
        100,
        4,
        lambda x, noise: np.sin(2 * x[0]) * 2 + x[1] ** 2 + x[2] + np.exp(-x[3]) + noise,
    ),
    "linear": (100, 50, 5, lambda x, noise: x[:5].sum(0) + 2 * noise > 0),
    "copies": (200, 30, 3, lambda x, noise: x[0] * np.exp(x[1]) + x[2] ** 2 + noise / 10),
}


def selections(x, y, count):
    ours = {way: rk.HSICSelector(count, direction=way).fit(x, y).selected_ for way in DIRECTIONS}
    return {"pyHSICLasso": hsic_lasso(x, y, count), **ours}


@pytest.mark.parametrize("direction", DIRECTIONS)
@pytest.mark.parametrize(("rows", "count", "target"), [(5000, 10, 2), (5000, 50, 2), (100, 10, 1)])
def test_selector_speed(rows, count, target, direction, rng, race, report):
    x = rng.normal(size=(rows, 100))
    y = PROBLEMS["additive"][3](x.T, rng.normal(size=rows))
    seconds, _ = race(
        lambda: rk.HSICSelector(count, direction=direction).fit(x, y),
        {"pyHSICLasso": lambda: hsic_lasso(x, y, count, rk.get_config().thread_count)},
    )
    report("speed-up", seconds["pyHSICLasso"] / seconds["ours"], at_least=target, seconds=seconds)


@pytest.mark.parametrize("name", PROBLEMS)
def test_selector_recall(name, rng, report):
    (rows, columns, count, target), recalls = PROBLEMS[name], {}
    for _ in range(30):
        x = rng.normal(size=(rows, columns))
        y = target(x.T, rng.normal(size=rows))
        if name == "copies":
            x = np.hstack([x, x + 0.01 * rng.normal(size=x.shape)])
        for method, found in selections(x, y, count).items():
            recalls.setdefault(method, []).append(np.isin(range(count), np.mod(found, columns)))
    for way in DIRECTIONS:
        report(f"recall, {way}", np.mean(recalls[way]), at_least=np.mean(recalls["pyHSICLasso"]))


@pytest.mark.parametrize(("name", "count"), [("mnist5k", 20), ("letter", 6), ("adult", 8)])
def test_selector_accuracy(name, count, dataset, report):
    x, y = dataset(name)
    for method, found in selections(x[:1000], y[:1000].astype(int), count).items():
        model = KNeighborsClassifier(7).fit(x[:2000, found], y[:2000])
        report(f"7 neighbours, {method}", model.score(x[2000:5000, found], y[2000:5000]))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("law", ["any", *LAWS])
def test_ica_error(law, rng, report):
    errors, seconds = {"ours": [], "FastICA": []}, {"ours": [], "FastICA": []}
    for seed in range(100 if law == "any" else 25):
        x, mixing = mixture(rng, rng.choice(list(LAWS), 4) if law == "any" else [law] * 4, 5000)
        for name, kind in ("ours", rk.KernelICA), ("FastICA", FastICA):
            started = time.perf_counter()
            model = kind(random_state=seed).fit(x)
            seconds[name].append(time.perf_counter() - started)
            errors[name].append(amari_error(model.components_ @ mixing))
    usual = {name: np.median(times) for name, times in seconds.items()}
    bound = np.median(errors["FastICA"])
    report("median Amari error", np.median(errors["ours"]), at_most=bound, seconds=usual)
    report("worst Amari error", max(errors["ours"]), at_most=max(errors["FastICA"]))
