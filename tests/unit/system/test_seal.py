import os
import random

import pytest

from rlharness.system import seal as sealing
from rlharness.system.seal import SEAL, intact_copy, is_intact, seal
from support import wait_until, write


def edit_in_secret(path):
    """In place, with the size and the time as they were."""
    before, content = path.stat(), path.read_bytes()
    with path.open("r+b") as file:
        file.write(bytes([content[0] ^ 1]))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def test_only_changes_to_the_content_break_a_seal(tmp_path):
    chance = random.Random(0)
    harmless = [
        lambda file, link: link.unlink(),
        lambda file, link: link.chmod(0o755),
        lambda file, link: os.utime(link, (1, 1)),
        lambda file, link: write(file.parent / "__pycache__/new.pyc", "compiled"),
    ]
    harmful = [
        lambda file, link: edit_in_secret(link),
        lambda file, link: link.write_text("longer than it was"),
        lambda file, link: file.unlink(),
        lambda file, link: write(file.with_name("added.py"), ""),
        lambda file, link: file.with_name("added").symlink_to(file),
    ]
    for trial in range(40):
        files = [write(tmp_path / f"{trial}/{n % 2}/{n}.py", f"x = {n}") for n in range(4)]
        seal(folder := tmp_path / str(trial))
        changes = [*chance.choices(harmless, k=2), chance.choice(harmful)]
        for step, change in enumerate(changes):
            (link := tmp_path / f"link-{trial}-{step}").hardlink_to(file := chance.choice(files))
            change(file, link)
            assert is_intact(folder) == (change in harmless)


def test_a_file_is_read_again_only_when_its_ctime_moves(tmp_path, monkeypatch):
    files, read = [write(tmp_path / f"cached/{n}", "text") for n in range(3)], []
    seal(folder := tmp_path / "cached")
    real = sealing._digest
    monkeypatch.setattr(sealing, "_digest", lambda *x: read.append(x[0]) or real(*x))

    def files_read():
        read.clear()
        sealing._by_inode.clear()
        assert is_intact(folder)
        return set(read)

    wait_until(lambda: not files_read())
    (tmp_path / "link").hardlink_to(files[1])
    assert files_read() == {str(files[1])}
    wait_until(lambda: not files_read())
    edit_in_secret(tmp_path / "link")
    assert not is_intact(folder)


def test_bytecode_is_dropped_if_it_was_edited_and_not_if_python_replaced_it(tmp_path):
    stale = write(tmp_path / "__pycache__/b.cpython-312.pyc", "stale")
    bytecode = write(tmp_path / "__pycache__/a.cpython-312.pyc", "compiled")
    seal(tmp_path)
    edit_in_secret(bytecode)
    write(stale.with_suffix(".draft"), "compiled").replace(stale)
    assert (is_intact(tmp_path), bytecode.exists(), stale.exists()) == (True, False, True)


@pytest.mark.parametrize("content", [None, "", '{"a": 1}'])
def test_a_folder_without_a_whole_seal_is_not_intact(tmp_path, content):
    if content is not None:
        write(tmp_path / SEAL, content)
    assert not is_intact(tmp_path)


def test_a_changed_copy_is_left_to_its_users_and_never_given_out_again(tmp_path):
    first, is_there = intact_copy(tmp_path / "jax")
    assert not is_there
    file = write(first / "a.py", "a")
    seal(first)
    assert intact_copy(tmp_path / "jax") == (first, True)
    edit_in_secret(file)
    second, is_there = intact_copy(tmp_path / "jax")
    assert (second != first, is_there, file.exists()) == (True, False, True)
