"""Expressions flattened to a program, with every number moved out to run-time data.

Two kernels that differ only in their numbers have equal programs, and so share compiled code.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rkhs_fast.aliases import Array
from rkhs_fast.data.rows import Pool
from rkhs_fast.kernels.expression import Expression, Operand
from rkhs_fast.kernels.geometry import Distance, Geometry
from rkhs_fast.runtime.jobs.descriptions import Description
from rkhs_fast.runtime.loading import importing
from rkhs_fast.runtime.memory import panels

# Distances share one pass over the columns while their scales are within this factor.
_SHARED_SCALE_RANGE = 1e6


class Program(NamedTuple):
    """Steps (operation, indices), where the indices name earlier steps, an input or a number."""

    steps: tuple[tuple[str, tuple[int, ...]], ...]
    outputs: tuple[int, ...]

    @property
    def input_count(self) -> int:
        return sum(operation == "input" for operation, _ in self.steps)

    @property
    def number_count(self) -> int:
        return sum(operation == "number" for operation, _ in self.steps)

    def run[T](
        self, inputs: Sequence[T], numbers: Sequence[T], operations: Mapping[str, Callable[..., T]]
    ) -> list[T]:
        """Evaluate the outputs with a device's own values and operations."""
        leaves = {"input": inputs, "number": numbers}
        values: list[T] = []
        for operation, indices in self.steps:
            if operation in leaves:
                values.append(leaves[operation][indices[0]])
            else:
                values.append(operations[operation](*(values[index] for index in indices)))
        return [values[index] for index in self.outputs]


class Formula:
    """One or more expressions, computed together for each pair of points."""

    def __init__(self, *outputs: Expression) -> None:
        self.geometries: list[Geometry] = []
        self.numbers: list[float] = []
        self._steps: list[tuple[str, tuple[int, ...]]] = []
        self._seen: dict[int, int] = {}
        self._shared = _shared_distances(outputs)
        indices = tuple(self._flatten(output) for output in outputs)
        self.program = Program(tuple(self._steps), indices)
        del (
            self._steps,
            self._seen,
            self._shared,
        )  # they hold addresses, which mean nothing to another rank

    def description(self) -> Description:
        fields = {"geometries": self.geometries, "numbers": self.numbers, "program": self.program}
        return Description("formula", fields)

    def diagonal(self, points: Pool) -> Array:
        """Each output for each point paired with itself, in double precision."""
        if not isinstance(points, np.ndarray):
            return np.hstack([self.diagonal(points[rows]) for rows in panels(*points.shape)])
        with np.errstate(all="ignore"):
            inputs = [each.diagonal(each.columns_of(points)) for each in self.geometries]
            values = self.program.run(inputs, np.array(self.numbers).tolist(), _NumpyOperations())
        return np.array([np.broadcast_to(value, len(points)) for value in values])

    def could_be_nonzero(self, samples: Sequence[Pool]) -> NDArray[np.bool_]:
        """For each output, whether its diagonal is non-zero once the data's units are taken out."""
        inputs = [
            float(not isinstance(each, Distance) and any(map(each.leaves_the_origin, samples)))
            for each in self.geometries
        ]
        with np.errstate(all="ignore"):
            values = self.program.run(
                list(np.array(inputs)), list(np.array(self.numbers)), _NumpyOperations()
            )
        return np.array(values).astype(bool)

    def _flatten(self, node: Operand) -> int:
        if not isinstance(node, Expression):
            self.numbers.append(float(node))
            return self._append("number", len(self.numbers) - 1)
        node = self._shared.get(id(node), node)
        if id(node) not in self._seen:
            if isinstance(node, Geometry):
                self.geometries.append(node)
                index = self._append("input", len(self.geometries) - 1)
            else:
                index = self._append(node.operation, *map(self._flatten, node.operands))
            self._seen[id(node)] = index
        return self._seen[id(node)]

    def _append(self, operation: str, *indices: int) -> int:
        self._steps.append((operation, indices))
        return len(self._steps) - 1


def on_columns(expression: Expression, start: int, stop: int) -> Expression:
    """Make a new expression read only these columns of the points."""
    for node in _nodes([expression]):
        if isinstance(node, Geometry):
            node.span = start, stop
    return expression


def _nodes(outputs: Sequence[Expression]) -> list[Expression]:
    nodes: dict[int, Expression] = {}
    pending: list[Operand] = list(outputs)
    while pending:
        if isinstance(node := pending.pop(), Expression) and id(node) not in nodes:
            nodes[id(node)] = node
            pending.extend(node.operands)
    return list(nodes.values())


def _shared_distances(outputs: Sequence[Expression]) -> dict[int, Expression]:
    """Replace distances that differ only by one scale with multiples of the finest of them."""
    alike: dict[tuple[float, Any], list[tuple[float, Distance]]] = {}
    for node in _nodes(outputs):
        if isinstance(node, Distance) and isinstance(node.scale, float) and node.power <= 2:
            alike.setdefault((node.power, node.span), []).append((node.scale, node))
    replacements = {}
    for (power, span), group in alike.items():
        scales = [scale for scale, _ in group]
        if len(group) > 1 and max(scales) < _SHARED_SCALE_RANGE * min(scales):
            finest = Distance(power, max(scales), relative=any(d.relative for _, d in group))
            finest.span, finest.is_shared = span, True
            for scale, distance in group:
                replacements[id(distance)] = finest * (scale / max(scales)) ** power
    return replacements


class _NumpyOperations(dict[str, Callable[..., Any]]):
    def __missing__(self, operation: str) -> Any:
        if operation == "decay":
            return lambda value: np.exp2(-value)
        if hasattr(np, operation):
            return getattr(np, operation)
        with importing():
            from scipy import special

        return getattr(special, operation)
