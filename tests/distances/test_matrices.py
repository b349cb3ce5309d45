import numpy as np
import pytest
from scipy.sparse.linalg import eigsh

import rkhs_fast as rk
from rkhs_fast.kernels import Gaussian
from tests.catalogue import TOLERANCE, G


def test_a_median_bandwidth_comes_from_the_training_rows(rng):
    train, test = rng.normal(size=(40, 2)), 100 * rng.normal(size=(60, 2))
    both = rk.gram(np.vstack([train, test]), train, kernel=Gaussian())
    np.testing.assert_allclose(both[:40], rk.gram(train, kernel=Gaussian()), atol=1e-14)


def test_the_dtype_follows_the_precision_and_not_the_input(precision):
    expected = {"double": np.float64, "single": np.float32}[precision]
    assert rk.gram(np.ones(3, np.float32), kernel=G).dtype == expected


@pytest.mark.parametrize(
    "make",
    [
        lambda path: np.lib.format.open_memmap(path, "w+", float, (70, 70)),
        lambda path: np.zeros((70, 70), order="F"),
        lambda path: np.zeros((70, 70), np.float32),
        lambda path: np.zeros((70, 70), ">f8"),
        lambda path: np.zeros((70, 90))[::-1, 5:75],
    ],
)
def test_out_receives_the_matrix(make, rng, tmp_path):
    x, out = rng.normal(size=(70, 2)), make(tmp_path / "gram.npy")
    assert rk.gram(x, kernel=G, out=out) is out
    assert np.array_equal(out, rk.gram(x, kernel=G).astype(out.dtype))


def test_nothing_is_written_around_out(rng):
    frame = np.full((60, 60), -1.0)
    rk.gram(rng.normal(size=50), kernel=G, out=frame[5:55, 5:55])
    assert (frame == -1).sum() == 60 * 60 - 50 * 50


def test_an_unsuitable_out_is_refused_and_left_alone():
    x = np.eye(3)
    cases = {
        "has shape": np.zeros((3, 4)),
        "array of floats": np.zeros((3, 3), int),
        "read-only": np.broadcast_to(0.0, (3, 3)),
        "shares memory": x,
    }
    for message, out in cases.items():
        with pytest.raises((ValueError, TypeError), match=message):
            rk.gram(x, kernel=G, out=out)
    assert np.array_equal(x, np.eye(3))


def test_the_operator_multiplies_like_the_matrix(precision, rng):
    x, y = rng.normal(size=(101, 2)), rng.normal(size=(67, 2))
    operator, matrix = rk.gram_operator(x, y, kernel=G), rk.gram(x, y, kernel=G)
    left, right = x.copy(), y[:, 0] + 1j * y[:, 1]
    x[:] = y[:] = 0  # the operator has its own copy
    close = {"atol": 30 * TOLERANCE[precision], "rtol": 0}
    with rk.config_context(precision="single"):
        np.testing.assert_allclose(operator @ right, matrix @ right, **close)
        np.testing.assert_allclose(operator.T @ left, matrix.T @ left, **close)


def test_the_operator_works_with_scipy_solvers(rng):
    x = rng.normal(size=(200, 2))
    top = eigsh(rk.gram_operator(x, kernel=G), k=3, return_eigenvectors=False)
    assert sorted(top) == pytest.approx(np.linalg.eigvalsh(rk.gram(x, kernel=G))[-3:])
