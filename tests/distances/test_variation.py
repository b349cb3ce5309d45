from collections import Counter

import numpy as np
import pytest

import rkhs_fast as rk
from rkhs_fast.distances import merging


@pytest.mark.parametrize("collide", [False, True])
@pytest.mark.parametrize("depth", [1, 3])
def test_total_variation_counts_equal_rows(depth, collide, rng, monkeypatch):
    if collide:
        monkeypatch.setattr(merging, "_hashes", lambda points: np.zeros(len(points), np.uint64))
    x, y = rng.integers(-2, 3, (200, depth)), rng.integers(-1, 4, (301, depth))
    p, q = Counter(map(tuple, x)), Counter(map(tuple, y))
    result = rk.total_variation(x, y)
    assert result.value == pytest.approx(sum(abs(p[z] / 200 - q[z] / 301) for z in p | q))
    assert result.witness(x).mean() - result.witness(y).mean() == pytest.approx(result.value)
    assert result.witness(np.full((1, depth), 0.5)) == 0


@pytest.mark.parametrize("weighted", [False, True])
def test_samples_without_ties_give_two(weighted, rng):
    x, weights = rng.normal(size=(1000, 2)), rng.random(1000) if weighted else None
    assert rk.total_variation(x, x + 1e-12, x_weights=weights).value == pytest.approx(2, abs=1e-14)
