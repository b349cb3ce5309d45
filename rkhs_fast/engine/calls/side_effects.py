"""What a call may change besides its result: estimators' fits, and generators' positions."""

from __future__ import annotations

import pickle
from typing import Any

import numpy as np


class SideEffects:
    """Every rank makes one before the call. Rank 0's `states` then go to the others' `apply`."""

    def __init__(self, inputs: list[Any]) -> None:
        self._inputs, self._global_before = inputs, _global_state()

    def states(self) -> Any:
        return [_state_of(value) for value in self._inputs], self._global_before, _global_state()

    def apply(self, states: Any) -> None:
        each, global_before, global_after = states
        for value, state in zip(self._inputs, each, strict=True):
            if isinstance(value, np.random.BitGenerator):
                value.state = state
            elif isinstance(value, np.random.RandomState):
                value.set_state(state)
            elif state is not None:
                value.__dict__ = state
        if self._global_before == global_before:  # a rank with a stream of its own keeps it
            np.random.set_state(pickle.loads(global_after))  # noqa: NPY002


def _state_of(value: Any) -> Any:
    if isinstance(value, np.random.BitGenerator):
        return value.state
    if isinstance(value, np.random.RandomState):
        return value.get_state(legacy=False)
    return vars(value) if hasattr(type(value), "fit") else None


def _global_state() -> bytes:
    """scikit-learn's `random_state=None` draws from it."""
    return pickle.dumps(np.random.get_state(legacy=False))  # noqa: NPY002
