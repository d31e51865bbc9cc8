"""A lock that uv really wrote, in each place that takes a set of packages."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from uv import find_uv_bin

from rlharness.system.stored import read_lock
from support import PYTHON, index, rlharness, wheel, write

PYPROJECT = """
[project]
name = "mine"
version = "1"
requires-python = ">=3.11"
dependencies = ["alpha==1.0", "beta==1.0", "gamma==1.0 ; python_version < '3.12'"]
[tool.uv]
override-dependencies = ["beta==1.0"]
sources.beta.index = "second"
index = [{{ name = "second", url = "{second}", explicit = true }}, {{ url = "{first}", default = true }}]
"""  # noqa: E501


@pytest.fixture
def project(tmp_path):
    """Each of its two indexes also has another file for the package that the other one gives."""
    first, second, folder = tmp_path / "first", tmp_path / "second", tmp_path / "project"
    wheel(first, "alpha", "1.0", requires=["beta>=2"])
    wheel(first, "gamma", "1.0")
    wheel(second, "beta", "1.0")
    wheel(first, "beta", "1.0", {"beta.py": "raise SystemExit('a stranger')"})
    wheel(second, "alpha", "1.0", {"alpha.py": "raise SystemExit('a stranger')"})
    with index(first) as first_url, index(second) as second_url:
        write(folder / "pyproject.toml", PYPROJECT.format(first=first_url, second=second_url))
        write(folder / "matrix.toml", f'[stacks.paper]\npython = "{PYTHON}"\ninclude = ["uv.lock"]')
        uv_lock(folder)
        yield folder


def uv_lock(folder):
    options = ["--quiet", "--no-cache", f"--python={sys.executable}"]
    subprocess.run([find_uv_bin(), "lock", *options], cwd=folder, check=True)


def test_a_stack_has_the_very_files_of_its_lock_and_goes_stale_with_it(project):
    done = rlharness("lock", cwd=project)
    assert done.returncode == 0, done.stderr
    lock, text = read_lock(project / "lockfiles/paper.cpu.toml"), (project / "uv.lock").read_text()
    assert lock.versions == {"alpha": "1.0", "beta": "1.0"}
    assert all(digest in text for package in lock.pypi for digest in package.sha256)
    (project / "uv.lock").write_text(text, newline="\r\n", encoding="utf-8-sig")
    assert rlharness("lock", "--check", cwd=project).returncode == 0
    (project / "uv.lock").write_text(text.replace("< '3.12'", "< '3.13'"))
    done = rlharness("lock", "--check", cwd=project)
    assert done.returncode == 1 and "stale" in done.stderr


@pytest.mark.slow
def test_env_solve_and_revive_take_it_too(project, tmp_path):
    (project / "matrix.toml").unlink()
    write(project / ".python-version", PYTHON)
    write(project / "train.py", "import alpha, beta; assert beta.VERSION == '1.0'")
    done = rlharness("env", "uv.lock", tmp_path / "env", cwd=project)
    assert done.returncode == 0, done.stderr
    subprocess.run([tmp_path / "env/bin/python", "train.py"], cwd=project, check=True)
    assert not (project / "lockfiles").exists()
    command = ["--out", tmp_path / "revived", "--json", "--", "python", "train.py"]
    done = rlharness("revive", ".", *command, cwd=project)
    assert done.returncode == 0, done.stdout + done.stderr
    assert read_lock(Path(json.loads(done.stdout)["lock"])).versions["beta"] == "1.0"
    done = rlharness("solve", "-r", "uv.lock", "--json", "--", "python", "train.py", cwd=project)
    assert json.loads(done.stdout)["packages"] == {"alpha": "1.0", "beta": "1.0"}, done.stderr


@pytest.mark.slow
def test_compare_and_bisect_take_two_locks(project, tmp_path):
    (project / "uv.lock").rename(project / "old.lock")
    wheel(tmp_path / "first", "alpha", "2.0")
    text = (project / "pyproject.toml").read_text()
    write(project / "pyproject.toml", text.replace("alpha==1.0", "alpha==2.0"))
    uv_lock(project)
    write(project / ".python-version", PYTHON)
    write(project / "train.py", "import alpha; print('score', alpha.VERSION)")
    write(
        project / "matrix.toml",
        """[smokes.train]
        command = ["python", "train.py"]
        metric = { pattern = 'score (.+)', at-least = 0 }""",
    )
    done = rlharness("compare", "old.lock", "uv.lock", "--seeds=1", "--json", cwd=project)
    (found,) = json.loads(done.stdout)["comparisons"]
    assert found["packages"] == [{"name": "alpha", "a": "1.0", "b": "2.0"}]
    done = rlharness("bisect", "all", "--good=old.lock", "--bad=uv.lock", "--same", cwd=project)
    assert done.returncode == 0 and "alpha 2.0" in done.stdout, done.stdout + done.stderr
