"""The cost and the power of `mmd_test`."""

import numpy as np
import pytest

import rkhs_fast as rk
from bench.peers.mmd import dense_permutation_test
from bench.test_mmd import normal_samples
from rkhs_fast.kernels import Gaussian


@pytest.mark.parametrize("depth", [3, 16])
def test_cost_against_one_statistic(depth, race, report, rng):
    x, y = normal_samples(rng, depth)
    kernel = Gaussian(depth**0.5)
    seconds, _ = race(
        lambda: rk.mmd_test(x, y, kernel=kernel),
        {"mmd2": lambda: rk.mmd2(x, y, kernel=kernel), "ladder": lambda: rk.mmd_test(x, y)},
    )
    report("one kernel", seconds["ours"] / seconds["mmd2"], at_most=1.3, seconds=seconds)
    report("ladder", seconds["ladder"] / seconds["mmd2"], at_most=2.5)


@pytest.mark.parametrize(
    ("rows", "method", "target"), [(100, "auto", 1), (5000, "auto", 30), (5000, "permutation", 2)]
)
def test_against_dense_permutations(rows, method, target, race, report, rng):
    x, y = normal_samples(rng, 10, rows)
    seconds, _ = race(
        lambda: rk.mmd_test(x, y, kernel=Gaussian(5**0.5), method=method),
        {"pytorch": lambda: dense_permutation_test(x, y, 0.1)},
    )
    report("times the peer", seconds["pytorch"] / seconds["ours"], at_least=target, seconds=seconds)


@pytest.mark.parametrize(("m", "n", "runs"), [(512, 512, 2000), (5000, 5000, 400), (60, 3000, 600)])
def test_power_against_permuting_rows(m, n, runs, report, rng):
    """A shift in one of ten columns, sized so that about half of the runs find it."""
    rejections = {"auto": 0, "permutation": 0}
    for _ in range(runs):
        x, y = rng.normal(size=(m, 10)), rng.normal(size=(n, 10))
        x[:, 0] += 3.1 * np.sqrt(1 / m + 1 / n)
        for method in rejections:
            result = rk.mmd_test(
                x, y, kernel=Gaussian(4.3), n_resamples=199, method=method, rng=rng
            )
            rejections[method] += result.pvalue <= 0.05
    bins, rows = (100 * count / runs for count in rejections.values())
    report(f"points of power lost ({bins:.1f}% against {rows:.1f}%)", rows - bins, at_most=3)
