"""What a job computes, in terms that outlast a renaming of the code.

A checkpoint finds a job by these names, versions and fields, so they are part of its format.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from rkhs_fast.runtime.jobs.job import Job


@dataclass(frozen=True)
class Description:
    """What the `description()` method of an internal object returns, if it is a job's input.

    Attributes:
        fields: Numbers, text, arrays, kernels, other described objects, and lists of those.
        shared: Parts that may not pickle, and that every rank has from the user.
    """

    name: str
    fields: dict[str, Any]
    shared: tuple[Any, ...] = ()


class JobDescription(NamedTuple):
    """`make(*inputs)` builds the job, on any rank. The other fields are its checkpoint key.

    Raise `version` whenever the same inputs would give other tasks or another layout of the result.
    """

    name: str
    version: int
    make: Callable[..., Job]
    inputs: tuple[Any, ...]

    def build(self) -> Job:
        return self.make(*self.inputs)
