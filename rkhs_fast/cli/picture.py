"""`--plot`: a comparison as a one-page picture."""

from __future__ import annotations

import warnings
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from rkhs_fast.cli.compare import Comparison
from rkhs_fast.cli.differences import Difference, Share
from rkhs_fast.cli.features.schema import Schema
from rkhs_fast.cli.messages import InputError, counted, printable, shortened
from rkhs_fast.cli.modelling.guards import check_output, file_errors, library_messages
from rkhs_fast.cli.report import verdict
from rkhs_fast.distances.mmd import mmd
from rkhs_fast.kernels.stationary import on_columns

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FORMATS = (".png", ".svg", ".pdf")
_MOST_WITNESS_ROWS = 5000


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
    with library_messages(), file_errors("write", path):
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently")  # shown as boxes
        _page(comparison).savefig(path, dpi=110)


def _page(comparison: Comparison) -> Figure:
    from matplotlib.figure import Figure

    from rkhs_fast import plot

    samples, kernel = comparison.samples, comparison.result.strongest.kernel
    chosen = [_encoded(samples.schema, difference) for difference in comparison.differences[:2]]
    columns, names = [at for at, _ in chosen], [name for _, name in chosen]
    x, y = (samples.schema.encode([table])[:, columns] for table in samples.tables)
    panels = 2 + (len(columns) > 1) + kernel.is_stationary
    figure = Figure(figsize=(11, 8 if panels > 2 else 4.6), layout="constrained")
    sides = [
        f"{side}: {_plain(table.title, 60)}, {counted(len(table), 'row')}"
        for side, table in zip("AB", samples.tables, strict=True)
    ]
    heading = [next(verdict(comparison)), "      ".join(sides), f"Drawn with {kernel}"]
    figure.suptitle("\n".join(heading), fontsize=11, **plot.PLAIN)
    axes = (figure.add_subplot((panels + 1) // 2, 2, at + 1) for at in range(panels))

    plot.null_distribution(comparison.result, ax=next(axes)).set_title("The test")
    shuffle = np.random.default_rng(0).permutation
    few = [side[shuffle(len(side))[:_MOST_WITNESS_ROWS]] for side in (x, y)]
    titles = "The column that differs most", "The two columns that differ most"
    for count, title in enumerate(titles[: len(columns)], start=1):
        a, b = (side[:, :count] for side in few)
        result = mmd(a, b, kernel=on_columns(kernel, columns[:count]))
        ax = plot.witness(result, a, b, labels="AB", ax=next(axes))
        ax.set_title(title)
        ax.set_xlabel(names[0], **plot.PLAIN)
        if count == 2:
            ax.set_ylabel(names[1], **plot.PLAIN)
    if kernel.is_stationary:
        ax = plot.spectrum(x[:, 0], y[:, 0], kernel=on_columns(kernel, columns[:1]), ax=next(axes))
        ax.set(title="The difference by frequency", ylabel="|φA − φB|")
        ax.set_xlabel(f"frequency ({names[0]})", **plot.PLAIN)
    return figure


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
