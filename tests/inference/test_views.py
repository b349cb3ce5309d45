"""The parts of the test behind `compare`, against naive oracles."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from rkhs_fast.inference.views import evidence
from rkhs_fast.inference.views.combining import _step_down
from rkhs_fast.inference.views.evidence import Labels
from rkhs_fast.inference.views.groups import group_evidence
from rkhs_fast.inference.views.lines import Cut, count_cells


def labels_for(rows, rng, bins=20, splits=37):
    members = rng.permuted(np.tile(np.arange(bins) < 8, (splits, 1)), axis=1).T
    of_rows = rng.permutation(np.arange(rows) % bins).astype(np.uint16)
    return Labels(np.ascontiguousarray(members, np.uint8), of_rows)


@given(st.integers(0, 999), st.integers(1, 900), st.booleans())
def test_every_value_is_counted_in_its_own_cell(seed, size, is_sample):
    rng = np.random.default_rng(seed)
    values = [
        rng.normal(size=size),
        rng.poisson(2, size) * 1.0,
        10 ** rng.uniform(-300, 308, size) * rng.choice([-1, 1], size),
        1e9 + rng.normal(size=size) * 1e-5,
    ][seed % 4]
    edges = Cut.of(
        np.sort(values[: size // 2 + 1] if is_sample else values), is_sample=is_sample
    ).edges
    table = np.zeros((1, len(edges) + 1), np.int32)
    count_cells(np.append(values, np.nan), edges, np.zeros(size + 1, np.uint16), table)
    expected = np.bincount(edges.searchsorted(values, "right"), minlength=len(edges) + 1)
    assert np.array_equal(table[0], expected)


def test_a_repeated_value_and_a_stray_tail_stand_out(rng):
    values = np.sort(np.r_[rng.normal(size=2000), [0.25] * 30, rng.normal(50, 1, 9)])
    cut = Cut.of(values, is_sample=False)
    cells = cut.edges.searchsorted(values, "right")
    assert [((cells >= first) & (cells < stop)).sum() for first, stop in cut.odd] == [30, 9]


@pytest.mark.parametrize("most", [3, 100_000])
def test_running_counts_match_a_matrix_product(most, rng):
    labels, table = labels_for(100, rng), rng.integers(most, size=(20, 7), dtype=np.int32)
    expected = (table.T @ labels.members.astype(int)).cumsum(axis=0)
    assert np.array_equal(labels.running_counts(table)[1:], expected)


@pytest.mark.parametrize("rows", [200, 20_000])
def test_a_ranges_evidence_is_half_of_the_g_statistic(rows, rng):
    labels, is_inside = labels_for(rows, rng), rng.random(rows) < 0.1
    table = np.zeros((20, 2), np.int32)
    np.add.at(table, (labels.bins, is_inside.astype(int)), 1)
    below = np.r_[0, table.sum(axis=0).cumsum()]
    found = labels.of_ranges(labels.running_counts(table), below, np.array([[1, 2]]))
    for split, value in enumerate(found):
        counts = stats.contingency.crosstab(labels.members[labels.bins, split], is_inside).count
        g = stats.chi2_contingency(counts, correction=False, lambda_="log-likelihood").statistic
        assert value == pytest.approx(g / 2, rel=0.04, abs=1e-3)


def test_groups_give_a_chi_square_over_pairs_of_different_rows(rng):
    labels, groups = labels_for(400, rng), rng.integers(250, size=400)
    squares = np.zeros(37)
    for group in np.flatnonzero(np.bincount(groups) > 1):
        chosen = labels.members[labels.bins[groups == group]]
        centred = chosen - 0.4
        squares += (centred.sum(axis=0) ** 2 - (centred**2).sum(axis=0)) / (len(chosen) + 8)
    found = group_evidence(groups.astype(np.uint64)[None], labels)["all groups"]
    np.testing.assert_allclose(found, evidence.of_squares(squares), atol=1e-4)


@pytest.mark.parametrize("freedom", [2, 10, 200])
def test_a_sum_of_squares_gets_the_evidence_of_its_tail_chance(freedom):
    chances = (np.arange(4000) + 0.5) / 4000
    found = evidence.of_squares(stats.chi2.isf(chances, freedom))
    np.testing.assert_allclose(
        found[20:200], stats.norm.isf(chances[20:200]) ** 2 / 2 + 0.3, atol=0.1
    )


def test_step_down_matches_its_definition(rng):
    totals = rng.normal(size=(5, 200))
    totals[:, 0] += [0, 3, 1, 2.5, 2]
    expected, least = {}, 0
    for column in np.argsort(-totals[:, 0]):
        weaker = totals[totals[:, 0] <= totals[column, 0]]
        expected[column] = least = max(least, np.mean(weaker.max(axis=0) >= totals[column, 0]))
    assert _step_down(totals) == [expected[column] for column in range(5)]
