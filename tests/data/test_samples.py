import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
from numba.core import event

import rkhs_fast as rk
from rkhs_fast.kernels import Gaussian

TABLES = [pd.DataFrame, pl.DataFrame, pa.table]


def read_only(values):
    values.flags.writeable = False
    return values


FORMS = {
    "int64 near 1e10": lambda v: v.astype(np.int64) + 10**10,
    "uint8": lambda v: v.astype(np.uint8),
    "bool": lambda v: v > 100,
    "float16": lambda v: v.astype(np.float16),
    "big-endian": lambda v: v.astype(">f8"),
    "strided": lambda v: np.repeat(v, 2, axis=0)[::2],
    "fortran": np.asfortranarray,
    "read-only": read_only,
    "list": lambda v: v.tolist(),
    "objects": lambda v: v.astype(object),
    "nothing masked": np.ma.asarray,
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_any_real_array_gives_the_float64_answer_without_compiling(form, rng):
    x, y = (form(rng.integers(0, 256, (n, 3)).astype(float)) for n in (20, 31))
    expected = rk.mmd2(np.array(x, float), np.array(y, float))
    with event.install_recorder("numba:compiler_lock") as compilations:
        assert rk.mmd2(x, y) == expected
    assert not compilations.buffer


def test_sparse_matrices_and_memory_maps_are_accepted(rng, tmp_path):
    x, y = rng.poisson(0.5, (2, 30, 4)).astype(float)
    np.save(tmp_path / "y.npy", y)
    mapped = np.load(tmp_path / "y.npy", mmap_mode="r")
    assert rk.mmd2(scipy.sparse.csr_array(x), mapped) == rk.mmd2(x, y)


@pytest.mark.parametrize("first", TABLES)
@pytest.mark.parametrize("second", TABLES)
def test_tables_are_matched_by_column_name(first, second, rng):
    x, y = rng.normal(size=(2, 25, 2)) * [1, 50]
    left, right = first({"a": x[:, 0], "b": x[:, 1]}), second({"b": y[:, 1], "a": y[:, 0]})
    assert rk.mmd2(left, right) == rk.mmd2(x, y)
    kernel = Gaussian([1, 50])
    assert np.array_equal(rk.gram(left, right, kernel=kernel), rk.gram(x, y, kernel=kernel))
    assert np.array_equal(rk.mmd(left, right).witness(right), rk.mmd(x, y).witness(y))


def with_cell(value):
    rows = np.ones((4, 2)).tolist()
    rows[2][1] = value
    return rows


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (with_cell(np.nan), "y has NaN at row 2, column 1"),
        (with_cell(-np.inf), "y has -inf at row 2, column 1"),
        (with_cell(1.7e308), r"y has 1.7e\+308 at row 2, column 1"),
        (with_cell(None), "y must hold real numbers, but has None at row 2, column 1"),
        (with_cell("7"), "y must hold real numbers, but has '7' at row 2, column 1"),
        (with_cell(1j), r"y must hold real numbers, but has .*1j.* at row 2, column 1"),
        (np.ma.masked_equal(with_cell(9), 9), "y has a masked value at row 2, column 1"),
        (list(np.ma.masked_equal(with_cell(9), 9)), "y has a masked value at row 2, column 1"),
        (pd.DataFrame(with_cell(np.nan), columns=["a", "b"]), "y has NaN at row 2, column 'b'"),
        (pd.DataFrame({"a": [1, 2], "b": pd.to_datetime([1, 2])}), "real numbers.*column 'b'"),
        (pa.table({"a": [1, 2], "b": [1, None]}), "y has NaN at row 1, column 'b'"),
        (pd.DataFrame(np.ones((3, 2)), columns=["a", "a"]), "more than one column named 'a'"),
        (np.empty((0, 2)), "y is empty"),
        (np.ones((4, 3)), r"x has shape \(5, 2\) but y has shape \(4, 3\)"),
        (np.ones((2, 2, 2)), "y must have 1 or 2 dimensions"),
        (3.0, "y must have 1 or 2 dimensions"),
        ([[1, 2], [3]], "y has rows of different lengths"),
    ],
)
@pytest.mark.parametrize("function", [rk.mmd2, rk.mmd, rk.mmd_test])
def test_bad_input_is_named_with_its_place(function, bad, message):
    with pytest.raises((ValueError, TypeError), match=message):
        function(np.ones((5, 2)), bad, kernel=Gaussian(1.0))


def test_tables_with_other_columns_are_refused():
    with pytest.raises(ValueError, match=r"only x has \['b'\] and only y has \['c'\]"):
        rk.mmd2(pd.DataFrame({"a": [1, 2], "b": 0}), pd.DataFrame({"a": [1, 2], "c": 0}))
