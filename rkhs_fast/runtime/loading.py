"""Imports and compiles that neither Ctrl-C nor a fork can leave half done.

Libraries are imported on first use, in the middle of a call. An exception there breaks them for
the rest of the process, and a fork from another thread copies their locks while they are held.
"""

from __future__ import annotations

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from rkhs_fast.runtime.signals import Postponed


def fork_safe_lock() -> threading.RLock:
    """A lock that a fork waits for, so that no child starts with it held."""
    lock = threading.RLock()
    if hasattr(os, "register_at_fork"):
        # The child's thread has the same identity, and so may release it.
        os.register_at_fork(
            before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release
        )
    return lock


LOADING = fork_safe_lock()
"""Held while importing or compiling."""


@contextmanager
def importing() -> Iterator[None]:
    """Ctrl-C waits for the end of the block."""
    with LOADING, Postponed([signal.SIGINT]):
        yield
