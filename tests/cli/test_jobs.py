"""`independence`, `--rank`, and the options and commands of long jobs."""

import numpy as np
import pytest

import rkhs_fast as rk
from rkhs_fast.cli import main
from rkhs_fast.tables import testing


@pytest.fixture
def table(save, rng):
    a, b, noise = rng.normal(size=(3, 300))
    kinds = np.where(abs(a) > 1, "far", np.where(a > 0, "high", "low"))
    rows = (",".join(map(str, row)) for row in zip(a, b, a * b, noise, kinds, strict=True))
    return save("\n".join(["a,b,product,noise,kind", *rows])), a, b, kinds


def test_independence_gives_the_librarys_result(table, command):
    file, a, b, kinds = table
    for names, x, y in [(("a,b", "product"), np.c_[a, b], a * b), (("kind", "A"), kinds, a)]:
        found = command.json("independence", file, "--x", names[0], "--y", names[1], "--seed", "4")
        assert (found["dependent"], found["hsic"]) == (True, pytest.approx(rk.hsic(x, y)))
    assert (found["y"], found["kernel_x"], found["n"]) == (["a"], "equal classes", 300)
    text = command.text(
        "independence", file, "--x", "a", "--y", "noise", "--seed", "1", "--rank", "9"
    )
    assert text.startswith("No evidence that X and Y are dependent")
    assert "approximate" in text


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--x", "a,b", "--y", "B"], "'b' cannot be in both"),
        (["--x", "a", "--y", "absent"], "absent"),
        (["--x", "a", "--y", ""], "at least one column"),
        (["--x", "a", "--y", "b", "--checkpoint", "a.csv"], "a.csv"),
    ],
)
def test_independence_names_what_is_wrong(options, message, table, command):
    assert message in command.error("independence", table[0], *options)


def test_a_blind_kernel_is_named_in_results(table, command):
    file, a, b, _ = table
    spot = rk.diagnose(rk.kernels.Linear()).blind_spot
    assert spot in repr(rk.mmd_test(a, b, kernel=rk.kernels.Linear()))
    assert rk.mmd_test(a, b, kernel=[rk.kernels.Linear(), rk.kernels.Gaussian()]).blind_spot is None
    assert rk.hsic_test(a, b).blind_spot is None
    assert spot in command.text("independence", file, "--x", "a", "--y", "b", "--kernel", "linear")
    assert command.json("compare", file, file, "--kernel", "linear")["blind_spot"] == spot


def test_compare_at_a_rank_still_finds_the_rows(table, command):
    found = command.json(
        "compare", table[0], "--by", "kind", "--groups", "far,low", "--columns", "a", "--rank", "30"
    )
    assert (found["differ"], found["rank"], found["mmd2_interval"]) == (True, 30, None)
    assert (abs(table[1][np.array(found["over_represented_rows"]["x"]) - 2]) > 1).all()


@pytest.mark.parametrize(
    "job", [["compare", "--kernel", "rbf", "a.csv"], ["independence", "--x", "a", "--y", "b"]]
)
def test_a_long_exact_run_is_announced_and_a_checkpoint_keeps_its_seed(
    job, table, command, monkeypatch, capsys
):
    first, again = (command.json(*job, table[0], "--checkpoint", "saved") for _ in range(2))
    assert first == again
    monkeypatch.setattr(testing, "_PAIRS_A_SECOND", 1e6)
    monkeypatch.setattr(testing, "_LONG_SECONDS", 1e-9)
    assert main([*job, table[0]]) == 0
    assert "--rank" in capsys.readouterr().err
    assert command.json(*job, table[0], "--rank", "5")["rank"] == 5


def test_memory_is_checked_and_respected(table, command):
    assert "memory must be" in command.error(
        "compare", table[0], table[0], "--memory", "lots", code=2
    )
    assert "lower rank" in command.error(
        "compare", table[0], table[0], "--memory", "1MB", "--kernel", "rbf", "--rank", "500"
    )
    assert "needs" in command.error("compare", table[0], table[0], "--memory", "1MB")


def test_info_shows_what_is_in_use(command):
    with rk.config_context(threads=3):
        facts, text = command.json("info"), command.text("info")
    assert (facts["threads"], facts["device"], facts["vector_bits"] in (128, 256, 512)) == (
        3,
        "cpu",
        True,
    )
    assert facts["cache"] in text


def test_after_warmup_the_usual_jobs_compile_nothing(command, run_python):
    with rk.config_context(progress=False):
        assert "compiled code is in" in command.text("warmup")
    script = """
        import numpy as np, rkhs_fast as rk
        from numba.core import event
        with event.install_recorder("numba:run_pass") as passes:
            for depth in 1, 7, 300:
                x, y = np.random.default_rng(0).standard_t(2, size=(2, 900, depth))
                rk.mmd_test(x, y), rk.hsic_test(x, y), rk.mmd2(x, y)
        print(len(passes.buffer))
    """
    assert run_python(script) == "0"


def test_a_drift_in_missing_numbers_is_named(save, command):
    rows = [f"{n % 7},{n % 5},{'' if n % 50 == 0 else n % 3}" for n in range(200)]
    files = (
        save("\n".join(["a,b,c", *rows])),
        save("\n".join(["a,b,c", *rows, *[",1,1"] * 50]), "b.csv"),
    )
    found = command.json("compare", *files, "--drop-missing")
    assert (found["differ"], found["missing_differences"]) == (True, {"a": [0, 0.2]})
    assert "20% of B is missing, against 0.0% of A" in command.text("compare", *files)
    found = command.json("compare", *files, "--drop-missing", "--kernel", "rbf")
    assert (found["differ"], found["missing_differences"]) == (False, {"a": [0, 0.2]})
