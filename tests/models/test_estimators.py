"""What all estimators promise."""

import gzip
import json
import pickle
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import InconsistentVersionWarning
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import rkhs_fast as rk
from rkhs_fast.kernels import BSpline, Gaussian, Linear, Radial

KINDS = [rk.SVC, rk.SVR, rk.KernelRidge, rk.KernelRidgeCV]


@pytest.fixture
def data(rng):
    x = rng.normal(size=(90, 2))
    return x, np.digitize(x[:, 0], [-0.5, 0.5])


@parametrize_with_checks([kind() for kind in KINDS])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.slow
@pytest.mark.parametrize("kind", [rk.SVC, rk.KernelRidge])
def test_a_parallel_grid_search_over_a_pipeline(kind, data):
    pipeline = make_pipeline(StandardScaler(), kind())
    grid = {f"{pipeline.steps[1][0]}__kernel": [Gaussian(1e-3), Gaussian(1.0)]}
    search = GridSearchCV(pipeline, grid, n_jobs=2, cv=2).fit(*data)
    assert list(search.best_params_.values()) == [Gaussian(1.0)]


@pytest.mark.parametrize("kind", KINDS)
def test_overwriting_the_training_data_changes_nothing(kind, data):
    (x, y), z = data, data[0].copy()
    model = kind(kernel="rbf").fit(x, y)
    before = model.predict(z)
    x[:] = y[:] = 0
    assert np.array_equal(model.predict(z), before)


@pytest.mark.parametrize("kind", KINDS)
def test_bad_cells_and_weights_are_named(kind, data):
    x, y = data
    with pytest.raises(ValueError, match="X has a masked value at row 0, column 1"):
        kind().fit(np.ma.masked_equal(x, x[0, 1]), y)
    with pytest.raises(ValueError, match="sample_weight has a negative weight"):
        kind().fit(x, y, -np.ones(90))
    with pytest.raises(ValueError, match="X has NaN at row 1, column 0"):
        kind().fit(x, y).predict([[0, 0], [np.nan, 0]])


@pytest.mark.parametrize(
    "kernel", ["rbf", "precomputed", 2 * BSpline([2, 3]) * Gaussian() + Linear()]
)
@pytest.mark.parametrize("kind", KINDS)
def test_a_saved_model_loads_whole(kind, kernel, data, tmp_path):
    x, y = data
    x = x @ x.T if kernel == "precomputed" else pd.DataFrame(x, columns=["a", "é"])
    model = kind(kernel=kernel)
    if kind is rk.SVC:
        y = np.array(["low", "mid", "high"], object)[y]
        model.set_params(class_weight={"low": 2.0})
    model.fit(x, y).save(tmp_path / "model")
    loaded = rk.load(tmp_path / "model")
    np.testing.assert_equal(vars(loaded), vars(model))
    assert np.array_equal(loaded.predict(x), model.predict(x))
    assert [file.name for file in tmp_path.iterdir()] == ["model"]
    loaded.table_ = {"scaling": "of the last fit"}
    assert not hasattr(loaded.fit(x, y), "table_")


def test_a_failed_save_keeps_the_old_file(data, tmp_path, monkeypatch):
    path = tmp_path / "model.npz"
    rk.SVC(C=np.inf).fit(*data).save(path)
    with pytest.raises(TypeError, match="cannot hold a Radial"):
        rk.SVC(kernel=Radial(lambda s: 1 / (1 + s))).fit(*data).save(path)
    monkeypatch.setattr("os.fsync", lambda _: (tmp_path / "absent").read_text())
    with pytest.raises(OSError, match=r"model\.npz"):
        rk.SVR().fit(*data).save(path)
    assert (rk.load(path).C, len(list(tmp_path.iterdir()))) == (np.inf, 1)


def test_damaged_foreign_and_newer_files_are_refused(data, tmp_path):
    path = tmp_path / "model.npz"
    rk.SVR().fit(*data).save(path)
    whole, arrays = path.read_bytes(), dict(np.load(path))
    flipped = whole[:300] + bytes([whole[300] ^ 1]) + whole[301:]
    for content in (b"", b"a,b\n", whole[: len(whole) // 2], whole[:-1], flipped):
        path.write_bytes(content)
        with pytest.raises(ValueError, match="not an rkhs_fast model, or is damaged"):
            rk.load(path)
    header = json.dumps({**json.loads(arrays["header"].tobytes()), "version": 99})
    np.savez(path, **{**arrays, "header": np.frombuffer(header.encode(), np.uint8)})
    with pytest.raises(ValueError, match=r"format 99.*upgrade"):
        rk.load(path)


@pytest.mark.parametrize(
    ("name", "expected"),
    [("svc", ["a", "b", "c"]), ("svr", [1, 4, 9]), ("ridge", [[1, -1], [4, -4], [9, -9]])],
)
def test_files_in_format_1_still_open(name, expected):
    """They were fitted to these targets at the points 1, 2 and 3. Never write them again."""
    found = rk.load(Path(__file__).parent / "format_1" / f"{name}.npz").predict([[1], [2], [3]])
    if name == "svc":
        assert found.tolist() == expected
    else:
        np.testing.assert_allclose(found, expected, atol=0.01)


def test_gamma_beside_a_kernel_object_is_not_ignored_in_silence(data):
    with pytest.warns(UserWarning, match="gamma has no effect"):
        rk.SVC(kernel=Gaussian(), gamma=3).fit(*data)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("KernelRidgeCV", [0.049129, 0.686386]),
        ("LipschitzClassifier", [0, 1]),
        ("LipschitzRegressor", [0.111803, 0.9835]),
        ("KernelPCA", [0.485277, -0.280938]),
        ("KernelKMeans", [1, 0]),
        ("KernelICA", [-0.790833, 1.169405]),
        ("HSICSelector", [1.0, 4.0]),
        ("FourierFeatures", [1.40866, 1.411531]),
    ],
)
def test_the_other_estimators_files_in_format_1_still_give_what_they_gave(name, expected):
    model = rk.load(Path(__file__).parent / "format_1" / f"{name}.npz")
    apply = model.predict if hasattr(model, "predict") else model.transform
    np.testing.assert_allclose(np.ravel(apply(np.array([[1, 1], [4, 4]]))), expected, atol=1e-6)


def test_pickled_results_from_the_first_release_still_work():
    """Never write the file again."""
    with gzip.open(Path(__file__).parent / "format_1/results.pickle.gz") as file:
        saved = pickle.load(file)
    for result, value, points, witness, plan in saved["metrics"].values():
        assert result.value == value
        np.testing.assert_allclose(result.witness(points), witness, atol=1e-9)
        if plan is not None:
            np.testing.assert_allclose(result.plan.toarray(), plan, atol=1e-12)
    assert [repr(result) for result, _ in saved["printed"]] == [t for _, t in saved["printed"]]
    assert saved["config"].memory_bytes == 1e6


def test_pickles_from_the_first_release_give_what_they_gave():
    """Never write the file again."""
    with warnings.catch_warnings(action="ignore", category=InconsistentVersionWarning):
        saved = pickle.loads((Path(__file__).parent / "format_1/estimators.pickle").read_bytes())
    x = np.array(saved["x"])
    for kernel, expected in saved["kernels"]:
        np.testing.assert_allclose(rk.gram(x[:3], kernel=kernel), expected, atol=1e-9)
    for model, expected in saved["estimators"]:
        apply = model.predict if hasattr(model, "predict") else model.transform
        np.testing.assert_allclose(apply(x + 0.25), expected, atol=1e-9)
