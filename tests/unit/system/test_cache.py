import errno
import fcntl
import os
import shutil

import pytest

from rlharness.model.errors import CannotRun
from rlharness.registries.download_size import announce_download, size_of_files
from rlharness.system.cache import lock_file, try_lock
from support import broken_registry, index, write


@pytest.mark.parametrize("code", [errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP])
def test_a_file_system_without_locks_is_named_with_the_remedy(tmp_path, monkeypatch, code):
    def refuse(*_):
        raise OSError(code, os.strerror(code))

    monkeypatch.setenv("RLHARNESS_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(fcntl, "flock", refuse)
    for path, remedy in ((lock_file("x"), "set RLHARNESS_CACHE"), (tmp_path / "out/x", "choose")):
        with pytest.raises(CannotRun, match=f"{path}.*{remedy}.*flock"), try_lock(path):
            pass


def test_a_large_download_is_announced_and_one_that_cannot_fit_is_refused(tmp_path):
    said = []
    for size in (10**6, 120 * 10**6):
        announce_download(size, tmp_path / "new", said.append)("install: downloading jax")
    assert said == ["install: downloading jax", "install (120 MB to download): downloading jax"]
    with pytest.raises(CannotRun, match=f"{tmp_path} has .* MB free.*RLHARNESS_CACHE") as refusal:
        announce_download(shutil.disk_usage(tmp_path).free, tmp_path, said.append)
    assert refusal.value.reason == "disk-full"


def test_sizes_are_asked_for_and_an_unknown_one_stops_nothing(tmp_path):
    write(tmp_path / "a-1.whl", "x" * 1234)
    with index(tmp_path) as url, broken_registry("down") as down:
        files = url.replace("simple", "files")
        assert size_of_files([f"{files}/a-1.whl", f"{files}/absent", f"{down}/b"]) == 1234
