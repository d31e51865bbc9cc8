"""What gets a recipe past uv: real errors of uv, on tiny packages."""

import io
import tarfile
from datetime import date

import pytest
from packaging.requirements import Requirement

from rlharness.commands.revive.project import Project, initial_recipes, with_requirements
from rlharness.commands.revive.search import earlier_commits
from rlharness.commands.revive.substitutes import fit_to_registry, substitutes
from rlharness.environments.cached import cached_environment
from rlharness.knowledge.base import Knowledge
from rlharness.knowledge.diagnosis.diagnose import diagnose
from rlharness.knowledge.diagnosis.installation import Installation
from rlharness.locking.resolve import resolve
from rlharness.model.errors import BuildFailed
from rlharness.model.progress import silent
from rlharness.packages.project.code import CommandCode
from rlharness.packages.project.dependencies import Dependencies
from rlharness.packages.registry import Registry
from rlharness.registries.sources import Sources
from rlharness.search.locks import build_repairs
from rlharness.search.recipe import Attempt, Recipe
from rlharness.system.git import last_change, url_as_of
from support import PYTHON, commit, git, index, wheel, write

pytestmark = pytest.mark.usefixtures("shared_interpreter")

# A build backend that hands over the wheel that its source archive holds.
BACKEND = """\
import glob, shutil, setuptools
def build_wheel(wheel_directory, config_settings=None, metadata_directory=None):
    assert setuptools.VERSION <= {newest!r}, "this setuptools is too new"
    (name,) = glob.glob("*.whl")
    shutil.copy(name, wheel_directory)
    return name
"""


def source_package(folder, name, version, requires=(), newest="99"):
    built = wheel(folder / "built", name, version, requires=requires)
    files = {
        "pyproject.toml": b'[build-system]\nrequires = ["setuptools", "wheel"]\n'
        b'build-backend = "backend"\nbackend-path = ["."]\n',
        "backend.py": BACKEND.format(newest=newest).encode(),
        built.name: built.read_bytes(),
    }
    with tarfile.open(folder / f"{name}-{version}.tar.gz", "w:gz") as archive:
        for path, content in files.items():
            entry = tarfile.TarInfo(f"{name}-{version}/{path}")
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))


@pytest.fixture(scope="module")
def registry(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheels")
    for name, versions in {"alpha": "1.0 1.2 2.0 3.0", "setuptools": "65.0 70.0"}.items():
        for version in versions.split():
            wheel(folder, name, version)
    wheel(folder, "wheel", "0.38")
    wheel(folder, "pyyaml", "5.0")
    wheel(folder, "picky", "1.0", requires=["alpha<2"])
    wheel(folder, "orphan", "1.0", requires=["alpha==1.1"])
    wheel(folder, "loose", "0.9")
    source_package(folder, "loose", "1.0", requires=["alpha (>=1.,<2)"])
    source_package(folder, "antique", "1.0", newest="66")
    dates = {"alpha-3.0-py3-none-any.whl": "2025-09-01"}
    with index(folder, dates=dates) as url, pytest.MonkeyPatch.context() as patch:
        patch.setenv("UV_DEFAULT_INDEX", url)
        yield Registry(Sources(folder), silent)


def recipe_of(*requirements, **fields):
    recipe = Recipe(python=PYTHON, as_of=date(2025, 1, 1), **fields)
    return with_requirements(recipe, list(map(Requirement, requirements)))


def test_invalid_metadata_is_mended_and_not_passed_over(registry, tmp_path):
    lock = resolve(recipe_of("loose").stack("old", tmp_path))
    assert [(one.pin, one.mended) for one in lock.pypi] == [
        ("alpha==1.2", False),
        ("loose==1.0", True),
    ]
    assert [tool.pin for tool in lock.pypi[1].build] == ["setuptools==70.0", "wheel==0.38"]
    with cached_environment(lock, Sources(tmp_path)) as built:
        assert built.packages["loose"] == "1.0"


@pytest.mark.parametrize(
    ("requirements", "versions", "note"),
    [
        (["picky==1.0", "alpha==2.0"], {"alpha": "1.2", "picky": "1.0"}, "unpinned alpha==2.0"),
        (["orphan"], {"alpha": "1.2", "orphan": "1.0"}, "alpha==1.1, which a dependency asks"),
        (["antique"], {"antique": "1.0"}, "setuptools<66"),
    ],
)
def test_the_first_repair_resolves(registry, tmp_path, requirements, versions, note):
    recipe = recipe_of(*requirements)
    with pytest.raises(BuildFailed) as failed:
        resolve(recipe.stack("old", tmp_path))
    attempt = Attempt(recipe, build_error=failed.value)
    repairs = [*build_repairs(registry, attempt), *substitutes(registry, attempt)]
    repaired = recipe.apply(repairs[0])
    assert resolve(repaired.stack("old", tmp_path)).versions == versions
    assert note in repaired.notes[-1]


@pytest.mark.parametrize(
    ("asked", "taken", "late"),
    [
        ("alpha==1.0", ["alpha==1.0"], {}),
        ("alpha==1.1", ["alpha==1.2"], {}),
        ("alpha==3.0", ["alpha==3.0"], {"alpha": date(2025, 9, 1)}),
        ("pyyaml @ git+file:///nowhere/pyyaml", ["pyyaml"], {}),
        ("alpha @ git+file:///nowhere/alpha", [], {}),
        ("gone==1.0", [], {}),
        ("alpha==9; sys_platform == 'win32'", [], {}),
    ],
)
def test_pins_meet_the_registry(registry, asked, taken, late):
    recipe = fit_to_registry(recipe_of(asked), registry)
    assert [*map(str, recipe.requirements.values())] == taken
    assert (recipe.as_of, recipe.late) == (date(2025, 1, 1), late)


@pytest.mark.parametrize(("day", "first"), [(2025, "alpha"), (2026, "alpha==3.0")])
def test_a_pin_that_is_younger_than_the_given_day_is_first_left_off(registry, tmp_path, day, first):
    project = Project(
        tmp_path, Dependencies(requirements=[Requirement("alpha==3.0")]), CommandCode()
    )
    recipes = initial_recipes(project, registry, date(day, 1, 1), PYTHON)
    assert [str(one.requirements["alpha"]) for one in recipes] == [first, "alpha==3.0"]


def test_git_dates_the_code_and_a_branch(tmp_path, monkeypatch):
    commits = []
    for name, day in (("train.py", "2021-05-01"), ("README.md", "2024-01-01")):
        monkeypatch.setenv("GIT_COMMITTER_DATE", f"{day}T12:00:00Z")
        write(tmp_path / name, "")
        commits.append(commit(tmp_path))
    git(tmp_path, "tag", "v2")
    assert last_change(tmp_path, []) == date(2021, 5, 1)
    url, day = f"git+{tmp_path.as_uri()}", date(2022, 1, 1)
    assert url_as_of(url, day) == f"{url}@{commits[0]}"
    assert url_as_of(f"{url}@v2", day) == f"{url}@v2"
    assert url_as_of(f"{url}/gone", day) is None


def test_a_package_from_git_goes_back_to_before_a_known_fault(tmp_path, monkeypatch):
    commits = []
    for day in ("2022-08-01", "2022-08-17", "2022-08-18", "2022-12-16"):
        monkeypatch.setenv("GIT_COMMITTER_DATE", f"{day}T12:00:00Z")
        write(tmp_path / "day", day)
        commits.append(f"git+{tmp_path.as_uri()}@{commit(tmp_path)}")
    log = (
        'Traceback (most recent call last):\n  File "/site-packages/acme/agents/jax/actors.py", '
        "line 67, in __init__\nAttributeError: 'function' object has no attribute 'init'"
    )
    findings = diagnose(log, Installation({"dm-acme": "0.4.1"}), Knowledge()).findings
    recipe = Recipe(python="3.9", as_of=date(2022, 12, 16))
    recipe = with_requirements(recipe, [Requirement(f"dm-acme[jax] @ {commits[-1]}")])
    (fixed,) = map(recipe.apply, earlier_commits(Attempt(recipe, findings=findings)))
    assert fixed.requirements["dm-acme"] == Requirement(f"dm-acme[jax] @ {commits[1]}")
