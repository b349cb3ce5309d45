"""A fitted model as JSON, or as text for people."""

from __future__ import annotations

from collections.abc import Iterator

from rkhs_fast import __version__
from rkhs_fast.cli.encoding_notes import encoding_fields, encoding_lines
from rkhs_fast.cli.printing import print_blocks, print_json
from rkhs_fast.tables.accounts import SCALINGS, column_fields, column_lines, omissions, rows_used
from rkhs_fast.tables.messages import listing
from rkhs_fast.tables.modelling.fit import Fitted
from rkhs_fast.tables.modelling.target import score_text


def print_summary(fitted: Fitted, as_json: bool) -> None:
    if not as_json:
        print_blocks(_lines(fitted))
        return
    model, samples = fitted.model, fitted.samples
    document = {
        "model": fitted.name,
        "reason": fitted.reason,
        "target": fitted.target,
        "classes": model.classes_.tolist() if fitted.name == "svc" else None,
        "n": len(samples.tables[0]),
        "dropped": samples.dropped[0],
        **column_fields(samples),
        **encoding_fields(samples),
        "kernel": repr(model.kernel_),
        "scaling": fitted.scaling,
        "training_score": fitted.score,
        "output": fitted.output,
        "version": __version__,
    }
    print_json(document)


def _lines(fitted: Fitted) -> Iterator[str]:
    model, (table,), (dropped,) = fitted.model, fitted.samples.tables, fitted.samples.dropped
    classes = list(map(str, getattr(model, "classes_", ())))
    yield f"Model:    {fitted.name} ({fitted.reason}), saved in {fitted.output}"
    yield f"Target:   {fitted.target!r}" + (f", with classes {listing(classes)}" if classes else "")
    yield f"Data:     {rows_used(table, dropped, 'values')}"
    yield from column_lines(fitted.samples)
    yield from omissions(fitted.samples)
    yield from encoding_lines(fitted.samples)
    yield f"Scaling:  {SCALINGS[fitted.scaling]}"
    yield f"Kernel:   {model.kernel_}"
    if fitted.score:
        yield f"Training: {score_text(fitted.score)} (expect worse on new rows)"
