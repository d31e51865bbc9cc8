import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from packaging.version import Version

from rlharness.knowledge.atlas.store import Atlas
from rlharness.knowledge.rulebook import load_matrix
from rlharness.model.package_lists import package_name
from support import PYTHON, rlharness, smoke, write


def test_it_proposes_the_ends_of_the_window_and_overwrites_nothing(tmp_path):
    write(tmp_path / "requirements.txt", "dm-haiku==0.0.10\n")
    write(tmp_path / "train_dqn.py", "")
    assert rlharness("init", cwd=tmp_path).stdout.startswith("wrote matrix.toml\nwrote noxfile.py")
    matrix = load_matrix(tmp_path / "matrix.toml")
    assert matrix.smokes["train"].command == ["python", "train_dqn.py"]
    oldest, newest = (stack.partition("jax")[2] for stack in matrix.stacks)
    assert (Version(oldest) < Version(newest), newest) == (True, "0.4.23")
    assert Atlas().status(("dm-haiku", "0.0.10"), ("jax", oldest)) == "works"
    for stack in matrix.stacks.values():
        assert {"dm-haiku", "jax", "jaxlib"} <= set(map(package_name, stack.packages.requirements))
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    sessions = subprocess.run(["nox", "-l"], cwd=tmp_path, env=env, capture_output=True, text=True)
    assert f"smoke-{matrix.default_stack}" in sessions.stdout
    write(tmp_path / "matrix.toml", "# mine")
    assert "kept matrix.toml" in rlharness("init", cwd=tmp_path).stdout
    assert (tmp_path / "matrix.toml").read_text() == "# mine"


@pytest.mark.usefixtures("shared_interpreter")
def test_a_library_tests_itself_and_gets_a_workflow(tmp_path):
    pyproject = """
    [build-system]
    requires = ["flit_core>=3.9"]
    build-backend = "flit_core.buildapi"
    [project]
    name = "mine"
    version = "1"
    description = "A test."
    requires-python = "==3.12.*"
    dependencies = ["iniconfig"]
    [dependency-groups]
    test = ["six"]
    """
    write(tmp_path / "pyproject.toml", pyproject)
    write(tmp_path / "src/mine/__init__.py", "")
    write(tmp_path / "tests/test_training.py", "def test_it():\n    import mine, six\n")
    assert rlharness("init", "--github", cwd=tmp_path).returncode == 0
    exit_code, (cell,) = smoke("--all", cwd=tmp_path)
    assert (exit_code, cell["smoke"], cell["packages"]["mine"]) == (0, "tests", "1")
    workflow = yaml.safe_load((tmp_path / ".github/workflows/rlharness.yml").read_text())
    install = next(x["run"] for x in workflow["jobs"]["smoke"]["steps"] if "run" in x)
    (wheel,) = tmp_path.glob(install.split()[-1])
    uv = [sys.executable, "-m", "uv", "pip", "install", "--no-deps", f"--python={sys.executable}"]
    subprocess.run([*uv, "--target=t", wheel], cwd=tmp_path, check=True)
    assert (tmp_path / "t/rlharness/bundled/matrix.toml").is_file()


def test_it_finds_the_lock_the_seed_and_the_metric_and_leaves_the_users_logs_alone(tmp_path):
    write(
        tmp_path / "pylock.toml",
        f'lock-version = "1.0"\ncreated-by = "pip"\n'
        f'requires-python = "=={PYTHON}.*"\npackages = []\n',
    )
    script = """
    import argparse
    parser = argparse.ArgumentParser()
    parser.add_argument("--seed", type=int)
    seed = parser.parse_args().seed
    with open("progress.csv", "w") as file:
        file.write(f"step,loss,episode_return\\n1,1,{3.5 + seed}\\n2,1,{8.5 + seed}\\n")
    """
    write(tmp_path / "ppo.py", script)
    write(tmp_path / "progress.csv", "mine")
    assert (
        "metric: episode_return, which went from 3.5 to 8.5"
        in rlharness("init", cwd=tmp_path).stdout
    )
    assert (tmp_path / "progress.csv").read_text() == "mine"
    exit_code, cells = smoke("--seeds=2", cwd=tmp_path)
    scores = [(cell["stack"], cell["return_after"]) for cell in cells]
    assert (exit_code, scores) == (0, [("locked", 8.5), ("locked", 9.5)])


@pytest.mark.parametrize("package", ["dm-haiku", "gymnasium"])
def test_it_takes_how_many_versions_to_test(tmp_path, package):
    write(tmp_path / "requirements.txt", package)
    assert rlharness("init", "--versions=3", cwd=tmp_path).returncode == 0
    assert len(load_matrix(tmp_path / "matrix.toml").stacks) == 3
