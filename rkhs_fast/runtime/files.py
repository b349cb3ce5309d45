"""Writes a file whole, or leaves the old one as it was."""

from __future__ import annotations

import errno
import os
import secrets
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any


@contextmanager
def replacing(path: str | os.PathLike[str], mode: str = "b", **options: Any) -> Iterator[IO[Any]]:
    """Open a file that takes the place of `path` when the block ends without an error.

    It keeps the old file's permissions and group. `mode` is "b" or "t", and errors name `path`.
    """
    try:
        old = Path(path).stat() if Path(path).exists() else None
        if old is not None and not stat.S_ISREG(old.st_mode):  # a pipe or a device
            with Path(path).open(f"w{mode}", **options) as file:
                yield file
            return
        if old is not None and not os.access(path, os.W_OK):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
        target = Path(path).resolve()
        temporary = target.with_name(f".{secrets.token_hex(8)}.tmp")
        try:
            # No one else may open it before it has the old permissions.
            temporary.touch(0o666 if old is None else 0o600, exist_ok=False)
            with temporary.open(f"w{mode}", **options) as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            if old is not None:
                _copy_access(target, old, temporary)
            temporary.replace(target)
        finally:
            temporary.unlink(missing_ok=True)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), os.fspath(path)) from None


def _copy_access(source: Path, old: os.stat_result, new: Path) -> None:
    mode = stat.S_IMODE(old.st_mode)
    if hasattr(os, "chown"):
        for owner in (-1, old.st_gid), (old.st_uid, -1):
            with suppress(OSError):
                os.chown(new, *owner)
        if new.stat().st_gid != old.st_gid:
            mode &= ~stat.S_IRWXG  # it would pass to another group
    with suppress(AttributeError, OSError):  # Linux's access control list, if there is one
        os.setxattr(new, name := "system.posix_acl_access", os.getxattr(source, name))
    with suppress(OSError):  # some file systems have no permissions
        new.chmod(mode)
