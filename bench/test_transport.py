"""Wasserstein and Dudley. POT's time includes its cost matrix."""

import numpy as np
import pytest
import scipy.stats

import rkhs_fast as rk

CASES = ["magic", "casp", "normal-2", "normal-10", "normal-100"]
_ratios = []


@pytest.fixture
def samples(dataset, rng):
    """magic's two classes, casp split at y = 5, or normal samples that differ a little."""

    def make(case, m, n):
        if case.startswith("normal"):
            depth = int(case.partition("-")[2])
            return rng.normal(size=(m, depth)), rng.normal(0.3, 1.1, (n, depth))
        x, y = dataset(case)
        first = y > 5 if case == "casp" else y == y.min()
        return x[first][:m], x[~first][:n]

    return make


def pot(x, y):
    import ot

    return ot.emd2([], [], ot.dist(x, y, metric="euclidean"), numItermax=10**9)


@pytest.mark.parametrize(("m", "n"), [(500, 500), (500, 430), (5000, 5000), (5000, 4300)])
@pytest.mark.parametrize("case", CASES)
def test_against_pot(case, m, n, samples, race, report):
    x, y = samples(case, m, n)
    others = {"pot": lambda: pot(x, y), "dudley": lambda: rk.dudley(x, y).value}
    seconds, results = race(lambda: rk.wasserstein(x, y).value, others, patience=6)
    assert results["ours"] == pytest.approx(results["pot"], rel=1e-8)
    ratio = seconds["pot"] / seconds["ours"]
    report("times POT", ratio, at_least=2 if m > 500 else 1, seconds=seconds)
    report("Dudley's cost in Wassersteins", seconds["dudley"] / seconds["ours"], at_most=4)
    if m > 500:
        _ratios.append(ratio)


def test_geometric_mean_against_pot(report):
    if not _ratios:
        pytest.skip("needs test_against_pot")
    report(f"times POT, over {len(_ratios)} cases", scipy.stats.gmean(_ratios), at_least=4)


def test_against_scipys_full_lp(samples, race, report):
    x, y = samples("normal-10", 300, 300)
    peer = {"scipy": lambda: scipy.stats.wasserstein_distance_nd(x, y)}
    seconds, results = race(lambda: rk.wasserstein(x, y).value, peer, patience=6)
    assert results["ours"] == pytest.approx(results["scipy"], rel=1e-7)
    report("times SciPy", seconds["scipy"] / seconds["ours"], at_least=100, seconds=seconds)


def test_on_the_line(samples, race, report):
    x, y = map(np.ravel, samples("normal-1", 10**6, 10**6))
    peer = {"scipy": lambda: scipy.stats.wasserstein_distance(x, y)}
    seconds, results = race(lambda: rk.wasserstein(x, y).value, peer)
    assert results["ours"] == pytest.approx(results["scipy"], rel=1e-10)
    report("times SciPy", seconds["scipy"] / seconds["ours"], at_least=2, seconds=seconds)


def test_against_pots_linear_memory_solver(samples, race, report):
    import ot

    x, y = samples("normal-10", 10_000, 10_000)
    peer = {"emd2_lazy": lambda: ot.lp.emd2_lazy(x, y, metric="euclidean", numItermax=10**9)}
    seconds, results = race(lambda: rk.wasserstein(x, y).value, peer, rounds=2, patience=6)
    assert results["ours"] == pytest.approx(float(np.ravel(results["emd2_lazy"])[0]), rel=1e-8)
    report("times POT", seconds["emd2_lazy"] / seconds["ours"], at_least=2, seconds=seconds)


def test_50_000_rows_a_side(python, report):
    output, seconds = python("""
        import numpy as np, rkhs_fast as rk
        x, y = np.random.default_rng(0).normal(size=(2, 50_000, 10))
        rk.wasserstein(x, 1.1 * y + 0.3)
        print(next(line for line in open("/proc/self/status") if "VmHWM" in line).split()[1])
    """)
    report("MB in all", int(output) * 1024 / 1e6, at_most=1000, seconds={"process": seconds})
