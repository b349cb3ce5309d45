"""A release of Numba or NumPy that breaks one of the engine's assumptions is named, not trusted."""

import runpy

import numba
import numpy as np
import pytest
from llvmlite import ir
from numba.core import caching
from numba.core.codegen import CPUCodegen
from numba.core.dispatcher import Dispatcher
from numba.core.registry import cpu_target

from rkhs_fast.engine.cpu.native import cache, host, pointers
from rkhs_fast.engine.cpu.threads import Task

NAMES_NUMBA = f"not so in numba {numba.__version__}: upgrade rkhs_fast"


def test_an_address_is_numpys_for_every_layout():
    matrix = np.zeros((4, 6))
    for array in matrix, matrix.T, matrix[1:, 2:], matrix[::-1], np.ma.array(matrix):
        assert pointers.address_of(array) == array.ctypes.data


def test_another_array_layout_is_refused_on_import():
    class LongerHeader:
        field: int
        __slots__ = ("field",)

    with pytest.raises(RuntimeError, match=f"data pointer .* not so in numpy {np.__version__}"):
        runpy.run_path(pointers.__file__, {"object": LongerHeader})


@pytest.mark.parametrize(
    "described",
    [
        None,
        (host.TRIPLE, host.NAME),
        (host.TRIPLE, host.NAME, ["+avx"]),
        (host.TRIPLE, "+avx,-avx2", host.NAME),
        (host.NAME, host.TRIPLE, "+avx"),
    ],
)
def test_another_description_of_the_processor_is_refused_on_import(described, monkeypatch):
    monkeypatch.setattr(CPUCodegen, "magic_tuple", lambda self: described)
    with pytest.raises(RuntimeError, match=f"magic_tuple.*{NAMES_NUMBA}"):
        runpy.run_path(host.__file__)


def test_a_missing_description_of_the_processor_is_refused_on_import(monkeypatch):
    monkeypatch.delattr(CPUCodegen, "magic_tuple")
    with pytest.raises(RuntimeError, match=f"magic_tuple.*{NAMES_NUMBA}"):
        runpy.run_path(host.__file__)


def test_another_tuple_layout_is_refused_when_compiling(monkeypatch):
    context = type(cpu_target.target_context)
    usual, record = context.get_value_type, pointers.record_type(Task)
    narrow = ir.ArrayType(ir.IntType(32), len(record))
    monkeypatch.setattr(
        context,
        "get_value_type",
        lambda self, kind: narrow if kind == record else usual(self, kind),
    )
    with pytest.raises(RuntimeError, match=f"named tuple.*{NAMES_NUMBA}"):
        numba.njit("int64(int64)")(lambda address: pointers.read(Task, address).job)


def doubled(number):
    return 2 * number


@pytest.fixture
def storage_errors(monkeypatch, tmp_path):
    """Compile and call a function with an empty cache, and return what kept it out of there."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(cache, "_storage_errors", [])

    def run():
        assert cache.compile_function.__wrapped__(doubled, "int64(int64)")(21) == 42
        return [str(error) for error in cache.storage_errors()]

    return run


def test_this_releases_cache_files_are_found_and_sealed(storage_errors, tmp_path):
    assert storage_errors() == []
    files = [file for file in tmp_path.rglob("*") if file.is_file()]
    assert len(files) == 2
    assert all(cache._is_sealed(file.read_bytes()) for file in files)


def test_cache_files_under_other_names_are_not_relied_on(storage_errors, monkeypatch):
    monkeypatch.setattr(caching.CacheImpl, "get_filename_base", lambda self, name, flags: name)
    (message,) = storage_errors()
    assert "cache files are named" in message
    assert NAMES_NUMBA in message


def test_a_cache_whose_folder_is_unknown_is_not_used(storage_errors, monkeypatch):
    monkeypatch.delattr(Dispatcher, "stats")
    (message,) = storage_errors()
    assert "stats.cache_path" in message
    assert NAMES_NUMBA in message
