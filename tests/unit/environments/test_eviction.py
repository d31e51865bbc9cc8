import os
import time

import pytest

from rlharness.environments.clean import bound_cache, clean
from rlharness.model.errors import CannotRun
from rlharness.system import cache
from support import write

MIB = 2**20


@pytest.fixture
def stacks(tmp_path, monkeypatch):
    """Environments a to d of 1 MiB each, linked to a download. They were used in this order."""
    monkeypatch.setenv("RLHARNESS_CACHE", str(tmp_path))
    for age, name in enumerate("abcd"):
        download = write(tmp_path / f"downloads/uv/archive-v0/{name}/big", "x" * MIB)
        (prefix := tmp_path / "envs" / (name * 16)).mkdir(parents=True)
        (prefix / "big").hardlink_to(download)
        os.utime(write(cache.lock_file(prefix.name), ""), (0, time.time() + 100 + age))

    def left():
        found = tmp_path.glob("envs/*/big"), tmp_path.glob("downloads/uv/archive-v0/*/big")
        return ["".join(sorted(x.parent.name[0] for x in files)) for files in found]

    return left


def test_what_was_used_longest_ago_goes_first_and_only_past_the_limit(stacks):
    bound_cache(limit=5 * MIB)
    assert stacks() == ["abcd", "abcd"]
    bound_cache(limit=3 * MIB)
    assert stacks() == ["cd", "cd"]


def test_what_is_in_use_or_was_downloaded_stays(stacks, tmp_path):
    (tmp_path / "envs" / f"{'a' * 16}.keep").touch()
    with cache.try_lock(cache.lock_file("b" * 16), shared=True):
        bound_cache(limit=0)
    assert stacks() == ["ab", "ab"]


def test_what_was_downloaded_takes_no_room_from_the_rest(stacks, tmp_path):
    for name in "ab":
        (tmp_path / "envs" / f"{name * 16}.keep").touch()
    bound_cache(limit=3 * MIB)
    assert stacks() == ["abcd", "abcd"]


def test_the_users_own_files_beside_the_cache_stay(stacks, tmp_path):
    names = ("downloads/paper.pdf", "envs/rl-baselines3-v2/x", f"envs/{'e' * 16}/x", "size")
    mine = [write(tmp_path / name, "mine") for name in names]
    bound_cache(limit=3 * MIB)
    assert all(not entry.in_use for entry in clean(dry_run=False, keep_downloads=False))
    assert (stacks(), {file.read_text() for file in mine}) == (["", ""], {"mine"})


def test_nothing_goes_during_a_build_or_offline(stacks, monkeypatch):
    with cache.scratch_folder():
        bound_cache(limit=0)
    monkeypatch.setenv("UV_OFFLINE", "1")
    bound_cache(limit=0)
    assert stacks() == ["abcd", "abcd"]


def test_noted_growth_brings_a_new_count(stacks, tmp_path):
    bound_cache(limit=5 * MIB)
    new = write(tmp_path / "downloads/conda/python/big", "x" * 2 * MIB)
    cache.note_growth([new.parent])
    bound_cache(limit=5 * MIB)
    assert cache.disk_use(tmp_path, set()) < 5 * MIB


@pytest.mark.parametrize("text", ["20GB", "-1", "nan", "inf"])
def test_a_wrong_limit_is_named(stacks, monkeypatch, text):
    monkeypatch.setenv("RLHARNESS_CACHE_LIMIT", text)
    with pytest.raises(CannotRun, match=r"RLHARNESS_CACHE_LIMIT.*number of GiB"):
        bound_cache()
