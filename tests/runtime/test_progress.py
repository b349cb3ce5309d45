"""A very long call says so before it has done much."""

import numpy as np
import pytest

import rkhs_fast as rk
from rkhs_fast.runtime import progress

LONG_CALLS = {
    "mmd_test": (3_000_000, lambda x: rk.mmd_test(x, x + 1), "rank"),
    "hsic_test": (2_000_000, lambda x: rk.hsic_test(x, x), "rank"),
    "wasserstein": (1_000_000, lambda x: rk.wasserstein(x, x + 1), "rtol"),
    "SVC": (2_000_000, lambda x: rk.SVC().fit(x, np.arange(len(x)) % 2), "sample"),
    "KernelRidge": (1_000_000, lambda x: rk.KernelRidge(kernel="rbf").fit(x, x[:, 0]), "rank"),
}


class Said(BaseException):
    pass


def stop_with(line):
    raise Said(line)


@pytest.mark.slow
@pytest.mark.parametrize("name", LONG_CALLS)
def test_the_first_line_of_a_long_call_is_a_forecast_with_advice(name, rng, monkeypatch):
    count, call, advice = LONG_CALLS[name]
    monkeypatch.setattr(progress, "log", stop_with)
    monkeypatch.setattr(progress, "_FIRST_LINE_SECONDS", 60)
    with rk.config_context(threads=1, memory="50GB"), pytest.raises(Said) as said:
        call(rng.normal(size=(count, 3)))
    assert said.match(f"may take about .*{advice}")


def test_a_solver_of_unknown_length_shows_its_gap_and_no_percentage(rng, monkeypatch):
    shown = []
    monkeypatch.setattr(progress, "_PATIENCE_SECONDS", 0)
    monkeypatch.setattr(progress._Display, "show", lambda _, text, *rest: shown.append(text))
    rk.wasserstein(*rng.normal(size=(2, 1500, 2)))
    own = {text.partition(";")[0] for text in shown}
    assert len({text for text in own if "gap" in text}) > 1
    assert not any(": 0%" in text for text in shown)
