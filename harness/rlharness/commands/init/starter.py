"""The files that `rlharness init` gives a project."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path

from rlharness.knowledge.atlas.choices import released_pythons
from rlharness.knowledge.atlas.constraints import HUB, oldest_and_newest
from rlharness.knowledge.atlas.store import Atlas
from rlharness.knowledge.rulebook import load_matrix
from rlharness.model.errors import BadInput
from rlharness.model.interpreter import PythonVersion
from rlharness.model.package_lists import local_project, package_name
from rlharness.model.stacks import Packages
from rlharness.packages.local_projects import is_project
from rlharness.packages.project.dependencies import Dependencies
from rlharness.packages.project.find import read_project
from rlharness.packages.pyproject import Pyproject
from rlharness.packages.releases import python_of
from rlharness.packages.requirements import read_requirements
from rlharness.system.files import bundled_folder, create_file

_MATRIX = """\
format = 1

# A smoke is a command, run in this folder. It passes if it exits with 0.
{smokes}
# {why}
{stacks}
# Or start from a stack that is known to train, and add your packages to it.
# [stacks.mine]
# extends = "{default}"
# requirements = ["tqdm"]
# smokes = {names}
"""
_METRIC = """\
# Better, demand that it learns: the last number that the pattern finds must reach a bound.
# metric = { pattern = 'return: (\\S+)', at-least = 150 }
"""
_FOR_TESTS = re.compile(r"tests?|testing|dev", re.IGNORECASE)

_NOXFILE = '''\
"""One session for each stack of matrix.toml. They call the `rlharness` on your PATH."""

import json
import shutil
import subprocess

import nox

if shutil.which("rlharness") is None:
    raise SystemExit("rlharness is not on PATH: activate the environment that has it")
listing = subprocess.run(["rlharness", "list", "--json"], stdout=subprocess.PIPE, check=False)
if listing.returncode != 0:
    raise SystemExit(listing.returncode)

for stack in (entry["id"] for entry in json.loads(listing.stdout)["stacks"]):

    @nox.session(name=f"smoke-{stack}", python=False)
    def smoke(session: nox.Session, stack: str = stack) -> None:
        """Run this stack's smokes."""
        out = f"reports/local/{stack}"
        session.run("rlharness", "smoke", "--stack", stack, "--out", out, *session.posargs)
'''


@dataclass
class _Found:
    """What every stack of the project gets."""

    requirements: list[str] = field(default_factory=list)
    include: list[str] = field(default_factory=list)
    groups: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def write_starter(folder: Path) -> dict[str, bool]:
    """Each file's name, and whether it was written. One that exists is left as it is."""
    if (
        (path := folder / "matrix.toml").is_file()
        and not path.is_symlink()
        and not path.stat().st_size
    ):
        path.unlink()  # it holds nothing to keep, and no command can use it
    matrix = "" if path.exists() else _matrix(folder)
    files = {"matrix.toml": matrix, "noxfile.py": _NOXFILE}
    return {name: create_file(folder / name, text.encode()) for name, text in files.items()}


def _matrix(folder: Path) -> str:
    commands = _commands(folder)
    found = _packages(folder, has_tests="tests" in commands)
    why, stacks = _stacks(folder, found)
    shared = {"include": found.include, "groups": found.groups, "smokes": list(commands)}
    return _MATRIX.format(
        smokes="\n".join(
            _table(f"smokes.{name}", {"command": command, "timeout": 300})
            + _METRIC * (name == "train")
            for name, command in commands.items()
        ),
        why="\n# ".join([why, *found.notes]),
        stacks="\n".join(
            _table(f'stacks."{name}"', keys | shared) for name, keys in stacks.items()
        ),
        default=load_matrix(bundled_folder() / "matrix.toml").default_stack,
        names=json.dumps(list(commands)),
    )


def _table(name: str, keys: dict[str, object]) -> str:
    def text(value: object) -> str:
        indent = 4 if len(str(value)) > 80 else None
        return json.dumps(value, ensure_ascii=False, indent=indent)

    return f"[{name}]\n" + "".join(f"{key} = {text(x)}\n" for key, x in keys.items() if x)


def _commands(folder: Path) -> dict[str, list[str]]:
    """A smoke for the training script, and one for the tests."""
    patterns = ("train.py", "main.py", "*train*.py", "scripts/train*.py", "examples/train*.py")
    scripts = [path for one in patterns for path in sorted(folder.glob(one))]
    scripts = [path for path in scripts if "test" not in path.stem.split("_")]
    tests = ("test_*.py", "*_test.py", "test*/**/*.py", "[!.]*/test_*.py", "[!.]*/*_test.py")
    commands = {}
    if any(next(folder.glob(one), None) for one in tests):
        commands["tests"] = ["python", "-m", "pytest", "-x", "-q"]
    if scripts or not commands:
        script = scripts[0].relative_to(folder).as_posix() if scripts else "train.py"
        commands = {"train": ["python", script], **commands}
    return commands


def _packages(folder: Path, *, has_tests: bool) -> _Found:
    found, files = _Found(), {path.name.lower(): path for path in folder.iterdir()}
    with suppress(BadInput):
        if is_project(folder):
            path = folder / "pyproject.toml"
            extras, groups = (
                Pyproject(path).extras_and_groups() if has_tests and path.is_file() else ([], [])
            )
            found.groups = list(filter(_FOR_TESTS.fullmatch, groups))[:1]
            extra = [] if found.groups else list(filter(_FOR_TESTS.fullmatch, extras))[:1]
            found.requirements.append("-e ." + "".join(f"[{one}]" for one in extra))
            files.pop("pyproject.toml", None)
    found.requirements += ["pytest"] * has_tests
    for path in filter(None, map(files.get, ("requirements.txt", "pyproject.toml"))):
        try:
            read_requirements(path)
        except BadInput as error:
            found.notes.append(f"Not included: {' '.join(str(error).split())}")
        else:
            found.include = [path.name]
            break
    return found


def _stacks(folder: Path, found: _Found) -> tuple[str, dict[str, dict[str, object]]]:
    """A comment, and the stacks by their ids."""
    needs = Dependencies()
    with suppress(BadInput):
        needs = read_project(folder)
    listed = [str(one) for one in needs.requirements]
    pythons = [
        x for x in released_pythons() if any(f"{x}.{n}" in needs.python for n in (0, 99))
    ] or released_pythons()
    ends = oldest_and_newest(Atlas(folder), Packages(requirements=listed or [HUB]), pythons)
    if not ends:
        usual = python_of(date.today())
        python = min(pythons, key=lambda x: abs(PythonVersion(x).minor - usual))
        why = "The atlas knows no range of jax for these packages. `rlharness solve` can try them."
        return why, {python: {"python": python, "requirements": found.requirements}}
    named = {package_name(one) for one in listed if not local_project(one)}
    return (
        "The oldest and the newest jax that the atlas allows, with the bounds that each needs.",
        {
            f"{one.python}-jax{version}": {
                "python": one.python,
                "requirements": [
                    *found.requirements,
                    *(x for x in one.install if package_name(x) not in named),
                ],
                "constraints": one.lines,
            }
            for version, one in ends.items()
        },
    )
