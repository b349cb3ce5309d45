"""The independence job: whether some columns of a table depend on others."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

from rkhs_fast import __version__
from rkhs_fast.aliases import Array
from rkhs_fast.cli.features.schema import Schema
from rkhs_fast.cli.kernel_choice import fit_kernel
from rkhs_fast.cli.messages import InputError, counted, listing
from rkhs_fast.cli.printing import print_blocks
from rkhs_fast.cli.reading.table import Table
from rkhs_fast.cli.report import caveats, column_fields
from rkhs_fast.cli.running import announce_if_long
from rkhs_fast.cli.samples import Samples, Selection, prepare_samples
from rkhs_fast.cli.testing import TestOptions, drawn, refusals_as_messages
from rkhs_fast.distances.hsic import DELTA_KERNEL
from rkhs_fast.inference.independence import hsic_test
from rkhs_fast.inference.result import IndependenceResult
from rkhs_fast.kernels import Kernel
from rkhs_fast.runtime.jobs import resumable


class Dependence(NamedTuple):
    """Everything that a report shows. `names` are the columns of x, and those of y."""

    samples: Samples
    names: list[list[str]]
    result: IndependenceResult
    alpha: float
    seed: int


def run_independence(
    table: Table, x: Sequence[str], y: Sequence[str], drop_missing: bool, options: TestOptions
) -> Dependence:
    names = [list(dict.fromkeys(table.find(name).name for name in side)) for side in (x, y)]
    if not all(names):
        raise InputError("--x and --y each need at least one column")
    if shared := [name for name in names[0] if name in names[1]]:
        raise InputError(f"{listing(shared)} cannot be in both --x and --y")
    samples = prepare_samples([table], Selection([*names[0], *names[1]], drop_missing=drop_missing))
    (rows,), features = samples.tables, samples.schema.features
    if len(rows) < 4:
        raise InputError(
            f"{table.source} has {counted(len(rows), 'usable row')}; the test needs 4 or more"
        )
    with refusals_as_messages():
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
    return Dependence(samples, names, result, options.alpha, seed)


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


def print_dependence(found: Dependence, as_json: bool) -> None:
    samples, (x, y), result, alpha, seed = found
    (table,), count = samples.tables, len(result.null_distribution)
    kernels = ["equal classes" if each is DELTA_KERNEL else each for each in result.kernel]
    if as_json:
        document = {
            "dependent": result.pvalue <= alpha,
            "pvalue": result.pvalue,
            "alpha": alpha,
            "hsic": result.hsic,
            "n": len(table),
            "dropped": samples.dropped[0],
            "x": x,
            "y": y,
            "categories": column_fields(samples)["categories"],
            "kernel_x": kernels[0] if isinstance(kernels[0], str) else repr(kernels[0]),
            "kernel_y": kernels[1] if isinstance(kernels[1], str) else repr(kernels[1]),
            "blind_spot": result.blind_spot,
            "method": result.method,
            "rank": result.rank,
            "resamples": count,
            "seed": seed,
            "version": __version__,
        }
        print(json.dumps(document, indent=2, allow_nan=False), flush=True)
        return
    evidence = f"p = {result.pvalue:.3g}, level {alpha:g}"
    if result.pvalue <= alpha:
        verdict = [f"X and Y are dependent ({evidence})."]
    elif 1 / (count + (result.method != "exact")) > alpha:
        verdict = [
            f"Too few {'rows' if result.method == 'exact' else 'resamples'} to tell ({evidence})."
        ]
    else:
        verdict = [
            f"No evidence that X and Y are dependent ({evidence}).",
            "That does not show that they are independent: more rows may reveal a dependence.",
        ]
    loss = f" ({samples.dropped[0]:,} more dropped for missing numbers)" * bool(samples.dropped[0])
    how = f"all {count:,} pairings" if result.method == "exact" else counted(count, "permutation")
    print_blocks(
        [
            *verdict,
            "",
            f"File:     {table.title}, {counted(len(table), 'row')}{loss}",
            f"X:        {listing(x)}, with {kernels[0]}",
            f"Y:        {listing(y)}, with {kernels[1]}",
            f"HSIC:     {result.hsic:.4g}",
            f"Test:     {how}, seed {seed}",
            *caveats(result),
        ]
    )
