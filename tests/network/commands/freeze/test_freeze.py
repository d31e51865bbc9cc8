"""Freezing real virtual environments of tiny packages, with an index of our own as the default."""

import json
import random
import shutil
import subprocess
import tomllib
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler
from pathlib import Path
from types import SimpleNamespace

import pytest
from click.testing import CliRunner
from uv import find_uv_bin

from rlharness.cli import main
from rlharness.commands.freeze import copies, destination
from rlharness.commands.freeze.run import Request, freeze
from rlharness.model.errors import BadInput
from rlharness.model.progress import silent
from rlharness.model.targets import DEFAULT_GLIBC
from rlharness.registries import conda
from rlharness.system.stored import read_lock
from support import PYTHON, commit, git, index, rlharness, serving, smoke, wheel, write

pytestmark = pytest.mark.usefixtures("shared_interpreter")

MATRIX = """\
# My notes.
[smokes.train]
command = ["python", "train.py"]  # short
metric = { pattern = 'return: (\\S+)', at-least = 0 }
"""

# A build back end that needs nothing from an index.
BACKEND = """
import os, shutil
def build_wheel(folder, *_, kind="plain", **__):
    [name] = os.listdir(kind)
    shutil.copy(os.path.join(kind, name), folder)
    return name
def build_editable(folder, *_, **__):
    import zipfile
    name = build_wheel(folder, kind="editable")
    with zipfile.ZipFile(os.path.join(folder, name), "a") as archive:
        archive.writestr(name.split("-")[0] + ".pth", os.getcwd())
    return name
"""


def source_project(folder, name):
    code = f"VERSION = 'source of {name}'\n"
    wheel(folder / "plain", name, "1", {f"{name}.py": code})
    wheel(folder / "editable", name, "1", {})
    write(folder / f"{name}.py", code)
    write(folder / "backend.py", BACKEND)
    write(
        folder / "pyproject.toml",
        '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
        f'[project]\nname = "{name}"\nversion = "1"\n',
    )
    return folder


def uv(*arguments):
    subprocess.run([find_uv_bin(), "-q", *arguments], check=True)


@pytest.fixture(scope="module")
def builds():
    return conda.solve(PYTHON, [], DEFAULT_GLIBC, [], silent)


@pytest.fixture
def user(tmp_path, monkeypatch, builds):
    """A project with a `.venv`, and the folder that the default index serves."""
    project, served = tmp_path / "project", tmp_path / "served"
    write(project / "matrix.toml", MATRIX)
    wheel(served, "pip", "1")  # by which an index is seen to work
    monkeypatch.chdir(project)
    monkeypatch.delenv("PIP_FIND_LINKS", raising=False)
    uv("venv", "--python", conda.shared_prefix(builds, silent) / "bin/python", ".venv")
    with index(served) as url:
        monkeypatch.setenv("UV_DEFAULT_INDEX", url)
        yield SimpleNamespace(project=project, served=served, url=url)


def install(*arguments):
    uv("pip", "install", "--python=.venv", "--no-deps", "--no-cache", *arguments)


def frozen(*arguments, python=".venv"):
    """The exit code, and the answer. In this process, which remembers conda-forge's answers."""
    done = CliRunner().invoke(main, ["freeze", "--python", python, "--json", *arguments])
    assert done.stdout, (done.stderr, done.exception)
    return done.exit_code, json.loads(done.stdout)


def gaps(answer):
    return {gap["package"]: (gap["reason"], gap["locked"]) for gap in answer["unpinned"]}


def written(project):
    files = [project / "matrix.toml", *project.glob("lockfiles/*.toml")]
    return "".join(file.read_text() for file in files)


def stack(project):
    return tomllib.loads((project / "matrix.toml").read_text())["stacks"]["frozen"]


@pytest.mark.usefixtures("whole_interpreter")
def test_a_copy_of_the_project_has_the_very_code_of_the_environment(user, tmp_path, builds):
    for version in ("1", "2"):
        wheel(user.served, "alpha", version, requires=["beta>=2", "absent"])
        wheel(user.served, "beta", version)
    for name in ("absent", "gpu", "patched"):
        wheel(user.served, name, "1")
    elsewhere = tmp_path / "elsewhere"
    gpu = wheel(elsewhere, "gpu", "1+cuda12")
    patched = wheel(elsewhere, "patched", "1", {"patched.py": "VERSION = 'mine'"})
    first = commit(repository := source_project(elsewhere / "repository", "cloned"))
    own = source_project(user.project, "own")
    install("alpha==1", "beta==1", gpu, patched, f"git+{repository.as_uri()}@{first}", "-e", own)
    wheel(repository / "plain", "cloned", "1", {"cloned.py": "VERSION = 'later'"})
    commit(repository)

    exit_code, answer = frozen()
    assert (exit_code, answer["unpinned"], answer["smokes"]) == (0, [], ["train"])
    assert answer["python"] == next(one.version for one in builds if one.name == "python")
    assert (user.project / "matrix.toml").read_text().startswith(MATRIX)
    assert (stack(user.project)["overrides"], stack(user.project)["exclude"]) == (
        ["beta==1"],
        ["absent"],
    )
    assert stack(user.project)["cuda"] == {"driver": 525}
    assert str(tmp_path) not in written(user.project)
    assert "127.0.0.1" not in written(user.project)
    lock = read_lock(user.project / "lockfiles/frozen.cpu.toml")
    assert [one.name for one in lock.pypi if not one.sha256] == ["own"]

    copy = shutil.copytree(user.project, tmp_path / "copy", ignore=shutil.ignore_patterns(".venv"))
    for folder in (elsewhere, user.project / ".venv"):
        shutil.rmtree(folder)
    (own / "own.py").unlink()
    write(
        copy / "train.py",
        """
        import alpha, beta, cloned, gpu, own, patched
        found = [x.VERSION for x in (alpha, beta, cloned, gpu, own, patched)]
        assert found == ["1", "1", "source of cloned", "1+cuda12", "source of own", "mine"], found
        print("return: 1")
        """,
    )
    exit_code, (cell,) = smoke(cwd=copy)
    assert (exit_code, cell["packages"]) == (0, answer["packages"]), cell["detail"]
    check = ["lock", "--check", "--matrix", str(copy / "matrix.toml")]
    assert CliRunner().invoke(main, check).exit_code == 0


def rebuilt_files(user, tmp_path, *names):
    """What `env` makes of a copy of the project, and what the user has, under these names."""
    copy = shutil.copytree(user.project, tmp_path / "copy", ignore=shutil.ignore_patterns(".venv"))
    done = rlharness("env", "frozen", "rebuilt", cwd=copy)
    assert done.returncode == 0, done.stderr

    def files(prefix):
        site = prefix / f"lib/python{PYTHON}/site-packages"
        found = (x for name in names for x in (site / name, *(site / name).rglob("*")))
        found = (x for x in found if x.is_file() and x.suffix != ".pyc")
        return {str(x.relative_to(site)): x.read_bytes() for x in found}

    return files(copy / "rebuilt"), files(user.project / ".venv")


def test_files_that_no_source_has_are_carried_into_the_stack(user, tmp_path):
    for name in ("fine", "data", "grown", "shrunk", "rebuilt", "unlisted", "unlistedfine"):
        files = {f"{name}/__init__.py": f"NAME = {name!r}", f"{name}/task.xml": "<g>9.8</g>"}
        wheel(user.served, name, "1", files)
        if name == "rebuilt":  # its code is that of the index's wheel
            files["rebuilt/task.xml"] = "<g>1.6</g>"
            install(wheel(tmp_path / "lost", name, "1", files))
    wheel(user.served, "first", "1", {"both.py": "A = 1", "first.py": ""})
    wheel(user.served, "second", "1", {"both.py": "A = 2"})
    commit(clone := source_project(tmp_path / "clone", "pulled"))
    install("fine", "data", "grown", "shrunk", "unlisted", "unlistedfine", "first", clone)
    install("second", source_project(tmp_path / "lost/folder", "gone"))
    shutil.rmtree(tmp_path / "lost")
    wheel(clone / "plain", "pulled", "1", {"pulled.py": "VERSION = 'later'"})
    commit(clone)
    site = user.project / f".venv/lib/python{PYTHON}/site-packages"
    write(site / "data/task.xml", "<g>3.7</g>")
    write(site / "grown/envs/mine.py", "MINE = 1")
    (site / "shrunk/task.xml").unlink()
    write(site / "unlisted/task.xml", "<g>0.0</g>")
    (site / "unlistedfine-1.dist-info/RECORD").unlink()
    (site / "unlisted-1.dist-info/METADATA").rename(site / "unlisted-1.egg-info")  # as distutils
    shutil.rmtree(site / "unlisted-1.dist-info")

    with git_server(clone) as remote:
        git(clone, "remote", "add", "origin", remote)
        git(clone, "fetch", "-q")
        exit_code, answer = frozen()
    assert (exit_code, answer["unpinned"]) == (0, [])
    assert {one["package"]: one["files"] for one in answer["copied"]} == {
        "data": ["data/task.xml"],
        "first": [],
        "gone": [],
        "grown": ["grown/envs/mine.py"],
        "pulled": ["pulled.py"],
        "rebuilt": ["rebuilt/task.xml"],
        "shrunk": ["shrunk/task.xml"],
        "unlisted": ["unlisted/task.xml"],
    }
    names = [*answer["packages"], "both.py", "first.py", "gone.py", "pulled.py"]
    theirs, ours = rebuilt_files(user, tmp_path, *names)
    assert theirs == ours
    assert len(ours) == 18
    assert str(tmp_path) not in written(user.project)


def test_an_editable_clone_is_compared_as_python_imports_it(user, tmp_path):
    """Its packaging leaves out a data file, which only an editable install can see."""
    clone = source_project(tmp_path / "clone", "tasks")
    (clone / "tasks.py").unlink()
    wheel(clone / "plain", "tasks", "1", {"tasks/__init__.py": ""})
    write(clone / "tasks/__init__.py", "")
    write(clone / "tasks/cheetah.xml", "<g>9.8</g>")
    write(clone / ".gitignore", "*.key")
    commit(clone)
    install("-e", clone)
    with git_server(clone) as remote:
        git(clone, "remote", "add", "origin", remote)
        git(clone, "fetch", "-q")
        write(clone / "tasks/lab.key", "hunter2")
        exit_code, answer = frozen()
        assert (exit_code, gaps(answer)) == (1, {"tasks": ("edited", True)})
        assert not list(user.project.glob("lockfiles/*.files"))
        (clone / "tasks/lab.key").unlink()
        exit_code, answer = frozen("--force")
    assert (exit_code, answer["copied"][0]["files"]) == (0, ["tasks/cheetah.xml"])
    with zipfile.ZipFile(user.project / answer["copied"][0]["wheel"]) as kept:
        assert kept.read("tasks/cheetah.xml") == b"<g>9.8</g>"
        assert not [name for name in kept.namelist() if name.endswith(".pth")]


def test_it_says_what_it_could_not_pin_and_locks_the_rest(user, tmp_path, monkeypatch):
    shared = {"shared.py": "SHARED = 1"}
    for name in ("fine", "large", "secret", "stranger"):
        wheel(user.served, name, "1")
    wheel(user.served, "gpu", "1", shared)
    lost = tmp_path / "lost"
    wheel(lost, "gone", "1")
    wheel(lost, "stranger", "1", {"stranger.py": "MINE = 1"})
    wheel(lost, "gpu", "1+cu118", shared | {"kernels.py": "GPU = 1"})
    own = source_project(user.project / "own", "own")
    install("fine", "large", "secret", *lost.iterdir(), own, wheel(user.served, "rlharness", "1"))
    install("-e", source_project(tmp_path / "sibling", "sibling"))
    shutil.rmtree(lost)
    wheel(own / "plain", "own", "1", {"own.py": "VERSION = 'later'"})
    site = user.project / f".venv/lib/python{PYTHON}/site-packages"
    (site / "large/weights.bin").write_bytes(random.Random(0).randbytes(20_000))
    monkeypatch.setattr(copies, "LARGEST_COPY", 10_000)
    write(site / "secret/__init__.py", "URL = 'https://me:hunter2@lab.invalid/data'")
    write(site / "loose.py", "")
    write(site / "easy-install.pth", str(write(tmp_path / "by-hand/helper.py", "").parent))
    monkeypatch.setenv("PYTHONPATH", str(write(tmp_path / "exported/tool.py", "").parent))

    exit_code, answer = frozen()
    assert (exit_code, answer["exact"], answer["copied"]) == (1, False, [])
    assert gaps(answer) == {
        "by-hand": ("no-package", False),
        "exported": ("not-in-environment", False),
        "gone": ("not-found", False),
        "gpu": ("other-build", True),
        "large": ("edited", True),
        "loose.py": ("no-package", False),
        "own": ("edited", True),
        "secret": ("edited", True),
        "sibling": ("outside-project", True),
        "stranger": ("not-found", False),
    }
    pins = ["fine==1", "gpu==1", "large==1", "./own", "secret==1", "-e ../sibling"]
    assert stack(user.project)["requirements"] == pins
    assert str(tmp_path) not in written(user.project)


def test_a_private_index_and_a_git_server_are_named_without_their_logins(user, tmp_path):
    wheel(tmp_path / "private", "gpu", "1+cu118")
    revision = commit(repository := source_project(tmp_path / "repository", "cloned"))
    with (
        index(tmp_path / "private", password="hunter2-secret") as private,
        git_server(repository) as remote,
    ):
        with_login = private.replace("//", "//user:hunter2-secret@")
        git(tmp_path, "clone", remote.replace("//", "//me:hunter2@"), "clone")
        install("gpu", "--index", with_login, "-e", tmp_path / "clone")
        exit_code, answer = frozen("--index", with_login)
    assert (exit_code, answer["packages"]) == (0, {"cloned": "1", "gpu": "1+cu118"})
    assert stack(user.project)["requirements"] == [
        f"cloned @ git+{remote}/@{revision}",
        "gpu==1+cu118",
    ]
    assert stack(user.project)["indexes"] == [private]
    assert "hunter2" not in written(user.project) + json.dumps(answer)
    assert user.url.removesuffix("simple") not in written(user.project)


def test_a_token_in_the_path_of_an_index_becomes_a_variable(user, tmp_path):
    wheel(tmp_path / "private", "gpu", "1+cu118")
    with index(tmp_path / "private", token="k7Qx2") as private:
        with_token = private.replace("/simple", "/k7Qx2/simple")
        install("gpu", "--index", with_token)
        exit_code, answer = frozen("--index", with_token)
    assert (exit_code, answer["copied"]) == (0, [])
    assert stack(user.project)["indexes"] == [with_token.replace("k7Qx2", "${TOKEN_127_0_0_1}")]
    assert "k7Qx2" not in written(user.project) + json.dumps(answer)
    assert "set TOKEN_127_0_0_1" in answer["notes"][-1]


def git_server(repository):
    git(repository, "update-server-info")
    return serving(partial(SimpleHTTPRequestHandler, directory=repository / ".git"))


@pytest.mark.usefixtures("whole_interpreter")
def test_a_conda_environment_keeps_its_very_builds_and_its_edits_are_named(user, builds):
    (user.project / "matrix.toml").unlink()
    conda.install(builds, prefix := user.project / "conda", silent, copy=True)
    done = CliRunner().invoke(main, ["freeze", "--python", "conda"])
    assert (done.exit_code, done.stdout.split(":")[0]) == (0, "every package is pinned exactly")
    assert len(stack(user.project)["conda"]) == len(builds)
    assert read_lock(user.project / "lockfiles/frozen.cpu.toml").conda == builds

    with (prefix / f"lib/python{PYTHON}/random.py").open("a") as file:
        file.write("seed(0)\n")
    write(prefix / f"lib/python{PYTHON}/sitecustomize.py", "")
    write(prefix / "lib/libmujoco.so", "")
    done = CliRunner().invoke(main, ["freeze", "--python", "conda", "--force"])
    assert (done.exit_code, done.stdout.splitlines()[0]) == (
        1,
        "not exact: the lock differs from the environment in "
        "lib/libmujoco.so, python, sitecustomize.py",
    )
    assert f"changed lib/python{PYTHON}/random.py" in done.stdout


def test_nothing_is_replaced_without_force_or_by_a_freeze_that_fails(user, tmp_path, monkeypatch):
    install(wheel(tmp_path / "mine", "alpha", "1"))
    request = {"python": user.project / ".venv", "matrix": user.project / "matrix.toml"}
    freeze(Request(**request, name="frozen"))
    write(request["matrix"], MATRIX)  # as if it had been killed before its last step
    freeze(Request(**request, name="frozen"))
    before = {file: file.read_bytes() for file in user.project.glob("[lm]*/**/*.*l")}
    before[request["matrix"]] = request["matrix"].read_bytes()
    install(wheel(tmp_path / "mine", "alpha", "2"))
    for name, message in [
        ("frozen", "--force"),
        ("3.12-jax0.6.2", "comes with"),
        ("../x", "digits"),
    ]:
        with pytest.raises(BadInput, match=message):
            freeze(Request(**request, name=name))

    def full_disk(*_, **__):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(destination, "replace_file", full_disk)
        with pytest.raises(OSError, match="No space"):
            freeze(Request(**request, name="frozen", force=True))
    files = [*filter(Path.is_file, (user.project / "lockfiles").rglob("*")), request["matrix"]]
    assert {file: file.read_bytes() for file in files} == before

    # The copy that was kept must not hide the index's file, once that is the one installed.
    install(wheel(user.served, "alpha", "1", {"alpha.py": "PUBLISHED = 1"}))
    install(wheel(tmp_path / "mine", "beta", "1"))
    foreign = write(user.project / "lockfiles/frozen.files/beta-1-py2.py3-none-any.whl", "mine")
    with pytest.raises(BadInput, match="is in the way"):
        freeze(Request(**request, name="frozen", force=True))
    assert foreign.read_text() == "mine"
    foreign.unlink()
    assert freeze(Request(**request, name="frozen", force=True)).exact
    assert stack(user.project)["requirements"] == ["alpha==1", "beta==1"]
    kept = user.project.glob("lockfiles/frozen.files/*")
    assert [file.name for file in kept] == ["beta-1-py3-none-any.whl"]
