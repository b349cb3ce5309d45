"""How a table becomes a model's input. docs/command.md specifies its stored form, `table_`."""

from __future__ import annotations

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from rkhs_fast.aliases import Array
from rkhs_fast.tables.features.schema import Feature, Schema
from rkhs_fast.tables.messages import InputError
from rkhs_fast.tables.modelling.target import Target
from rkhs_fast.tables.table import Table, position_names

_MARK, _VERSION = "rkhs-fast", 2


@dataclass(frozen=True)
class Encoding:
    """The model sees (encoded columns − centres) / divisors.

    Attributes:
        columns: Every column of the training file, in order, whether used or not.
        layout: "names", "positions" or "svmlight": how that file identified its columns.
        target: None for a model that was saved from Python.
        version: That of the stored description. Version 1 matched categories more loosely.
    """

    columns: list[str]
    layout: str
    schema: Schema
    centres: Array
    divisors: Array
    target: Target | None
    version: int = _VERSION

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
            "features": list(map(asdict, self.schema.features)),
            "centres": self.centres,
            "divisors": self.divisors,
            "target": self.target and self.target._asdict(),
        }


def describes_a_table(model: Any) -> bool:
    stored = getattr(model, "table_", None)
    return isinstance(stored, dict) and _MARK in stored


def encoding_of(model: Any, path: str) -> Encoding:
    """The model's own encoding or, if it has none, its columns taken as plain numbers."""
    width = model.n_features_in_
    if not describes_a_table(model):
        names = list(map(str, getattr(model, "feature_names_in_", ())))
        columns = names or position_names(width)
        schema, layout = Schema(tuple(map(Feature, columns))), "names" if names else "positions"
        return Encoding(columns, layout, schema, np.zeros(width), np.ones(width), None)
    stored = model.table_
    if (version := stored[_MARK]) not in (1, _VERSION):
        raise InputError(f"{path} describes its columns in a newer format: upgrade rkhs_fast")
    try:
        centres, divisors = (np.reshape(stored[key], width) for key in ("centres", "divisors"))
        if version == 1:
            schema = _schema_of_version_1(stored["features"], centres)
        else:
            schema = Schema(tuple(Feature(**fields) for fields in stored["features"]))
        _require_sound(schema, width)
        columns, target = list(stored["columns"]), Target(**stored["target"])
        return Encoding(columns, stored["layout"], schema, centres, divisors, target, version)
    except (LookupError, TypeError, ValueError):
        raise InputError(f"{path} is damaged: its description of the columns is unusable") from None


def _schema_of_version_1(pairs: list[Any], centres: Array) -> Schema:
    """It kept no medians, so the means fill the gaps."""
    features, start = [], 0
    for name, categories in pairs:
        feature = Feature(name, tuple(categories))
        features.append(feature if categories else replace(feature, fills=(centres[start],)))
        start += feature.width
    return Schema(tuple(features))


def _require_sound(schema: Schema, width: int) -> None:
    numeric = [feature for feature in schema.features if not feature.categories]
    if len(schema.indicators) != width or any(len(f.fills) != f.length for f in numeric):
        raise ValueError
