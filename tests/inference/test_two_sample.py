from functools import partial

import numpy as np
import pytest
from scipy.stats import binom, ks_2samp

import rkhs_fast as rk
from rkhs_fast.kernels import Gaussian, Laplacian, Linear
from tests import naive
from tests.catalogue import TOLERANCE, G


@pytest.mark.parametrize("kernel", [None, G, [G, Linear()]])
@pytest.mark.parametrize("method", ["auto", "permutation"])
def test_tiny_samples_are_enumerated(kernel, method, precision):
    result = rk.mmd_test([0, 1, 2], [10, 11, 12], kernel=kernel, method=method)
    assert (result.pvalue, result.method, len(result.null_distribution)) == (0.1, "exact", 20)


def test_enumeration_matches_the_oracle_for_one_kernel_and_for_several(rng):
    x, y = rng.normal(size=(3, 2)), rng.normal(size=(6, 2))
    oracles = partial(naive.gaussian, bandwidth=1.0), partial(naive.laplacian, bandwidth=2.0)
    each = np.array([naive.all_split_statistics(oracle, x, y) for oracle in oracles])
    largest = ((each.T - each.mean(1)) / each.std(1)).max(1)
    for kernel, expected in (Gaussian(1), each[0]), ([Gaussian(1), Laplacian(2)], largest):
        result = rk.mmd_test(y, x, kernel=kernel)
        np.testing.assert_allclose(result.null_distribution, expected, atol=1e-11)
        assert result.statistic == pytest.approx(expected[0])
        assert result.pvalue == np.mean(expected >= expected[0])
        assert (result.kernel, result.mmd2) == (Gaussian(1), pytest.approx(each[0, 0]))


@pytest.mark.parametrize("kernel", [None, G, 0.3 * G, Linear()])
@pytest.mark.parametrize("size", [5, 40, 700])
def test_splits_that_all_tie_give_one(size, kernel, precision):
    assert rk.mmd_test([2] + [0.1] * (size - 1), [0.1] * size, kernel=kernel, rng=0).pvalue == 1


@pytest.mark.parametrize("size", [2, 50, 3000])
def test_equal_rows_give_statistic_zero_and_p_one(size, precision):
    result = rk.mmd_test(np.full((size, 2), 0.1), np.full((size + 3, 2), 0.1))
    assert (result.statistic, result.mmd2, result.pvalue) == (0, 0, 1)


@pytest.mark.parametrize(
    "change",
    [
        lambda z: z + 1.7e9,
        lambda z: z * 1e150,
        lambda z: z * 1e-150,
        lambda z: z * [1, 1000],
        lambda z: z[:, ::-1],
        lambda z: np.c_[np.full(len(z), 1e4), z],
    ],
)
@pytest.mark.parametrize("size", [60, 900])
def test_the_default_ignores_offsets_units_and_constant_columns(size, change, rng):
    x, y = np.round(rng.normal(size=(2, size, 2)) * 1024) / 1024
    before, after = rk.mmd_test(x, y, rng=3), rk.mmd_test(change(x), change(y), rng=3)
    assert after.pvalue == before.pvalue
    assert (after.statistic, after.mmd2) == pytest.approx((before.statistic, before.mmd2), rel=1e-8)


def test_a_nearly_flat_kernel_does_not_drown_out_the_others(precision, rng):
    x, y = rng.normal(size=(2, 300, 2))
    for bandwidth in np.geomspace(1e2, 1e8, 25):
        kernels = [Gaussian(1), Gaussian(bandwidth)]
        assert rk.mmd_test(2 * x, y, kernel=kernels, n_resamples=99, rng=0).pvalue == 0.01


def test_a_stray_value_does_not_hide_a_shift(rng):
    x, y = rng.normal(size=(2, 200, 3))
    y[:, 0] += 1
    y[7, 0] = 99999
    assert rk.mmd_test(x, y, rng=0).pvalue == 0.001


@pytest.mark.parametrize(("m", "n"), [(40, 50), (700, 1001), (20, 3000), (1500, 111)])
def test_every_rung_reports_the_full_statistic(m, n, precision, rng):
    x, y = rng.normal(size=(m, 2)), rng.normal(0.3, size=(n, 2))
    result = rk.mmd_test(x, y, n_resamples=19, rng=0)
    median = rk.resolve_kernel(None, x, y)
    assert result.kernel.bandwidth == pytest.approx(median.bandwidth, rel=1e-13)
    assert result.mmd2 == pytest.approx(rk.mmd2(x, y), abs=TOLERANCE[precision])
    factors = [rung.kernel.bandwidth[0] / median.bandwidth[0] for rung in result.rungs]
    assert factors == pytest.approx(2.0 ** np.arange(1, -6, -1))
    for rung in result.rungs:
        expected = rk.mmd2(x, y, kernel=rung.kernel)
        assert rung.statistic == pytest.approx(expected, abs=TOLERANCE[precision])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("m", "n", "options", "method"),
    [
        (2, 2, {}, "exact"),
        (2, 30, {}, "permutation"),
        (25, 40, {}, "permutation"),
        (201, 333, {"kernel": G}, "bins"),
        (150, 170, {}, "bins"),
        (150, 170, {"kernel": G, "method": "permutation"}, "permutation"),
        (5, 900, {"kernel": G}, "bins"),
    ],
)
def test_the_level_holds_on_sorted_samples(m, n, options, method, rng):
    runs, pvalues = 300, []
    for _ in range(runs):
        x, y = np.sort(rng.normal(size=m)), np.sort(rng.normal(size=n))
        result = rk.mmd_test(x, y, n_resamples=39, rng=rng, **options)
        pvalues.append(result.pvalue)
    assert result.method == method
    for level in (0.05, 0.25, 0.5):
        low, high = binom.interval(0.999, runs, level)
        assert (0 if method == "exact" else low) <= np.sum(np.array(pvalues) <= level) <= high


def test_bins_resample_the_same_null_distribution_as_rows(rng):
    x, y = rng.normal(size=(2, 1000, 3))
    bins, rows = (
        rk.mmd_test(x, y, kernel=Gaussian(), method=method, rng=0).null_distribution
        for method in ("auto", "permutation")
    )
    assert ks_2samp(bins, rows).statistic < 0.1


def test_twenty_rows_stand_out_against_many(rng):
    result = rk.mmd_test(rng.normal(1.5, size=20), rng.normal(size=20_000), rng=0)
    assert result.pvalue <= 0.002


def test_the_ladder_sees_fine_structure_that_the_median_misses(rng):
    x, y = rng.uniform(0, 12, (2, 400))
    y = np.floor(y) + 0.6 * (y % 1) + 0.2
    ladder = rk.mmd_test(x, y, rng=0)
    assert ladder.pvalue < 0.01 < rk.mmd_test(x, y, kernel=Gaussian(), rng=0).pvalue
    assert ladder.strongest.kernel.bandwidth < ladder.kernel.bandwidth / 8


def test_the_seed_decides_the_resamples(rng):
    x, y = rng.normal(size=(2, 300))
    first, again, other = (rk.mmd_test(x, y, rng=seed).null_distribution for seed in (1, 1, 2))
    assert len(first) == 999
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_the_result_prints_its_evidence():
    lines = str(rk.mmd_test([0, 1, 2], [10, 11, 12])).splitlines()
    assert lines[0] == "MMD two-sample test: p = 0.1 (all 20 splits)"
    assert lines[1].endswith("with Gaussian(bandwidth=9)")
    assert len(lines) == 3 + 7


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_resamples": 0}, "n_resamples must be"),
        ({"method": "bootstrap"}, "method must be"),
        ({"kernel": []}, "list of kernels is empty"),
        ({"y": [1]}, "y has 1 row"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        rk.mmd_test(**{"x": [0, 1], "y": [1, 2], **options})
