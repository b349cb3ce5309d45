"""A digest of a call's or a job's inputs, which any process finds again from equal inputs."""

from __future__ import annotations

import hashlib
import math
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from numbers import Number
from typing import Any

import numpy as np

from rkhs_fast.runtime.containers import column_names, on_host
from rkhs_fast.runtime.jobs.descriptions import Description
from rkhs_fast.runtime.memory import panels

_LONG = 64


class Fingerprint:
    """Walks through values, whatever their types.

    Attributes:
        digest: 32 hexadecimal digits.
        parts: The arrays, objects and profiles met, in an order that equal inputs share.
    """

    def __init__(self, *values: Any) -> None:
        self.parts: list[Any] = []
        self._hash = hashlib.sha256()
        self._add(values)
        self.digest = self._hash.hexdigest()[:32]

    def _note(self, *words: object) -> None:
        self._hash.update(ascii(words).encode())

    def _add(self, value: Any) -> None:
        value = on_host(value)
        if isinstance(value, np.generic):
            value = value.item()
        if value is None or isinstance(value, Number | str | bytes | slice | range | np.dtype):
            self._note(value)
        elif isinstance(value, np.ndarray):
            self._add_array(value)
        elif isinstance(value, Sequence):
            self._add_sequence(value)
        elif isinstance(value, dict):
            self._add(list(value.items()))
        elif (names := column_names(value)) is not None:
            self._add([(name, np.asarray(value[name])) for name in names])
        elif hasattr(type(value), "toarray"):
            value = value.tocsr()
            self._add((value.shape, value.data, value.indices, value.indptr))
        elif hasattr(type(value), "__array__"):
            self._add_array(np.asarray(value))
        elif hasattr(type(value), "shape"):  # rows that are read in panels
            self._add_array(value)
        elif hasattr(type(value), "description"):
            self._add_description(value.description())
        else:
            self._add_object(value)

    def _add_sequence(self, items: Sequence[Any]) -> None:
        if len(items) >= _LONG:
            with suppress(ValueError):  # its rows may differ in length
                if (array := np.asarray(items)).dtype.kind in "biuf":
                    return self._add_array(array)
        self._note("list", len(items))
        for item in items:
            self._add(item)
        return None

    def _add_array(self, array: Any) -> None:
        """Rows that are read in panels count as the array that they stand for."""
        self.parts.append(array)
        dtype = getattr(array, "dtype", np.dtype(float))
        dtype = np.dtype(float) if dtype == np.longdouble else dtype  # which has bytes of padding
        self._note(array.shape, dtype.str)
        if isinstance(array, np.ma.MaskedArray):
            self._add((np.ma.getmaskarray(array), array.data))
        elif dtype.kind not in "biuf" or not array.shape:
            self._note(array.tolist())
        else:
            for rows in panels(len(array), math.prod(array.shape[1:])):
                self._hash.update(np.ascontiguousarray(array[rows], dtype).data)

    def _add_description(self, description: Description) -> None:
        self.parts.extend(description.shared)
        self._note(description.name)
        self._add(description.fields)

    def _add_object(self, value: Any) -> None:
        """What users pass, such as kernels and estimators, counts by its public name and state."""
        self._note(getattr(value, "__name__", type(value).__name__))
        if isinstance(value, np.random.Generator):
            self._add(value.bit_generator)
        elif isinstance(value, np.random.BitGenerator | np.random.SeedSequence):
            self.parts.append(value)
            self._add(value.state)
        elif isinstance(value, partial):
            self._add((value.func, value.args, value.keywords))
        elif not callable(value) or hasattr(type(value), "__dataclass_fields__"):
            self.parts.append(value)
            self._add(value.__getstate__())
