"""Predictions as CSV or JSON."""

from __future__ import annotations

import csv
import json
import re
import sys
from typing import IO

from rkhs_fast.cli.printing import tell
from rkhs_fast.runtime.files import replacing
from rkhs_fast.tables.layout import printable
from rkhs_fast.tables.messages import counted, file_errors
from rkhs_fast.tables.modelling.predict import Predicted
from rkhs_fast.tables.modelling.target import label_text, score_text

_FORMULA = re.compile(r"(?![-+](\d+\.?\d*|\.\d+)([eE][-+]?\d+)?\Z)\s*[-+=@]")


def write_predictions(predicted: Predicted, output: str | None, as_json: bool) -> None:
    write = _write_json if as_json else _write_csv
    if output is None:
        write(predicted, sys.stdout)
        sys.stdout.flush()
    else:
        with (
            file_errors("write", output),
            replacing(output, "t", encoding="utf-8", newline="") as file,
        ):
            write(predicted, file)
    if predicted.skipped:
        tell(f"Skipped {counted(predicted.skipped, 'row')} with a missing or unknown value")
    if predicted.gaps.notice:
        tell(predicted.gaps.notice)
    if predicted.score:
        tell(f"Score: {score_text(predicted.score)}")


def _write_json(predicted: Predicted, file: IO[str]) -> None:
    document = {
        "rows": predicted.rows.tolist(),
        "predictions": predicted.values.tolist(),
        "skipped": predicted.skipped,
        "missing_cells": predicted.gaps.missing,
        "unseen_cells": predicted.gaps.unseen,
        "score": predicted.score,
    }
    print(json.dumps(document, allow_nan=False, default=str), file=file)


def _write_csv(predicted: Predicted, file: IO[str]) -> None:
    columns = predicted.values.reshape(len(predicted.rows), -1).T.tolist()
    names = [f"prediction_{n}" for n in range(1, len(columns) + 1)]
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(["row", *(names if len(names) > 1 else ["prediction"])])
    cells = [map(_cell, column) for column in columns]
    if file.isatty():
        cells = [map(printable, column) for column in cells]
    writer.writerows(zip(predicted.rows.tolist(), *cells, strict=True))


def _cell(value: object) -> str:
    """A leading apostrophe keeps a spreadsheet from running a label as a formula."""
    text = label_text(value)
    return f"'{text}" if isinstance(value, str) and _FORMULA.match(text) else text
