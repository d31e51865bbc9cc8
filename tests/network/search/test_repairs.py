"""One fault after another, under each command that repairs. The index holds tiny wheels."""

import json
import subprocess
import sys
from itertools import product
from pathlib import Path

import pytest

from own_atlas import write_atlas
from rlharness.system.stored import read_lock
from support import PYTHON, index, rlharness, sdist, wheel, write

pytestmark = pytest.mark.usefixtures("shared_interpreter")

# By release: its day, its code, and what it requires.
RELEASES = {
    "core 1": ("2025-01-01", ""),
    "numpy 1.23.5": ("2022-11-20", "float = float"),
    "numpy 1.24.0": ("2022-12-18", ""),
    "six 1": ("2024-01-01", ""),
    "forgetful 1": ("2025-01-01", "import six"),
    "tabulate 1": ("2025-01-01", "", "retired"),
    "retired 1": ("2024-01-01", ""),
    "keeper 1": ("2025-01-01", "import retired", "retired"),
    "codec 1": ("2024-01-01", "def decode(): pass"),
    "codec 2": ("2025-02-01", "def decode(): raise ValueError('not a frame')"),
    "player 1": ("2024-02-01", "import codec; codec.decode()", "codec"),
    "calm 1": ("2025-01-01", ""),
    "calm 2": ("2025-08-01", ""),
    "base 1": ("2025-01-01", ""),
    "base 2": ("2025-08-01", ""),
    "late 1": ("2025-09-01", "", "base>=2"),
}


@pytest.fixture(scope="module")
def registry(tmp_path_factory):
    folder, dates = tmp_path_factory.mktemp("files"), {}
    for release, (day, code, *requires) in RELEASES.items():
        name, version = release.split()
        dates[wheel(folder, name, version, {f"{name}/__init__.py": code}, requires).name] = day
    sdist(folder, "retired", "2", {"setup.py": "raise SystemExit('Do not install this.')"})
    with index(folder, dates=dates) as url:
        yield {"UV_DEFAULT_INDEX": url}, folder


def solve(project, requirements, registry):
    write_atlas(project, {"unused": ["W"]}, python=f"=={PYTHON}")
    arguments = ["solve", "--json", f"--python={PYTHON}", *requirements, "--", "train.py"]
    answer = json.loads(rlharness(*arguments, cwd=project, env=registry[0]).stdout)
    return answer["attempts"], answer["packages"]


def revive(project, requirements, registry):
    write(project / "requirements.txt", "\n".join(requirements))
    options = ["--json", f"--python={PYTHON}", "--as-of=2025-03-01"]
    done = rlharness("revive", project, *options, "--", "train.py", cwd=project, env=registry[0])
    answer = json.loads(done.stdout)
    return answer["attempts"], read_lock(Path(answer["lock"])).versions if answer["lock"] else {}


def verify(project, requirements, registry):
    """The user has installed what there are wheels for."""
    uv, env = [sys.executable, "-m", "uv", "-q"], project / "env"
    subprocess.run([*uv, "venv", "-p", sys.executable, env], check=True)
    local = ["--no-index", "--find-links", registry[1], "--no-cache", "--only-binary=:all:"]
    subprocess.run([*uv, "pip", "install", "-p", env, *local, *requirements], check=True)
    arguments = ["doctor", "--json", "--python", env, "--verify", "--", "train.py"]
    answer = json.loads(rlharness(*arguments, cwd=project, env=registry[0]).stdout)
    return len(answer["tries"]), dict(pin.split("==") for pin in answer["install"])


# The requirements, the command's code, the versions that cure it, and how many runs that takes.
FAULTS = {
    "undeclared import": (["forgetful"], "import forgetful", {"six": "1"}, 2),
    "removed name": (["numpy"], "import numpy; numpy.float", {"numpy": "1.23.5"}, 2),
    "unexplained error": (["player"], "import player", {"codec": "1"}, 2),
    "source that does not build": (["keeper"], "import keeper", {"retired": "1"}, 1),
}


@pytest.mark.parametrize(
    ("command", "fault"),
    [
        (revive, "unexplained error"),
        (solve, "source that does not build"),
        # Each command's own tests meet most of these too.
        *(
            pytest.param(command, fault, marks=pytest.mark.slow)
            for command, fault in [
                *product((solve, revive, verify), ("undeclared import", "removed name")),
                *product((solve, verify), ["unexplained error"]),
                (revive, "source that does not build"),
            ]
        ),
    ],
)
def test_each_command_repairs_it(command, fault, registry, tmp_path):
    requirements, code, cure, runs = FAULTS[fault]
    write(tmp_path / "project/train.py", code)
    attempts, versions = command(tmp_path / "project", requirements, registry)
    assert (attempts, {name: versions.get(name) for name in cure}) == (runs, cure)


def test_a_late_pin_takes_along_only_what_it_needs(registry, tmp_path):
    write(tmp_path / "project/train.py", "import late")
    versions = {"base": "2", "calm": "1", "late": "1"}
    assert revive(tmp_path / "project", ["late==1", "calm"], registry) == (1, versions)
    again = rlharness("lock", "--upgrade", cwd=tmp_path / "project-revived", env=registry[0])
    assert "no package moved" in again.stdout + again.stderr


@pytest.mark.slow
def test_a_fix_whose_dependency_does_not_build_gets_its_wheel(registry, tmp_path):
    write(tmp_path / "train.py", "import tabulate")
    assert verify(tmp_path, ["calm"], registry) == (3, {"tabulate": "1", "retired": "1"})


@pytest.mark.slow
def test_solve_shows_what_it_supplied_and_its_matrix_has_it(registry, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(home := write(tmp_path / "home/.sim/key", "").parents[1]))
    write(tmp_path / "train.py", "import os; open(os.path.expanduser('~/.sim/key'))")
    arguments = ["solve", "--json", f"--python={PYTHON}", "calm", "--", "train.py"]
    answer = json.loads(rlharness(*arguments, cwd=tmp_path, env=registry[0]).stdout)
    assert answer["proofs"] == [["env", f"HOME={home}", "python", "train.py"]]
    assert rlharness("smoke", "--all", cwd=tmp_path / "solved", env=registry[0]).returncode == 0


@pytest.mark.slow
def test_a_fix_for_a_hub_makes_solve_choose_again_and_keep_its_cures(registry, tmp_path):
    write(tmp_path / "train.py", "import forgetful, numpy; numpy.float")
    write_atlas(tmp_path, {"unused": [".."]}, python=f"=={PYTHON}", hub="numpy")
    listed = tmp_path / "atlas/releases/numpy.jsonl"
    listed.write_text(listed.read_text().replace('"1"', '"1.23.5"').replace('"2"', '"1.24.0"'))
    arguments = ["solve", "--json", "numpy", "forgetful", "--", "train.py"]
    answer = json.loads(rlharness(*arguments, cwd=tmp_path, env=registry[0]).stdout)
    assert (answer["attempts"], answer["packages"].get("numpy")) == (3, "1.23.5")
