"""How a table becomes a model's input. docs/command.md specifies its stored form, `table_`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from rkhs_fast.aliases import Array
from rkhs_fast.tables.features.schema import Feature, Schema
from rkhs_fast.tables.messages import InputError
from rkhs_fast.tables.modelling.target import Target
from rkhs_fast.tables.table import Table, position_names

_MARK, _VERSION = "rkhs-fast", 1


@dataclass(frozen=True)
class Encoding:
    """The model sees (encoded columns − centres) / divisors.

    Attributes:
        columns: Every column of the training file, in order, whether used or not.
        layout: "names", "positions" or "svmlight": how that file identified its columns.
        target: None for a model that was saved from Python.
    """

    columns: list[str]
    layout: str
    schema: Schema
    centres: Array
    divisors: Array
    target: Target | None

    def encode(self, table: Table) -> Array:
        matrix = self.schema.encode([table])
        matrix -= self.centres
        matrix /= self.divisors
        return matrix

    def stored(self) -> dict[str, Any]:
        return {
            _MARK: _VERSION,
            "columns": self.columns,
            "layout": self.layout,
            "features": [[f.name, list(f.categories)] for f in self.schema.features],
            "centres": self.centres,
            "divisors": self.divisors,
            "target": self.target and self.target._asdict(),
        }


def encoding_of(model: Any, path: str) -> Encoding:
    """The model's own encoding or, if it has none, its columns taken as plain numbers."""
    stored, width = getattr(model, "table_", None), model.n_features_in_
    if not isinstance(stored, dict) or _MARK not in stored:
        names = list(map(str, getattr(model, "feature_names_in_", ())))
        columns = names or position_names(width)
        schema, layout = Schema(tuple(map(Feature, columns))), "names" if names else "positions"
        return Encoding(columns, layout, schema, np.zeros(width), np.ones(width), None)
    if stored[_MARK] != _VERSION:
        raise InputError(f"{path} describes its columns in a newer format: upgrade rkhs_fast")
    try:
        return Encoding(
            list(stored["columns"]),
            stored["layout"],
            Schema(tuple(Feature(name, tuple(texts)) for name, texts in stored["features"])),
            np.reshape(stored["centres"], width),
            np.reshape(stored["divisors"], width),
            Target(**stored["target"]),
        )
    except (LookupError, TypeError, ValueError):
        raise InputError(f"{path} is damaged: its description of the columns is unusable") from None
