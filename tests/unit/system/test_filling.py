import signal
import subprocess
import sys

import pytest

from rlharness.model.errors import BadInput
from rlharness.system.filling import (
    drafting,
    expect_files,
    filling_folder,
    stop_writing,
)
from rlharness.system.output import KEPT, files_under
from support import write

KILLED = """
import os, pathlib, sys, time
from rlharness.system.filling import filling_folder

with filling_folder(folder := pathlib.Path(sys.argv[1]), "one"):
    (folder / "lib").mkdir()
    for name in ("early", "edited"):
        (folder / "lib" / name).write_text(name)
    written = (folder / "lib/edited").stat().st_ctime_ns
    while (folder / ".rlharness/unfinished/alive").stat().st_ctime_ns <= written:
        time.sleep(0.01)
    (folder / "lib/late").write_text("la")
    os.kill(os.getpid(), 9)
"""


def listing(folder):
    return {str(x.relative_to(folder)): x.read_text() for x in files_under(folder)}


def fill(folder, *names, content="one", then=lambda: None):
    with filling_folder(folder, content):
        for name in names:
            write(folder / "lib" / name, name)
        then()


def interrupt():
    raise KeyboardInterrupt


@pytest.fixture
def killed(tmp_path):
    done = subprocess.run([sys.executable, "-c", KILLED, tmp_path / "env"])
    assert done.returncode == -signal.SIGKILL
    return tmp_path / "env"


@pytest.mark.parametrize("existed", [False, True])
def test_a_failure_leaves_the_folder_as_it_was(tmp_path, existed):
    folder = tmp_path if existed else tmp_path / "env"
    with pytest.raises(KeyboardInterrupt):
        fill(folder, "a", then=interrupt)
    assert not list(tmp_path.iterdir())


def test_a_file_saved_meanwhile_outlives_the_failure_and_does_not_stop_the_next_run(tmp_path):
    def save_and_interrupt():
        write(tmp_path / "notes/today", "mine")
        stop_writing(tmp_path)
        write(tmp_path / "lib/mine.py", "mine")
        interrupt()

    with pytest.raises(KeyboardInterrupt):
        fill(tmp_path, "a", then=save_and_interrupt)
    assert listing(tmp_path / "lib") == {"mine.py": "mine"}
    fill(tmp_path, "b", content="two")
    assert listing(tmp_path) == {"notes/today": "mine", "lib/mine.py": "mine", "lib/b": "b"}


def test_after_a_kill_the_users_files_stay_and_an_edit_is_kept_aside(killed):
    for name in ("notes", "lib/mine.py", "lib/edited"):
        write(killed / name, "mine")
    fill(killed, "edited", "late")
    assert listing(killed) == {
        **dict.fromkeys(["notes", "lib/mine.py", f"{KEPT}/lib/edited"], "mine"),
        "lib/edited": "edited",
        "lib/late": "late",
    }


def test_nothing_of_a_killed_run_gets_into_another_environment(killed):
    fill(killed, "other", content="two")
    assert listing(killed / "lib") == {"other": "other"}


def test_a_finished_folder_and_one_in_use_are_refused(tmp_path):
    def second_run():
        with pytest.raises(BadInput, match="another run"):
            fill(tmp_path, "b")

    fill(tmp_path, "a", then=second_run)
    with pytest.raises(BadInput, match="not an empty folder"):
        fill(tmp_path, "b")
    assert listing(tmp_path) == {"lib/a": "a"}


def test_a_writer_that_names_its_files_deletes_just_those(tmp_path):
    def write_more_and_interrupt():
        expect_files(tmp_path, ["lib/a", "data/b"])
        write(tmp_path / "data/b", "b")
        interrupt()

    with pytest.raises(KeyboardInterrupt):
        fill(tmp_path, "a", "mine", then=write_more_and_interrupt)
    assert listing(tmp_path / "lib") == {"mine": "mine"}
    assert not (tmp_path / "data").exists()


def test_a_draft_replaces_nothing_and_takes_over_that_of_a_killed_run(tmp_path):
    def pack(then=lambda: None):
        with drafting(target) as draft:
            assert not draft.read_text()
            draft.write_text("ours")
            then()

    target = tmp_path / "a.zip"
    with pytest.raises(BadInput, match="another run"):
        pack(then=pack)
    with pytest.raises(BadInput, match="exists"):
        pack(then=lambda: write(target, "mine"))
    assert listing(tmp_path) == {"a.zip": "mine"}
    target.rename(tmp_path / ".a.zip.draft")
    pack()
    assert listing(tmp_path) == {"a.zip": "ours"}
