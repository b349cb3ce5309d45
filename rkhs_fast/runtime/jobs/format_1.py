"""Finds saved work in checkpoints of format 1.

That format keyed a job by the names and attributes of the objects that made it. This file spells
them out as they were, from today's descriptions. None of these names refers to any code.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from rkhs_fast.runtime.jobs.descriptions import Description, JobDescription
from rkhs_fast.runtime.jobs.fingerprints import Fingerprint
from rkhs_fast.runtime.jobs.job import Job

_REDUCTIONS = {
    "product": "multiply",
    "column_sums": "column_sums",
    "bin_sums": "upper_bin_sums",
    "subset_sums": "upper_subset_sums",
    "shifted_sums": "upper_shifted_sums",
}
_TERM_FUNCTIONS = {"feature_products": "_panel_products", "feature_norms": "_permuted_norm"}
_TERM_OBJECTS = {
    "permuted_passes": ("_Passes", "product x y row_sums count seed"),
    "landmark_sums": ("_Panels", "kernels landmarks sample step counts seed"),
}
# These had the fields that they have today, in the same order, under other names.
_CLASSES = {
    "formula": ("Formula", "geometries numbers program"),
    "operation": ("Expression", "operation operands"),
    "kernel list": ("Kernels", "each origins is_ladder"),
    "kernel on points": ("OnPoints", "kernel points origin precision"),
    "nystrom features": ("Features", "landmarks pivots inverse centre"),
}
_GEOMETRIES = {
    "input": "Geometry",
    "distance": "Distance",
    "dot product": "DotProduct",
    "norm sum": "NormSum",
    "coordinate product": "CoordinateProduct",
}


def call_fingerprint(call: str, inputs: dict[str, Any]) -> str:
    return _OldFingerprint(call, inputs).digest


def job_fingerprint(description: JobDescription, job: Job) -> str | None:
    """None for a job that format 1 could not hold."""
    name, version, _, inputs = description
    if version != 1:
        return None
    if name in _REDUCTIONS:
        recipe = _partial("_job", inputs[0], _REDUCTIONS[name], *inputs[1:])
    elif name == "permuted_sums":
        recipe = _partial("upper_permuted_sums", *inputs)
    elif name in _TERM_FUNCTIONS:
        recipe = _partial("_Sum", _partial(_TERM_FUNCTIONS[name], *inputs[3:]), *inputs[:3])
    elif name in _TERM_OBJECTS:
        recipe = _partial("_Sum", _instance(*_TERM_OBJECTS[name], inputs[3:]), *inputs[:3])
    else:
        return None
    return _OldFingerprint(recipe, job.task_count, job.partial_bytes).digest


@dataclass(frozen=True)
class _Object:
    """A function has no state."""

    name: str
    state: Any = None


def _partial(function: str, *arguments: Any) -> _Object:
    return _Object("partial", (_Object(function), arguments, {}))


def _instance(name: str, attributes: str, values: Any) -> _Object:
    return _Object(name, dict(zip(attributes.split(), values, strict=True)))


def _as_it_was(name: str, fields: dict[str, Any]) -> _Object:
    if name in _CLASSES:
        return _instance(*_CLASSES[name], fields.values())
    if name in _GEOMETRIES:
        given = dict(fields)
        if not given.pop("shared", False) and given["span"] is None:
            del given["span"]
        return _Object(_GEOMETRIES[name], {"operation": "input", "operands": (), **given})
    if name == "radial kernel":
        return _Object("Radial", tuple(fields.values()))
    formula, rows, columns, dtype, device = fields.values()  # of a Gram matrix
    shape = len(rows), len(rows if columns is None else columns)
    state = dtype, shape, device, (formula, rows, columns)
    return _instance("Gram", "dtype shape _device_name _contents", state)


class _OldFingerprint(Fingerprint):
    def _add_description(self, description: Description) -> None:
        self._add_object(_as_it_was(description.name, description.fields))

    def _add_object(self, value: Any) -> None:
        if not isinstance(value, _Object):
            super()._add_object(value)
            return
        self._note(value.name)
        if value.state is not None:
            self._add(value.state)
