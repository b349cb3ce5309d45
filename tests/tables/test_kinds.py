"""What a column is taken to hold."""

import uuid

import numpy as np
import pytest

import rkhs_fast as rk
from rkhs_fast.tables.features.schema import MISSING

ROWS = np.arange(120)


def text_of(name, cells):
    return f"x,{name}\n" + "".join(f"{at * 7 % 11}.5,{cell}\n" for at, cell in enumerate(cells))


@pytest.fixture
def column(prepare):
    """The samples of one column in each table, beside a column of numbers."""
    return lambda *sides, name="k", **chosen: prepare(*(text_of(name, s) for s in sides), **chosen)


def cells_of(samples):
    return samples.schema.features[1].cells(samples.tables)[0]


def words_of(samples):
    cells = cells_of(samples)
    return [[cells.words[code] if code >= 0 else None for code in side] for side in cells.codes]


@pytest.mark.parametrize(
    "pair", [("t", "f"), ("1", "0"), ("1.0", "0.0"), ("YES", "no"), "YN", ("on", "off")]
)
def test_booleans_are_two_values_in_any_spelling(column, pair):
    samples = column(["True", "False", ""] * 2, [*pair, "NA"] * 2)
    assert words_of(samples) == [["true", "false", MISSING] * 2] * 2
    assert len(samples.merged["k"]) == 2


@pytest.mark.parametrize(
    "codes",
    [
        ["0042", "42", "107"],
        [str(2**60 + at) for at in range(3)],
        ["0", "1", "3+"],
        ["3.1", "3.10", "beta", "alpha", "rc"],
        ["NA", "EU", "AS"],
        ["mW", "MW", "kW"],
        ["f", "n", "t"],
    ],
)
def test_codes_are_categories_as_written(column, codes):
    samples = column(codes * 4, codes[::-1] * 4)
    assert (words_of(samples), samples.merged) == ([codes * 4, codes[::-1] * 4], {})


def test_other_spellings_of_one_name_do_not_make_a_code_missing(column):
    assert "NA" in cells_of(column(["NA", "EU", "Asia", "asia"] * 2)).words


def test_a_late_leading_zero_is_seen(column):
    assert cells_of(column(["10001"] * 3000 + ["02139"])).words == ["02139", "10001"]


def test_a_column_named_as_categorical_keeps_its_spellings(column):
    cells = ["3.1", "3.10", "ab", "AB"] + ["3.1"] * 400
    assert words_of(column(cells, categorical=["K"])) == [cells]


def test_each_merge_is_reported(column):
    samples = column(["Red", "Red", "red", "blue", "NA"], ["RED", "blue", "", "blue"])
    assert samples.merged == {"k": [("RED", "Red", "red")]}
    assert cells_of(samples).words == [MISSING, "blue", "Red"]


@pytest.mark.parametrize("groups", [["NA", "Europe"], ["mm", "Mm"], ["3.10", "3.1"]])
def test_a_group_that_the_user_names_is_a_value(column, groups):
    samples = column([*groups, "other", groups[0]], by="k", groups=groups)
    assert [(table.group, len(table)) for table in samples.tables] == list(
        zip(groups, [2, 1], strict=True)
    )


def test_words_among_numbers_have_one_order_whichever_table_holds_them(column):
    sides = [0.5, "NA", "low", 1.5], ["Infinity", 2.5, "", 3.5]
    assert cells_of(column(*sides)).words == [MISSING, "inf", "low"]
    assert cells_of(column(*sides[::-1])).words == [MISSING, "inf", "low"]
    assert cells_of(column([0.5, 1.5], [2.5, 3.5])).codes is None


@pytest.mark.parametrize(("cell", "word"), [("", MISSING), ("oops", "oops"), ("$2.5", "$2.5")])
def test_numbers_against_text_or_nothing_are_no_error(column, cell, word):
    samples = column([0.5, 1.5], [cell, cell])
    assert words_of(samples) == [[None, None], [word, word]]
    assert samples.schema.encode(samples.tables)[:, 1:].tolist()[1:3] == [[1.5, 0], [1, 1]]


@pytest.mark.parametrize(
    ("name", "cell", "reason"),
    [
        ("order_id", lambda at: 5000 + at // 2, "identifier"),
        ("order_no", lambda at: 5000 + at // 3, "identifier"),
        ("order", lambda at: f"ORD-{at // 2}", "identifier"),
        ("post", lambda at: 2**62 + 977 * at, "identifier"),
        ("session", lambda at: uuid.UUID(int=int(at // 5) * 3**70), "identifier"),
        ("seen", lambda at: 1_710_000_000 + 61 * at, "dates"),
        ("price_set_at", lambda at: 1_710_000_000_000 + at * 7919 % 1000, "dates"),
        ("time", lambda at: f"{at // 60:02}:{at % 60:02}:00", "dates"),
        ("store_id", lambda at: at % 4, None),
        ("shop", lambda at: f"shop-{at * 7 % 101}", None),
        ("dose", lambda at: at + 500, None),
        ("login", lambda at: 1_710_000_000 + at**3 * 7919 % 900_001, "dates"),
        ("education_num", lambda at: at % 30, None),
        ("bytes", lambda at: 1_500_000_000 + at * 7919, None),
        ("people", lambda at: 1_100_000_000 + at**3 * 7919 % 900_001 * 1000, None),
    ],
)
def test_identifiers_and_clocks_are_left_out_unless_named(column, name, cell, reason):
    sides = map(cell, ROWS), map(cell, ROWS + 120)
    sides = list(map(list, sides))
    assert column(*sides, name=name).ignored.get(name) == reason
    assert column(*sides, name=name, columns=[name]).schema.names == [name]


def test_a_measurement_that_counts_up_from_zero_is_kept(column):
    for count in 40, 400:
        assert not column(range(count), range(500, 500 + count)).ignored
        assert not column(range(count)).ignored
    assert column(range(40), range(30)).ignored == {"k": "row index"}


def test_only_the_commonest_categories_get_indicators(column):
    samples = column([f"shop-{at}" for at in range(300)] * 2 + ["shop-299"] * 5)
    matrix = samples.schema.encode(samples.tables)
    assert (len(cells_of(samples).words), matrix.shape) == (300, (605, 101))
    assert matrix[-1, 1:].sum() == 1


def test_rounding_noise_is_no_variation(column):
    noisy = column([1.0, 1 - 2**-53, 1 + 2**-52], [1.0] * 3)
    assert np.unique(np.concatenate(cells_of(noisy).numbers)).tolist() == [1]
    sums = cells_of(column([0.1 + 0.2, 0.7], [0.3, 0.7])).numbers
    assert sums[0].tolist() == sums[1].tolist()
    assert np.ptp(cells_of(column([10**15, 10**15 + 1])).numbers[0]) == 1


def test_an_option_is_worded_for_its_caller(column, command):
    with pytest.raises(ValueError, match="pass it to categorical= or ignore="):
        column(["1.5 mm", "2.5 mm"])
    assert "to --categorical or --ignore" in command.error("compare", "a.csv", "a.csv")


@pytest.mark.parametrize("function", [rk.mmd_test, rk.mmd2])
def test_a_function_of_numbers_points_text_to_compare(function):
    with pytest.raises(TypeError, match=r"use rk\.compare"):
        function([[1, "x"], [2, "y"]], [[1, "x"], [2, "y"]])
