import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ks_2samp

import rkhs_fast as rk
from rkhs_fast import kernels
from rkhs_fast.cli import main
from rkhs_fast.cli.kernel_choice import parse_kernel
from rkhs_fast.distances.bandwidth import MedianHeuristic


@pytest.fixture
def arrays(rng):
    return rng.normal(size=(70, 3)) * [1, 100, 1], rng.normal(size=(90, 3)) * [1, 100, 5]


@pytest.fixture
def compare(save, arrays):
    """The arguments that compare the arrays."""
    texts = (pd.DataFrame(array, columns=list("uvw")).to_csv(index=False) for array in arrays)
    return "compare", *map(save, texts, ["a.csv", "b.csv"])


def test_the_numbers_are_the_librarys(command, compare, arrays):
    report = command.json(*compare, "--seed", "5", "--threads", "1")
    assert report == rk.compare(*compare[1:], rng=5).to_dict()
    expected = rk.mmd_test(*arrays, rng=5)
    wanted = {
        "differ": True,
        "mmd2_approximate": False,
        "mmd2": expected.mmd2,
        "kernel": repr(expected.kernel),
        "n_x": 70,
        "n_y": 90,
        "columns": ["u", "v", "w"],
        "ignored_columns": [],
        "scaling": "spread",
        "seed": 5,
        "version": rk.__version__,
    }
    assert {key: report[key] for key in wanted} == wanted


def test_a_drawn_seed_repeats_the_run(command, compare):
    report = command.json(*compare, "--columns", "u,v")
    assert command.json(*compare, "--columns", "u,v", "--seed", str(report["seed"])) == report


@pytest.mark.parametrize(
    ("options", "kernel", "scaling"),
    [
        (["--bandwidth", "2"], kernels.Gaussian(2), "none"),
        (["--bandwidth", "1,100,2"], kernels.Gaussian([1, 100, 2]), "none"),
        (["--kernel", "Gaussian"], kernels.Gaussian(), "spread"),
        (["--kernel", "linear"], kernels.Linear(), "none"),
    ],
)
def test_only_a_median_bandwidth_scales_the_columns(
    command, compare, arrays, options, kernel, scaling
):
    if scaling == "spread":
        kernel = MedianHeuristic(np.concatenate(arrays)).on_scaled_columns(kernel)
    expected = rk.mmd_test(*arrays, kernel=kernel, n_resamples=99, rng=1)
    report = command.json(*compare, *options, "--resamples", "99", "--seed", "1")
    assert (report["pvalue"], report["mmd2"]) == (expected.pvalue, expected.mmd2)
    assert report["scaling"] == scaling


@pytest.mark.parametrize(
    ("text", "kernel"),
    [
        ("RBF", kernels.Gaussian()),
        ("laplacian", kernels.Laplacian()),
        ("Matern:nu=2.5", kernels.Matern(nu=2.5)),
        ("InverseMultiquadric", kernels.InverseMultiquadric()),
        ("b-spline:order=5", kernels.BSpline(order=5)),
        ("sinc", kernels.Sinc()),
        ("linear", kernels.Linear()),
        ("polynomial:degree=2, offset=0", kernels.Polynomial(2, 0)),
        ("energy", kernels.Energy()),
        ("constant", kernels.Constant()),
    ],
)
def test_every_kernel_has_a_name(text, kernel):
    assert parse_kernel(text, None) == kernel


def test_a_categorys_bandwidth_covers_all_its_indicators(command, save):
    path = save("k,a\nx,1\ny,2\nz,3\nx,5\n")
    report = command.json("compare", path, path, "--bandwidth", "2,7")
    assert report["kernel"] == repr(kernels.Gaussian([2, 2, 2, 7]))


def test_a_change_of_scale_ranks_its_column_first(command, compare, arrays):
    first = command.json(*compare)["column_differences"][0]
    x, y = (array[:, 2] for array in arrays)
    assert first["column"] == "w"
    assert first["distance"] == pytest.approx(ks_2samp(x, y).statistic)
    assert first["y"]["median"] == pytest.approx(np.median(y))


def test_categories_differ_by_the_total_variation_of_their_shares(command, save):
    report = command.json("compare", save("k\nx\nx\nx\ny\n"), save("k\nx\ny\ny\nz\n", "b.csv"))
    shares = [{"category": "x", "share": share} for share in (0.75, 0.25)]
    (found,) = report["column_differences"]
    assert [found[key] for key in ("column", "distance", "x", "y")] == ["k", 0.5, *shares]


def test_over_represented_rows_are_numbered_as_in_the_file(command, save, rng):
    lines = [f"{'xy'[row % 2]},{value}" for row, value in enumerate(rng.normal(size=120))]
    lines[5], lines[9] = "x,NA", ""
    clusters = {"x": [20, 31, 42, 53, 64], "y": [25, 36, 47, 58, 69]}
    lines = ["Results", "", "g,a", *lines]
    for (group, rows), value in zip(clusters.items(), [30, -30], strict=True):
        for row in rows:
            lines[row - 1] = f"{group},{value}"
    options = "--by", "g", "--drop-missing", "--bandwidth", "0.001"
    report = command.json("compare", save("\n".join(lines)), *options)
    assert {
        side: sorted(rows) for side, rows in report["over_represented_rows"].items()
    } == clusters
    assert (report["dropped_x"], report["dropped_y"]) == (1, 0)


def test_the_verdict_claims_no_more_than_the_test_shows(command, compare, save):
    assert command.text(*compare).startswith("The two samples differ (p = 0.001")
    alike = command.text("compare", "a.csv", "a.csv")
    assert alike.startswith("No evidence that the two samples differ")
    assert "does not show that they are the same" in alike
    assert command.text(*compare, "--alpha", "0.0001").startswith("Too few resamples to tell")
    tiny = command.text("compare", save("0\n1\n2\n"), save("10\n11\n12\n", "b.csv"))
    assert tiny.startswith("Too few rows to tell (p = 0.1,")


@pytest.mark.parametrize(("effect", "code"), [("0.01", 3), ("0.9", 0)])
def test_only_a_real_and_large_difference_fails_a_pipeline(effect, code, compare, capsys):
    assert main([*compare, "--fail-above", effect]) == code
    assert capsys.readouterr().out.startswith("The two samples differ")
    assert main(["compare", "a.csv", "a.csv", "--fail-above", "0"]) == 0


def test_categorical_makes_numbers_categories(command, save):
    files = save("k\n" + "3.1\n3.10\n" * 20), save("k\n" + "3.1\n" * 40, "b.csv")
    assert not command.json("compare", *files)["differ"]
    found = command.json("compare", *files, "--categorical", "k")["column_differences"][0]
    assert found["finding"] == "0.0% of B is '3.10', against 50% of A"


def test_markup_and_control_codes_in_data_are_shown_not_obeyed(command, save):
    name = "[bold]k:smile:\x1b[31m"
    files = save(f"{name}\n" + "[/x]\n" * 9), save(f"{name}\n" + "\x1b[2J\n" * 9, "b.csv")
    shown = command.text("compare", *files)
    assert "[bold]k:smile:\\x1b[31m" in shown
    assert "[/x]" in shown
    assert "\x1b" not in shown + command.error("compare", "\x1b[2J", "a.csv")


def test_each_file_may_have_its_own_encoding(command, save):
    text = "é\n1,250\n2,500\n"
    files = save(text), save(text.encode("cp1252"), "b.csv")
    options = "--encoding", "utf-8", "--encoding", "cp1252", "--decimal", "comma"
    difference = command.json("compare", *files, *options)["column_differences"][0]
    assert (difference["column"], difference["y"]["median"]) == ("é", 1.875)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--kernel", "cosine"], "no kernel 'cosine'; the kernels are gaussian"),
        (["--kernel", "matern:nu=3"], "nu must be 0.5, 1.5 or 2.5"),
        (["--kernel", "matern:order=3"], "no parameter 'order'; it takes 'nu'"),
        (["--kernel", "linear", "--bandwidth", "1"], "has no bandwidth"),
        (["--bandwidth", "wide"], "--bandwidth must be a number"),
        (["--bandwidth", "0"], "bandwidth must be a finite positive number"),
        (["--bandwidth", "1,2"], "2 numbers, for 3 columns"),
        (["--encoding", "klingon"], "no text encoding 'klingon'"),
    ],
)
def test_a_wrong_option_is_one_line_on_standard_error(command, compare, options, message):
    (line,) = command.error(*compare, *options, "--json").splitlines()
    assert message in line


def test_unusable_files_are_named(command, save):
    assert "cannot read nowhere.csv" in command.error("compare", "nowhere.csv", "nowhere.csv")
    assert "a.csv has 1 usable row" in command.error("compare", save("a\n1\n"), "a.csv")


@pytest.mark.parametrize(
    "arguments",
    [["a"], ["a", "b", "--by", "g"], ["a", "b", "--groups", "x,y"], ["a", "b", "--alpha=5"]],
)
def test_wrong_usage_exits_with_2(command, arguments):
    assert "Usage:" in command.error("compare", *arguments, code=2)


def test_ctrl_c_exits_with_130(command, compare, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr("rkhs_fast.tables.comparing.views_test", interrupt)
    assert not command.error(*compare, code=130).strip()


def test_the_demo_tells_malignant_from_benign(command):
    report = command.json("demo")
    assert (report["n_x"], report["n_y"], report["pvalue"]) == (212, 357, 0.001)
    assert report["groups"] == ["malignant", "benign"]


def run_module(*arguments):
    """Return the output of `python -m rkhs_fast`, and the modules that it imported."""
    call = [sys.executable, "-X", "importtime", "-m", "rkhs_fast", *arguments]
    done = subprocess.run(call, capture_output=True, text=True, check=True)
    return done.stdout, {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}


def test_the_version_needs_no_heavy_import():
    output, modules = run_module("--version")
    assert output == f"rkhs-fast {rk.__version__}\n"
    assert not modules & {"numpy", "numba", "duckdb", "sklearn"}


def test_comparing_csv_files_imports_neither_scikit_learn_nor_pandas(save):
    path = save("k,a\nx,1\ny,2\nx,4\n")
    output, modules = run_module("compare", path, path, "--json")
    assert json.loads(output)["n_x"] == 3
    assert not modules & {"sklearn", "scipy.stats", "pandas"}
