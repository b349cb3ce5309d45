"""A model whose arrays disagree raises an error before compiled code can read past one."""

import copy

import numpy as np
import pytest

import rkhs_fast as rk

MODELS = [
    rk.SVC(),
    rk.SVR(),
    rk.KernelRidge(kernel="rbf"),
    rk.KernelPCA(2, kernel="rbf"),
    rk.KernelKMeans(3, random_state=0),
    rk.LipschitzRegressor(),
    rk.LipschitzClassifier(),
    rk.FourierFeatures(random_state=0),
    rk.KernelICA(random_state=0),
]


@pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
def test_a_shortened_array_is_refused_or_was_not_needed(model, rng, tmp_path):
    x, path = rng.laplace(size=(60, 3)), tmp_path / "model"
    method = "predict" if hasattr(model, "predict") else "transform"
    expected, refused = getattr(model.fit(x, np.arange(60) % 3), method)(x), 0
    arrays = {name: value for name, value in vars(model).items() if isinstance(value, np.ndarray)}
    for name, array in arrays.items():
        for axis in np.flatnonzero(array.shape):
            damaged = copy.copy(model)
            setattr(damaged, name, np.delete(array, -1, axis))
            for through in lambda each: each, lambda each: each.save(path) or rk.load(path):
                try:
                    found = getattr(through(damaged), method)(x)
                except ValueError:
                    refused += 1
                else:
                    np.testing.assert_array_equal(found, expected, name)
    assert refused >= 4
