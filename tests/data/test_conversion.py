"""Input that float64 arrays cannot stand for is refused, by every function."""

import sys
from decimal import Decimal
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import rkhs_fast as rk

CALLS = {
    "mmd2": rk.mmd2,
    "mmd": lambda x, y: rk.mmd(x, y).value,
    "mmd_test": lambda x, y: rk.mmd_test(x, y, rng=0).mmd2,
    "hsic": rk.hsic,
    "wasserstein": lambda x, y: rk.wasserstein(x, y).value,
    "total_variation": lambda x, y: float(rk.total_variation(x, y)),
    "ridge": lambda x, y: rk.KernelRidge(kernel="rbf").fit(x, np.arange(len(x))).predict(y)[0],
}
STEPS = np.arange(12)[:, None]


@pytest.mark.parametrize("name", CALLS)
@pytest.mark.parametrize(
    "form",
    [
        lambda whole: whole,
        lambda whole: whole.astype(np.uint64),
        np.ndarray.tolist,
        pd.DataFrame,
        lambda whole: np.frompyfunc(Decimal, 1, 1)(whole.astype(object)),
    ],
    ids=["int64", "uint64", "list", "table", "Decimal"],
)
def test_whole_numbers_that_float64_would_merge_are_refused(name, form):
    with pytest.raises(ValueError, match="float64 cannot hold"):
        CALLS[name](form(2**60 + STEPS), form(2**60 + 2 * STEPS))


@pytest.mark.parametrize("name", CALLS)
def test_large_whole_numbers_far_apart_are_accepted(name):
    x, y = 2**60 + 1 + STEPS * 10**16, 2**60 + 1 + STEPS * 3 * 10**16
    assert CALLS[name](x, y) == CALLS[name](x.astype(float), y.astype(float))


class Tensor(np.ndarray):
    """As much of a PyTorch tensor as the package uses."""

    requires_grad, is_quantized = True, False
    detach = cpu = to_dense = resolve_conj = lambda self: self

    def resolve_neg(self):
        return np.asarray(self)

    def is_floating_point(self):
        return False


@pytest.mark.parametrize("name", CALLS)
def test_a_gradient_is_never_dropped_in_silence(name, monkeypatch):
    no_tangent = SimpleNamespace(unpack_dual=lambda _: SimpleNamespace(tangent=None))
    torch = SimpleNamespace(
        Tensor=Tensor,
        is_tensor=lambda value: isinstance(value, Tensor),
        is_grad_enabled=lambda: True,
        autograd=SimpleNamespace(forward_ad=no_tangent),
    )
    x, y = 1.0 * STEPS, 2.0 * STEPS
    expected = CALLS[name](x, y)
    monkeypatch.setitem(sys.modules, "torch", torch)
    with pytest.raises(ValueError, match="detach"):
        CALLS[name](x.view(Tensor), y)
    torch.is_grad_enabled = lambda: False
    assert CALLS[name](x.view(Tensor), y) == expected


def test_new_rows_may_lie_closer_together_than_the_training_rows(rng):
    times = 1_700_000_000 * 10**9 + rng.integers(10**15, size=(50, 1))
    model = rk.KernelRidge(kernel=rk.resolve_kernel(None, times)).fit(times, rng.normal(size=50))
    close = times[:1] + STEPS
    assert model.predict(close) == pytest.approx(model.predict(times[:1])[0])


def test_a_rare_merge_matters_only_to_total_variation(rng):
    x = 1_700_000_000 * 10**9 + rng.integers(10**15, size=5000) // 512 * 512
    y = np.append(x[0] + 1, x[1:] + 10**14)
    assert rk.wasserstein(x, y).value == pytest.approx(1e14, rel=1e-3)
    with pytest.raises(ValueError, match="float64 cannot hold"):
        rk.total_variation(x, y)
