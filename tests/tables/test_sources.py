"""Frames, arrays and binary files give the same columns for the same data."""

import datetime as dt
import gzip
import io
import zipfile
from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import rkhs_fast as rk
from rkhs_fast.tables.samples import Selection, prepare_samples
from rkhs_fast.tables.sources import as_tables

FRAME = pd.DataFrame(
    {
        "number": [0.5, np.nan, 2.5, 1.5] * 2,
        "count": pd.array([4, None, 1, 1] * 2, "Int64"),
        "flag": pd.array([True, False, None, True] * 2, "boolean"),
        "text": ["x", "y", None, "x"] * 2,
        "code": ["007", "12", "12", "007"] * 2,
        "wait": pd.to_timedelta([1500, 60_000, None, 0] * 2, unit="ms"),
        "opens": [dt.time(9), dt.time(8, 30), None, dt.time(9)] * 2,
        "price": [Decimal("1.50"), Decimal("2.25"), None, Decimal("1.50")] * 2,
        "vector": [[1.0, 2.0], None, [3.0, None], [5.0, 6.0]] * 2,
        "at": pd.date_range("2024-01-01", periods=8, tz="CET"),
        "record": [{"a": 1}] * 8,
    }
)


def samples_of(*sources, **selection):
    return prepare_samples(as_tables(sources, "ab"[: len(sources)]), Selection(**selection))


def assert_alike(samples):
    first, second = np.split(samples.schema.encode(samples.tables), 2)
    assert first.tolist() == second.tolist()


def saved(write):
    write("t.parquet")
    return "t.parquet"


@pytest.mark.parametrize(
    "convert",
    [
        pl.from_pandas,
        lambda frame: pl.from_pandas(frame).lazy(),
        pa.table,
        lambda frame: {name: frame[name] for name in frame},
        lambda frame: frame.to_dict("records"),
        lambda frame: saved(frame.to_parquet),
        lambda frame: saved(pl.from_pandas(frame).write_parquet),
    ],
)
def test_every_stored_type_is_used_as_what_it_is(save, convert):
    samples = samples_of(FRAME, convert(FRAME))
    features = {feature.name: feature for feature in samples.schema.features}
    assert list(samples.ignored) == ["at", "record"]
    assert [name for name in features if features[name].categories] == ["flag", "text", "code"]
    assert [name for name in features if features[name].unit == "s"] == ["wait", "opens"]
    assert features["wait"].values(samples.tables[1])[:2].tolist() == [1.5, 60]
    assert [cells.numbers[1][3] for cells in features["vector"].cells(samples.tables)] == [5, 6]
    assert_alike(samples)


def test_a_frame_equals_its_text(save):
    frame = FRAME.drop(columns=["vector", "record"])
    assert_alike(samples_of(frame, save(frame.to_csv(index=False))))
    assert_alike(samples_of(frame, "a.csv", columns=["at"]))


def test_a_stored_categorical_of_numbers_is_categories(save):
    frame = pd.DataFrame({"k": pd.Categorical([10, 2, 2, 10])})
    for source in frame, pa.table(frame), saved(frame.to_parquet):
        assert samples_of(source).schema.features[0].categories == ("10", "2")


def test_durations_in_two_units_are_equal(save):
    frames = [FRAME[["wait"]].astype(f"timedelta64[{unit}]") for unit in ("ms", "ns")]
    assert_alike(samples_of(*map(save, (frame.to_parquet() for frame in frames), "ab")))


def test_a_parquet_interval_is_a_duration(save):
    duckdb.sql("COPY (SELECT INTERVAL 2 HOUR AS wait) TO 't.parquet'")
    assert_alike(samples_of("t.parquet", {"wait": [dt.timedelta(hours=2)]}))


def test_vectors_of_another_length_are_words():
    samples = samples_of({"v": np.ones((3, 4))}, {"v": np.ones((3, 2))})
    cells = samples.schema.features[0].cells(samples.tables)
    assert [each.words for each in cells] == [["a vector of 2"]] * 4


@pytest.mark.parametrize("wrap", [np.asarray, lambda x: pd.DataFrame(x, copy=False)])
def test_floats_are_not_copied_and_count_from_zero(rng, wrap):
    array = rng.normal(size=(30, 3))
    (table,) = samples_of(wrap(array)).tables
    assert ([column.name for column in table.columns], table.rows[0]) == (["0", "1", "2"], 0)
    assert all(np.shares_memory(column.numbers, array) for column in table.columns)


@pytest.mark.parametrize(
    "second",
    [
        [[1.5, "x"], [None, "y"]],
        np.array([[1.5, "x"], [np.nan, "y"]], object),
        np.array([(1.5, "x"), (np.nan, "y")], [("u", float), ("k", "U1")]),
    ],
)
def test_lists_and_arrays_may_mix_numbers_and_text(second):
    assert_alike(samples_of({"u": [1.5, None], "k": ["x", "y"]}, second))


def test_an_array_matches_a_file_without_names_and_series_need_no_shared_name(save):
    assert_alike(samples_of(np.array([[1.5, 2], [4, 3]]), save("1.5,2\n4,3\n")))
    assert_alike(samples_of(pd.Series([1.5, 2], name="before"), pl.Series("after", [1.5, 2])))


@pytest.mark.parametrize(
    ("source", "message"),
    [([], "no rows"), ({"u": [1], "v": [1, 2]}, "different lengths"), (np.ones((2,) * 3), "shape")],
)
def test_what_is_no_table_is_a_value_error(source, message):
    with pytest.raises(ValueError, match=message):
        samples_of(source)


def test_a_folder_of_parquet_parts_is_one_table_with_its_partitions(save):
    frame = pd.DataFrame({"u": [0.5, 1.5, 2.5], "k": ["x", "y", "y"]})
    frame.to_parquet("day=1/t", partition_cols=["k"])
    save("", "day=1/t/_SUCCESS")
    samples = samples_of(frame, "day=1/t")
    assert (samples.schema.names, samples.alone, samples.ignored) == (["u", "k"], {}, {})
    assert_alike(samples)


def test_a_zip_archive_must_hold_one_table(save):
    def packed(*names):
        with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
            for name in names:
                archive.writestr(name, "u,v\n1.5,2\n")
        return save(file.getvalue(), "t.zip")

    assert_alike(samples_of({"u": [1.5], "v": [2]}, packed("t.csv", "__MACOSX/._t.csv")))
    with pytest.raises(ValueError, match="archive of 2 files"):
        samples_of(packed("t.csv", "u.csv"))


@pytest.mark.parametrize(
    ("text", "rows"),
    [('v\n1.5\n""\n\n2.5\n""\n', [2, 3, 5, 6]), ("u,v\n1.5,\n,\n,2.5\n,\n", [2, 3, 4])],
)
def test_a_row_of_missing_values_is_not_a_blank_line(save, text, rows):
    assert as_tables([save(text)], "a")[0].rows.tolist() == rows


def test_a_table_beyond_the_memory_is_refused_before_it_is_read(save):
    path = save(gzip.compress(b"u,v\n" + b"1,2\n" * 6_000_000, 1))
    with rk.config_context(memory="100MB"), pytest.raises(MemoryError, match="6,000,000 rows"):
        as_tables([path], "a")


def test_default_labels_match_by_name_after_a_frame_is_rearranged(rng):
    frame = pd.DataFrame(rng.normal(size=(9, 3)))
    samples = prepare_samples(as_tables([frame, frame[[2, 0]]], "ab"), Selection())
    first, second = np.split(samples.schema.encode(samples.tables), 2)
    assert (first.tolist(), samples.alone) == (second.tolist(), {"1": 0})


def test_a_column_of_an_array_is_chosen_by_its_number(rng):
    tables = as_tables([rng.normal(size=(9, 3))], "a")
    assert prepare_samples(tables, Selection(ignore=[1])).schema.names == ["0", "2"]


@pytest.mark.parametrize(
    "source",
    [
        {"k": pd.Categorical([1, 2, 1])},
        {"k": pa.array([1, 2, 1]).dictionary_encode()},
        pa.record_batch({"k": ["1", "2", "1"]}).cast(
            pa.schema({"k": pa.dictionary(pa.int8(), pa.string())})
        ),
    ],
)
def test_bare_arrays_and_batches_keep_their_names_and_types(source):
    (feature,) = prepare_samples(as_tables([source], "a"), Selection()).schema.features
    assert (feature.name, feature.categories) == ("k", ("1", "2"))
