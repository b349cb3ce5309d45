import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.optimize import linprog
from scipy.spatial.distance import cdist

from rkhs_fast.solvers.transport.certificate import Certificate
from rkhs_fast.solvers.transport.chain import Chain
from rkhs_fast.solvers.transport.matching import match_in_order
from rkhs_fast.solvers.transport.network import Arcs, Flow, Network
from rkhs_fast.solvers.transport.objectives import Dudley, Wasserstein
from rkhs_fast.solvers.transport.problem import Measure, Norm, Problem
from rkhs_fast.solvers.transport.solve import solve
from tests import naive

METRICS = {1.0: "cityblock", 2.0: "euclidean", math.inf: "chebyshev"}


def least_cost(lengths, supply, demand):
    """The transport program with every arc."""
    m, n = lengths.shape
    sums = sparse.kron(sparse.eye(m), np.ones(n)), sparse.kron(np.ones(m), sparse.eye(n))
    return linprog(lengths.ravel(), A_eq=sparse.vstack(sums), b_eq=np.append(supply, demand)).fun


def random_problem(rng, m, n, order=2.0):
    """A problem, and its lengths in its own unit."""
    x, y = rng.normal(size=(m, 2)), rng.normal(0.5, size=(n, 2))
    norm, diameter = Norm.spanning(order, x, y)
    sides = (Measure(points, rng.dirichlet(np.full(len(points), 3))) for points in (x, y))
    return Problem(*sides, norm, diameter), cdist(x, y, METRICS[order]) / norm.unit


def all_arcs(lengths):
    return Arcs(*np.indices(lengths.shape).reshape(2, -1), lengths.ravel())


@pytest.mark.parametrize("is_degenerate", [False, True])
def test_the_simplex_is_optimal_at_each_threshold_in_turn(is_degenerate, rng):
    lengths, supply, demand = rng.random((13, 9)), rng.dirichlet([1] * 13), rng.dirichlet([1] * 9)
    if is_degenerate:
        lengths, supply, demand = np.ceil(4 * lengths) / 4, np.full(13, 9.0), np.full(9, 13.0)
    network = Network(supply, demand)
    network.add(all_arcs(lengths))
    for threshold in 0.3, 5.0, 0.05, 0.5:
        network.optimise(threshold)
        (work, unmoved), (u, v) = network.totals, network.potentials
        expected = least_cost(np.minimum(lengths, threshold), supply, demand)
        assert work + threshold * unmoved == pytest.approx(expected)
        assert supply @ u - demand @ v == pytest.approx(expected)
        assert (u[:, None] - v <= lengths + 1e-12).all()


@pytest.mark.parametrize("threshold", [0.01, 0.4, 100.0])
def test_the_dynamic_program_on_the_line_is_optimal(threshold, rng):
    places, (p, q) = np.sort(rng.normal(size=21)), rng.dirichlet(np.ones(21), 2)
    chain = Chain(np.diff(places), np.cumsum(p - q)[:-1])
    chain.optimise(threshold)
    lengths = np.minimum(np.abs(places[:, None] - places), threshold)
    (work, unmoved), values = chain.totals, chain.potentials
    assert work + threshold * unmoved == pytest.approx(least_cost(lengths, p, q))
    assert values @ (p - q) == pytest.approx(work + threshold * unmoved)
    assert (values[:, None] - values <= lengths + 1e-12).all()


def test_matching_in_order_is_the_north_west_corner_rule():
    pieces = match_in_order(np.array([3.0, 0.0, 2.0]), np.array([1.0, 3.0, 1.0]))
    assert np.transpose(pieces).tolist() == [[0, 0, 1], [0, 1, 2], [2, 1, 1], [2, 2, 1]]


@pytest.mark.parametrize("order", METRICS)
@pytest.mark.parametrize("shape", [(1, 5), (23, 17), (170, 150), (2, 301)], ids=str)
def test_a_solve_ends_with_a_plan_and_a_witness_that_prove_its_bounds(shape, order, rng):
    problem, lengths = random_problem(rng, *shape, order)
    (x, p), (y, q) = problem.sources, problem.sinks
    certificate = solve(problem, Wasserstein(), 1e-9, math.inf)
    (lower, upper), (arcs, masses) = certificate.bounds, certificate.plan
    assert upper * (1 - 1e-9) <= lower <= upper

    assert masses.min() >= 0
    assert_allclose(np.bincount(arcs.sources, masses), p)
    assert_allclose(np.bincount(arcs.sinks, masses), q)
    assert lengths[arcs.sources, arcs.sinks] @ masses <= upper

    u, v = (certificate.witness.at(points) / problem.norm.unit for points in (x, y))
    assert (np.abs(u[:, None] - v) <= lengths + 1e-12).all()
    assert p @ u - q @ v >= lower


@pytest.mark.parametrize("order", METRICS)
def test_dudleys_objective_is_that_of_the_whole_program(order, rng):
    problem, _ = random_problem(rng, 23, 17, order)
    (x, p), (y, q), unit = problem.sources, problem.sinks, problem.norm.unit
    bounds = solve(problem, Dudley(2 / unit), 1e-9, math.inf).bounds
    expected = naive.lipschitz_lp(x, y, METRICS[order], p, q, bounded=True)
    assert_allclose(np.multiply(bounds, unit), expected, rtol=1e-8)


def test_no_offer_makes_a_certificate_prove_a_false_bound(rng):
    problem, lengths = random_problem(rng, 7, 5)
    optimum = least_cost(lengths, problem.sources.masses, problem.sinks.masses)
    certificate = Certificate(problem, Wasserstein())
    for scale in np.logspace(-4, 1, 50):
        v = scale * rng.normal(size=5)
        certificate.offer_potentials(v, (lengths + v).min(axis=1), problem.diameter)
        certificate.offer_flows([Flow(all_arcs(lengths), scale * rng.random(35))])
    assert 0 < certificate.lower <= optimum <= certificate.upper < math.inf
