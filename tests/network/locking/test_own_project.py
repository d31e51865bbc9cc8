"""A stack that holds a folder of the user's."""

import shutil

import pytest

from rlharness.environments.cached import prefix_of
from rlharness.system.stored import read_lock
from support import index, rlharness, smoke, tiny_project, wheel, write

pytestmark = pytest.mark.usefixtures("shared_interpreter")

PYPROJECT = """
[build-system]
requires = ["setuptools"]
build-backend = "setuptools.build_meta"
[project]
name = "mine"
version = "1"
dependencies = ["alpha"]
optional-dependencies = { more = ["beta"] }
"""


def library(folder, requirement, code):
    for name in ("alpha", "beta", "gamma"):
        wheel(folder / "wheels", name, "7.1")
    wheel(folder / "wheels", "mine", "99")
    write(folder / "pyproject.toml", PYPROJECT)
    write(folder / "src/mine/__init__.py", "VALUE = 1\n")
    return tiny_project(folder, [requirement], code)


@pytest.mark.parametrize("requirement", [".[more]", "-e .[more]"])
@pytest.mark.slow
def test_the_code_that_is_there_now_is_what_runs(tmp_path, requirement):
    code = "import beta, mine.helper; assert mine.VALUE == 1"
    folder = library(tmp_path / "my [1] project", requirement, code)
    helper = write(folder / "src/mine/helper.py", "")
    exit_code, (cell,) = smoke(cwd=folder)
    assert (exit_code, cell["packages"]) == (0, {"alpha": "7.1", "beta": "7.1", "mine": "1"})
    assert str(tmp_path) not in (folder / "lockfiles/tiny.cpu.toml").read_text()
    assert smoke("--changed", cwd=folder)[1][0]["reused"]

    elsewhere = shutil.copytree(folder, tmp_path / "elsewhere")
    write(elsewhere / "src/mine/__init__.py", "VALUE = 2\n")
    assert smoke(cwd=elsewhere)[1][0]["detail"] == "AssertionError"
    lock = read_lock(folder / "lockfiles/tiny.cpu.toml")
    assert len({x for clone in (folder, elsewhere) if (x := prefix_of(lock, clone)).exists()}) == 2
    helper.unlink()
    assert "mine.helper" in smoke("--changed", cwd=folder)[1][0]["detail"]


def test_the_lock_is_stale_only_when_the_requirements_change(tmp_path):
    library(tmp_path, "-e .", "")
    assert rlharness("lock", cwd=tmp_path).returncode == 0
    write(tmp_path / "pyproject.toml", PYPROJECT.replace('"1"', '"2"') + "[tool.ruff]\n")
    assert rlharness("lock", "--check", cwd=tmp_path).returncode == 0
    write(tmp_path / "pyproject.toml", PYPROJECT.replace('"alpha"', '"gamma"'))
    assert rlharness("lock", "--check", cwd=tmp_path).returncode == 1
    assert rlharness("lock", cwd=tmp_path).returncode == 0
    assert read_lock(tmp_path / "lockfiles/tiny.cpu.toml").versions.keys() == {"gamma", "mine"}
    for form, text in (("requirements", "\n-e .\n"), ("pylock", 'path = "."')):
        assert text in rlharness("export", "tiny", "--format", form, cwd=tmp_path).stdout


def test_the_projects_name_never_leads_to_a_registry(tmp_path):
    wheel(tmp_path / "public", "mine", "100")
    with index(tmp_path / "public") as url:
        folder = library(tmp_path / "project", "mine", "")
        done = rlharness("lock", cwd=folder, env={"UV_DEFAULT_INDEX": url})
    assert (done.returncode, "mine==100 from a registry" in done.stderr) == (2, True)
    assert not (folder / "lockfiles").exists()


def test_a_folder_that_is_no_project_is_named(tmp_path):
    done = rlharness("lock", cwd=tiny_project(tmp_path, ["./absent"]))
    assert (done.returncode, "absent cannot be installed" in done.stderr) == (2, True)
