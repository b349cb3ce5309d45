"""The types that pandas, polars and Arrow store in Parquet as plain integers or text.

They note the true type in Arrow's schema, a FlatBuffer (Schema.fbs in Arrow's format) that DuckDB
does not read. Without it, equal durations in two units would differ.
"""

from __future__ import annotations

import base64
import struct
from typing import NamedTuple

_MESSAGE_HEADER, _SCHEMA_FIELDS, _DURATION_UNIT = 2, 1, 0
_FIELD_NAME, _FIELD_TYPE_CODE, _FIELD_TYPE, _FIELD_DICTIONARY = 0, 2, 3, 4
_DURATION, _MILLISECONDS = 18, 1


class _Node(NamedTuple):
    """A place in a FlatBuffer."""

    data: bytes
    at: int

    def read(self, form: str, skip: int = 0) -> int:
        return int(struct.unpack_from(f"<{form}", self.data, self.at + skip)[0])

    def followed(self, skip: int = 0) -> _Node:
        return _Node(self.data, self.at + skip + self.read("I", skip))

    def member(self, index: int) -> _Node | None:
        offsets, slot = _Node(self.data, self.at - self.read("i")), 4 + 2 * index
        offset = offsets.read("H", slot) if slot < offsets.read("H") else 0
        return _Node(self.data, self.at + offset) if offset else None

    def child(self, index: int) -> _Node:
        if (member := self.member(index)) is None:
            raise ValueError("the schema lacks a member")
        return member.followed()


def arrow_types(encoded: bytes) -> tuple[dict[str, float], set[str]]:
    """Return each duration's ticks in a second, by name, and the names of categorical columns."""
    units, categorical = {}, set()
    try:
        message = _Node(base64.b64decode(encoded), 8).followed()
        fields = message.child(_MESSAGE_HEADER).child(_SCHEMA_FIELDS)
        for field in (fields.followed(4 + 4 * n) for n in range(fields.read("I"))):
            text = field.child(_FIELD_NAME)
            name = text.data[text.at + 4 : text.at + 4 + text.read("I")].decode()
            if field.member(_FIELD_DICTIONARY):
                categorical.add(name)
            elif (code := field.member(_FIELD_TYPE_CODE)) and code.read("B") == _DURATION:
                unit = field.child(_FIELD_TYPE).member(_DURATION_UNIT)
                units[name] = 1000.0 ** (unit.read("B") % 4 if unit else _MILLISECONDS)
    except (ValueError, struct.error):  # other writers leave no such note
        return {}, set()
    return units, categorical
