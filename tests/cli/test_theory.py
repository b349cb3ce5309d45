import sys
from pathlib import Path

import pytest

import rkhs_fast as rk
from rkhs_fast.cli import main


@pytest.fixture
def files(save):
    def write(x, y):
        texts = ("\n".join(["u,v", *(f"{u},{v}" for u, v in side)]) for side in (x, y))
        return list(map(save, texts, ["a.csv", "b.csv"]))

    return write


def test_a_kernel_is_diagnosed(command):
    text = command.text("kernel", "sinc", "--bandwidth", "4")
    assert "Cannot detect:              differences at frequencies above 0.25" in text
    report = command.json("kernel", "SINC", "--domain", "compact")
    assert (report["universal"], report["blind_spot"]) == (True, None)
    assert command.json("kernel", "polynomial:degree=2")["characteristic"] is False
    assert "there is no kernel 'rbg'" in command.error("kernel", "rbg")


def test_the_interval_is_the_librarys(command, files, rng):
    x, y = rng.normal(size=(200, 2)), rng.normal(size=(150, 2))
    y[:, 0] = y[:, 0].round()
    compare = ["compare", *files(x, y * [1, 0.3]), "--alpha", "0.1", "--seed", "0"]
    report, y = command.json(*compare), y * [1, 0.3]
    assert report["kernel"] != report["strongest_kernel"]
    assert report["mmd2_interval"] == pytest.approx(rk.bounds.mmd2_interval(x, y, alpha=0.1)[:2])
    assert "for MMD² (90% confidence" in command.text(*compare)


@pytest.mark.parametrize(("rows", "shift"), [(200, 0), (20, 5)])
def test_there_is_no_interval_without_a_difference_or_enough_rows(rows, shift, command, files, rng):
    x = rng.normal(size=(rows, 2))
    assert command.json("compare", *files(x, x + shift))["mmd2_interval"] is None


def test_the_picture_shows_names_as_text(command, save):
    rows = [f"{n % 7},{'abc'[n % 3] if n < 30 else 'a'},{n // 30}" for n in range(60)]
    path = save("\n".join([r"u,$\oops{$ 体重,side", *rows]))
    command.text("compare", path, "--by", "side", "--plot", "page.SVG")
    picture = Path("page.SVG").read_text(encoding="utf-8")
    assert r"$\oops{$ 体重" in picture
    assert "100% of B is 'a', against 33% of A" in picture


def test_the_picture_is_saved_before_the_report(files, monkeypatch, rng):
    events = []
    monkeypatch.setattr(
        "rkhs_fast.cli.report.print_comparison", lambda *_: events.append(Path("page.png").exists())
    )
    assert main(["compare", *files(*rng.normal(size=(2, 99, 2))), "--plot", "page.png"]) == 0
    assert events == [True]


def test_one_constant_column_under_a_linear_kernel_is_drawn(command, save):
    path = save("u\n5\n5\n5\n")
    command.json("compare", path, path, "--kernel", "linear", "--plot", "page.png")
    assert Path("page.png").read_bytes().startswith(b"\x89PNG")


def test_a_picture_that_cannot_be_saved_is_refused_first(command, save, monkeypatch):
    compare = ["compare", save("u\n1\n2\n", "a.png"), "missing.csv", "--plot"]
    assert "must end in" in command.error(*compare, "page.txt")
    assert "--plot a.png would overwrite" in command.error(*compare, "a.png")
    assert "folder does not exist" in command.error(*compare, "nowhere/page.png")
    monkeypatch.delitem(sys.modules, "rkhs_fast.plot", raising=False)
    monkeypatch.setitem(sys.modules, "matplotlib.axes", None)
    assert "extra 'plot'" in command.error(*compare, "page.png")
