"""Checks on the files that a command will write."""

from __future__ import annotations

import os
from pathlib import Path

from rkhs_fast.tables.messages import InputError, file_errors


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
