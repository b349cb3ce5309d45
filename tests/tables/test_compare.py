"""What `compare` finds, and how it says so."""

import json
import pickle
import re
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib import pyplot

import rkhs_fast as rk
from rkhs_fast.inference.views import columns, combining


def people(rng, rows=1500):
    height, age = rng.normal(170, 10, rows), rng.uniform(20, 70, rows)
    weight = 22 * (height / 100) ** 2 * np.exp(rng.normal(0, 0.02, rows))
    return pd.DataFrame(
        {
            "height": height,
            "weight": weight,
            "waist": 0.3 * height + 0.4 * weight + rng.normal(0, 0.3, rows),
            "age": age,
            "pulse": rng.normal(70, 8, rows),
            "retired": age + rng.normal(0, 2, rows) > 55,
            "tenure": age - 20 + rng.normal(0, 2, rows),
            "town": rng.choice([f"town {n}" for n in range(40)], rows),
        }
    )


def some(share, values):
    return np.arange(len(values)) < share * len(values)


def mixed_up(share, values):
    return np.where(some(share, values), np.roll(values, 7), values)


FAULTS = [
    ("pulse", lambda v: v + 3, r"its values are higher in B: the median is 7[23]"),
    ("pulse", lambda v: 70 + 1.4 * (v - 70), r"more spread out|or (more|less)"),
    ("pulse", lambda v: v.mask(some(0.03, v), 70.5), r"^3.0% of B is exactly 70.5, against 0.0%"),
    ("weight", lambda v: v.mask(some(0.01, v), -999), r"^1.0% of B is exactly -999, against 0.0%"),
    ("weight", lambda v: v.mask(some(0.32, v)), r"^32% of B is missing, against 0.0% of A"),
    ("weight", lambda v: v * np.nan, r"^100% of B is missing"),
    ("pulse", lambda v: "$" + v.astype(str), r"^100% of B is text such as '\$"),
    ("pulse", lambda v: np.where(some(0.1, v), v.astype(str) + " bpm", v), r"^10% of B is text"),
    ("height", lambda v: v.round(), r"coarser in B, as if rounded"),
    ("waist", lambda v: mixed_up(0.1, v), r"look the same, but no longer follow `(weight|height)`"),
    ("retired", lambda v: mixed_up(0.3, v), r"look the same, but no longer follow `(age|tenure)`"),
    ("town", lambda v: v.replace("town 3", "town 4"), r"^0.0% of B is 'town 3', against \d"),
]  # fmt: skip


@pytest.mark.parametrize(("name", "fault", "finding"), FAULTS)
def test_the_damaged_column_alone_is_named(name, fault, finding, rng):
    a, b = people(rng), people(rng)
    b[name] = fault(b[name])
    result = rk.compare(a, b, alpha=0.01, rng=0)
    assert [column.name for column in result.columns if column.pvalue <= 0.01] == [name]
    assert re.search(finding, result.columns[0].finding), result.columns[0].finding
    assert result.columns[0].finding[:30] in repr(result)
    assert result.plot().axes
    pyplot.close()


@pytest.mark.parametrize("sizes", [(1500, 900), (900, 1500)])
def test_the_effect_and_the_rows_show_the_finding(sizes, rng):
    a, b = (people(rng, size) for size in sizes)
    b.loc[100:189, "pulse"] = -1
    result = rk.compare(a, b, rng=0)
    assert result.effect == pytest.approx(90 / len(b), abs=0.01)
    assert result.rows == ([], [100, 101, 102, 103, 104])


def test_the_rows_of_a_broken_join_are_among_the_broken_ones(rng):
    a, b = people(rng, 2000), people(rng)
    b["waist"] = mixed_up(0.1, b["waist"])
    assert [row < 150 for row in rk.compare(a, b, rng=0).rows.b] == [True] * 5


def test_a_correlation_that_changes_sign_names_both_columns(rng):
    x, y = rng.normal(size=(2, 1000, 4))
    x[:, 1], y[:, 1] = 0.95 * x[:, 1] + 0.3 * x[:, 2], 0.95 * y[:, 1] - 0.3 * y[:, 2]
    first = rk.compare(x, y, rng=0).columns[0]
    assert {first.name, re.search("`(.)`", first.finding)[1]} == {"1", "2"}
    assert re.search(r"correlation is -0.[23]\d in B, against 0.[23]\d in A", first.finding)


def test_copied_rows_are_reported_as_such(rng):
    a, b = people(rng), people(rng)
    b.iloc[:60] = b.iloc[60:120].to_numpy()
    result = rk.compare(a, b, rng=0)
    assert result.to_dict()["finding"].startswith("4.0% of B's rows copy")
    assert result.effect == pytest.approx(0.04)
    assert result.rows.b[1] - result.rows.b[0] == 60


@pytest.mark.parametrize("rows", [1500, 6000])
def test_a_table_that_was_loaded_twice_is_reported_as_such(rows, rng):
    b = people(rng, rows)
    result = rk.compare(people(rng), pd.concat([b, b]), rng=0)
    assert "50% of B's rows copy an earlier row" in repr(result)
    assert result.effect == pytest.approx(0.5)


def test_copies_on_both_sides_are_named_as_the_cause(rng):
    x, y = rng.normal(size=(2, 3000, 3))
    assert "1.0% of B's rows copy" in repr(rk.compare(np.r_[x, x[:30]], np.r_[y, y[:30]], rng=0))


def test_a_few_missing_cells_do_not_hide_a_broken_join(rng):
    a, b = people(rng), people(rng)
    b["waist"] = np.where(some(0.02, b), np.nan, mixed_up(1, b["waist"]))
    first = rk.compare(a, b, rng=0).columns[0]
    assert re.match(r"2.0% of B is missing.*; its values also no longer follow", first.finding)
    assert first.effect > 0.3


def test_chance_among_many_categories_adds_nothing_to_the_effect(rng):
    a, b = ("k" + pd.DataFrame({"k": rng.integers(500, size=4000).astype(str)}) for _ in "ab")
    first = rk.compare(a, b.assign(k=b["k"].mask(some(0.02, b))), rng=0).columns[0]
    assert first.finding == "2.0% of B is missing, against 0.0% of A"
    assert first.effect == pytest.approx(0.02, abs=0.005)


def test_an_identifier_that_is_dropped_or_emptied_is_a_finding(rng):
    a = people(rng, 300).assign(user_id=rng.permutation(9999)[:300])
    assert rk.compare(a, a.drop(columns="user_id")).columns[0].finding == "only A has this column"
    first = rk.compare(a, a.assign(user_id=a["user_id"].mask(some(0.4, a))), rng=0).columns[0]
    assert (first.name, first.finding) == ("user_id", "40% of B is missing, against 0.0% of A")


def test_a_difference_that_no_column_or_pair_shows_is_found(rng):
    x, y = rng.random((2, 1500, 3)) - 0.5
    y[:, 2] = np.abs(y[:, 2]) * np.sign(y[:, 0] * y[:, 1])
    result = rk.compare(x, y, rng=0)
    assert (result.pvalue, result.effect > 0.2) == (0.001, True)
    assert "No single column explains it" in repr(result)


def test_a_column_that_one_table_lacks_is_a_finding_and_an_identifier_is_not(rng):
    a = people(rng, 200).assign(user_id=np.arange(200))
    result = rk.compare(a, a.drop(columns="age").assign(user_id=np.arange(900, 1100)))
    assert result.differ
    assert result.columns[0] == ("age", 0.001, 1, "only A has this column")
    assert result.columns[1].pvalue > 0.5
    assert repr(result).splitlines()[1] == "Left out: 'user_id' (identifier)"


def test_a_vector_column_is_one_column(rng):
    a, b = ({"v": list(rng.normal(m, size=(400, 30))), "u": rng.random(400)} for m in (0, 0.1))
    result = rk.compare(pd.DataFrame(a), pd.DataFrame(b), rng=0)
    assert [(c.name, c.pvalue <= 0.05) for c in result.columns] == [("v", True), ("u", False)]


def test_every_kind_of_table_gives_the_same_result(rng, tmp_path):
    a, b = people(rng, 300), people(rng, 200)
    b["pulse"] = b["pulse"].mask(some(0.1, b))
    paths = tmp_path / "a.parquet", tmp_path / "b.parquet"
    for table, path in zip((a, b), paths, strict=True):
        table.to_parquet(path)
    expected = rk.compare(a, b, rng=3).columns
    for pair in map(pl.from_pandas, (a, b)), map(pa.table, (a, b)), paths:
        assert rk.compare(*pair, rng=3).columns == expected


NULLS = {
    "sorted and unequal": lambda rng: [
        np.sort(rng.random((n, 2)), axis=0)[:, :1] for n in (40, 900)
    ],
    "tied and patchy": lambda rng: rng.choice([0, 1, 5, np.nan], (2, 150, 2)),
}


@pytest.mark.parametrize("name", NULLS)
def test_p_values_are_uniform_when_nothing_changed(name, rng):
    found = [rk.compare(*NULLS[name](rng), n_resamples=19, rng=n).pvalue for n in range(150)]
    assert 0.45 < np.mean(found) < 0.6
    assert np.mean(np.array(found) <= 0.05) < 0.11


def test_tiny_samples_try_every_split():
    assert rk.compare([0.5, 1.5, 2.5], [10.5, 11.5, 12.5]).pvalue == pytest.approx(0.1)
    assert rk.compare([5, 5, 5], [5, 5]).pvalue == 1


_CELLS = st.sampled_from([0.0, 1.0, 2.5, -1e308, 1e308, 1e-320, 1 + 2e-16, np.nan, np.inf])


@given(st.lists(st.tuples(_CELLS, _CELLS), min_size=4, max_size=12), st.sampled_from([1, 40]))
def test_extreme_values_give_a_whole_report(rows, copies):
    table = np.c_[rows, np.arange(len(rows)) % 3]
    result = rk.compare(np.tile(table[:2], (copies, 1)), np.tile(table[2:], (copies, 1)), rng=0)
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["pvalue"] == result.pvalue
    assert "Test:" in result._repr_html_()


def test_a_large_table_finds_a_fault_outside_the_sampled_rows(monkeypatch, rng):
    monkeypatch.setattr(columns, "_ROWS_SAMPLED", 500)
    monkeypatch.setattr(combining, "_ROWS_ALL_MODELLED", 4000)
    x, y = rng.normal(size=(2, 30_000, 3)).cumsum(axis=2)
    y[:25, 1] = -999
    results = []
    for threads in 1, 2:
        with rk.config_context(threads=threads):
            results.append(rk.compare(x, y, rng=0).to_dict())
    assert results[0] == results[1]
    assert results[0]["mmd2_approximate"]
    assert results[0]["column_differences"][0]["finding"].startswith("0.08% of B is exactly -999")


def test_a_checkpoint_keeps_the_seed_and_the_sums(tmp_path, monkeypatch, rng):
    monkeypatch.setattr("rkhs_fast.runtime.jobs.calls._CYCLES_WORTH_SAVING", 0)
    a, b = people(rng, 300), people(rng, 300)
    with rk.config_context(checkpoint=tmp_path):
        first = rk.compare(a, b)
        monkeypatch.setattr("rkhs_fast.inference.views.sums._SumsJob._fill", None)
        assert rk.compare(a, b).columns == first.columns


def test_memory_is_kept_or_the_call_refused(rng):
    x, y = rng.normal(size=(2, 20_000, 8)).cumsum(axis=2)
    rk.compare(x[:99], y[:99])
    with rk.config_context(memory="5MB"), pytest.raises(MemoryError, match="needs") as refusal:
        rk.compare(x, y)
    needed = float(re.search(r"needs ([\d.]+) MB", str(refusal.value))[1]) * 1e6
    tracemalloc.start()
    with rk.config_context(memory=1.01 * needed):
        rk.compare(x, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < needed + 10e6


def test_html_shows_names_and_values_as_text():
    name, value = "<img src=x onerror=f()>", "<script>"
    html = rk.compare({name: [value, "b"] * 30}, {name: ["b"] * 60})._repr_html_()
    assert "&lt;img src=x" in html
    assert not re.search("<img|<script", html)


def test_nothing_is_drawn_without_a_difference(rng):
    a = people(rng, 200)
    result = pickle.loads(pickle.dumps(rk.compare(a, a)))
    assert (result.differ, result.effect, result.plot().axes) == (False, 0, [])
    pyplot.close()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"alpha": 5}, "alpha must lie"),
        ({"n_resamples": 0}, "n_resamples"),
        ({"ignore": "wieght"}, "no column 'wieght'"),
    ],
)
def test_a_wrong_option_names_its_cause(options, message, rng):
    with pytest.raises(ValueError, match=message):
        rk.compare(people(rng, 9), people(rng, 9), **options)
