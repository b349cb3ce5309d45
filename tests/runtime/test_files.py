"""Every output is written whole or not at all, and keeps the old file's permissions."""

import errno
import os
import sys

import pytest

import rkhs_fast as rk
from rkhs_fast.runtime.files import replacing

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX permissions")


@pytest.fixture
def old(tmp_path):
    (path := tmp_path / "output").write_text("old")
    path.chmod(0o640)
    return path


def test_a_full_disk_keeps_the_old_file_and_names_it(old, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=r"No space.*output"):
        rk.KernelRidge().fit([[0], [1]], [0, 1]).save(old)
    assert [path.read_text() for path in old.parent.iterdir()] == ["old"]


def test_permissions_and_links_are_kept(old):
    (link := old.with_name("link")).symlink_to(old)
    with replacing(link, "t") as file:
        file.write("new")
        assert [path.stat().st_mode & 0o077 for path in old.parent.glob(".*.tmp")] == [0]
    assert (link.is_symlink(), old.read_text(), old.stat().st_mode & 0o777) == (True, "new", 0o640)
