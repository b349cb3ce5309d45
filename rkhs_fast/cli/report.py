"""A comparison on standard output."""

from __future__ import annotations

from collections.abc import Sequence

from rkhs_fast.cli.printing import print_blocks, print_json
from rkhs_fast.tables.comparing import Comparison
from rkhs_fast.tables.comparing.document import document
from rkhs_fast.tables.comparing.metrics import measure
from rkhs_fast.tables.comparing.report import blocks


def print_comparison(
    comparison: Comparison,
    as_json: bool,
    metrics: Sequence[str] = (),
    raw_units: bool = False,
    drop_missing: bool = False,
) -> None:
    """The other arguments are for the metrics, which are measured here."""
    measured = {}
    if metrics:
        test = comparison._kernel_test
        samples = comparison._samples.complete() if drop_missing else comparison._samples
        measured = measure(
            metrics,
            samples,
            test.result.kernel if comparison._given_test else None,
            test.scaling,
            raw_units,
        )
    if as_json:
        print_json(document(comparison, measured))
    else:
        print_blocks(blocks(comparison, measured))
