import numpy as np
import pytest
from numpy.testing import assert_allclose

import rkhs_fast as rk
from rkhs_fast.solvers.in_memory import Factored, Stored
from rkhs_fast.solvers.matrices import ALL
from rkhs_fast.solvers.products import pieces, product, scatter

SELECTIONS = {"all": ALL, "a slice": slice(3, 20), "scattered": np.array([30, 2, 2, 17, 9])}


@pytest.fixture(params=["on points", "stored", "factored"])
def matrix_and_entries(request, gaussian_matrix, rng):
    matrix, dense = gaussian_matrix(61)
    if request.param == "factored":
        features = rng.normal(size=(61, 4))
        return Factored(features), features @ features.T
    return Stored(dense) if request.param == "stored" else matrix, dense


@pytest.mark.parametrize("subset", [None, np.arange(60, 10, -1)], ids=["whole", "subset"])
def test_every_kind_of_matrix_gives_the_same_blocks(matrix_and_entries, subset, rng):
    matrix, dense = matrix_and_entries
    if subset is not None:
        matrix, dense = matrix.subset(subset), dense[subset][:, subset]
    assert len(matrix) == len(dense)
    assert_allclose(matrix.diagonal(), dense.diagonal())
    for rows in SELECTIONS.values():
        for columns in [None, *SELECTIONS.values()]:
            block = matrix.block(rows, columns)
            expected = dense[rows][:, rows if columns is None else columns]
            vectors = rng.normal(size=(2, expected.shape[1]))
            assert_allclose(block.store(), expected, atol=1e-11)
            assert_allclose(block.multiply(vectors)[0], vectors @ expected.T, atol=1e-10)


def test_a_solver_may_overwrite_a_block_of_a_stored_matrix():
    entries = np.eye(3)
    Stored(entries).block().store()[:] = 7
    assert np.array_equal(entries, np.eye(3))


@pytest.mark.parametrize("count", [0, 1, 127, 1000, 100_003])
def test_pieces_cover_a_range_once_and_in_order(count):
    covered = [index for piece in pieces(count, 1e6) for index in range(count)[piece]]
    assert covered == list(range(count))


def test_dense_products_have_the_same_bits_at_any_thread_count(rng):
    tall, square = rng.normal(size=(701, 301)), rng.normal(size=(301, 301))
    found = []
    for threads in 1, 3:
        with rk.config_context(threads=threads):
            found.append([product(tall, square), product(square, tall.T), scatter(tall)])
    expected = [tall @ square, square @ tall.T, tall.T @ tall]
    for first, second, wanted in zip(*found, expected, strict=True):
        assert np.array_equal(first, second)
        assert_allclose(first, wanted, atol=1e-10)
