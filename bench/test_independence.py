"""The cost and the power of `hsic_test`, and of both tests with `rank`."""

import numpy as np
import pytest

import rkhs_fast as rk
from bench.conftest import PEAK_MEMORY


@pytest.mark.parametrize(("rows", "target"), [(100, 1), (1000, 2), (5000, 8)])
def test_against_hyppo(rows, target, dataset, race, report):
    from hyppo.independence import Hsic

    x, y = (np.ascontiguousarray(side) for side in np.hsplit(dataset("magic")[0][:rows], 2))
    Hsic().test(x[:50], y[:50])  # it compiles on first use
    seconds, _ = race(lambda: rk.hsic_test(x, y), {"hyppo": lambda: Hsic().test(x, y)}, patience=6)
    report("times the peer", seconds["hyppo"] / seconds["ours"], at_least=target, seconds=seconds)


@pytest.mark.parametrize(
    ("call", "rows", "target"),
    [("hsic_test(x, y)", 50_000, 300), ("mmd_test(x, y, rank=256)", 1_000_000, 1000)],
)
def test_memory(call, rows, target, python, report):
    script = f"""{PEAK_MEMORY}
    import numpy as np, rkhs_fast as rk
    x, y = np.random.default_rng(0).normal(size=(2, 3000, 10))
    rk.{call}
    before = megabytes("VmRSS")
    x, y = np.random.default_rng(0).normal(size=(2, {rows}, 10))
    rk.{call}
    print(megabytes("VmHWM") - before)
    """
    python(script.replace(str(rows), "3000"))  # compiling has its own peak
    report("MB beyond the imports", float(python(script)[0]), at_most=target)


def test_a_million_rows_at_a_rank_against_a_tenth_exactly(race, report, rng):
    x, y = rng.normal(size=(2, 1_000_000, 10))
    peers = {"exact": lambda: rk.mmd_test(x[:100_000], y[:100_000])}
    seconds, _ = race(lambda: rk.mmd_test(x, y, rank=256), peers, rounds=2, patience=5)
    report("times the exact test", seconds["exact"] / seconds["ours"], at_least=1, seconds=seconds)


@pytest.mark.parametrize(("rows", "runs"), [(150, 1500), (512, 600)])
def test_power_against_permuting_rows(rows, runs, report, rng):
    """A dependence without correlation, sized so that about half of the runs find it."""
    rejections = {"auto": 0, "permutation": 0}
    for _ in range(runs):
        x, y = rng.normal(size=(2, rows, 2))
        y[:, 0] += 7.5 / rows**0.5 * abs(x[:, 0])
        for method in rejections:
            result = rk.hsic_test(x, y, n_resamples=199, method=method, rng=rng)
            rejections[method] += result.pvalue <= 0.05
    shifts, rows = (100 * count / runs for count in rejections.values())
    report(f"points of power lost ({shifts:.1f}% against {rows:.1f}%)", rows - shifts, at_most=3)


@pytest.mark.parametrize(("rows", "rank"), [(5000, None), (5000, 256), (20_000, 256), (20_000, 32)])
def test_power_against_time(rows, rank, race, report, rng):
    """One of ten columns is 8% wider."""

    def rejects():
        x, y = rng.normal(size=(2, rows, 10))
        x[:, 0] *= 1.08
        return rk.mmd_test(x, y, rank=rank, n_resamples=199, rng=rng).pvalue <= 0.05

    seconds, _ = race(rejects, {})
    report("% of 100 runs", sum(rejects() for _ in range(100)), seconds=seconds)
