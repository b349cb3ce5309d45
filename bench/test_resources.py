"""Memory, start-up time, and how soon Ctrl-C takes effect. Each runs in a new process."""

import pytest

from bench.conftest import PEAK_MEMORY

WARM_UP = """
    import numpy as np, rkhs_fast as rk
    x, y = np.random.default_rng(0).normal(size=(2, {rows}, {depth}))
    rk.{function}(x[:2000], y[:2000])
"""


@pytest.mark.parametrize("function", ["mmd2", "mmd_test"])
def test_memory_at_200_000_rows_a_side(function, python, report):
    script = f"""{WARM_UP.format(rows=200_000, depth=10, function=function)}
    {PEAK_MEMORY}
    before = megabytes("VmRSS")
    rk.{function}(x, y)
    print(megabytes("VmHWM") - before)
    """
    python(WARM_UP.format(rows=2000, depth=10, function=function))  # compiling has its own peak
    report("MB beyond data and imports", float(python(script)[0]), at_most=200)


def test_first_demo_with_an_empty_cache(python, report, tmp_path):
    script = "import sys; from rkhs_fast.cli import main; sys.argv[1:] = ['demo']; main()"
    report("seconds", python(script, NUMBA_CACHE_DIR=str(tmp_path))[1], at_most=15)


def test_import_and_a_small_mmd2_with_a_warm_cache(python, report):
    script = "import rkhs_fast as rk; rk.mmd2([0, 1, 2], [1, 2, 4])"
    report("seconds", min(python(script)[1] for _ in range(5)), at_most=1.5)


@pytest.mark.parametrize("depth", [3, 784])
def test_delay_after_ctrl_c(depth, python, report):
    script = f"""{WARM_UP.format(rows=40_000, depth=depth, function="mmd_test")}
    import signal, time
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    delays = []
    for wait in 0.3, 0.7, 1.1, 1.5, 1.9:
        started = time.perf_counter()
        signal.setitimer(signal.ITIMER_REAL, wait)
        try:
            rk.mmd_test(x, y)
        except KeyboardInterrupt:
            delays.append(time.perf_counter() - started - wait)
    print(max(delays))
    """
    report("seconds", float(python(script)[0]), at_most=1)
