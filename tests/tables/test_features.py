import pandas as pd
import pytest

from rkhs_fast.tables.messages import InputError

PLAIN = "a,b\n1,2\n3,5\n"


def matrix(samples):
    return samples.schema.encode(samples.tables).tolist()


def column(name, cells):
    """A table of these cells, beside a column of numbers."""
    return f"x,{name}\n" + "".join(f"{row}.5,{cell}\n" for row, cell in enumerate(cells))


def test_columns_match_by_name_whatever_their_case_spaces_and_order(prepare):
    samples = prepare(PLAIN, " B ,A\n7,6\n9,8\n")
    assert samples.schema.names == ["a", "b"]
    assert matrix(samples) == [[1, 2], [3, 5], [6, 7], [8, 9]]


def test_names_that_differ_only_in_case_stay_apart(prepare):
    assert matrix(prepare("a,A\n1,2\n", "A,a\n4,3\n")) == [[1, 2], [3, 4]]


def test_a_file_without_names_matches_by_position(prepare):
    samples = prepare("6,7\n8,9\n", ",a,b\n0,1,2\n1,3,5\n", columns=["b"])
    assert matrix(samples) == [[7], [9], [2], [5]]


def test_a_column_that_one_table_lacks_is_listed_with_the_table_that_has_it(prepare):
    samples = prepare(PLAIN, "a,c,day\n6,0,2024-01-02\n")
    assert (samples.schema.names, samples.alone) == (["a"], {"b": 0, "c": 1, "day": 1})
    assert not samples.ignored


def test_columns_can_be_chosen_or_left_out(prepare):
    text = "a,b,c\n1,2,oops\n3,5,4\n"
    assert matrix(prepare(text, text, columns=["B", "a"]))[0] == [2, 1]
    assert prepare(text, text, ignore=["c"]).ignored == {"c": "not selected"}


@pytest.mark.parametrize("name", ["", "Unnamed: 0", "index", "row_id"])
def test_a_saved_index_is_no_feature(prepare, name):
    samples = prepare(f"{name},a\n7,1\n3,2\n", f"{name},a\n9,4\n8,6\n")
    assert matrix(samples) == [[1], [2], [4], [6]]
    assert list(samples.ignored.values()) in (["row index"], ["identifier"])


def test_an_index_saved_in_parquet_is_no_feature(prepare):
    content = pd.DataFrame({"a": [1, 2, 3]}, index=[7, 3, 4]).to_parquet()
    assert prepare(content, content).ignored == {"__index_level_0__": "row index"}


@pytest.mark.parametrize("count", [lambda row: row + 1, lambda row: row // 2])
def test_a_count_of_the_rows_of_a_file_or_of_its_groups_is_no_feature(prepare, count):
    text = "n,g,a\n" + "".join(f"{count(row)},{'xy'[row % 2]},{row % 7}\n" for row in range(24))
    assert prepare(text, by="g").schema.names == ["a"]
    assert prepare(text, by="g", columns=["n"]).schema.names == ["n"]


def test_spellings_of_a_category_are_one_category(prepare):
    samples = prepare(
        column("k", ["Red", " red ", "Red", "né"]), column("k", ["ne\u0301", "", "NA"])
    )
    assert samples.schema.features[1].categories == ("(missing)", "né", "Red")
    red, born, missing = [0, 0, 1], [0, 1, 0], [1, 0, 0]
    assert [row[1:] for row in matrix(samples)] == [red, red, red, born, born, missing, missing]


def test_two_categories_make_one_indicator(prepare):
    assert matrix(prepare("k\nno\nyes\n", "k\nYES\nyes\n")) == [[0], [1], [1], [1]]


@pytest.mark.parametrize(
    ("cells", "reason"),
    [
        ([f"person {letter}" for letter in "abcdefgh"], "identifier"),
        (["", "", "", "The nest was never seen full"] * 2, "free text"),
        (["2024-01-02", "2024-01-03 10:00:00"] * 4, "dates"),
        (["1/2/2024", "02.01.2024"] * 4, "dates"),
        (["", "NA"] * 4, "empty"),
    ],
)
def test_free_text_dates_and_empty_columns_are_left_out_and_listed(prepare, cells, reason):
    samples = prepare(column("k", cells), column("k", [cell.replace("son", "") for cell in cells]))
    assert samples.schema.names == ["x"]
    assert samples.ignored["k"].startswith(reason)


@pytest.mark.parametrize("cell", ["", "NA", "nan", "inf", "#DIV/0!", "1O", "about 3"])
def test_a_faulty_number_is_filled_and_marked_or_on_request_dropped(prepare, cell):
    files = column("k", [1, 2, 1]), "Title\n\n" + column("k", [1, cell, 2])
    kept = prepare(*files)
    assert (matrix(kept)[4], kept.missing) == ([1.5, 1, 1], {"k": [0, 1]})
    samples = prepare(*files, drop_missing=True)
    assert (samples.dropped, samples.tables[1].rows.tolist()) == ([0, 1], [4, 6])


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        (PLAIN, "a,b\n1,\n2,\n", "every row of b.csv lacks a number in 'b'"),
        (PLAIN, "c,d\n1,2\n", "none is shared: a.csv has 'a', 'b' and b.csv has 'c', 'd'"),
        (PLAIN, "a,b,b\n1,2,3\n", "b.csv has 2 columns named 'b'"),
        (PLAIN, "4,2,3\n", "a.csv has 2 columns and b.csv has 3 columns"),
        (PLAIN, "a;b\n1;1,250\n2;2,500\n", "row 2, column 'b': '1,250'.*--decimal"),
        (PLAIN, "a;b\n1;1.5\n2;2,5\n", "row 3, column 'b': '2,5'.*--decimal"),
        ("a\n1.5 mm\n1.5 mm\n", "a\n2.5 mm\n2.5 mm\n", "'1.5 mm' is not a plain number"),
        ("a\n2024-01-02\n", "a\n2024-01-03\n", "no column can be used .*'a': dates"),
    ],
)
def test_tables_that_cannot_be_compared_say_why_even_when_rows_may_be_dropped(
    prepare, first, second, message
):
    with pytest.raises(InputError, match=message):
        prepare(first, second, drop_missing=True)


def test_measurements_outnumbered_by_one_word_are_still_numbers(prepare):
    text = column("k", ["below limit"] * 6 + [1.5, 2.5, 3.5, 4.5])
    assert prepare(text, text).missing == {"k": [6, 6]}


def test_svmlight_files_share_one_index_base_and_width(prepare):
    samples = prepare("1 0:5 1:7\n", "1 1:7\n2 3:1\n")
    assert samples.schema.names == ["0", "1", "2", "3"]
    assert matrix(samples) == [[5, 7, 0, 0], [0, 7, 0, 0], [0, 0, 0, 1]]
    assert samples.ignored == {"label": "svmlight label"}


def test_svmlight_labels_can_define_the_groups(prepare):
    samples = prepare("-1 1:5\n+1 1:7\n2 1:9\n", by="label", groups=["+1", "-1.0"])
    assert (matrix(samples), samples.ungrouped) == ([[7], [5]], 1)


def test_groups_ignore_case_and_their_column_is_no_feature(prepare):
    samples = prepare("g,a\ny,1\nx,2\n Y,3\n,4\ny,5\n", by="G")
    assert [table.group for table in samples.tables] == ["x", "y"]
    assert matrix(samples) == [[2], [1], [3], [5]]
    assert (samples.ignored, samples.ungrouped) == ({"g": "defines the groups"}, 1)


@pytest.mark.parametrize(
    ("groups", "selection", "message"),
    [
        ("xyz", {}, "3 groups: 'x', 'y', 'z'. Pick two with groups="),
        ("xxx", {}, "1 group: 'x'"),
        ("xyz", {"groups": ["x", "w"]}, "no group 'w'"),
        ("xyz", {"groups": ["x", "X"]}, "two different values"),
        ("xyx", {"columns": ["x", "g"]}, "'g' cannot be in columns="),
        ("xyx", {"columns": ["z"]}, "no column 'z'; its columns are 'x', 'g'"),
        ("xyx", {"ignore": ["z"]}, "no column 'z'"),
    ],
)
def test_a_wrong_choice_of_groups_or_columns_says_what_there_is(
    prepare, groups, selection, message
):
    with pytest.raises(InputError, match=message):
        prepare(column("g", groups), by="g", **selection)
