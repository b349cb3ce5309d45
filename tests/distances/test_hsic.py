import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rkhs_fast as rk
from rkhs_fast.kernels import Energy, Gaussian, Linear
from tests import naive
from tests.catalogue import ALL, TOLERANCE


def test_the_published_value():
    x, kernel = np.arange(10) / 4, Gaussian(1.0)
    found = rk.hsic(x, x**2, kernel_x=kernel, kernel_y=kernel, unbiased=False)
    assert found == pytest.approx(0.078473061606105, abs=1e-13)


@pytest.mark.parametrize("unbiased", [True, False])
@pytest.mark.parametrize("size", [4, 7, 101])
@pytest.mark.parametrize(
    "names", [("gaussian", "gaussian"), ("combined", "energy"), ("polynomial", "bspline-3")]
)
def test_values_match_the_oracle(names, size, unbiased, precision, rng):
    x = rng.normal(size=(size, 5))
    y = np.sin(x[:, :2]) + rng.normal(size=(size, 2))
    (kernel_x, first), (kernel_y, second) = ALL[names[0]](2.0), ALL[names[1]](3.0)
    found = rk.hsic(x, y, kernel_x=kernel_x, kernel_y=kernel_y, unbiased=unbiased)
    expected = naive.hsic(first(x, x), second(y, y), unbiased)
    assert found == pytest.approx(expected, abs=10 * TOLERANCE[precision])


@given(st.integers(4, 60), st.sampled_from([1e-150, 1e-3, 1e3, 1e150]), st.integers(0, 99))
def test_units_order_and_sides_do_not_matter(size, unit, seed):
    rng = np.random.default_rng(seed)
    x, y, order = rng.normal(size=(size, 2)), rng.normal(size=size), rng.permutation(size)
    assert rk.hsic(y[order] * unit, x[order] * [unit, 1]) == pytest.approx(rk.hsic(x, y), abs=1e-12)


@pytest.mark.parametrize("kernel", [Linear(), Energy(), None])
def test_an_offset_costs_no_digits(kernel, rng):
    x, y = rng.integers(0, 9, (2, 60))
    values = [rk.hsic(x + by, y - by, kernel_x=kernel, kernel_y=kernel) for by in (0, 1.7e9)]
    assert values[1] == pytest.approx(values[0], abs=1e-12)


@pytest.mark.parametrize(
    "wrap",
    [
        list,
        np.array,
        pd.Series,
        pl.Series,
        lambda words: pd.DataFrame({"kind": words}),
        lambda words: pd.Series([ord(word) ** 3 for word in words], dtype="category"),
    ],
)
def test_class_labels_count_only_as_equal_or_not(wrap, rng):
    x, words = rng.normal(size=40), rng.choice(list("abz"), 40)
    expected = naive.hsic(naive.gaussian(x, x, 1), 1.0 * (words[:, None] == words))
    for kernel in None, Linear():
        found = rk.hsic(x, wrap(words.tolist()), kernel_x=Gaussian(1.0), kernel_y=kernel)
        assert found == pytest.approx(expected, abs=1e-13)


@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([1, 2, 3], r"x has shape \(4, 1\) but y has shape \(3, 1\)"),
        (["a", "b", None, "a"], "y holds class labels, but has None at row 2"),
        (["1", "2", "3", "4"], "no two rows share one"),
        ([1, 2, "oops", 4], "'oops' at row 2"),
        ([1, 2, np.nan, 4], "y has NaN at row 2"),
    ],
)
def test_bad_input_is_named(y, message):
    with pytest.raises((ValueError, TypeError), match=message):
        rk.hsic([0, 1, 2, 3], y)


def test_only_the_unbiased_estimate_needs_four_rows():
    assert rk.hsic([1], [2], unbiased=False) == 0
    with pytest.raises(ValueError, match="needs 4 or more rows"):
        rk.hsic([1, 2, 3], [1, 2, 3])
