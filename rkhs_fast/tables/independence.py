"""The independence job: whether some columns of a table depend on others."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from rkhs_fast.aliases import Array
from rkhs_fast.distances.hsic import DELTA_KERNEL
from rkhs_fast.inference.independence import hsic_test
from rkhs_fast.inference.result import IndependenceResult
from rkhs_fast.kernels import Kernel
from rkhs_fast.runtime.jobs import resumable
from rkhs_fast.tables.features.schema import Schema
from rkhs_fast.tables.messages import InputError, counted, listing
from rkhs_fast.tables.samples import Samples, Selection, prepare_samples
from rkhs_fast.tables.table import Table
from rkhs_fast.tables.testing import (
    TestOptions,
    announce_if_long,
    drawn,
    fit_kernel,
)


class Dependence(NamedTuple):
    """Everything that a report shows. `names` are the columns of x, and those of y."""

    samples: Samples
    names: list[list[str]]
    result: IndependenceResult
    alpha: float
    seed: int


def run_independence(
    table: Table, x: Sequence[str], y: Sequence[str], selection: Selection, options: TestOptions
) -> Dependence:
    names = [list(dict.fromkeys(table.find(name).name for name in side)) for side in (x, y)]
    if not all(names):
        raise InputError("--x and --y each need at least one column")
    if shared := [name for name in names[0] if name in names[1]]:
        raise InputError(f"{listing(shared)} cannot be in both --x and --y")
    samples = prepare_samples([table], replace(selection, columns=[*names[0], *names[1]]))
    if selection.drop_missing:
        samples = samples.complete()
    (rows,), features = samples.tables, samples.schema.features
    if len(rows) < 4:
        raise InputError(
            f"{table.source} has {counted(len(rows), 'usable row')}; the test needs 4 or more"
        )
    (first, kernel_x), (second, kernel_y) = (
        _variable(Schema(part), rows, options.kernel)
        for part in (features[: len(names[0])], features[len(names[0]) :])
    )
    keywords = {"kernel_x": kernel_x, "kernel_y": kernel_y, **options.keywords}
    if options.rank is None:
        announce_if_long(
            lambda step: hsic_test(first[::step], second[::step], **keywords),
            len(rows),
            first.shape[1] + second.shape[1],
        )
    result, seed = _independence(first, second, keywords, rng=options.seed)
    # Class labels need no indicators, so all of them count.
    labels = {side[0] for side in names if len(side) == 1}
    shown = Schema(tuple(replace(f, common=()) if f.name in labels else f for f in features))
    return Dependence(replace(samples, schema=shown), names, result, options.alpha, seed)


def _variable(schema: Schema, table: Table, kernel: Kernel | None) -> tuple[Array, Kernel | None]:
    if len(schema.features) == 1 and schema.features[0].categories:
        return schema.features[0].values(table)[:, None], DELTA_KERNEL
    points = schema.encode([table])
    return points, fit_kernel(kernel, schema, points)[0]


@resumable
def _independence(
    x: Array, y: Array, keywords: dict[str, Any], *, rng: int | None = None
) -> tuple[IndependenceResult, int]:
    return hsic_test(x, y, rng=(seed := drawn(rng)), **keywords), seed
