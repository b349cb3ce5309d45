"""Checks the engine on a GPU, and then times it. Transfers are included.

pip install -e ".[test,bench]" && pytest -x bench/test_cuda.py
"""

import os
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import pytest

import rkhs_fast as rk
from bench.peers import mmd_cuda as peers
from bench.test_mmd import AGREEMENT, DTYPES, normal_samples, our_mmd2

ROWS = 500_000
TRIAL_ROWS = 250_000  # every block size below divides both, so each compiles one shape
# Lanes of a multiprocessor that finish a fused multiply-add in each cycle, by compute capability.
LANES = {
    "single": lambda capability: 64 if capability <= (8, 0) else 128,
    "double": lambda capability: {(7, 0): 32, (8, 0): 32, (9, 0): 64, (10, 0): 64}.get(
        capability, 2
    ),
}


@pytest.fixture(scope="module", autouse=True)
def gpu():
    try:
        from rkhs_fast.engine.cuda import runtime

        with runtime.on_gpu():
            device = runtime.cuda.get_current_device()
    except (ImportError, RuntimeError) as error:
        pytest.skip(str(error))
    if runtime.SIMULATED:
        pytest.skip("the simulator's times mean nothing")
    return device


def test_the_contract_holds_at_full_size():
    subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "tests/engine", "-m", "cuda"],
        cwd=Path(__file__).parents[1],
        env={**os.environ, "NUMBA_ENABLE_CUDASIM": "0"},
        check=True,
    )


def tuned(x, y, precision):
    """Each peer at its best method and block size, as tried on half the rows."""
    x, y, gamma = x.astype(DTYPES[precision]), y.astype(DTYPES[precision]), 1 / x.shape[1]
    methods = [peers.compiled_products] + [peers.compiled_differences] * (x.shape[1] <= 16)
    candidates = {
        "keops": [partial(peers.keops, side=side) for side in (62_500, 125_000, 250_000)],
        "torch.compile": [
            partial(f, side=side) for f in methods for side in (2500, 12_500, 25_000)
        ],
    }

    def seconds(function):
        side = function.keywords["side"]
        function(x[:side], y[:side], gamma)  # compiles
        started = time.perf_counter()
        function(x[:TRIAL_ROWS], y[:TRIAL_ROWS], gamma)
        return time.perf_counter() - started

    return {name: partial(min(each, key=seconds), x, y, gamma) for name, each in candidates.items()}


def least_seconds(gpu, depth, precision):
    """If every lane did one useful multiply-add in each cycle, without tensor cores.

    A pair takes one for each column, one for the norms and one for the sum. The exponential takes
    twelve in double precision. In single it has 16 lanes of its own, which can set the limit.
    """
    lanes = LANES[precision](tuple(gpu.compute_capability))
    cycles = (depth + 14) / lanes if precision == "double" else max((depth + 3) / lanes, 1 / 16)
    return (2 * ROWS) ** 2 / 2 * cycles / (gpu.MULTIPROCESSOR_COUNT * gpu.CLOCK_RATE * 1e3)


@pytest.mark.parametrize("precision", DTYPES)
@pytest.mark.parametrize(("depth", "target"), [(3, 2), (16, 2), (128, 1.5)])
def test_mmd_against_keops_and_torch(depth, target, precision, gpu, race, report, rng):
    x, y = normal_samples(rng, depth, ROWS)
    ours = our_mmd2(x, y, precision, device="cuda")
    ours()  # compiles
    seconds, results = race(ours, tuned(x, y, precision), rounds=3)
    for value in results.values():
        assert value == pytest.approx(results["ours"], abs=AGREEMENT[precision])
    fastest = min(best for name, best in seconds.items() if name != "ours")
    report("times the faster peer", fastest / seconds["ours"], at_least=target, seconds=seconds)
    limit = least_seconds(gpu, depth, precision)
    report(f"share of the arithmetic limit of {gpu.name}", limit / seconds["ours"])


@pytest.mark.parametrize("precision", DTYPES)
def test_a_test_costs_little_more_than_its_statistic(precision, race, report, rng):
    x, y = normal_samples(rng, 16, ROWS)

    def whole_test():
        with rk.config_context(precision=precision, device="cuda"):
            return rk.mmd_test(x, y, kernel=rk.kernels.Gaussian(8**0.5), rng=0)

    seconds, _ = race(whole_test, {"statistic": our_mmd2(x, y, precision, device="cuda")}, rounds=3)
    report("statistics", seconds["ours"] / seconds["statistic"], at_most=1.3, seconds=seconds)
