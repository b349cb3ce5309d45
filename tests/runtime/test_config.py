from concurrent.futures import ThreadPoolExecutor

import joblib
import pytest

import rkhs_fast as rk
from rkhs_fast.runtime.background import on_threads


def test_a_context_is_undone_even_after_an_error_or_set_config():
    def fail():
        with rk.config_context(threads=1):
            rk.set_config(precision="single")
            assert (rk.get_config().threads, rk.get_config().precision) == (1, "single")
            raise KeyError

    with pytest.raises(KeyError):
        fail()
    assert (rk.get_config().threads, rk.get_config().precision) == (None, "double")


def test_set_config_reaches_other_threads_and_a_context_does_not():
    rk.set_config(threads=3)
    try:
        with rk.config_context(threads=5), ThreadPoolExecutor(1) as pool:
            assert pool.submit(rk.get_config).result().threads == 3
    finally:
        rk.set_config(threads=None)


@pytest.mark.parametrize(
    "settings", [{"threads": 0}, {"threads": 1.5}, {"precision": "half"}, {"thread": 2}]
)
def test_a_bad_setting_is_named(settings):
    with pytest.raises((ValueError, TypeError), match=next(iter(settings))):
        rk.set_config(**settings)


def test_importing_loads_no_heavy_dependency(run_python):
    script = """
        import sys, rkhs_fast as rk
        rk.kernels.Gaussian(), rk.mmd_test, rk.gram_operator
        print(sorted({"numba", "scipy", "sklearn", "duckdb", "rich", "highspy"} & set(sys.modules)))
    """
    assert run_python(script) == "[]"


def test_every_public_name_resolves():
    assert all(getattr(rk, name) is not None for name in rk.__all__)


@pytest.mark.parametrize("backend", ["threading", "loky"])
def test_joblib_workers_follow_the_settings_of_each_call(backend):
    def seen():
        tasks = (joblib.delayed(rk.get_config)() for _ in range(3))
        found = joblib.Parallel(2, backend=backend)(tasks)
        return {(each.precision, each.memory) for each in found}

    with rk.config_context(precision="single", memory="1GB"):
        assert seen() == {("single", rk.get_config().memory)}
    assert seen() == {("double", None)}


def test_our_own_threads_follow_the_settings():
    seen = []
    with rk.config_context(precision="single"):
        on_threads(lambda _: seen.append(rk.get_config().precision), range(4), 2)
    assert seen == ["single"] * 4
