"""The `rkhs-fast` command: options and printing. The work is done in `tables`."""

from __future__ import annotations

import gc
import io
import os
import sys
import traceback
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from rkhs_fast.cli.printing import tell
from rkhs_fast.tables.messages import InputError, worded_for_the_command

_OBJECTS_BETWEEN_COLLECTIONS = 100_000


def script() -> int:
    """`main`, for a process that ends with it. Collecting the libraries' many objects, while they
    are imported and again at exit, would take a fifth of a short command's time."""
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    code = main()
    gc.freeze()
    return code


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command and return its exit code."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # the locale may lack a name's letters
    try:
        from rkhs_fast.cli.app import app

        try:
            with _warnings_as_lines(), worded_for_the_command():
                app(arguments, prog_name="rkhs-fast")
        finally:
            _flush_output()
    except SystemExit as stop:
        return int(stop.code or 0)
    except KeyboardInterrupt:
        return 130
    except InputError as error:
        tell(f"error: {error}")
        return 1
    except BrokenPipeError:  # the reader has seen enough
        return 1
    except OSError as error:
        tell(f"error: {error.filename or 'cannot write to standard output'}: {error.strerror}")
        return 1
    except MemoryError as error:
        tell(f"error: {str(error) or 'the data does not fit in memory'}")
        return 1
    except (ValueError, ArithmeticError, RuntimeError) as error:
        if not _is_a_refusal(error):
            raise
        tell(f"error: {' '.join(str(error).split())}")
        return 1
    return 0


def _is_a_refusal(error: Exception) -> bool:
    """A refusal comes from a `raise` statement. Anything else is a bug, and keeps its traceback."""
    return (traceback.extract_tb(error.__traceback__)[-1].line or "raise").startswith("raise")


@contextmanager
def _warnings_as_lines() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.simplefilter("default", UserWarning)
        warnings.showwarning = lambda message, *_: tell(
            f"warning: {' '.join(str(message).split())}"
        )
        yield


def _flush_output() -> None:
    """What cannot be written is dropped, or Python would try again at exit and complain."""
    try:
        if sys.stdout is not None:
            sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise
