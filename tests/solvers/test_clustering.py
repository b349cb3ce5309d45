import itertools

import numpy as np
import pytest

from rkhs_fast.solvers import clustering
from rkhs_fast.solvers.clustering import Search, cluster


def search(clusters, starts):
    return Search(clusters, starts, most_steps=300, tolerance=0.0, rng=np.random.RandomState(0))


def squared_distances(dense, centres):
    """From each row to each centre, which is given by its coefficients on all rows."""
    return (
        dense.diagonal() - 2 * centres @ dense + (centres @ dense @ centres.T).diagonal()[:, None]
    )


def means(labels, weights):
    members = np.eye(labels.max() + 1)[labels].T * weights
    return members / members.sum(axis=1, keepdims=True)


@pytest.mark.parametrize("route", ["stored", "lazy", "low rank"])
def test_the_result_is_a_fixed_point_of_lloyds_iteration(route, gaussian_matrix, monkeypatch, rng):
    if route == "lazy":
        monkeypatch.setattr(clustering, "held_if_cheaper", lambda matrix: matrix)
    (matrix, dense), weights = gaussian_matrix(151), rng.uniform(0.2, 3, 151)
    found = cluster(matrix, weights, search(5, 2), 20 if route == "low rank" else None)
    centres = np.zeros((5, 151))
    centres[:, found.support] = found.coefficients
    distances = squared_distances(dense, centres)
    assert np.array_equal(found.labels, distances.argmin(axis=0))
    assert found.inertia == pytest.approx(weights @ distances.min(axis=0))
    # Each centre is its cluster's mean, projected on the span of the support.
    assert np.abs((centres - means(found.labels, weights)) @ dense[:, found.support]).max() < 1e-9


def test_enough_starts_find_the_best_of_all_partitions(gaussian_matrix, rng):
    (matrix, dense), weights = gaussian_matrix(9, bandwidth=2.0), rng.uniform(0.5, 2, 9)
    partitions = [np.array(labels) for labels in itertools.product([0, 1], repeat=9)][1:-1]
    best = min(
        weights @ squared_distances(dense, means(labels, weights))[labels, np.arange(9)]
        for labels in partitions
    )
    assert cluster(matrix, weights, search(2, 50), None).inertia == pytest.approx(best)
