import errno
import fcntl
import os

import pytest

from rlharness.environments.clone import copy_files, relocate
from rlharness.model.errors import CannotRun
from rlharness.model.progress import silent
from rlharness.system.seal import entries_under
from support import write


def test_copies_are_whole_writable_unshared_and_keep_their_time(tmp_path):
    old, new = tmp_path / "old", tmp_path / "new"
    for number in range(200):
        file = write(old / f"{number % 7}/{number}.py", "x" * number**2)
        os.utime(file, ns=(0, 10**18 + number))
        file.chmod(0o555 if number % 2 else 0o444)
    (old / "link").symlink_to("nowhere")
    copy_files(old, new, [name for name, _ in entries_under(old)], silent)
    assert str((new / "link").readlink()) == "nowhere"
    for file in old.glob("*/*.py"):
        copy = new / file.relative_to(old)
        was, now = file.stat(), copy.stat()
        assert copy.read_bytes() == file.read_bytes()
        assert (now.st_nlink, now.st_mtime_ns) == (1, was.st_mtime_ns)
        assert now.st_mode & 0o700 == was.st_mode & 0o700 | 0o200


def test_a_full_disk_is_named_with_the_size(tmp_path, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "sendfile", full)
    write(tmp_path / "old/a", "x" * 2 * 10**6)
    with pytest.raises(CannotRun, match=f"{tmp_path}/new for 2 MB"):
        copy_files(tmp_path / "old", tmp_path / "new", ["a"], silent, reflinks=False)


@pytest.mark.parametrize("reflinks", [True, False])
def test_a_plain_copy_asks_for_no_reflink(tmp_path, monkeypatch, reflinks):
    asked, real = [], fcntl.ioctl
    monkeypatch.setattr(fcntl, "ioctl", lambda *x: asked.append(x) or real(*x))
    write(tmp_path / "old/a", "text")
    copy_files(tmp_path / "old", tmp_path / "new", ["a"], silent, reflinks=reflinks)
    assert (bool(asked), (tmp_path / "new/a").read_text()) == (reflinks, "text")


@pytest.mark.parametrize(
    ("old", "new"), [("/a/env", "/a/env2"), ("/a/env2", "/a/env"), ("/a", "/b")]
)
def test_a_move_can_be_followed_twice(tmp_path, old, new):
    file = write(tmp_path / "data.py", f"prefix = '{old}/lib'")
    bytecode = write(tmp_path / "__pycache__/data.cpython-312.pyc", old)
    for _ in range(2):
        relocate(tmp_path, ["data.py", "absent"], old, new)
        assert (file.read_text(), bytecode.exists()) == (f"prefix = '{new}/lib'", False)
