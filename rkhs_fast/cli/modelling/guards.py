"""What goes wrong around a model, as one line on standard error."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rkhs_fast.cli.messages import InputError, tell


@contextmanager
def library_messages() -> Iterator[None]:
    """Turn the library's errors into InputError, and each of its warnings into a line."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("default", UserWarning)
        warnings.simplefilter("default", RuntimeWarning)
        try:
            yield
        except (ValueError, ArithmeticError, RuntimeError, MemoryError) as error:
            if isinstance(error, MemoryError) and not str(error):
                raise
            raise InputError(" ".join(str(error).split())) from None
    for message in dict.fromkeys(" ".join(str(each.message).split()) for each in caught):
        tell(f"warning: {message}")


@contextmanager
def file_errors(verb: str, path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot {verb} {path}: {error.strerror or error}") from None


def check_output(output: str, *inputs: str, option: str = "--output") -> None:
    """Refuse, before the work starts, an output that is an input or that cannot be written."""
    path = Path(output)
    with file_errors("write", output):
        if not path.exists():
            if not path.resolve().parent.is_dir():
                raise InputError(f"cannot write {output}: its folder does not exist")
        elif any(Path(each).exists() and path.samefile(each) for each in inputs):
            raise InputError(f"{option} {output} would overwrite an input: choose another name")
        elif not (path.is_file() and os.access(path, os.W_OK)):
            raise InputError(f"cannot write {output}: it is read-only, or not an ordinary file")
