"""The Lipschitz estimators on real data, and beside the whole program on SciPy's HiGHS."""

import time

import numpy as np
import pytest

import rkhs_fast as rk
from bench.peers.others import lipschitz_program


@pytest.mark.parametrize("n", [100, 500])
def test_against_the_whole_program(n, dataset, race, report):
    x, y = (each[:n] for each in dataset("power_plant"))
    model = rk.LipschitzRegressor().fit(x, y)
    peers = {"linprog": lambda: lipschitz_program(x, y, model.alpha_)}
    seconds, results = race(lambda: model.fit(x, y).objective_, peers, patience=5)
    assert results["ours"] == pytest.approx(results["linprog"], rel=1e-7)
    ratio = seconds["linprog"] / seconds["ours"]
    report("speed-up", ratio, at_least=1 if n == 100 else 2, seconds=seconds)


@pytest.mark.parametrize(
    ("name", "d"),
    [
        ("magic", 1),
        ("magic", 10),
        ("casp", 2),
        ("casp", 9),
        ("power_plant", 1),
        ("power_plant", 4),
        ("mnist5k", 100),
    ],
)
def test_5000_rows(name, d, dataset, report):
    x, y = (each[:5000] for each in dataset(name))
    x = x[:, np.linspace(150, 650, d).astype(int)] if name == "mnist5k" else x[:, :d]
    kind = rk.LipschitzClassifier if name == "magic" else rk.LipschitzRegressor
    kind().fit(x[:300], y[:300])
    seconds = {}
    for norm in ("lipschitz", "bounded", "sup"):
        for alpha in (0.001, 0.05, 0.5):
            started = time.perf_counter()
            kind(alpha, norm=norm).fit(x, y)
            seconds[norm] = max(seconds.get(norm, 0), time.perf_counter() - started)
    report("slowest fit, seconds", max(seconds.values()), at_most=60, seconds=seconds)
