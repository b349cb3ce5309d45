import numpy as np
import pandas as pd
import pytest
from sklearn.metrics.pairwise import laplacian_kernel, rbf_kernel
from sklearn.utils.estimator_checks import check_estimator

import rkhs_fast as rk
from rkhs_fast.kernels import Gaussian, Linear
from tests.catalogue import STATIONARY


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_it_passes_scikit_learns_checks():
    check_estimator(rk.FourierFeatures())


@pytest.mark.parametrize("name", ["gaussian", "bspline-3", "sinc", "combined"])
def test_dot_products_approach_the_kernel(name, rng):
    kernel, oracle = STATIONARY[name](1.5)
    x = rng.normal(size=(15, 2))
    z = rk.FourierFeatures(kernel, n_components=40_001, random_state=0).fit_transform(x)
    assert z @ z.T == pytest.approx(oracle(x, x), abs=0.04)


@pytest.mark.parametrize(("name", "peer"), [("rbf", rbf_kernel), ("laplacian", laplacian_kernel)])
def test_gamma_means_what_it_does_in_scikit_learn(name, peer, rng):
    x = rng.normal(size=(15, 2))
    z = rk.FourierFeatures(name, gamma=0.3, n_components=40_000, random_state=0).fit_transform(x)
    assert z @ z.T == pytest.approx(peer(x, gamma=0.3), abs=0.025)


def test_every_batch_follows_the_formula(rng, monkeypatch):
    monkeypatch.setattr("rkhs_fast.runtime.memory.BATCH_VALUES", 1)
    x = rng.normal(size=(2500, 3))
    model = rk.FourierFeatures(n_components=51, random_state=0).fit(x)
    wanted = np.cos((x - model.centre_) @ model.frequencies_.T + model.phases_) * (2 / 51) ** 0.5
    assert abs(model.transform(x) - wanted).max() < 1e-13
    assert abs(model.fit_transform(x) - wanted).max() < 1e-13


@pytest.mark.parametrize(("unit", "offset"), [(1, 2.0**48), (1e-150, 0), (1e150, 0)])
def test_units_and_offsets_change_nothing(unit, offset, precision, rng):
    x = rng.integers(-20, 20, (30, 2)) / 8
    model = rk.FourierFeatures(Gaussian(), random_state=1)
    plain, moved = model.fit_transform(x), model.fit_transform(x * unit + offset)
    assert moved.dtype == {"single": np.float32, "double": np.float64}[precision]
    assert abs(moved - plain).max() < {"single": 1e-6, "double": 1e-12}[precision]


def test_a_saved_model_matches_columns_by_name(rng, tmp_path):
    table = pd.DataFrame(rng.normal(size=(20, 2)), columns=["a", "b"])
    model = rk.FourierFeatures(Gaussian([1, 2]), n_components=5).fit(table)
    model.save(tmp_path / "model.npz")
    loaded = rk.load(tmp_path / "model.npz")
    assert (loaded.transform(table[["b", "a"]]) == model.transform(table)).all()
    assert loaded.get_feature_names_out()[-1] == "fourierfeatures4"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kernel": Linear()}, "not translation-invariant"),
        ({"kernel": "poly"}, "kernel must"),
        ({"n_components": 0}, "n_components must"),
        ({"gamma": -1}, "gamma must"),
    ],
)
def test_bad_parameters_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        rk.FourierFeatures(**options).fit([[0.0], [1.0]])
