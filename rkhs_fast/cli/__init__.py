"""The `rkhs-fast` command.

Data flows one way: `reading` turns files into tables of cells, `features` turns tables into
matrices through a schema, a job such as `compare` calls the library, and `report` prints.
"""

from __future__ import annotations

import gc
import io
import os
import sys
from collections.abc import Sequence

from rkhs_fast.cli.messages import InputError, tell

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
    return 0


def _flush_output() -> None:
    """What cannot be written is dropped, or Python would try again at exit and complain."""
    try:
        if sys.stdout is not None:
            sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise
