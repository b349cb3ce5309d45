"""`mmd_test(rank=)`."""

import numpy as np
import pytest
from scipy.stats import binom

import rkhs_fast as rk
from rkhs_fast.kernels import Constant, Energy, Gaussian, Linear
from tests.catalogue import G


@pytest.mark.parametrize("kernel", [None, [Energy(), Linear()]])
def test_full_rank_gives_the_exact_statistics(kernel, rng):
    x, y = rng.normal(size=(4, 2)) + 1e6, rng.normal(size=(5, 2)) + 1e6
    x[0] = y[0]
    found, exact = (rk.mmd_test(x, y, kernel=kernel, rank=rank) for rank in (8, None))
    for ours, theirs in zip(found.rungs, exact.rungs, strict=True):
        assert ours.statistic == pytest.approx(theirs.statistic, abs=1e-9)
    assert (found.pvalue, found.approximate, exact.approximate) == (exact.pvalue, True, False)
    assert "approximate (rank 8)" in repr(found)


@pytest.mark.parametrize(("m", "n"), [(3001, 2500), (40, 5000), (120_000, 700)])
@pytest.mark.parametrize("method", ["auto", "permutation"])
def test_the_estimate_is_close_to_the_exact_one(m, n, method, precision, rng):
    x, y = np.sort(rng.normal(size=m)), 1 + rng.normal(size=n)
    result = rk.mmd_test(x, y, kernel=Gaussian(1.0), rank=30, method=method, n_resamples=19, rng=0)
    exact = rk.mmd2(rng.permutation(x)[:9000], y, kernel=Gaussian(1.0))
    assert (result.mmd2, result.pvalue) == (
        pytest.approx(exact, abs=0.01 if m > 9000 else 2e-3),
        0.05,
    )


@pytest.mark.parametrize(("m", "n"), [(12, 15), (200, 300)])
def test_the_level_holds_on_sorted_rows_with_few_landmarks(m, n, rng):
    def pvalue():
        x, y = (np.sort(rng.normal(size=size)) for size in (m, n))
        return rk.mmd_test(x, y, kernel=G, rank=2, n_resamples=19, rng=rng).pvalue

    pvalues = np.array([pvalue() for _ in range(150)])
    for level in 0.1, 0.5:
        low, high = binom.interval(0.999, len(pvalues), level)
        assert low <= (pvalues <= level).sum() <= high


@pytest.mark.parametrize("kernel", [None, Linear(), Constant()])
def test_equal_rows_give_one(kernel, precision):
    assert rk.mmd_test(np.full(400, 0.1), np.full(333, 0.1), kernel=kernel, rank=8).pvalue == 1


def test_the_ladder_finds_a_change_of_scale_with_the_same_bits_at_any_thread_count(rng):
    x, y = rng.normal(size=(2, 60_000, 5))
    found = set()
    for threads in 1, 2:
        with rk.config_context(threads=threads):
            result = rk.mmd_test(x, 1.02 * y, rank=64, rng=0)
        found.add((result.pvalue, result.null_distribution.tobytes()))
    assert [pvalue for pvalue, _ in found] == [0.001]


@pytest.mark.parametrize("test", ["mmd_test", "hsic_test"])
@pytest.mark.parametrize("rank", [0, 2.5, "10"])
def test_a_bad_rank_is_refused(test, rank):
    with pytest.raises(ValueError, match="rank must be a positive integer"):
        getattr(rk, test)(range(9), range(9), rank=rank)


@pytest.mark.parametrize("test", [rk.mmd_test, rk.hsic_test])
def test_a_rank_that_covers_all_rows_is_not_called_approximate(test, rng):
    result = test(*rng.normal(size=(2, 20, 2)), rank=40)
    assert (result.approximate, result.rank) == (False, None)
