"""`--plot`: a comparison as a one-page picture."""

from __future__ import annotations

import warnings
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from rkhs_fast.aliases import Array
from rkhs_fast.cli.outputs import check_output
from rkhs_fast.cli.printing import printable
from rkhs_fast.cli.report import verdict
from rkhs_fast.distances.bandwidth import MedianHeuristic
from rkhs_fast.distances.mmd import mmd
from rkhs_fast.inference.two_sample import mmd_test
from rkhs_fast.kernels import Kernel, Stationary
from rkhs_fast.kernels.bandwidths import restricted_to
from rkhs_fast.runtime.files import replacing
from rkhs_fast.tables.compare import Comparison
from rkhs_fast.tables.differences import Difference, Share
from rkhs_fast.tables.features.schema import Schema
from rkhs_fast.tables.messages import InputError, counted, file_errors, shortened
from rkhs_fast.tables.table import Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FORMATS = (".png", ".svg", ".pdf")
_MOST_ROWS, _MOST_WITNESS_ROWS = 20_000, 5000


def check_picture(path: str, *inputs: str) -> None:
    """Refuse, before the work starts, a picture that could not be saved."""
    if Path(path).suffix.lower() not in _FORMATS:
        raise InputError(f"--plot {path} must end in one of {', '.join(_FORMATS)}")
    check_output(path, *inputs, option="--plot")
    try:
        import_module("rkhs_fast.plot")
    except ImportError as error:
        raise InputError(str(error)) from None


def save_picture(comparison: Comparison, path: str) -> None:
    with warnings.catch_warnings(), file_errors("write", path):
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently")  # shown as boxes
        page = _page(comparison)
        with replacing(path) as file:
            page.savefig(file, format=Path(path).suffix[1:].lower(), dpi=110)


def _page(comparison: Comparison) -> Figure:
    from matplotlib.figure import Figure

    from rkhs_fast import plot

    samples, kernel = comparison.samples, comparison.result.strongest.kernel
    differences = comparison.differences[:2]
    chosen = [_encoded(samples.schema, difference) for difference in differences]
    columns, names = [at for at, _ in chosen], [name for _, name in chosen]
    x, y = (_drawn_rows(table, differences) for table in samples.tables)
    panels = 2 + (len(columns) > 1) + kernel.is_stationary
    figure = Figure(figsize=(11, 8 if panels > 2 else 4.6), layout="constrained")
    sides = [
        f"{side}: {_plain(table.title, 60)}, {counted(len(table), 'row')}"
        for side, table in zip("AB", samples.tables, strict=True)
    ]
    heading = [next(verdict(comparison)), "      ".join(sides)]
    if max(map(len, samples.tables)) > _MOST_ROWS:
        heading.append(f"The columns are drawn from at most {_MOST_ROWS:,} random rows a side.")
    figure.suptitle("\n".join(heading), fontsize=11, **plot.PLAIN)
    axes = (figure.add_subplot((panels + 1) // 2, 2, at + 1) for at in range(panels))

    plot.null_distribution(comparison.result, ax=next(axes)).set_title("The test", fontsize=10)
    titles = "The column that differs most", "The two columns that differ most"
    kernels = []
    for count, title in enumerate(titles[: len(columns)], start=1):
        a, b = (side[:_MOST_WITNESS_ROWS, :count] for side in (x, y))
        kernels.append(_kernel_for(comparison, columns[:count], a, b))
        result = mmd(a, b, kernel=kernels[-1][0])
        ax = plot.witness(result, x[:, :count], y[:, :count], labels="AB", ax=next(axes))
        ax.set_title(f"{title}\n{kernels[-1][1]}", fontsize=10)
        ax.set_xlabel(names[0], **plot.PLAIN)
        if count == 2:
            ax.set_ylabel(names[1], **plot.PLAIN)
    if kernel.is_stationary:
        ax = plot.spectrum(x[:, 0], y[:, 0], kernel=kernels[0][0], ax=next(axes))
        ax.set_title(f"The difference by frequency\n{kernels[0][1]}", fontsize=10)
        ax.set_ylabel("|φA − φB|")
        ax.set_xlabel(f"frequency ({names[0]})", **plot.PLAIN)
    return figure


def _drawn_rows(table: Table, differences: list[Difference]) -> Array:
    """Some of the rows, in random order, and only the columns that show these differences."""
    rng, is_drawn = np.random.default_rng(0), np.zeros(len(table), bool)
    is_drawn[rng.choice(len(table), min(len(table), _MOST_ROWS), replace=False)] = True
    schema = Schema(tuple(difference.feature for difference in differences))
    columns = [_encoded(schema, difference)[0] for difference in differences]
    return rng.permutation(schema.encode([table.take(is_drawn)])[:, columns])


def _kernel_for(
    comparison: Comparison, columns: list[int], x: Array, y: Array
) -> tuple[Kernel, str]:
    """A kernel for these columns, and its caption. A bandwidth from more columns is too wide."""
    kernel = restricted_to(comparison.result.strongest.kernel, columns)
    if not isinstance(kernel, Stationary):
        return kernel, str(kernel)
    source = "as in the test"
    n_features = sum(feature.width for feature in comparison.samples.schema.features)
    if comparison.scaling == "spread" and len(columns) < n_features:
        source = f"chosen on {'this column' if len(columns) == 1 else 'these columns'}"
        if len(comparison.result.rungs) > 1:
            kernel = mmd_test(x, y, n_resamples=199, rng=0).strongest.kernel
        else:
            kernel = MedianHeuristic(np.concatenate([x, y])).on_scaled_columns(kernel)
    assert isinstance(kernel, Stationary)
    widths = " and ".join(f"{width:.3g}" for width in np.ravel(kernel.bandwidth))
    return kernel, f"{type(kernel).__name__}, bandwidth {widths}, {source}"


def _encoded(schema: Schema, difference: Difference) -> tuple[int, str]:
    """The column of the matrix that shows a difference, and its name."""
    feature = difference.feature
    start = sum(each.width for each in schema.features[: schema.features.index(feature)])
    if not isinstance(difference.x, Share):
        return start, _plain(feature.name, 40)
    category = difference.x.category if feature.width > 1 else feature.categories[-1]
    offset = feature.categories.index(category) if feature.width > 1 else 0
    return start + offset, f"{_plain(feature.name, 24)} is {_plain(category, 24)}"


def _plain(text: str, most: int) -> str:
    return shortened(printable(text), most)
