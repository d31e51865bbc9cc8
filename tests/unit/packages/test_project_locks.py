"""Reading uv.lock, poetry.lock, pylock.toml and conda's environment files."""

import itertools
import random

import pytest
from packaging.markers import Marker

from rlharness.knowledge.rulebook import load_matrix
from rlharness.model.errors import BadInput
from rlharness.packages.project_locks import is_project_lock, project_lock_in, read_project_lock
from rlharness.packages.project_locks.pins import marker_given
from support import write

A, B, COMMIT = "a" * 64, "b" * 64, "c" * 40
INDEX, REPOSITORY = "https://index.invalid/simple", "https://git.invalid/acme"

UV = f"""\
version = 1
revision = 2
requires-python = ">=3.9, <3.12"
resolution-markers = ["python_full_version >= '3.10'", "python_full_version < '3.10'"]

[[package]]
name = "dm-acme"
version = "0.4.1"
source = {{ git = "{REPOSITORY}?rev=main#{COMMIT}" }}

[[package]]
name = "mine"
version = "1"
source = {{ virtual = "." }}
dependencies = [
  {{ name = "dm-acme" }},
  {{ name = "core", version = "1.0", source = {{ registry = "{INDEX}" }}, marker = "python_full_version < '3.10'" }},
  {{ name = "core", version = "2.0", source = {{ registry = "{INDEX}" }}, marker = "python_full_version >= '3.10'" }},
]
optional-dependencies = {{ maze = [{{ name = "maze" }}] }}
metadata = {{ provides-extras = ["maze"] }}

[[package]]
name = "core"
version = "1.0"
source = {{ registry = "{INDEX}" }}
wheels = [{{ url = "{INDEX}/core-1.0-py3-none-any.whl", hash = "sha256:{A}" }}]

[[package]]
name = "core"
version = "2.0"
source = {{ registry = "{INDEX}" }}
wheels = [{{ url = "{INDEX}/core-2.0-cp310-cp310-linux_x86_64.whl", hash = "sha256:{B}" }}]

[[package]]
name = "maze"
version = "3"
source = {{ registry = "{INDEX}" }}
"""  # noqa: E501

PYLOCK = f"""\
lock-version = "1.0"
requires-python = ">=3.9, <3.12"
extras = ["maze"]

[[packages]]
name = "dm-acme"
version = "0.4.1"
vcs = {{ type = "git", url = "{REPOSITORY}", commit-id = "{COMMIT}" }}

[[packages]]
name = "core"
version = "1.0"
marker = "python_version < '3.10'"
index = "{INDEX}"
wheels = [{{ url = "{INDEX}/core-1.0-py3-none-any.whl", hashes.sha256 = "{A}" }}]

[[packages]]
name = "core"
version = "2.0"
marker = "python_version >= '3.10'"
index = "{INDEX}"
wheels = [{{ url = "{INDEX}/core-2.0-cp310-cp310-linux_x86_64.whl", hashes.sha256 = "{B}" }}]

[[packages]]
name = "maze"
marker = "'maze' in extras"
index = "{INDEX}"
wheels = [{{ url = "{INDEX}/maze-3-py3-none-any.whl" }}]
"""

POETRY = f"""\
[[package]]
name = "dm_acme"
version = "0.4.1"
groups = ["main"]
source = {{ type = "git", url = "{REPOSITORY}", reference = "main", resolved_reference = "{COMMIT}" }}

[[package]]
name = "core"
version = "1.0"
groups = ["main"]
markers = "python_version < '3.10'"
files = [{{ file = "core-1.0-py3-none-any.whl", hash = "sha256:{A}" }}]
source = {{ type = "legacy", url = "{INDEX}" }}

[[package]]
name = "core"
version = "2.0"
python-versions = ">=3.10"
groups = ["main"]
markers = {{ main = "python_version >= '3.10'" }}
files = [{{ file = "core-2.0-cp310-cp310-linux_x86_64.whl", hash = "sha256:{B}" }}]
source = {{ type = "legacy", url = "{INDEX}" }}

[[package]]
name = "maze"
version = "3"
optional = true
groups = ["main"]
markers = "extra == 'maze'"

[extras]
maze = ["maze"]

[metadata]
lock-version = "2.1"
python-versions = ">=3.9,<3.12"
content-hash = "0"
"""  # noqa: E501

OLD_POETRY = "".join(
    line for line in POETRY.splitlines(True) if not line.startswith(("groups", "markers"))
)
POETRY_PROJECT = """
[tool.poetry.dependencies]
python = ">=3.9,<3.12"
dm-acme = { git = "https://git.invalid/acme" }
core = "*"
maze = { version = "^3", optional = true }
"""
LOCKS = pytest.mark.parametrize(
    ("name", "text"),
    [
        ("uv.lock", UV),
        ("pylock.toml", PYLOCK),
        ("poetry.lock", POETRY),
        ("poetry.lock", OLD_POETRY),
    ],
    ids=["uv", "pylock", "poetry", "old poetry"],
)


def saved(folder, name, text):
    write(folder / "pyproject.toml", POETRY_PROJECT)
    return write(folder / name, text)


@LOCKS
def test_versions_markers_commits_hashes_and_indexes_are_kept(tmp_path, name, text):
    lock = read_project_lock(saved(tmp_path, name, text))
    assert lock.versions("3.9") == {"core": "1.0", "dm-acme": "0.4.1"}
    assert lock.versions("3.11") == {"core": "2.0", "dm-acme": "0.4.1"}
    assert f"dm-acme @ git+{REPOSITORY}@{COMMIT}" in lock.packages.requirements
    assert sorted(lock.packages.hashes) == [
        f"core==1.0 --hash=sha256:{A}",
        f"core==2.0 --hash=sha256:{B}",
    ]
    assert lock.packages.indexes == [INDEX]
    assert lock.usual_python() == "3.10"  # the newest with a wheel of core


@LOCKS
def test_an_extra_is_named_in_brackets(tmp_path, name, text):
    saved(tmp_path, name, text)
    assert read_project_lock(tmp_path / f"{name}[Maze]").versions()["maze"] == "3"
    with pytest.raises(BadInput, match="unknown extra or group 'mace'; did you mean 'maze'"):
        read_project_lock(tmp_path / f"{name}[mace]")


@LOCKS
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_copy_from_windows_under_any_name_reads_the_same(tmp_path, name, text, encoding):
    clean, copy = saved(tmp_path, name, text), tmp_path / "Old.LOCK"
    copy.write_bytes(f"\n\n{text}\n\n".replace("\n", "\r\n").encode(encoding))
    assert is_project_lock(copy)
    assert read_project_lock(copy).packages == read_project_lock(clean).packages


@LOCKS
def test_a_damaged_lock_is_read_or_refused_but_never_crashes(tmp_path, name, text):
    lines, chance = text.splitlines(), random.Random(0)
    refused = 0
    for _ in range(15):
        damaged, place = list(lines), chance.randrange(len(lines))
        key = lines[place].partition("=")[0]
        damaged[place] = chance.choice(["", f"{key}= 1", f"{key}= []", f'{key}= "?"', "<<<<<<<"])
        try:
            read_project_lock(saved(tmp_path, name, "\n".join(damaged))).versions()
        except BadInput as error:
            assert name in str(error)
            refused += 1
    assert refused


def test_a_marker_means_the_same_without_its_extras():
    chance = random.Random(0)
    tests = ['"a" in extras', '"b" in extras', '"b" not in extras', 'os_name == "nt"']
    tests += ['"dev" in dependency_groups', 'python_version < "3.10"']
    for _ in range(100):
        a, b, c = chance.choices(tests, k=3)
        inner, outer = chance.choices(["and", "or"], k=2)
        marker = f"({a} {inner} {b}) {outer} {c}"
        left = marker_given(marker, ["a"], [])
        for system, python in itertools.product(("nt", "posix"), ("3.9", "3.12")):
            values = {"os_name": system, "python_version": python}
            chosen = {"extras": frozenset("a"), "dependency_groups": frozenset()}
            holds = left is not None and (not left or Marker(left).evaluate(values))
            assert holds == Marker(marker).evaluate(values | chosen, "lock_file"), marker


def test_an_old_poetry_lock_follows_extras_and_markers_of_its_packages(tmp_path):
    rows = {
        "gym": """dependencies.box = { version = "*", optional = true }
            dependencies.atari = { version = "*", optional = true }
            dependencies.colours = { version = "*", markers = "sys_platform == 'win32'" }
            dependencies.metal = { version = "*", markers = "sys_platform == 'darwin'" }
            extras = { classic_control = ["box (>=1)"], atari = ["atari"] }""",
        **dict.fromkeys(["box", "atari", "colours", "metal", "docs"], ""),
    }
    text = "".join(f'[[package]]\nname = "{x}"\nversion = "1"\n{rows[x]}\n' for x in rows)
    write(
        tmp_path / "pyproject.toml",
        """[tool.poetry]
        dependencies.gym = { version = "1", extras = ["classic-control"] }
        group.docs = { optional = true, dependencies.docs = "*" }""",
    )
    path = write(tmp_path / "poetry.lock", text)
    assert read_project_lock(path).packages.requirements == [
        "gym==1",
        "box==1",
        'metal==1; sys_platform == "darwin" and platform_machine == "arm64"',
    ]
    assert "docs" in read_project_lock(path, groups=["docs"]).versions()


def test_files_with_no_index_are_taken_by_their_addresses(tmp_path):
    urls = [f"{INDEX}/core-1-cp3{n}-cp3{n}-linux_x86_64.whl" for n in (10, 11)]
    wheels = ", ".join(f'{{ url = "{url}" }}' for url in urls)
    text = f'lock-version = "1.0"\n[[packages]]\nname = "core"\nwheels = [{wheels}]'
    lock = read_project_lock(write(tmp_path / "pylock.toml", text))
    assert [pin.url for pin in lock.pins if Marker(pin.marker).evaluate(LINUX_311)] == urls[1:]


LINUX_311 = {"sys_platform": "linux", "platform_machine": "x86_64", "python_version": "3.11"}
CONDA = """\
    channels: [{}]
    dependencies:
      - python=3.9.18={}
      - pytorch=1.12.1=cpu_py39_0
      - six=1.16.0=pyhd3eb1b0_1
      - swig
      - pip:
          - gym==0.21.0
    """


def test_conda_forges_builds_are_kept(tmp_path):
    text = CONDA.format("conda-forge, defaults", "h07_0_cpython")
    lock = read_project_lock(write(tmp_path / "env.yml", text))
    assert lock.packages.conda == [
        "python=3.9.18=h07_0_cpython",
        "pytorch=1.12.1=cpu_py39_0",
        "six=1.16.0=pyhd3eb1b0_1",
        "swig",
    ]
    assert (lock.packages.requirements, lock.usual_python()) == (["gym==0.21.0"], "3.9")
    assert lock.versions().items() >= {"torch": "1.12.1", "gym": "0.21.0"}.items()


def test_other_channels_give_way_to_pypi_with_a_warning(tmp_path, caplog):
    lock = read_project_lock(write(tmp_path / "env.yml", CONDA.format("pytorch, defaults", "h9_0")))
    assert lock.packages.conda == []
    assert {"torch==1.12.1", "gym==0.21.0"} <= set(lock.packages.requirements)
    assert "six==1.16.0" in [*lock.packages.requirements, *lock.packages.constraints]
    assert "not the same builds" in caplog.text and "swig" in caplog.text


def test_a_list_or_a_pyproject_is_no_lock(tmp_path):
    assert not is_project_lock(write(tmp_path / "requirements.lock", "gym==0.21.0\n"))
    assert not is_project_lock(write(tmp_path / "pyproject.toml", POETRY_PROJECT))
    assert project_lock_in(tmp_path) is None
    write(tmp_path / "environment.yml", CONDA)
    assert project_lock_in(tmp_path) == tmp_path / "environment.yml"
    assert project_lock_in(write(tmp_path / "uv.lock", UV).parent) == tmp_path / "uv.lock"


@pytest.mark.parametrize(
    ("keys", "problem"),
    [
        ('python = "3.12"\ninclude = ["uv.lock"]', "uv.lock is for Python .*, and not for 3.12"),
        ('include = ["uv.lock", "pylock.toml"]', "are both locks"),
        ('include = ["poetry.lock"]', "cannot read .*poetry.lock"),
    ],
)
def test_a_stack_that_cannot_hold_its_lock_is_refused(tmp_path, keys, problem):
    write(tmp_path / "uv.lock", UV)
    write(tmp_path / "pylock.toml", PYLOCK)
    with pytest.raises(BadInput, match=problem):
        load_matrix(write(tmp_path / "matrix.toml", f"[stacks.paper]\n{keys}"))
