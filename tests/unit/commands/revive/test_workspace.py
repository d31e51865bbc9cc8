import pytest

from rlharness.commands.revive.workspace import Copies, output_folder, within_copy
from rlharness.model.errors import BadInput
from rlharness.packages.project.folder import copy_project, require_small
from rlharness.system.output import KEPT, claim_output, files_under
from support import write


def test_nothing_in_the_copy_leads_back_into_the_project(tmp_path):
    project, copy = tmp_path / "project", tmp_path / "copy"
    write(project / "runs/log", "old")
    write(project / "env/__init__.py", "")
    write(project / "venv/pyvenv.cfg", "")
    write(project / ".git", "gitdir: elsewhere")
    (project / "latest").symlink_to(project / "runs")
    copy_project(project, copy)
    (copy / "latest/log").write_text("new")
    assert (project / "runs/log").read_text() == "old"
    assert sorted(path.name for path in copy.iterdir()) == ["env", "latest", "runs"]
    words = [f"--logs={project}/runs", f"{project}/a.py", "../project/b.py", "/usr/bin/env"]
    turned = [within_copy(word, project) for word in words]
    assert turned == ["--logs=runs", "a.py", "b.py", "/usr/bin/env"]


def test_a_project_too_large_to_copy_is_refused(tmp_path):
    with (tmp_path / "data").open("wb") as file:
        file.truncate(5 * 2**30)
    with pytest.raises(BadInput, match="4 GiB"):
        require_small(tmp_path)


def test_the_folder_of_a_revival_that_was_killed_is_used_again_but_not_a_users_own(tmp_path):
    (tmp_path / "out/.venv").mkdir(parents=True)
    with pytest.raises(BadInput, match="not an empty folder"):
        output_folder(tmp_path / "project", tmp_path / "out")
    write(tmp_path / "out/.revive/unfinished", "")
    assert output_folder(tmp_path / "project", tmp_path / "out") == tmp_path / "out"


def test_only_the_copy_is_deleted_and_an_attempts_files_do_not_help_the_next(tmp_path):
    project, out = tmp_path / "project", tmp_path / "out"
    for path in (project / "src/train.py", project / "old.py", out / "notes/mine"):
        write(path, path.name)
    with claim_output(out):
        (copies := Copies(project, out)).fill(out)
        write(out / "src/checkpoint", "weights")
        write(out / "src/train.py", "edited")
        (project / "old.py").unlink()
        copies.fill(out)
    assert sorted(x.name for x in out.glob("[!.]*/*")) == ["mine", "train.py"]
    assert not (out / "old.py").exists()
    assert (out / "src/train.py").read_text() == "train.py"
    assert {x.read_text() for x in files_under(out / KEPT)} == {"weights", "edited"}


def test_an_unfinished_copy_that_the_user_has_edited_is_theirs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    project, out = tmp_path / "project", tmp_path / "project-revived"
    write(project / "train.py", "old")
    with claim_output(out):
        write(out / ".revive/unfinished", "")
        Copies(project, out).fill(out)
    write(out / "checkpoints/agent", "weights")
    assert output_folder(project, None) == out
    write(out / "train.py", "my fix")
    assert output_folder(project, None) == tmp_path / "project-revived-2"
    with pytest.raises(BadInput, match=r"train\.py is not as revive left it"):
        output_folder(project, out)
