import csv
import gzip
import io
import itertools
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rkhs_fast.tables.messages import InputError
from rkhs_fast.tables.reading import read_tables
from rkhs_fast.tables.table import ReadOptions


def read(path, **options):
    return read_tables([str(path)], [ReadOptions(**options)])[0]


def cells(table):
    """Numbers as floats and words as text, by column name."""
    return {
        column.name: [
            column.text(at) if np.isnan(number) else number
            for at, number in enumerate(column.numbers.tolist())
        ]
        for column in table.columns
    }


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("a,b\n1.5,2000\n3,4\n", [2, 3]),
        ("\ufeffa,b\r\n1.5,2000\r\n3,4", [2, 3]),
        ("a,b\r1.5,2000\n3,4\r\n", [2, 3]),
        ("a\tb\n1.5\t2e3\n+3\t4\n", [2, 3]),
        ("a|b\n1.5|2000\n3|4\n", [2, 3]),
        ("a   b\n 1.5 2000\n 3      4 \n", [2, 3]),
        ("# a,b\n1.5,2000\n3,4\n", [2, 3]),
        ('"a", "b"\n"1.5", "2000"\n"3", "4"\n', [2, 3]),
        ("a;b\n1,5;2000\n3;4\n", [2, 3]),
        ("a;b\n1,5;2.000\n3;4\n", [2, 3]),
        ("a;b\n1,5;2\u00a0000,0\n3;4\n", [2, 3]),
        ('a,b\n"1,5",2000\n3,4\n', [2, 3]),
        ('a,b\n1.5,"2,000"\n3,4\n', [2, 3]),
        ("a;b\n1.5;2\u2009000\n3;4\n", [2, 3]),
        ("a b\n1,5 2000,0\n3 4\n", [2, 3]),
        ("a,b,\n1.5,2000,\n3,4,\n", [2, 3]),
        ("a,b\n1.5,2000,\n3,4,\n", [2, 3]),
        ("a,b,\n1.5,2000\n3,4\n", [2, 3]),
        ("sep=;\na;b\n1.5;2000\n3;4\n", [3, 4]),
        ("Results\n\na,b\n1.5,2000\n3,4\n", [4, 5]),
        ("Results,\n,\na,b\n1.5,2000\n3,4\n", [4, 5]),
        ("Results, final\n\na,b\n1.5,2000\n3,4\n", [4, 5]),
        ("Results, final\na;b\n1,5;2000\n3;4\n", [3, 4]),
        ("# by lab, v2\n# units: mm\na,b\n1.5,2000\n3,4\n", [4, 5]),
        ('"Lab\nreport"\na,b\n1.5,2000\n3,4\n', [3, 4]),
        ("\na,b\n\n1.5,2000\n  \n,\n3,4\n\n\n", [4, 7]),
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(save, text, rows):
    table = read(save(text))
    assert cells(table) == {"a": [1.5, 3], "b": [2000, 4]}
    assert table.rows.tolist() == rows


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1,2\n3,4\n", {"1": [1, 3], "2": [2, 4]}),
        ("1,5;2\n3;4\n", {"1": [1.5, 3], "2": [2, 4]}),
        ("Results\n\n1,2\n3,4\n", {"1": [1, 3], "2": [2, 4]}),
        ("Results\n1,5 2,5\n3,5 4,5\n", {"1": [1.5, 3.5], "2": [2.5, 4.5]}),
        ("sep=,\nx,1,2\ny,3,4\n", {"1": ["x", "y"], "2": [1, 3], "3": [2, 4]}),
        ("a,b\n1,2;3\n4,5;6\n", {"a": [1, 4], "b": ["2;3", "5;6"]}),
        ("a,b\n1,2 3\n4,5 6\n", {"a": [1, 4], "b": ["2 3", "5 6"]}),
        ("Lab,\nYear,2024\n\nk,v\nx,1\ny,2\nx,3\n", {"k": ["x", "y", "x"], "v": [1, 2, 3]}),
        ("red,2\nblue,4\n", {"1": ["red", "blue"], "2": [2, 4]}),
        ("NA,2\n3,4\n5,7\n", {"1": ["NA", 3, 5], "2": [2, 4, 7]}),
        ("0,1\n2,3\n", {"1": [0, 2], "2": [1, 3]}),
        ("0,1,2\n0.5,1.5,2.5\n", {"0": [0.5], "1": [1.5], "2": [2.5]}),
        ("0,1,kind\n0.5,1.5,red\n", {"0": [0.5], "1": [1.5], "kind": ["red"]}),
        (",0\n0,7\n1,9\n", {"": [0, 1], "0": [7, 9]}),
        ('"x" "y"\n"1" 0.5 2\n"2" 1.5 3\n', {"": [1, 2], "x": [0.5, 1.5], "y": [2, 3]}),
        ("1,5 2,5\n3,5 4,5\n", {"1": [1.5, 3.5], "2": [2.5, 4.5]}),
        ('a,b\n1,"1,23,456"\n2,"1,000"\n', {"a": [1, 2], "b": [123456, 1000]}),
        ("1.125, 2.375, 3\n", {"1": [1.125], "2": [2.375], "3": [3]}),
        ("5\n7\n", {"1": [5, 7]}),
        ("body mass\n5\n\n7\n", {"body mass": [5, 7]}),
        ("x\n1,5\n2,25\n", {"x": [1.5, 2.25]}),
        ("Results\n\nx\n1,5\nNA\n", {"x": [1.5, "NA"]}),
        ("# x y\n1 2\n3 5\n", {"x": [1, 3], "y": [2, 5]}),
        ("x\noops\n1\n2\n", {"x": ["oops", 1, 2]}),
        ("home town\nNew York\nSan Jose\n", {"home town": ["New York", "San Jose"]}),
        ("a,b\nmm,g\n1,2\n3,5\n", {"a": ["mm", 1, 3], "b": ["g", 2, 5]}),
        ("a,b\n1,x;y\n2,y;z\n", {"a": [1, 2], "b": ["x;y", "y;z"]}),
        ('a,b\n1,"x\n""y"""\n2,2024_01\n', {"a": [1, 2], "b": ['x\n"y"', "2024_01"]}),
    ],
)
def test_no_row_is_lost_to_a_header_and_no_header_becomes_a_row(save, text, expected):
    assert cells(read(save(text))) == expected


@pytest.mark.parametrize("first", ["0,1,2", "2019,2020,2021"])
def test_a_first_row_that_could_be_either_needs_the_users_word(save, first):
    path = save(f"{first}\n5,3,8\n4,9,1\n")
    with pytest.raises(InputError, match=r"row 1 could be column names or data.*--no-header"):
        read(path)
    assert len(read(path, header=True)) == 2
    assert len(read(path, header=False)) == 3


def test_a_point_before_an_exponent_never_marks_thousands(save):
    assert cells(read(save("a;b\n5.734E+03;1\n")))["a"] == [5734]
    assert cells(read(save("a;b\n5.734E+03;1,5\n"), decimal=","))["a"] == ["5.734E+03"]


def test_a_late_fraction_is_not_rounded(save):
    table = read(save("a\n" + "2\n" * 30_000 + "1.6\n"))
    assert table.columns[0].numbers[-2:].tolist() == [2, 1.6]


@pytest.mark.parametrize(
    ("cell", "expected"),
    [("NA", "NA"), ("", ""), ("-inf", "-inf"), ("2024_01", "2024_01"), ("1 250.5", 1250.5)],
)
def test_a_late_cell_is_read_like_an_early_one(save, cell, expected):
    table = read(save("a,b\n" + "1.5,2\n" * 1500 + f"{cell},2\n"))
    assert cells(table)["a"][-2:] == [1.5, expected]


def test_a_late_word_joins_the_early_ones(save):
    table = read(save("a,b\n" + "x,NA\ny,2\n" * 800 + "z,?\n inf,3\n"))
    assert [column[-3:] for column in cells(table).values()] == [["y", "z", "inf"], [2, "?", 3]]


def test_rows_keep_their_numbers_throughout_a_long_file(save):
    table = read(save("a,b\n" + "".join(f"{row},x{row % 3}\n\n" for row in range(2, 400_000, 2))))
    assert np.array_equal(table.rows, table.columns[0].numbers)
    assert table.columns[1].text(len(table) - 1) == f"x{table.rows[-1] % 3}"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("\n \n", "is empty"),
        ("a,b\n", "has no rows of data"),
        ("a,b\n1,2\n\n3\n4,5\n", "row 4 has 1 field, but the table has 2 columns"),
        ("a,b\n1,2\n3,4,5\n6,7\n", "row 3 has 3 fields"),
        ("a,b\n1,2\n3,4,5\n6,7,8\n9,9,9\n", "row 2 has 2 fields"),
        ("a,b\n1,5,2,5\n3,5,4,5\n", "row 2 has 4 fields"),
        ("a,b\n5\n1,2\n4,6\n", "row 2 has 1 field"),
        ("5\n1,2,3\n4,5,6\n", "row 1 has 1 field"),
        ("a,b\n" + "1,2\n" * 5000 + "1,2,3\n", "row 5002 has 3 fields"),
        ("Results\na;b\n" + "1.5;2\n" * 9 + "Source: lab\n", "row 12 has 1 field"),
        ("a;b;c\n" + "x;1,5;2\n" * 9 + "x;1,5\n", "row 11 has 2 fields"),
        ("a,b\n1," + "x" * 2_000_000 + "\n", "row 2 is too long: the limit is 2"),
        ("a,b\n" + "1,x\n" * 2000 + "1," + "x" * 2_100_000 + "\n", "row 2002 is too long"),
        ('a,b\n1,"2"\n3,"4\n5,6\n', "row 3 has a quotation mark"),
        ("k,a\nx,1\ny,2\nx,4\nTotal,7\n", "row 5 holds totals"),
        ("k,a\nx,1\ny,2\nx,6\nAverage,3\n", "row 5 holds totals"),
        ("a,b\n1,5\n2,5\n4,1\n7,11\n", "row 5 holds totals"),
        ('{"a": 1, "b": 2}\n', "is JSON"),
        ("é,b\n1,2\n".encode("cp1252"), "is not utf-8 text.*--encoding"),
        ("a,b\n1,2\n".encode("utf-16-le"), "is not utf-8 text.*--encoding"),
        (b"PK\x03\x04 and so on", "is a workbook or an archive"),
        (gzip.compress(b"a,b\n1,2\n" * 99, mtime=0)[:-9], "cannot read"),
        (b"PAR1\x15\0 cut short", "as Parquet"),
        (b"\x93NUMPY\x01\x00v", "as NPY"),
        (b"\x93NUMPY\x01\x00\x04\x00{'a(", "as NPY"),
        ("1 1:2\n1 1:3\n\n1 1:x\n", "row 4 is not 'label index:value"),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_a_faulty_file_is_an_error_that_names_the_cause(save, content, message):
    with pytest.raises(InputError, match=f"(?=.*a.csv).*{message}"):
        read(save(content))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_other_encodings_are_read_when_named(save, encoding):
    path = save("café\tb\n1\tné\n".encode(encoding))
    assert cells(read(path, encoding=encoding)) == {"café": [1], "b": ["né"]}


def test_an_ordinary_file_needs_no_temporary_folder(save, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", "absent")
    assert cells(read(save("a,b\n1,x2\n"))) == {"a": [1], "b": ["x2"]}
    with pytest.raises(InputError, match=r"cannot copy a\.csv to absent \(TMPDIR"):
        read("a.csv", encoding="cp1252")


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on the size of files")
@pytest.mark.parametrize(("path", "encoding"), [("a.csv", "cp1252"), ("/dev/stdin", "utf-8")])
def test_a_copy_that_finds_no_room_names_the_folder(save, tmp_path, path, encoding):
    save(text := "a,b\n" + "1,2\n" * 900)
    script = (
        "import resource, sys; from rkhs_fast.cli import main; "
        "resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500)); sys.exit(main())"
    )
    arguments = ["compare", path, "--by", "a", "--encoding", encoding]
    done = subprocess.run(
        [sys.executable, "-B", "-c", script, *arguments],
        input=text,
        env={**os.environ, "TMPDIR": str(tmp_path)},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 1
    assert done.stderr.startswith(f"error: cannot copy {path} to {tmp_path} (TMPDIR")
    assert [each.name for each in tmp_path.iterdir()] == ["a.csv"]


@pytest.mark.parametrize("name", ["a[1].x", "a*.x", 'it\'s "a".x', "year=2024/a.x", "~/a.x"])
def test_a_path_and_a_column_name_are_taken_literally(save, name):
    column = 'x"); DROP TABLE words; --'
    save(pd.DataFrame({column: [9.0]}).to_parquet(), "a1.x")
    frame = pd.DataFrame({column: [1.0], "b": ["red"]})
    for content in (frame.to_parquet(), frame.to_csv(index=False)):
        assert cells(read(save(content, name))) == {column: [1], "b": ["red"]}


def test_parquet_keeps_numbers_exact_and_timestamps_as_seconds(save):
    frame = pd.DataFrame(
        {
            "single": np.float32([0.1, np.nan]),
            "flag": [True, False],
            "day": pd.to_datetime(["2024-01-02", None]),
            "kind": pd.Categorical(["x", None]),
            "a": [1, 2],
            "A": [3, 4],
        }
    )
    assert cells(read(save(frame.to_parquet()))) == {
        "single": [float(np.float32(0.1)), ""],
        "flag": ["true", "false"],
        "day": [1704153600, ""],
        "kind": ["x", ""],
        "a": [1, 2],
        "A": [3, 4],
    }


def npy(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


def test_npy_holds_vectors_matrices_or_records(save):
    assert cells(read(save(npy(np.array([1, np.inf]))))) == {"1": [1, "inf"]}
    assert cells(read(save(npy(np.eye(2, dtype=">i2"))))) == {"1": [1, 0], "2": [0, 1]}
    records = np.array([(1.5, "x")], [("a", float), ("b", "U1")])
    assert cells(read(save(gzip.compress(npy(records))))) == {"a": [1.5], "b": ["x"]}


@pytest.mark.parametrize(
    ("array", "message"),
    [(np.ones((2, 2, 2)), "shape"), (np.array([1j]), "complex"), (np.array([{}]), "Object")],
)
def test_other_npy_arrays_are_refused(save, array, message):
    with pytest.raises(InputError, match=message):
        read(save(npy(array)))


def test_svmlight_rows_are_numbered_by_line(save):
    table = read(save("# made by hand\n+1 2:5 # first\n\n-1\n-1 qid:3 1:.5\n"))
    assert cells(table) == {"label": [1, -1, -1], "1": [0, 0, 0.5], "2": [5, 0, 0]}
    assert table.rows.tolist() == [2, 4, 5]


_NUMBERS = st.floats(allow_nan=False, allow_infinity=False)
_WORDS = st.sampled_from(["red", "a, b", "a;b", 'say "hi"', "two\nlines", "né", "柄"])


@settings(derandomize=True, deadline=None, max_examples=40)
@given(
    rows=st.lists(st.tuples(_NUMBERS, _WORDS, _NUMBERS), min_size=1, max_size=3),
    separator=st.sampled_from(",;\t"),
    decimal=st.sampled_from(".,"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    line_end=st.sampled_from(["\n", "\r\n"]),
    title=st.sampled_from([[], [["Results"], []]]),
    header=st.booleans(),
    packing=st.sampled_from([bytes, gzip.compress]),
)
def test_tables_survive_saving_and_reading(
    tmp_path_factory, rows, separator, decimal, quoting, line_end, title, header, packing
):
    rows = [(0.5, "red", -0.25), *rows]
    written = [
        [repr(a).replace(".", decimal), b, repr(c).replace(".", decimal)] for a, b, c in rows
    ]
    above = title + [["a", "b", "c"]] * header
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, quoting=quoting, lineterminator=line_end)
    writer.writerows(above + written)
    path = Path(tmp_path_factory.getbasetemp(), "round-trip")
    path.write_bytes(packing(text.getvalue().encode()))
    table = read(path)
    assert list(zip(*cells(table).values(), strict=True)) == rows
    assert table.rows.tolist() == list(range(len(above) + 1, len(above) + len(rows) + 1))


@pytest.mark.parametrize("title", ["# note", '"Best" wines'])
@pytest.mark.parametrize("header", ["g,m", 'g,"m\n(kg)"'])
def test_any_mixture_of_line_ends_gives_the_same_cells(title, header, save):
    lines = [title, header, "ab,1", "cd,2", "ef,3"]
    for ends in itertools.product(["\n", "\r\n", "\r"], repeat=3):
        table = read(save("".join(map(str.__add__, lines, [*ends, ends[1], ends[0]]))))
        assert list(cells(table).values()) == [["ab", "cd", "ef"], [1, 2, 3]], ends


def test_options_for_text_are_refused_on_other_formats(save):
    with pytest.raises(InputError, match="are for text tables"):
        read(save("1 1:0.5 2:1\n-1 1:2 2:3\n"), skip=1)
    with pytest.raises(InputError, match="is not an NPY file"):
        read(save("a,b\n1,2\n"), format="npy")
