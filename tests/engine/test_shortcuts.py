"""Sums without a pass over the pairs agree with the stored matrix."""

import numpy as np
import pytest

import rkhs_fast as rk
from rkhs_fast.engine import Gram
from rkhs_fast.kernels import Constant, Energy, Gaussian, Linear, Polynomial

SUMS = [
    (2 * Linear(), 3),
    (Linear() + Constant(2) + Polynomial(1, 0.5, 3), 3),
    (Constant(3) * Linear(), 2),
    (Energy() / 3, 1),
    (Energy() + Linear(), 1),
]
OTHERS = [
    (Linear() * Linear(), 3),
    (Energy(), 2),
    (Energy() + Gaussian(1), 1),
    (Energy() * Energy(), 1),
]


@pytest.mark.parametrize(("kernel", "n_features"), SUMS + OTHERS, ids=repr)
def test_products_and_bin_sums(kernel, n_features, rng):
    x, y = rng.normal(size=(40, n_features)).round(1), rng.normal(size=(23, n_features))
    lazy, edges, vectors = (
        Gram.of_kernel(kernel, x),
        np.array([0, 1, 17, 40]),
        rng.normal(size=(2, 23)),
    )
    assert (lazy._shortcut is not None) == ((kernel, n_features) in SUMS)
    across = Gram.of_kernel(kernel, x, y)
    assert across.multiply(vectors)[0] == pytest.approx(vectors @ across.store().T)
    for diagonal in True, False:
        dense = lazy.store() * (1 - np.eye(40) * (not diagonal))
        expected = np.add.reduceat(np.add.reduceat(dense, edges[:-1]), edges[:-1], axis=1)
        assert lazy.bin_sums(edges, diagonal=diagonal)[0] == pytest.approx(expected)


@pytest.mark.parametrize("kernel", [2 * Linear(), 2 * Energy()], ids=repr)
def test_a_test_and_a_weighted_mmd_take_no_pass_over_pairs(kernel, rng, monkeypatch):
    monkeypatch.delattr(Gram, "_sum")
    x, y = rng.normal(size=(2, 20_000))
    assert rk.mmd_test(x, y + 0.2, kernel=kernel).pvalue == 0.001
    assert rk.mmd(x, y + 1, kernel=kernel, x_weights=1 + x**2).witness([-9])[0] > 0
    assert rk.mmd(x, x, kernel=kernel).value == 0


@pytest.mark.parametrize(
    "make",
    [
        lambda **options: rk.KernelRidge(**options),
        lambda **options: rk.SVR(tol=1e-9, **options),
        lambda **options: rk.KernelPCA(2, **options),
    ],
)
def test_a_scaled_linear_kernel_is_the_linear_one_on_scaled_rows(make, rng):
    x, y, z = rng.normal(size=(50, 3)) + 5, rng.normal(size=50), rng.normal(size=(9, 3))
    scaled, plain = make(kernel=4 * Linear()).fit(x, y), make(kernel="linear").fit(2 * x, y)
    method = "predict" if hasattr(plain, "predict") else "transform"
    assert getattr(scaled, method)(z) == pytest.approx(getattr(plain, method)(2 * z), abs=1e-6)
