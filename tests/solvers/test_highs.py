import gc

import highspy
import numpy as np
import pytest

import rkhs_fast as rk
from rkhs_fast.solvers import highs
from rkhs_fast.solvers.transport.network import Arcs, Network


def test_highs_reaches_the_optimum_from_a_poor_basis():
    network = Network(np.array([1.0, 2.0]), np.array([2.0, 1.0]))
    network.optimise(threshold=100.0)
    network.add(Arcs(np.array([0, 0, 1, 1]), np.array([0, 1, 0, 1]), np.array([5.0, 1, 2, 7])))
    (arcs, masses), potentials = network.solve_with_highs()
    assert arcs.lengths @ masses == 1 * 1 + 2 * 2
    assert potentials is not None


def test_a_program_with_no_solution_is_an_error():
    one_column = highs.SparseColumns(np.zeros(1, np.int32), np.zeros(1, np.int32), np.ones(1))
    with pytest.raises(highs.HighsError, match="Infeasible"):
        highs.minimise(np.ones(1), one_column, -np.ones(1), np.ones(1, bool))


def test_a_wrong_solution_is_not_believed(monkeypatch, rng):
    x, y = rng.normal(size=(2, 30, 2))
    expected = rk.wasserstein(x, y).value

    def lie(costs, matrix, targets, basic):
        return highs.Solution(np.zeros(len(costs)), 1e3 * rng.normal(size=len(targets)), 1)

    monkeypatch.setattr(highs, "minimise", lie)
    result = rk.wasserstein(x, y)
    assert result.lower <= expected <= result.upper <= expected * (1 + 1e-8)


def test_the_caller_may_have_used_highs_with_other_threads():
    def theirs():
        model = highspy.Highs()
        model.silent()
        model.setOptionValue("threads", 3)
        model.minimize(model.addVariable(lb=1))
        return model.getObjectiveValue()

    assert theirs() == 1
    assert rk.wasserstein([[0, 0]], [[3, 4]]).value == 5
    assert theirs() == 1


def test_a_failure_in_highs_loses_no_proved_answer(monkeypatch, rng):
    x, y = rng.normal(size=(2, 30, 2))
    expected = rk.wasserstein(x, y).value

    def fail(*_):
        raise highs.HighsError

    monkeypatch.setattr(highs, "minimise", fail)
    assert rk.wasserstein(x, y).value == pytest.approx(expected)


def test_a_model_is_freed_without_a_garbage_collection(rng):
    gc.collect()
    gc.disable()
    try:
        rk.wasserstein(*rng.normal(size=(2, 30, 2)))
        assert not [each for each in gc.get_objects() if type(each) is highspy.Highs]
    finally:
        gc.enable()
