"""Files whose quirks could lose rows or change numbers without a word."""

import io

import numpy as np
import pandas as pd
import pytest

from rkhs_fast.tables.messages import InputError


def lines(row, count=20, start=0):
    return "".join(f"{row(at)}\n" for at in range(start, start + count))


def pair(header, row):
    """Two files of 20 rows, the second carrying on from the first."""
    return header + lines(row), header + lines(row, start=20)


def numbers(at, count=1):
    return ",".join(f"{(at * 37 + n * 11) % 101 / 50 + 0.0001:.4f}" for n in range(count))


def values(samples, name):
    return [table.find(name).numbers.tolist() for table in samples.tables]


def sizes(samples):
    return list(map(len, samples.tables))


@pytest.mark.parametrize("separator", [",", "\t"])
@pytest.mark.parametrize("last", [4, 15])
@pytest.mark.parametrize(("opening", "closing"), [('"open remark', 'pipe 12"'), ('"', '"')])
def test_stray_quotes_that_would_join_rows_are_refused(prepare, separator, last, opening, closing):
    remarks = {3: opening, last: closing}
    files = pair(f"u{separator}t\n", lambda at: f"{at}.5{separator}{remarks.get(at, 'ok')}")
    with pytest.raises(InputError, match=r"a\.csv, row 5, column 't': a quotation mark"):
        prepare(*files)


@pytest.mark.parametrize(
    ("separator", "cell", "text"),
    [
        ("\t", '"Good" he said', '"Good" he said'),
        (",", '"Good" he said', '"Good" he said'),
        (",", '"1 Main St\nTown, State"', "1 Main St\nTown, State"),
        (",", '"a,""b"" c"', 'a,"b" c'),
    ],
)
def test_quotes_within_text_are_kept(prepare, separator, cell, text):
    samples = prepare(*pair(f"u{separator}t\n", lambda at: f"{at}.5{separator}{cell}"))
    assert (sizes(samples), samples.schema.features[1].categories) == ([20, 20], (text,))


@pytest.mark.parametrize("header", ["country,1990,2000,2005,2020", "name,2019,2020"])
def test_years_can_name_columns(prepare, header):
    names = header.split(",")[1:]
    samples = prepare(*pair(header + "\n", lambda at: f"c{at},{numbers(at, len(names))}"))
    assert (samples.schema.names, sizes(samples)) == (names, [20, 20])


@pytest.mark.parametrize(
    "first", ["400.5,410.5,433", "probe,0.25,0.75", "probe,400.5,410.5", "probe,9,14"]
)
def test_an_unusual_first_row_needs_the_users_word(prepare, first):
    label = (lambda at: f"p{at}") if first.startswith("probe") else numbers
    with pytest.raises(InputError, match="row 1 could be column names or data"):
        prepare(*pair(first + "\n", lambda at: f"{label(at)},{numbers(at, 2)}"))


@pytest.mark.parametrize("first", ["Kansas City,1,2", "Oslo,0.5,900", "Oslo,0,0"])
def test_a_file_without_a_header_keeps_its_first_row(prepare, first):
    a, b = pair("", lambda at: f"{chr(65 + at % 26)}ton,{numbers(at, 2)}")
    assert sizes(prepare(f"{first}\n{a}", b)) == [21, 20]


@pytest.mark.parametrize("start", ["x,,\n", "x,p,\n", "x,p,-\n", "z,r,\n", "x,,\ny,q,\n\n"])
def test_leading_rows_that_lack_numbers_are_data(prepare, start):
    a, b = pair("", lambda at: f"{'xy'[at % 2]},{'pq'[at % 3 > 0]},{numbers(at)}")
    assert prepare(start + a, b, drop_missing=True).dropped == [len(start.split()), 0]


@pytest.mark.parametrize(
    ("title", "header"),
    [
        ("Lab results,,,\nYear,2024,,\n\n", "u,v,w,z"),
        ("Exported by,Ann,Version,3\n\n", "u,v,w,z"),
        ("Station,Oslo\nYear,2024\n\n", "u,v"),
        ("Export,2024\n", "u,v"),
        ("# exported 2024-01-02, by lab\n", "u,v"),
        ("Report for Oslo, Norway\n\n", "u,v"),
        ("Measurements\n", "u"),
    ],
)
def test_a_title_may_be_as_wide_as_the_table(prepare, title, header):
    names = header.split(",")
    files = pair(f"{title}{header}\n", lambda at: numbers(at, len(names)))
    samples = prepare(*files, drop_missing=True)
    assert (samples.schema.names, sizes(samples), samples.dropped) == (names, [20, 20], [0, 0])


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("1.037;3,5", "1.037;3", 1037),
        ("1.037;3", "1.037;3,5", 1037),
        ("1.037;3.5", "1.037;3", 1.037),
        ("1,037;3,5", "1,037;3", 1.037),
    ],
)
def test_a_mark_proved_in_one_file_settles_the_other(prepare, first, second, expected):
    assert values(prepare(f"p;q\n{first}\n", f"p;q\n{second}\n"), "p") == [[expected]] * 2


def test_a_file_saved_another_way_keeps_its_own_mark(prepare):
    assert values(prepare("p;q\n1,037;3,5\n", "p,q\n1.037,3\n"), "p") == [[1.037]] * 2


@pytest.mark.parametrize("separator", [";", "\t"])
def test_a_point_that_may_mark_thousands_needs_the_users_word(prepare, separator):
    text = "p;q\n987;1\n1.204;2\n".replace(";", separator)
    with pytest.raises(InputError, match=r"row 3, column 'p': .* 1\.204 or 1204.*--decimal"):
        prepare(text, text)


def test_a_decimal_comma_may_first_occur_late(prepare):
    text = "a;b\n" + "1;2\n" * 1400 + "3;1,6\n4;1.200\n"
    assert values(prepare(text, text), "b")[0][-2:] == [1.6, 1200]


@pytest.mark.parametrize(
    ("header", "count"),
    [
        ("", lambda at: at),
        ("", lambda at: 500 + at + at // 7),
        ("n,u\n", lambda at: at + 1),
        *((f"{name},u\n", lambda at: at + 90) for name in ["No", "Nr.", "#", "row_number"]),
    ],
)
def test_a_count_that_carries_on_in_the_second_file_is_no_feature(prepare, header, count):
    samples = prepare(*pair(header, lambda at: f"{count(at)},{numbers(at)}"))
    assert (list(samples.ignored.values()), sizes(samples)) == (["row index"], [20, 20])


@pytest.mark.parametrize(
    ("name", "cell"),
    [("No", lambda at: at * 7 % 41), ("year", lambda at: 1980 + at), ("n", lambda _: 20240101)],
)
def test_numbers_that_only_resemble_a_count_or_a_date_are_features(prepare, name, cell):
    assert not prepare(*pair(f"{name},u\n", lambda at: f"{cell(at)},{numbers(at)}")).ignored


@pytest.mark.parametrize(
    "date",
    ["Jan 2024", "Jan-24", "2024Q1", "01JAN2024", "Monday, January 1, 2024", "1.1.24", "20240101"],
)
def test_dates_are_left_out_however_they_are_written(prepare, date):
    samples = prepare(*pair("date,u\n", lambda at: f'"{date}",{numbers(at)}'))
    assert samples.ignored == {"date": "dates"}


@pytest.mark.parametrize(
    "code",
    [
        lambda at: f"10.0.0.{at % 3}",
        lambda at: f"192.168.100.{200 + at % 3}",
        lambda at: f"1.0.{at % 3}",
        lambda at: f"{at % 5 + 10}{'ABC'[at % 3]}",
        lambda at: "total" if at == 19 else ["partial", "none"][at % 2],
    ],
)
def test_codes_and_a_last_word_like_total_are_categories(prepare, code):
    samples = prepare(*pair("k,u\n", lambda at: f"{code(at)},{numbers(at)}"))
    assert set(samples.schema.features[0].categories) == set(map(code, range(40)))


def test_values_stored_in_fewer_bits_equal_their_text(prepare):
    frame = pd.DataFrame({"r": [0.1, 0.2, 1 / 3]})
    np.save(half := io.BytesIO(), frame.to_numpy(np.float16))
    for content in (frame.astype("float32").to_parquet(), half.getvalue()):
        x, y = values(prepare(content, frame.to_csv(index=False)), "r")
        assert x == y == pytest.approx([0.1, 0.2, 1 / 3], rel=1e-3)


@pytest.mark.parametrize(("size", "message"), [(1.7e308, "between"), (1e-320, "varies by less")])
def test_numbers_at_the_ends_of_the_float_range_stop_only_a_kernel(size, message, command, save):
    path = save("u\n" + lines(lambda at: (-1) ** at * size))
    assert message in command.error("compare", path, path, "--kernel", "gaussian")
    assert command.json("compare", path, path)["pvalue"] > 0.5


@pytest.mark.parametrize("option", ["--bandwidth=", "--kernel=polynomial:degree="])
def test_a_number_too_large_for_a_float_is_refused(command, option):
    assert "must be a" in command.error("compare", "a", "b", option + "9" * 400)


@pytest.mark.parametrize("cell", ["(2.5)", "2.5-", "–2.5", "$2.5", "25%", "２.５", "1 250,5 €"])
@pytest.mark.parametrize("every", [1, 4])
def test_a_number_in_another_notation_is_neither_dropped_nor_left_out(prepare, cell, every):
    text = "u;v\n" + lines(lambda at: f"{at % 7};{numbers(at) if at % every else cell}")
    with pytest.raises(InputError, match="row 2, column 'v'"):
        prepare(text, drop_missing=True)


@pytest.mark.parametrize("extra", ["id,k,u\n", ",,mm\n", "Source: lab,,\n"])
def test_a_dropped_row_changes_no_column(prepare, extra):
    a, b = pair("id,k,u\n", lambda at: f"{at * 3},{'xy'[at % 2]},{numbers(at)}")
    clean, untidy = prepare(a, b), prepare(a + extra, b, drop_missing=True)
    assert (untidy.schema, untidy.dropped) == (clean.schema, [1, 0])
    assert prepare(a + extra, b).missing == {"u": [1, 0]}


@pytest.mark.parametrize(("name", "is_date"), [("date", True), ("sales_to_date", False)])
def test_a_spreadsheets_count_of_days_is_a_date_under_that_name(prepare, name, is_date):
    samples = prepare(*pair(f"{name},u\n", lambda at: f"{45292 + at},{numbers(at)}"))
    assert (name in samples.ignored) == is_date


def test_naming_a_column_does_not_turn_its_amounts_into_categories(prepare):
    with pytest.raises(InputError, match="row 2, column 'u'"):
        prepare("u\n" + lines(lambda at: f"${numbers(at)}"), columns=["u"])
    levels = prepare("u\n" + lines(lambda at: f"${at % 2}.50"), columns=["u"])
    assert levels.schema.features[0].categories == ("$0.50", "$1.50")


@pytest.mark.parametrize(("title", "header"), [("Oslo, Norway", "u,v"), ("Oslo", "mass")])
def test_a_title_that_could_be_names_needs_the_users_word(title, header, command, save):
    path = save(f"{title}\n{header}\n" + lines(lambda at: numbers(at, header.count(",") + 1)))
    assert "pass --skip 1" in command.error("compare", path, path)
    assert command.json("compare", path, path, "--skip", "1")["columns"] == header.split(",")


def test_each_file_can_be_described(command, save):
    a = save("1 1:2\nu:v\n" + lines(lambda at: numbers(at, 2).replace(",", ":")))
    b = save("u   v\n" + lines(lambda at: numbers(at, 2).replace(",", "  ")), "b.csv")
    options = ["--sep", ":", "--sep", "space", "--skip", "1", "--skip", "0", "--format", "csv"]
    found = command.json("compare", a, b, *options)
    assert (found["columns"], found["n_x"], found["n_y"]) == (["u", "v"], 20, 20)
    assert [each["distance"] for each in found["column_differences"]] == [0, 0]
    assert "as Parquet" in command.error("compare", a, b, "--format", "parquet")
    assert "one character" in command.error("compare", a, b, "--sep", "::", code=2)
