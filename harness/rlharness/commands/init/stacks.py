"""The stacks that `rlharness init` proposes: a project's own lock, or a range of versions."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date, timedelta
from pathlib import Path

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from rlharness.knowledge.atlas.choices import released_pythons
from rlharness.knowledge.atlas.constraints import HUB, oldest_and_newest
from rlharness.knowledge.atlas.store import Atlas
from rlharness.model.errors import BadInput
from rlharness.model.interpreter import PythonVersion
from rlharness.model.package_lists import local_project, package_name
from rlharness.model.stacks import Packages
from rlharness.packages.catalogue import Bundled
from rlharness.packages.local_projects import is_project
from rlharness.packages.project.dependencies import Dependencies
from rlharness.packages.project.find import read_project
from rlharness.packages.project_locks import project_lock_in, read_project_lock
from rlharness.packages.pyproject import Pyproject
from rlharness.packages.releases import python_of
from rlharness.packages.requirements import read_requirements

LOCKED = "locked"
# Without jax, the first of these that the project uses is the one whose versions are tested.
_VARIED = ("gymnasium", "jax", "stable-baselines3", "ray", "torch", "tensorflow", "numpy")
_RANGES = {1: "The newest jax", 2: "The oldest and the newest jax"}
_RANGE = "From the oldest to the newest jax"
_RECENT = timedelta(days=730)
_FOR_TESTS = re.compile(r"tests?|testing|dev", re.IGNORECASE)

Stacks = dict[str, dict[str, object]]  # the keys of each, by its id


@dataclass
class _Found:
    """What every stack of the project gets."""

    requirements: list[str] = field(default_factory=list)
    include: list[str] = field(default_factory=list)
    groups: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def propose_stacks(folder: Path, count: int | None, *, has_tests: bool) -> tuple[list[str], Stacks]:
    """Sentences that say why, and the stacks. `count` is how many, if the user has said."""
    notes = []
    if path := project_lock_in(folder):
        try:
            why, stacks = _from_lock(path, count or 1, has_tests=has_tests)
        except BadInput as error:
            notes.append(f"Not included: {' '.join(str(error).split())}")
        else:
            return [why, *_shortfall(stacks, count)], stacks
    found = _packages(folder, has_tests=has_tests)
    why, stacks = _from_requirements(folder, found, count)
    shared = {"include": found.include, "groups": found.groups}
    notes += [*found.notes, *_shortfall(stacks, count)]
    return [why, *notes], {name: keys | shared for name, keys in stacks.items()}


def _shortfall(stacks: Stacks, count: int | None) -> list[str]:
    is_short = count and len(stacks) < count
    return [f"Only {len(stacks)} of the {count} versions could be found."] if is_short else []


def _from_lock(path: Path, count: int, *, has_tests: bool) -> tuple[str, Stacks]:
    lock = read_project_lock(path)
    pins = lock.versions()
    tests = ["pytest"] * (has_tests and "pytest" not in pins)
    stacks: Stacks = {LOCKED: {"include": [path.name], "requirements": tests}}
    why = f"The versions of {path.name}"
    for name in filter(pins.get, _VARIED if count > 1 else ()):
        later = _series(name, SpecifierSet(f">{Version(pins[name]).public}"), lock.usual_python())
        for version in _spread(later, count - 1):
            stacks[f"{name}{version}"] = stacks[LOCKED] | {
                "requirements": [*tests, f"{name}=={version}"]
            }
        if later:
            return f"{why}, and then with a later {name}.", stacks
    return f"{why}.", stacks


def _series(name: str, bounds: SpecifierSet, python: str) -> list[Version]:
    """The last release of each minor version, in the two years up to the newest."""
    fitting = [x for x in Bundled().of(name) if x.is_ordinary and x.is_built_for(python)]
    fitting = [release for release in fitting if release.version in bounds]
    recent = (x.version for x in fitting if fitting[-1].day - x.day < _RECENT)
    return list({version.release[:2]: version for version in recent}.values())


def _spread(versions: Sequence[Version], count: int) -> list[Version]:
    """Evenly from the oldest to the newest. A single one is the newest."""
    shares = (1 - number / max(count - 1, 1) for number in range(count if versions else 0))
    return sorted({versions[round((len(versions) - 1) * share)] for share in shares})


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


def _from_requirements(folder: Path, found: _Found, count: int | None) -> tuple[str, Stacks]:
    needs = Dependencies()
    with suppress(BadInput):
        needs = read_project(folder)
    listed = [str(one) for one in needs.requirements]
    pythons = [
        x for x in released_pythons() if any(f"{x}.{n}" in needs.python for n in (0, 99))
    ] or released_pythons()
    asked = Packages(requirements=listed or [HUB])
    ends = oldest_and_newest(Atlas(folder), asked, pythons, count or 2)
    if not ends:
        usual = python_of(date.today())
        python = min(pythons, key=lambda x: abs(PythonVersion(x).minor - usual))
        wanted = {x.name: x.specifier for x in needs.requirements if not x.url}
        for name in filter(wanted.__contains__, _VARIED if (count or 1) > 1 else ()):
            if len(versions := _spread(_series(name, wanted[name], python), count or 1)) > 1:
                return f"Recent releases of {name} that your requirements allow.", {
                    f"{python}-{name}{version}": {
                        "python": python,
                        "requirements": found.requirements,
                        "constraints": [f"{name}=={version}"],
                    }
                    for version in versions
                }
        why = (
            "The newest versions that your requirements allow. If they fail, try `rlharness solve`."
        )
        return why, {python: {"python": python, "requirements": found.requirements}}
    named = {package_name(one) for one in listed if not local_project(one)}
    return (
        f"{_RANGES.get(len(ends), _RANGE)} that the atlas allows, with the bounds that each needs.",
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
