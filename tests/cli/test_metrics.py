import numpy as np
import pytest

import rkhs_fast as rk
from tests import naive


@pytest.fixture
def samples(save, rng):
    x, y = rng.normal(size=(40, 2)) * [1, 500], rng.normal(0.5, size=(55, 2)) * [1, 500]
    for name, rows in ("a.csv", x), ("b.csv", y):
        save("u,v\n" + "".join(f"{u!r},{v!r}\n" for u, v in rows.tolist()), name)
    return x, y


def test_metrics_equal_the_librarys_on_scaled_columns(samples, command):
    x, y = samples
    spreads = [naive.spread(column) for column in np.vstack(samples).T]
    options = [f"--metric={name}" for name in ("wasserstein", "Dudley", "tv", "mmd", "tv")]
    metrics = command.json("compare", "a.csv", "b.csv", *options)["metrics"]
    assert {name: found["value"] for name, found in metrics.items()} == pytest.approx(
        {
            "wasserstein": rk.wasserstein(x / spreads, y / spreads).value,
            "dudley": rk.dudley(x / spreads, y / spreads).value,
            "tv": 2,
            "mmd": rk.mmd(x, y).value,
        }
    )
    assert metrics["dudley"]["scaling"] == "spread"
    assert metrics["dudley"]["divisors"] == pytest.approx(spreads)


def test_the_report_states_the_scaling_and_explains_a_variation_of_two(samples, command):
    options = "--metric", "wasserstein", "--metric", "tv", "--raw-units"
    lines = command.text("compare", "a.csv", "b.csv", *options).splitlines()
    line = next(line for line in lines if "Wasserstein" in line)
    assert f"{rk.wasserstein(*samples).value:.7g}" in line
    assert "own units" in line
    assert any("share no row" in line for line in lines)


def test_an_unknown_metric_lists_the_choices(samples, command):
    assert "wasserstein" in command.error("compare", "a.csv", "b.csv", "--metric", "kl", code=2)
