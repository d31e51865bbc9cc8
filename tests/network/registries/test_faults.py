"""A registry's fault is never an incompatibility, and a package's fault always is."""

import json
import os
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pytest

from rlharness.environments.cached import cached_environment
from rlharness.knowledge.rulebook import load_matrix
from rlharness.locking.lockfiles import current_lock
from rlharness.model import errors
from rlharness.model.targets import CPU, uv_platform
from rlharness.registries.sources import Sources
from rlharness.registries.uv import Uv
from support import (
    PYTHON,
    Handler,
    broken_registry,
    commit,
    index,
    rlharness,
    sdist,
    serving,
    tiny_project,
    wheel,
    write,
)

FAULTS = ["down", "stalls", "401", "403", "500", "login", "404", "login for files"]
REMEDIES = "check the|check its|log in|try again"
SCRIPT = ["--", "python", "train.py"]
COMMANDS = [
    ["lock", "--upgrade"],
    ["smoke", "--json"],
    ["env", "tiny", "home"],
    ["bisect", "alpha", "--good", "4.0", "--bad", "4.2", "--stack", "tiny", *SCRIPT],
    ["revive", "old", "--python", PYTHON, *SCRIPT],
]


@pytest.fixture(scope="module")
def locked(tmp_path_factory):
    """A project that was locked while all was well, and never built."""
    folder = tiny_project(tmp_path_factory.mktemp("locked"))
    write(folder / "old/train.py", "import alpha")
    write(folder / "old/requirements.txt", "alpha")
    for version in ("4.0", "4.2"):
        wheel(folder / "served", "alpha", version)
    with index(folder / "served") as url:
        assert rlharness("lock", cwd=folder, env={"UV_DEFAULT_INDEX": url}).returncode == 0
    return folder


def patience(fault):
    return {"UV_HTTP_TIMEOUT": "1"} if fault == "stalls" else {}


def assert_nothing_runs(locked, tmp_path, env, reason="registry-unreachable", says=REMEDIES):
    folder = shutil.copytree(locked, tmp_path / "project")
    env = env | {"UV_HTTP_RETRIES": "0"}
    with ThreadPoolExecutor(len(COMMANDS)) as pool:
        runs = pool.map(lambda command: rlharness(*command, cwd=folder, env=env), COMMANDS)
    for (command, *_), done in zip(COMMANDS, runs, strict=True):
        out, err = done.stdout, done.stderr
        assert (done.returncode, "Traceback" in err) == (3, False), (command, out, err)
        assert any(word in out + err for word in says.split("|")), (command, out, err)
        if command == "smoke":
            (cell,) = json.loads(out)["cells"]
            assert (cell["outcome"], cell["reason"], cell["findings"]) == ("not-run", reason, [])


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.slow
def test_a_broken_index(locked, tmp_path, fault):
    half_broken = index(locked / "served", fault=lambda path: "/files/" in path and "login")
    with half_broken if fault == "login for files" else broken_registry(fault) as url:
        assert_nothing_runs(locked, tmp_path, patience(fault) | {"UV_DEFAULT_INDEX": url})


@contextmanager
def channel_that_only_lists():
    record = {"name": "python", "version": f"{PYTHON}.0", "build": "0", "build_number": 0}
    record |= {"subdir": "linux-64", "depends": [], "sha256": "1" * 64}

    class Channel(Handler):
        def do_GET(self):
            if self.path.endswith("/repodata.json"):
                files = {f"python-{PYTHON}.0-0.conda": record} if "linux-64" in self.path else {}
                self.reply(json.dumps({"packages.conda": files}).encode(), "application/json")
            else:
                self.misbehave("404" if "repodata" in self.path else "login")

    with serving(Channel) as url:
        yield url


@pytest.mark.parametrize("fault", FAULTS)
def test_a_broken_channel(locked, tmp_path, fault):
    broken = channel_that_only_lists() if fault == "login for files" else broken_registry(fault)
    with broken as channel, index(locked / "served") as url:
        env = patience(fault) | {"CONDA_CHANNEL_ALIAS": channel, "UV_DEFAULT_INDEX": url}
        assert_nothing_runs(locked, tmp_path, env | {"RLHARNESS_CACHE": str(tmp_path / "cache")})


@pytest.mark.parametrize("variable", ["CONDARC", "UV_CONFIG_FILE"])
def test_a_broken_file_of_settings(locked, tmp_path, variable):
    path = write(tmp_path / "settings", "channel_alias: [")
    with index(locked / "served") as url:
        env = {variable: str(path), "UV_DEFAULT_INDEX": url}
        assert_nothing_runs(locked, tmp_path, env, "settings", "correct it")


def test_a_mirror_without_upload_times(locked, tmp_path):
    folder = shutil.copytree(locked, tmp_path / "project")
    bisect = ["--good", "2021-01-01", "--bad", "2021-02-01", "--stack", "tiny", *SCRIPT]
    with index(locked / "served", dates=False) as url:
        env = {"UV_DEFAULT_INDEX": url}
        commands = [["bisect", "alpha", *bisect], ["bisect", "all", *bisect], COMMANDS[-1]]
        runs = [rlharness(*command, cwd=folder, env=env) for command in commands]
        tiny_project(folder, stack="as-of = 2021-01-01")
        runs.append(rlharness("lock", cwd=folder, env=env))
    for done in runs:
        assert (done.returncode, "gives upload times" in done.stderr) == (3, True), done.stderr


def build(folder):
    stack = load_matrix(folder / "matrix.toml").stack("tiny")
    with cached_environment(current_lock(stack, CPU), Sources.of(stack, "cpu")):
        pass


PATCH = 'patches = [{ file = "alpha/__init__.py", old = "x y", new = "z", reason = "A test." }]'


@pytest.mark.parametrize(
    ("requirements", "stack", "kind", "fields"),
    [
        (["absent"], "", "Unresolvable", {}),
        (["alpha==9"], "", "Unresolvable", {}),
        ([], 'conda = ["bzip2=99"]', "Unresolvable", {}),
        (["crooked"], "", "SourceBuildFailed", {"package": "crooked", "version": "1.0"}),
        (["alpha", "twin"], "", "TwoOwners", {"packages": ("alpha", "twin")}),
        (["alpha"], PATCH, "PatchDoesNotApply", {"file": "alpha/__init__.py"}),
    ],
)
@pytest.mark.usefixtures("shared_interpreter")
def test_a_packages_fault_on_a_small_index_that_works(
    tmp_path, monkeypatch, requirements, stack, kind, fields
):
    wheel(tmp_path / "served", "alpha", "1.0")
    wheel(tmp_path / "served", "twin", "1.0", {"alpha/__init__.py": ""})
    backend = '[build-system]\nrequires = []\nbuild-backend = "fails"\nbackend-path = ["."]'
    write(tmp_path / "source/pyproject.toml", backend)
    write(tmp_path / "source/fails.py", "raise SystemExit(1)")
    shutil.make_archive(tmp_path / "served/crooked-1.0", "gztar", tmp_path, "source")
    with index(tmp_path / "served") as url, pytest.raises(errors.BuildFailed) as raised:
        monkeypatch.setenv("UV_DEFAULT_INDEX", url)
        build(tiny_project(tmp_path, requirements, stack=stack))
    assert type(raised.value).__name__ == kind
    assert {name: getattr(raised.value, name) for name in fields} == fields


@pytest.mark.parametrize("fault", ["403", "login", "404"])
@pytest.mark.parametrize("key", ["indexes", "find-links"])
def test_a_broken_source_of_the_stacks_own(tmp_path, monkeypatch, key, fault):
    wheel(tmp_path / "served", "other", "1.0")
    with index(tmp_path / "served") as default, broken_registry(fault) as url:
        monkeypatch.setenv("UV_DEFAULT_INDEX", default)
        stack = f'python = "{PYTHON}"\nrequirements = ["alpha"]\n{key} = ["{url}"]'
        write(tmp_path / "matrix.toml", f"[stacks.tiny]\n{stack}")
        with pytest.raises(errors.CannotRun, match=url):
            build(tmp_path)


WRONG = " --hash=sha256:" + "0" * 64


@pytest.mark.parametrize(
    ("requirement", "fault", "kind"),
    [
        ("alpha==1.0" + WRONG, None, errors.HashMismatch),
        ("alpha==1.0" + WRONG, "login", errors.CannotRun),
        ("beta==1.0" + WRONG, None, errors.HashMismatch),
        ("beta==1.0" + WRONG, "login", errors.CannotRun),
        ("garbled", None, errors.SourceBuildFailed),
        ("x @ git+{repository}@no-such-branch", None, errors.SourceBuildFailed),
        ("x @ git+{repository}@" + "1" * 40, None, errors.SourceBuildFailed),
        ("x @ git+{repository}-out-of-reach", None, errors.CannotRun),
    ],
)
def test_whose_fault_a_refused_download_is(tmp_path, monkeypatch, requirement, fault, kind):
    wheel(served := tmp_path / "served", "alpha", "1.0")
    (served / "garbled-1.0.tar.gz").write_bytes(sdist(served, "beta", "1.0").read_bytes()[:40])
    commit(served)
    uv = Uv(Path(sys.executable), uv_platform(), Sources(tmp_path), tmp_path, lambda _: None)
    pins = uv.file("pins.txt", [requirement.format(repository=served.as_uri())])
    with index(served, fault=lambda path: "/files/" in path and fault) as url:
        monkeypatch.setenv("UV_DEFAULT_INDEX", url)
        with pytest.raises(kind):
            uv.run("install", "install", "--no-deps", "--no-cache", "--target=to", "-r", pins)


def test_conda_forge_is_asked_for_a_python_again_only_after_a_while(tmp_path):
    wheel(tiny_project(tmp_path) / "wheels", "alpha", "1.0")

    def asks():
        shutil.rmtree(tmp_path / "lockfiles", ignore_errors=True)
        done = rlharness("--verbose", "lock", cwd=tmp_path, env={"RLHARNESS_CACHE": "cache"})
        assert done.returncode == 0, done.stderr
        return "on conda-forge" in done.stderr

    assert [asks(), asks()] == [True, False]
    for answer in tmp_path.glob("cache/downloads/solved/*"):
        os.utime(answer, (0, 0))
    assert asks()
