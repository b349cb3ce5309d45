import numpy as np
import pytest
from numpy.testing import assert_allclose

from rkhs_fast.solvers import cholesky
from rkhs_fast.solvers.conjugate_gradients import conjugate_gradients


def with_eigenvalues(values, rng):
    axes = np.linalg.qr(rng.normal(size=(len(values), len(values))))[0]
    return axes * values @ axes.T


def factor(matrix):
    return cholesky.Cholesky(len(matrix), lambda *span: np.array(matrix[span], order="F"))


@pytest.mark.parametrize("size", [1, 16, 17, 53])
def test_cholesky_in_blocks_agrees_with_a_dense_solve(size, monkeypatch, rng):
    monkeypatch.setattr(cholesky, "_BLOCK", 16)
    matrix, b = with_eigenvalues(rng.uniform(0.01, 1, size), rng), rng.normal(size=(size, 3))
    assert_allclose(factor(matrix).solve(b), np.linalg.solve(matrix, b), atol=1e-10)


def test_cholesky_refuses_a_matrix_with_one_negative_eigenvalue(monkeypatch, rng):
    monkeypatch.setattr(cholesky, "_BLOCK", 16)
    with pytest.raises(np.linalg.LinAlgError, match="not positive definite"):
        factor(with_eigenvalues(np.append(np.ones(52), -1e-3), rng))


def test_conjugate_gradients_solve_each_column_at_its_own_scale(rng):
    matrix = with_eigenvalues(rng.uniform(0.01, 1, 40), rng)
    b = rng.normal(size=(40, 3)) * [1e8, 1e-8, 0]
    found = conjugate_gradients(matrix.__matmul__, np.copy, b, 1e-13, 200)
    assert_allclose(found, np.linalg.solve(matrix, b), rtol=1e-8)


def test_conjugate_gradients_take_a_step_for_each_distinct_eigenvalue(rng):
    matrix, b = with_eigenvalues(np.repeat([1.0, 7.0, 50.0], 10), rng), rng.normal(size=(30, 1))
    two, three = (conjugate_gradients(matrix.__matmul__, np.copy, b, 0, steps) for steps in (2, 3))
    assert np.abs(matrix @ two - b).max() > 1e-2
    assert_allclose(matrix @ three, b, atol=1e-9)


def test_an_exact_preconditioner_leaves_one_product(rng):
    matrix, b = with_eigenvalues(np.logspace(-4, 0, 30), rng), rng.normal(size=(30, 2))
    products = []

    def apply(vectors):
        products.append(vectors)
        return matrix @ vectors

    found = conjugate_gradients(apply, np.linalg.inv(matrix).__matmul__, b, 1e-9, 100)
    assert len(products) == 1
    assert_allclose(matrix @ found, b, atol=1e-9)
