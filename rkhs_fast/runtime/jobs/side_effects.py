"""What a call may change besides its result: its estimator's fit, and generators' positions."""

from __future__ import annotations

import pickle
from typing import Any

import numpy as np

_STREAMS = np.random.BitGenerator, np.random.RandomState


class SideEffects:
    """Every rank makes one before the call. Rank 0's `states` then go to the others' `apply`."""

    def __init__(self, inputs: list[Any], fitted: Any) -> None:
        self._streams = [each for each in inputs if isinstance(each, _STREAMS)]
        self._fitted, self._global_before = fitted, _global_state()

    def states(self) -> Any:
        positions = [
            each.state if isinstance(each, np.random.BitGenerator) else each.get_state(legacy=False)
            for each in self._streams
        ]
        attributes = None if self._fitted is None else vars(self._fitted)
        return attributes, positions, self._global_before, _global_state()

    def apply(self, states: Any) -> None:
        attributes, positions, global_before, global_after = states
        if self._fitted is not None:
            self._fitted.__dict__ = attributes
        for stream, position in zip(self._streams, positions, strict=True):
            if isinstance(stream, np.random.BitGenerator):
                stream.state = position
            else:
                stream.set_state(position)
        if self._global_before == global_before:  # a rank with a stream of its own keeps it
            np.random.set_state(pickle.loads(global_after))  # noqa: NPY002


def _global_state() -> bytes:
    """scikit-learn's `random_state=None` draws from it."""
    return pickle.dumps(np.random.get_state(legacy=False))  # noqa: NPY002
