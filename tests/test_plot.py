import io

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import rkhs_fast as rk
from rkhs_fast.kernels import Gaussian, Sinc

NAMES = [r"$\nonsense{$", "_cost in $"]


@pytest.fixture
def ax():
    """An Axes that must be drawable afterwards."""
    axes = Figure(figsize=(3, 2)).add_subplot()
    yield axes
    axes.figure.savefig(io.BytesIO(), format="raw", dpi=30)


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_the_curve_is_the_witness_and_ignores_a_stray_value(ax, rng):
    x, y = np.r_[rng.normal(size=50), 99999], rng.normal(1, size=40)
    result = rk.mmd(x, y)
    assert rk.plot.witness(result, x, y, ax=ax) is ax
    line, values = ax.lines[0].get_data()
    assert values == pytest.approx(result.witness(line))
    assert line.max() < 5
    assert ax.get_legend().get_title().get_text() == "1 row outside the view"


@pytest.mark.parametrize("depth", [1, 2])
@pytest.mark.parametrize(("far", "note"), [(60, ""), (6, ""), (5, "5 rows outside the view")])
def test_the_view_crops_at_most_one_row_in_200(far, note, depth, ax, rng):
    x, y = rng.normal(size=(5000, depth)), rng.normal(size=(1000, depth))
    y[:far, 0] += 30
    rk.plot.witness(rk.mmd(x[:200], y[:200]), x, y, ax=ax)
    assert (y[:, 0] > ax.get_xlim()[1]).sum() == 5 * bool(note)
    assert ax.get_legend().get_title().get_text() == note


def test_bars_stand_on_zero_when_a_far_cluster_is_the_difference(ax, rng):
    x, y = rng.normal(size=(2, 1000))
    y[:60] += 15
    bars = rk.plot.witness(rk.mmd(x, y), x, y, ax=ax).patches[1].get_data()
    assert bars.baseline == 0
    assert bars.values[bars.edges[1:] > 8].sum() / bars.values.sum() == pytest.approx(0.06)


def test_a_small_far_class_stays_in_view(ax, rng):
    y = np.arange(1000) < 4
    x = rng.normal(size=(1000, 2)) + 50 * y[:, None]
    assert rk.plot.decision_boundary(rk.SVC().fit(x, y), x, y, ax=ax).get_xlim()[1] > x[:, 0].max()


def test_the_map_follows_the_names_of_the_columns(ax, rng):
    x, y = (pd.DataFrame(side, columns=NAMES) for side in rng.normal([0, 50], size=(2, 30, 2)))
    result = rk.mmd(x, y)
    shading = rk.plot.witness(result, x[NAMES[::-1]], y, ax=ax).collections[0]
    assert ax.get_xlabel() == NAMES[1]
    assert shading.zmax == pytest.approx(result.witness(x).max(), rel=0.2)
    with pytest.raises(ValueError, match="matched by column name"):
        rk.plot.witness(result, *(side.add_prefix("other") for side in (x, y)))


def test_bars_and_spectra_follow_the_weights(ax):
    x, y, weights = [0, 1, 99], [0, 1], {"x_weights": [3, 1, 0], "y_weights": [1, 1]}
    rk.plot.witness(rk.mmd(x, y, **weights), x, y, ax=ax, **weights)
    bars = np.concatenate([np.abs(p.get_data().values - p.get_data().baseline) for p in ax.patches])
    assert bars[bars > 0] / bars.max() == pytest.approx([1, 1 / 3, 2 / 3, 2 / 3])
    rk.plot.spectrum(x, y, frequencies=[1, np.pi], ax=ax, **weights)
    assert ax.lines[1].get_ydata()[1] == pytest.approx(0.5)


@pytest.mark.parametrize("depth", [1, 2])
def test_total_variations_witness_is_marked_at_the_rows(depth, ax):
    x, y = (np.tile(np.c_[side], depth) for side in ([0, 1, 1, 2], [1, 2, 3, 3]))
    rk.plot.witness(rk.total_variation(x, y), x, y, ax=ax)
    values = ax.lines[0].get_ydata() if depth == 1 else ax.collections[0].get_array()
    assert values.tolist() == [1, 1, 0, -1]


@pytest.mark.parametrize("depth", [1, 2])
def test_a_witness_of_equal_rows_is_drawn(depth, ax):
    x = np.full((4, depth), 1.7e9)
    low, high = rk.plot.witness(rk.mmd(x, x), x, x, ax=ax).get_xlim()
    assert low < 1.7e9 < high


def test_names_and_labels_stay_text(ax, rng):
    x, y = (pd.DataFrame(side, columns=NAMES) for side in rng.normal(size=(2, 30, 2)))
    rk.plot.witness(rk.mmd(x, y), x, y[NAMES[::-1]], labels=NAMES, ax=ax)
    assert [ax.get_xlabel(), ax.get_ylabel()] == legend(ax) == NAMES


@pytest.mark.parametrize("y", [[3, 4, 5, 9], [1, 1, 1, 1]])
def test_the_null_distribution_holds_every_resample(y, ax):
    result = rk.mmd_test([1, 1, 1, 1], y, kernel=Gaussian(1))
    rk.plot.null_distribution(result, ax=ax)
    assert ax.patches[0].get_data().values.sum() == 70
    assert ax.lines[0].get_xdata()[0] == result.statistic


def test_the_spectrum_shows_a_difference_beyond_the_band(ax):
    pair = rk.counterexample(Sinc([1.0, 7.0])).sample(2000, rng=0)
    x, y = (pd.DataFrame(side[:, ::-1], columns=NAMES) for side in pair)
    rk.plot.spectrum(x, y, kernel=Sinc([7.0, 1.0]), column=NAMES[1], ax=ax)
    frequencies, gaps = (np.ravel(values) for values in ax.lines[0].get_data())
    assert frequencies[gaps.argmax()] == pytest.approx(np.pi, abs=0.02)
    outline = ax.collections[0].get_paths()[0].vertices
    assert outline[outline[:, 1] > 0, 0].max() == pytest.approx(1, abs=0.02)


def test_the_boundary_and_margins_lie_on_their_levels(ax, rng):
    x = pd.DataFrame(rng.normal(size=(80, 2)), columns=NAMES)
    y = np.where(x[NAMES[0]] > x[NAMES[1]] ** 2 - 1, *NAMES)
    model = rk.SVC(C=10).fit(x, y)
    rk.plot.decision_boundary(model, x, y, ax=ax)
    for level, contour in zip((-1, 0, 1), ax.collections, strict=False):
        on_it = pd.DataFrame(contour.get_paths()[0].vertices, columns=NAMES)
        assert model.decision_function(on_it) == pytest.approx(level, abs=0.01)
    assert legend(ax) == NAMES


def test_each_of_three_classes_gets_a_region(ax, rng):
    x, y = rng.normal(size=(60, 2)), np.arange(60) % 3
    rk.plot.decision_boundary(rk.SVC().fit(x + 3 * y[:, None], y), x + 3 * y[:, None], y, ax=ax)
    assert (legend(ax), len(ax.collections)) == (["0", "1", "2"], 6)


def test_bad_input_is_named():
    x = np.eye(3)
    with pytest.raises(TypeError, match="For a test, pass mmd"):
        rk.plot.witness(rk.mmd_test(x, x), x, x)
    with pytest.raises(TypeError, match="must come from a test"):
        rk.plot.null_distribution(rk.mmd(x, x))
    with pytest.raises(ValueError, match="1 or 2 columns"):
        rk.plot.witness(rk.mmd(x, x), x, x)
    with pytest.raises(ValueError, match="column must"):
        rk.plot.spectrum(x, x, column=3)
    with pytest.raises(ValueError, match="fitted classifier"):
        rk.plot.decision_boundary(rk.SVC(), x[:, :2], [0, 1, 1])
