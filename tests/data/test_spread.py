import numpy as np
import pytest

import rkhs_fast as rk
from rkhs_fast.data.spread import centres_and_spreads


@pytest.mark.parametrize("codes", [[-999], [9999], [-12], [1e20], [-3.4e38], [-999, -998, 999]])
@pytest.mark.parametrize("share", [0.03, 0.06, 0.25])
def test_a_missing_value_code_hides_no_shift(codes, share, rng):
    x, y = rng.normal(size=(2, 500, 3))
    y[:, 0] += 1
    for column in x[:, 0], y[:, 0]:
        missing = rng.random(500) < share
        column[missing] = rng.choice(codes, missing.sum())
    assert rk.mmd_test(x, y, rng=0).pvalue == 0.001


@pytest.mark.parametrize("count", [30, 200, 5000])
def test_ordinary_columns_get_the_winsorised_standard_deviation(count, rng):
    columns = np.c_[
        rng.normal(size=count),
        rng.lognormal(size=count),
        rng.standard_t(2, count),
        rng.poisson(2, count),
        rng.random(count) < 0.3,
        rng.exponential(size=count) * (rng.random(count) < 0.4),
        rng.normal(size=count) + 6 * (rng.random(count) < 0.3),
    ]
    low = np.quantile(columns, 0.05, axis=0, method="higher")
    high = np.quantile(columns, 0.95, axis=0, method="lower")
    assert centres_and_spreads(columns)[1] == pytest.approx(columns.clip(low, high).std(axis=0))
