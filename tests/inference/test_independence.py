import itertools

import numpy as np
import pytest
from scipy.stats import binom

import rkhs_fast as rk
from rkhs_fast.kernels import Gaussian, Linear
from tests import naive
from tests.catalogue import G

WAYS = [
    (30, {}, "permutation"),
    (239, {}, "shifts"),
    (239, {"method": "permutation"}, "permutation"),
    (239, {"rank": 12}, "shifts"),
    (2150, {"rank": 12}, "shifts"),
    (2150, {"rank": 12, "method": "permutation"}, "permutation"),
]


def test_a_tiny_sample_tries_every_pairing(rng):
    x, y = rng.normal(size=(2, 5))
    k, other = naive.gaussian(x, x, 0.5**0.5), naive.gaussian(y, y, 0.5**0.5)
    every = [naive.hsic(k, other[np.ix_(p, p)]) for p in itertools.permutations(range(5))]
    result = rk.hsic_test(x, y, kernel_x=G, kernel_y=G)
    np.testing.assert_allclose(result.null_distribution, every, atol=1e-12)
    assert (result.method, result.pvalue) == ("exact", np.mean(np.array(every) >= every[0]))


@pytest.mark.parametrize(("size", "options", "method"), WAYS)
def test_dependence_without_correlation_is_found(size, options, method, precision, rng):
    x = np.sort(rng.uniform(-1, 1, size))
    y = x**2 + 0.05 * rng.normal(size=size)
    result = rk.hsic_test(x, y, n_resamples=99, rng=0, **options)
    assert (result.method, result.pvalue, result.approximate) == (method, 0.01, "rank" in options)
    exact = rk.hsic(x, y, kernel_x=result.kernel_x, kernel_y=result.kernel_y)
    assert result.statistic == pytest.approx(exact, rel=0.02 if "rank" in options else 1e-4)
    assert ("approximate" in repr(result)) == ("rank" in options)


@pytest.mark.parametrize(("size", "options", "method"), WAYS[:2] + WAYS[3:5])
def test_the_level_holds_with_ties_and_sorted_rows(size, options, method, rng):
    runs, pvalues = 60 if size > 1000 else 200, []
    for _ in range(runs):
        x, y = np.sort(rng.normal(size=size)), rng.integers(0, 3, size)
        pvalues.append(
            rk.hsic_test(x, y, kernel_x=G, kernel_y=G, n_resamples=19, rng=rng, **options).pvalue
        )
    for level in 0.1, 0.5:
        low, high = binom.interval(0.999, runs, level)
        assert low <= (np.array(pvalues) <= level).sum() <= high


@pytest.mark.parametrize("options", [{}, {"rank": 20}])
def test_shifts_spread_like_permutations(options, rng):
    x, y = rng.normal(size=(2, 2100 if options else 500, 2))
    shifts, rows = (
        rk.hsic_test(x, y, method=method, rng=1, **options).null_distribution
        for method in ("auto", "permutation")
    )
    assert shifts.std() == pytest.approx(rows.std(), rel=0.2)
    assert abs(shifts.mean() - rows.mean()) < 0.3 * rows.std()


def test_permuting_pass_by_pass_in_little_memory_gives_the_same_statistics(rng):
    x, y = rng.normal(size=(2, 300))
    found = []
    for memory in "1MB", None:
        with rk.config_context(memory=memory):
            result = rk.hsic_test(
                x, y, kernel_y=Linear(), method="permutation", n_resamples=30, rng=0
            )
        found.append([result.statistic, *result.null_distribution])
    np.testing.assert_allclose(*found, atol=1e-13)


@pytest.mark.parametrize(("size", "options", "method"), WAYS)
def test_units_do_not_move_the_pvalue_and_a_constant_gives_one(
    size, options, method, precision, rng
):
    x, y = rng.normal(size=(2, size))
    pvalues = [
        rk.hsic_test(
            x, other, n_resamples=999 if method == "shifts" else 99, rng=3, **options
        ).pvalue
        for other in (y, 1000 * y, np.full(size, 0.1))
    ]
    assert pvalues[0] == pvalues[1] < pvalues[2] == 1


@pytest.mark.parametrize("shift", [0, 0.04])
def test_sorted_rows_keep_the_level_and_the_power_at_a_rank(shift, rng):
    x, y = np.tile([0.0, 1.0], 70_000), np.sort(rng.normal(size=(2, 70_000))).T.ravel()
    spreads = []
    for order in slice(None), np.lexsort((y, x)), rng.permutation(len(x)):
        result = rk.hsic_test(x[order], (y + shift * x)[order], rank=4, rng=0)
        spreads.append(result.null_distribution.std())
        assert (result.pvalue <= 0.01) == (shift > 0)
    assert max(spreads) < 2 * min(spreads)


@pytest.mark.parametrize("kernel", [None, Linear()])
def test_a_few_rows_that_differ_are_found_at_a_rank_in_any_unit(kernel, rng):
    x = 1e-4 * (np.arange(50_000) < 20)
    y = rng.normal(size=len(x)) + 3 * (x > 0)
    for seed in range(4):
        assert rk.hsic_test(x, y, kernel_x=kernel, rank=8, n_resamples=99, rng=seed).pvalue == 0.01


def test_a_wide_kernel_keeps_its_power_in_single_precision(precision, rng):
    x, wide = rng.normal(size=1000), Gaussian(100.0)
    assert rk.hsic_test(x, x + rng.normal(size=1000), kernel_x=wide, kernel_y=wide).pvalue == 0.001


def test_labels_are_accepted(rng):
    x = rng.normal(size=(300, 2))
    result = rk.hsic_test(x, np.where(x[:, 0] * x[:, 1] > 0, "same", "opposite"), rng=0)
    assert (result.pvalue, "equal classes" in repr(result)) == (0.001, True)


@pytest.mark.parametrize("rank", [None, 131])
def test_the_same_bits_at_any_thread_count(rank, rng):
    x, y = rng.normal(size=(2, 2500, 4))
    found = set()
    for threads in 1, 2, 3:
        with rk.config_context(threads=threads):
            found.add(rk.hsic_test(x, y, rank=rank, rng=0).null_distribution.tobytes())
    assert len(found) == 1
