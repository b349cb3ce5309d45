import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import rankdata

from rkhs_fast.solvers.selection import WAVES, backward, forward, select, together, wave_factor
from tests import naive


def test_a_columns_factor_gives_the_centred_cosine_kernel_on_its_ranks(rng):
    values = rng.integers(20, size=53)
    ranks, centring = (rankdata(values) - 0.5) / 53, np.eye(53) - 1 / 53
    waves = {order: np.cos(order * np.pi * ranks) for order in range(1, WAVES + 1)}
    kernel = sum(np.outer(wave, wave) / order for order, wave in waves.items())
    expected = centring @ kernel @ centring / naive.hsic(kernel, kernel, unbiased=False) ** 0.5
    factor = wave_factor(values)
    assert_allclose(factor.T @ factor, expected, atol=1e-12)


def test_the_joint_score_is_a_standardised_sum_over_pairs_of_different_rows(rng):
    waves, target, context = rng.normal(size=(3, 2, 53))
    weights = naive.gaussian(context.T, context.T, 1.0).astype(float) * (1 - np.eye(53))
    terms = weights * (target.T @ target - np.average(target.T @ target, weights=weights))
    expected = [wave @ terms @ wave / np.sqrt(2 * (terms**2).sum()) for wave in waves]
    assert_allclose(together(waves, target, context), expected)


@pytest.mark.parametrize("search", [forward, backward])
def test_a_search_takes_one_of_two_copies_and_then_the_weaker_column(search, rng):
    x = rng.normal(size=(301, 6))
    x[:, 5] = x[:, 1]
    chosen = select(x, [2 * x[:, 1] + x[:, 3] ** 2], 2, search)
    assert set(chosen) in ({1, 3}, {5, 3})


@pytest.mark.parametrize("search", [forward, backward])
def test_a_search_finds_columns_that_matter_only_together(search, rng):
    x = rng.normal(size=(501, 6))
    assert set(select(x, [x[:, 2] * x[:, 4] > 0], 2, search)) == {2, 4}
