"""Forks, threads, interrupts, progress and the compile cache."""

import math
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import rkhs_fast as rk
from rkhs_fast.runtime import progress
from tests.catalogue import G

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs fork or signals")

SAMPLES = """
        import numpy as np
        x, y = np.random.default_rng(0).normal(size=(2, 2000, 3))
"""
ONE_ENTRY = """
    import rkhs_fast as rk
    from numba.core import event
    with event.install_recorder("numba:run_pass") as passes:
        value = rk.gram([0], [3], kernel=rk.kernels.{}(1.0))[0, 0]
    print(value, "compiled" if passes.buffer else "cached")
"""
EXPECTED = {"Gaussian": math.exp(-4.5), "Laplacian": math.exp(-3)}


def check_entry(output, name):
    value, origin = output.split()
    assert float(value) == pytest.approx(EXPECTED[name], abs=1e-13)
    return origin


@pytest.mark.slow
@posix_only
@pytest.mark.parametrize(
    "before",
    [
        "import rkhs_fast as rk; rk.mmd2(x, y)",
        "import numba; numba.njit(parallel=True)(lambda v: (v + 1).sum())(x)",
    ],
    ids=["after our call", "before our import"],
)
def test_a_forked_child_gets_the_same_result(before, run_python):
    script = f"""{SAMPLES}
        import os
        {before}
        child = os.fork()
        assert child == 0 or os.waitpid(child, 0)[1] == 0
        import rkhs_fast as rk
        print(rk.mmd2(x, y), flush=True)
    """
    in_child, in_parent = run_python(script).split()
    assert in_child == in_parent


@pytest.mark.slow
@pytest.mark.parametrize("layer", ["default", "workqueue"])
def test_several_calling_threads_get_the_same_result(layer, run_python):
    script = f"""{SAMPLES}
        from concurrent.futures import ThreadPoolExecutor
        import rkhs_fast as rk
        with ThreadPoolExecutor(3) as pool:
            others = pool.map(lambda _: rk.mmd2(x, y), range(12))
            print(len({{*(rk.mmd2(x, y) for _ in range(4)), *others}}))
    """
    assert run_python(script, NUMBA_THREADING_LAYER=layer) == "1"


def test_threads_can_share_an_operator(rng):
    x = rng.normal(size=(900, 2))
    operator = rk.gram_operator(x, kernel=G)
    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(lambda _: (operator @ x).tobytes(), range(8)))) == 1


def test_a_call_leaves_the_process_as_it_was(run_python):
    script = f"""{SAMPLES}
        import multiprocessing, numba, rkhs_fast as rk
        rk.mmd2(x, y)
        multiprocessing.set_start_method("spawn")
        numba.set_num_threads(1)
        rk.mmd2(x, y)
        print(numba.get_num_threads(), np.float64(1e-300) * 1e-10 > 0)
    """
    assert run_python(script) == "1 True"


@pytest.mark.slow
@posix_only
@pytest.mark.parametrize("threads", [2, 64], ids=["numba's threads", "python's threads"])
def test_ctrl_c_stops_a_long_call_and_the_next_one_works(threads, start_python):
    process = start_python(f"""{SAMPLES}
        import signal, rkhs_fast as rk
        signal.signal(signal.SIGINT, signal.default_int_handler)
        rk.set_config(threads={threads})
        before = rk.mmd2(x, y)
        try:
            print("starting", flush=True)
            rk.mmd2(x.repeat(200, 0), y.repeat(200, 0))
        except KeyboardInterrupt:
            print("stopped", flush=True)
        print(rk.mmd2(x, y) == before)
    """)
    assert process.stdout.readline() == "starting\n"
    time.sleep(1)
    process.send_signal(signal.SIGINT)
    # The call would take minutes. How promptly it stops is measured in bench/.
    assert process.communicate(timeout=20)[0].split() == ["stopped", "True"]


@pytest.mark.parametrize(
    ("setting", "terminal", "drawn"),
    [(None, True, True), (None, False, False), (False, True, False)],
)
def test_long_calls_show_progress_on_a_terminal(setting, terminal, drawn, capsys, monkeypatch):
    monkeypatch.setattr(progress, "_PATIENCE_SECONDS", 0)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    monkeypatch.setenv("TERM", "xterm")
    with rk.config_context(progress=setting, threads=1):
        rk.mmd2(np.arange(12000), np.arange(12000), kernel=G)
    captured = capsys.readouterr()
    assert ("%" in captured.err, captured.out) == (drawn, "")


@pytest.mark.slow
def test_the_cache_survives_concurrent_writers_and_damage(start_python, run_python, tmp_path):
    def run(name):
        return check_entry(run_python(ONE_ENTRY.format(name), NUMBA_CACHE_DIR=tmp_path), name)

    names = list(EXPECTED) * 4
    racing = [start_python(ONE_ENTRY.format(name), NUMBA_CACHE_DIR=tmp_path) for name in names]
    for name, process in zip(names, racing, strict=True):
        check_entry(process.communicate(timeout=240)[0], name)
    assert [run(name) for name in EXPECTED] == ["cached", "cached"]

    for index, file in enumerate(sorted(tmp_path.rglob("*.nb?"))):
        if index % 3 == 0:
            file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    assert [run("Gaussian"), run("Gaussian")] == ["compiled", "cached"]


@pytest.mark.slow
def test_results_need_no_writable_cache(run_python, tmp_path):
    (tmp_path / "file").touch()
    output = run_python(
        ONE_ENTRY.format("Gaussian"),
        NUMBA_CACHE_DIR=tmp_path / "file" / "folder",
        NUMBA_CACHE_LOCATOR_CLASSES="UserProvidedCacheLocator",
    )
    check_entry(output, "Gaussian")


@pytest.mark.slow
def test_code_with_one_changed_byte_is_compiled_again(run_python, tmp_path):
    run_python(ONE_ENTRY.format("Gaussian"), NUMBA_CACHE_DIR=tmp_path)
    for file in tmp_path.rglob("*.nbc"):
        content = bytearray(file.read_bytes())
        content[content.find(b"ELF") + 200] ^= 0xFF
        file.write_bytes(content)
    output = run_python(ONE_ENTRY.format("Gaussian"), NUMBA_CACHE_DIR=tmp_path)
    assert check_entry(output, "Gaussian") == "compiled"


@pytest.mark.slow
def test_numbas_switch_for_debugging_changes_nothing(run_python):
    script = f"""{SAMPLES}
        import rkhs_fast as rk
        rk.set_config(threads=2)
        print(rk.mmd2(x, y), rk.wasserstein(x[:99], y[:99]).value)
    """
    assert run_python(script, NUMBA_DISABLE_JIT=1) == run_python(script)


@pytest.mark.slow
@posix_only
@pytest.mark.parametrize(
    "call",
    ["rk.KernelPCA(kernel='rbf').fit(np.random.random((4000, 3)))", "rk.mmd2(x.repeat(200, 0), y)"],
    ids=["in LAPACK", "while compiling"],
)
def test_ctrl_c_stops_native_work(call, run_python, tmp_path):
    script = f"""{SAMPLES}
        import signal, rkhs_fast as rk
        rk.KernelPCA
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        signal.setitimer(signal.ITIMER_REAL, {2.5 if "PCA" in call else 0.5})
        try:
            {call}
        except KeyboardInterrupt:
            print(rk.gram([0], [0], kernel=rk.kernels.Gaussian(1)))
    """
    cold = {} if "PCA" in call else {"NUMBA_CACHE_DIR": tmp_path}
    assert run_python(script, OMP_NUM_THREADS=1, **cold) == "[[1.]]"


@posix_only
def test_a_child_forked_during_another_threads_first_call_works(run_python):
    script = """
        import os, signal, threading, time, rkhs_fast as rk
        call = lambda: rk.mmd2([0, 1, 2], [1, 2, 4])
        threading.Thread(target=call).start()
        time.sleep(0.1)
        if not (child := os.fork()):
            signal.alarm(100)
            os._exit(0 if call() < 1 else 1)
        print(os.waitpid(child, 0)[1])
    """
    assert run_python(script) == "0"
