"""What users store: NumPy archives with a versioned JSON header and no pickle."""

from __future__ import annotations

import json
import os
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np

from rkhs_fast.runtime.files import replacing


def write_archive(
    path: str | os.PathLike[str], header: Mapping[str, Any], arrays: Mapping[str, Any]
) -> None:
    """Replace the file whole, or leave it as it was."""
    release = import_module("rkhs_fast").__version__
    text = json.dumps({**header, "written_by": release}, allow_nan=False).encode()
    with replacing(path) as file:
        np.savez(file, header=np.frombuffer(text, np.uint8), **arrays)


class NewerError(ValueError):
    """The file needs a later release."""


@contextmanager
def read_archive(
    path: str | os.PathLike[str], kind: str, newest: int
) -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
    """Gives the header and the arrays. What the `with` block cannot make of them is damage too."""
    faults = (
        zipfile.BadZipFile,
        EOFError,
        OSError,
        LookupError,
        RuntimeError,
        TokenError,  # an array's header is a Python literal
        zlib.error,
        TypeError,
        AttributeError,
        ValueError,
    )
    with Path(path).open("rb") as file:
        try:
            arrays = dict(np.lib.npyio.NpzFile(file))
            header = json.loads(arrays.pop("header").tobytes())
            if (version := {kind: int(header["version"])}[header["format"]]) > newest:
                raise NewerError(f"is in format {version}, and this release reads up to {newest}")
            yield header, arrays
        except NewerError as error:
            raise ValueError(
                f"{path} {error}: upgrade to rkhs_fast {header.get('written_by')} or later"
            ) from None
        except faults as error:
            raise ValueError(
                f"{path} is not an {kind}, or is damaged ({type(error).__name__}: {error})"
            ) from None
