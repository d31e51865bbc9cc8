import pytest

from rlharness.experiments.revive.workspace import output_folder, within_copy
from rlharness.model.errors import BadInput
from rlharness.packages.project.folder import copy_project, require_small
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
