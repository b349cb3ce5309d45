import json
from pathlib import Path

import numpy as np
import pytest

import rkhs_fast as rk
from rkhs_fast.cli import main
from rkhs_fast.distances.bandwidth import MedianHeuristic

X = np.random.default_rng(0).normal(size=(60, 2)) * [1, 100] + [0, 500]
Y = 1000 + 30 * np.sin(X[:, 0]) + X[:, 1] / 10
SCALED = (X - X.mean(0)) / MedianHeuristic(X).spreads
PETS = "size,coat,kind\n" + "1.5,7,cat\n1.7,short,cat\n8.5,long,=1+1\n9.5,long,=1+1\n" * 3
FIT = ("fit", "a.csv", "--output", "m")


def table(*columns, header="a,b,y\n"):
    return header + "".join(",".join(map(str, row)) + "\n" for row in zip(*columns, strict=True))


@pytest.fixture
def predict(save, capsys):
    def run(content, *options):
        assert main(["predict", "m", save(content, "new"), *options]) == 0
        return capsys.readouterr()

    return run


@pytest.fixture
def pets(save, command):
    save(PETS)
    return command.json(*FIT, "--target", "kind")


@pytest.mark.parametrize("name", ["ridge", "svr"])
def test_regression_equals_the_library_on_scaled_arrays(save, command, predict, name):
    save(table(*X.T, Y))
    spread = MedianHeuristic(Y[:, None]).spreads[0]
    model, options = {
        "ridge": (rk.KernelRidge(0.1, kernel="rbf", gamma="scale"), ["--alpha", "0.1"]),
        "svr": (rk.SVR(C=3, epsilon=2 / spread), ["--model", "svr", "-C", "3", "--epsilon", "2"]),
    }[name]
    expected = model.fit(SCALED, (Y - Y.mean()) / spread).predict(SCALED) * spread + Y.mean()
    summary = command.json(*FIT, "--target", "y", *options)
    found = json.loads(predict(table(Y, *X.T[::-1], Y, header="Y,B,A,spare\n"), "--json").out)
    assert summary["model"] == name
    assert found["predictions"] == pytest.approx(expected, abs=0.1 if name == "svr" else 1e-6)
    assert found["score"] == summary["training_score"]
    errors = found["predictions"] - Y
    assert found["score"]["r2"] == pytest.approx(1 - np.mean(errors**2) / Y.var())


def test_linear_ridge_recovers_an_intercept(save, command, predict):
    save(table(*X.T, X @ [2, 3] + 7))
    command.text(*FIT, "--target", "y", "--kernel", "linear", "--alpha", "1e-7")
    assert json.loads(predict("a,b\n1,1\n", "--json").out)["predictions"] == [
        pytest.approx(12, 1e-4)
    ]


def test_a_numeric_bandwidth_is_in_the_units_of_the_data(save, command, predict):
    save(table(*X.T, Y))
    command.text(*FIT, "--target", "y", "--bandwidth", "2,150")
    model = rk.KernelRidge(kernel=rk.kernels.Gaussian((2, 150))).fit(X, Y - Y.mean())
    found = json.loads(predict(table(*X.T, header=""), "--json").out)
    assert found["predictions"] == pytest.approx(model.predict(X) + Y.mean())


def test_one_row_takes_its_kinds_from_the_model(pets, predict):
    assert (pets["model"], pets["training_score"]) == ("svc", {"rows": 12, "accuracy": 1})
    assert predict("COAT,size\n7,1.5\n") == ("row,prediction\n2,cat\n", "")
    assert predict("1.5,short,cat\n") == ("row,prediction\n1,cat\n", "Score: accuracy 1 on 1 row\n")


def test_a_label_is_not_a_formula(pets, predict):
    assert predict("size,coat\n9,long\n").out == "row,prediction\n2,'=1+1\n"


def test_unseen_categories_are_counted_or_on_request_skipped(pets, save, command, predict):
    rows = "size,coat\n1.5,curly\n1.5,short\n"
    assert predict(rows).err == "Predicted in spite of 1 unseen cell in 'coat'\n"
    found = json.loads(predict(rows + ",long\n", "--json").out)
    assert (found["missing_cells"], found["unseen_cells"]) == ({"size": 1}, {"coat": 1})
    assert "no column 'coat'" in command.error("predict", "m", save("size,x\n1.5,2\n"))
    output, errors = predict(rows, "--drop-missing")
    assert output == "row,prediction\n3,cat\n"
    assert "Skipped 1 row" in errors


def test_the_stored_description_is_plain_and_leaves_indicators_unscaled(pets):
    stored = rk.load("m").table_
    features = [(each["name"], each["categories"], each["fills"]) for each in stored["features"]]
    assert features == [("size", (), (5.1,)), ("coat", ("7", "long", "short"), ())]
    assert stored["target"] == {"name": "kind", "centre": 0, "divisor": 1}
    assert stored["divisors"][1:].tolist() == [1, 1, 1]


def test_a_missing_target_is_an_error_unless_dropped(save, command):
    save(PETS + "2.5,curly,\n")
    assert "a.csv, row 14, column 'kind'" in command.error(*FIT, "--target", "kind")
    summary = command.json(*FIT, "--target", "kind", "--drop-missing")
    assert (summary["dropped"], summary["categories"]) == (1, {"coat": ["7", "long", "short"]})


def test_svmlight_keeps_the_models_indices(save, command, predict):
    save("+1 1:1 3:0.5\n-1 2:1\n" * 4)
    command.text(*FIT)
    assert predict("-1 2:1\n").out == "row,prediction\n1,-1\n"
    for index in "04":
        assert "indices 1 to 3" in command.error("predict", "m", save(f"1 {index}:1\n"))


def test_an_ambiguous_width_is_refused(save, command):
    save(table(*X.T, Y))
    command.text(*FIT, "--target", "y", "--ignore", "a")
    assert "may or may not" in command.error("predict", "m", save(table(*X.T, header="")))


def test_a_model_from_python_takes_plain_numbers(predict):
    model = rk.KernelRidge().fit(X, np.column_stack([Y, -Y]))
    model.save("m")
    header, *lines = predict(table(*X.T, header="")).out.splitlines()
    assert header == "row,prediction_1,prediction_2"
    assert np.loadtxt(lines, delimiter=",")[:, 1:] == pytest.approx(model.predict(X))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("fit a.csv --target kind --output ./a.csv", "overwrite an input"),
        ("predict m a.csv --output m", "overwrite an input"),
        ("fit a.csv --target kind --output none/m", "cannot write"),
        ("fit a.csv --target kind --output m --alpha 1", "--alpha is for --model ridge"),
        ("fit a.csv --target kind --output m -C -1", "C must"),
        ("fit a.csv --target kind --output m --model ridge", "not a finite number"),
        ("fit a.csv --output m", "--target"),
        ("predict a.csv a.csv", "not an rkhs_fast model"),
        ("predict none a.csv", "cannot read none"),
    ],
)
def test_a_failure_is_one_line_and_changes_no_file(pets, command, arguments, message):
    before = Path("m").read_bytes()
    (line,) = command.error(*arguments.split()).splitlines()
    assert message in line
    assert (Path("m").read_bytes(), Path("a.csv").read_text()) == (before, PETS)


def test_a_solver_warning_is_one_line(save, capsys, monkeypatch):
    monkeypatch.setitem(rk.SVC.__init__.__kwdefaults__, "max_iter", 1)
    save(table(*X.T, (Y.mean() < Y).astype(int)))
    assert main([*FIT, "--target", "y"]) == 0
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("warning: the solver stopped")
