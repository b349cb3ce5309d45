"""Models from the fit job. Those in the description_* folders must never be written again."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import rkhs_fast as rk
from rkhs_fast.cli import main

_RNG = np.random.default_rng(0)
TABLE = pd.DataFrame({"area": _RNG.normal(900, 200, 60).round(), "zone": ["01", "02", "10"] * 20})
TABLE["price"] = 300 * TABLE.area + 50_000 * (TABLE.zone == "02") + 0.5


@pytest.fixture
def fit(save, command):
    def run(table, target, *options):
        path = save(table.to_csv(index=False))
        return command.json("fit", path, "--target", target, "--output", "m", *options)

    return run


def predicted(capsys, model, path):
    assert main(["predict", str(model), str(path), "--json"]) == 0
    return json.loads(capsys.readouterr().out)


@pytest.mark.filterwarnings("ignore:Predicted in spite of")
@pytest.mark.parametrize("name", ["ridge", "svc"])
@pytest.mark.parametrize("version", [1, 2])
def test_a_stored_model_predicts_what_it_did(capsys, version, name):
    folder = Path(__file__).with_name(f"description_{version}")
    expected = json.loads((folder / f"{name}.json").read_text())
    found = predicted(capsys, folder / f"{name}.npz", folder / "rows.csv")
    assert found["predictions"] == pytest.approx(expected["predictions"])
    assert found["score"] == pytest.approx(expected["score"])
    model = rk.load(folder / f"{name}.npz")
    assert model.table_["rkhs-fast"] == version
    assert model.predict(folder / "rows.csv").tolist() == found["predictions"]


def test_a_loaded_model_takes_raw_rows_from_any_source(fit, capsys):
    summary, model = fit(TABLE, "price"), rk.load("m")
    expected, features = predicted(capsys, "m", "a.csv")["predictions"], TABLE[["area", "zone"]]
    for rows in (
        TABLE.iloc[:, ::-1],
        pl.from_pandas(features),
        features.values,
        pd.read_csv("a.csv"),
    ):
        assert model.predict(rows).tolist() == expected
    assert model.score(TABLE) == model.score(features, TABLE.price)
    assert model.score(TABLE) == summary["training_score"]["r2"]


def test_a_loaded_model_can_be_saved_pickled_and_questioned(fit):
    fit(TABLE, "zone", "-C", "1000", "--kernel", "linear")
    rk.load("m").save("again")
    model = pickle.loads(pickle.dumps(rk.load("again")))
    assert model.classes_.tolist() == ["01", "02", "10"]
    assert model.predict(TABLE)[1] == "02"
    assert model.decision_function(TABLE).shape == (60, 3)
    assert model.get_params()["C"] == 1000


@pytest.mark.parametrize(("target", "parameter"), [("price", "alpha"), ("zone", "C")])
def test_a_loaded_model_is_fitted_again_to_raw_rows(fit, target, parameter):
    fit(TABLE, target, {"alpha": "--alpha", "C": "-C"}[parameter], "50")
    expected = rk.load("m").predict(TABLE).tolist()
    fit(TABLE, target)
    model = rk.load("m")
    assert model.set_params(**{parameter: 50}).fit(TABLE) is model
    assert model.predict(TABLE).tolist() == pytest.approx(expected)
    with pytest.raises(ValueError, match="row 3 of X has no target"):
        model.fit(TABLE, TABLE[target].mask(TABLE.index == 3))


def test_classes_come_back_as_written(fit):
    table = TABLE.assign(zone=["3.1", "3.10", "3.9"] * 20)
    assert fit(table, "zone", "--categorical", "zone")["classes"] == ["3.1", "3.10", "3.9"]
    assert fit(TABLE.assign(zone=["NA", "EU"] * 30), "zone")["classes"] == ["EU", "NA"]


def test_a_missing_number_is_the_training_median_and_an_unseen_category_is_none(fit):
    table = TABLE.assign(area=TABLE.area.mask(TABLE.index < 5))
    assert fit(table, "price", "--drop-missing")["dropped"] == 5
    assert fit(table, "price")["filled"] == {"area": 5}
    model = rk.load("m")
    with pytest.warns(UserWarning, match="1 missing cell in 'area' and 1 unseen cell in 'zone'"):
        (row,) = model.encode({"area": [None], "zone": ["99"]})
    raw = row * model.table_["divisors"] + model.table_["centres"]
    assert raw == pytest.approx([table.area.median(), 1, 0, 0, 0])


def test_independence_fills_or_drops_and_takes_categories(save, command):
    path = save(TABLE.assign(area=TABLE.area.mask(TABLE.index < 5), k=[1, 2] * 30).to_csv())
    arguments = "independence", path, "--x", "area", "--y", "k", "--resamples", "9"
    found = command.json(*arguments, "--categorical", "k")
    assert (found["n"], found["filled"], found["categories"]) == (
        60,
        {"area": 5},
        {"k": ["1", "2"]},
    )
    assert command.json(*arguments, "--drop-missing")["n"] == 55


def test_a_boolean_target_comes_back_as_booleans(fit):
    table = TABLE.assign(is_large=TABLE.area > 900)
    fit(table, "is_large")
    model = rk.load("m")
    assert np.mean(model.predict(table) == table.is_large) > 0.9
    with pytest.raises(ValueError, match="no rows"):
        model.predict(table[:0])
