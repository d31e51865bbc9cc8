"""Locking tiny real packages with the real uv and conda-forge."""

import hashlib
import re
from pathlib import Path

import pytest

from rlharness.system.stored import read_lock
from support import (
    commit,
    index,
    rlharness,
    sdist,
    smoke,
    source_tree,
    tiny_project,
    wheel,
    write,
)

pytestmark = pytest.mark.usefixtures("shared_interpreter")

NO_NETWORK = {"UV_OFFLINE": "1", "CONDA_CHANNEL_ALIAS": "http://127.0.0.1:9"}


def lock(folder, *arguments, stack="tiny", env=None):
    done = rlharness("lock", *arguments, cwd=folder, env=env)
    assert done.returncode == 0, done.stderr
    return read_lock(folder / f"lockfiles/{stack}.cpu.toml")


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_a_lock_holds_until_it_is_upgraded(tmp_path):
    first = wheel(tmp_path / "wheels", "alpha", "1.0")
    tiny_project(tmp_path, stack='[stacks.child]\nextends = "tiny"\nrequirements = ["beta"]')
    wheel(tmp_path / "wheels", "beta", "1.0")
    assert rlharness("lock", "--check", cwd=tmp_path, env=NO_NETWORK).returncode == 1
    locked = lock(tmp_path, "tiny")
    assert locked.pypi[0].sha256 == [hashlib.sha256(first.read_bytes()).hexdigest()]
    assert {"python", "openssl"} <= {package.name for package in locked.conda}
    text = (tmp_path / "lockfiles/tiny.cpu.toml").read_bytes()
    assert b"://" not in text
    assert str(tmp_path).encode() not in text
    assert locked.sha256 == hashlib.sha256(text).hexdigest()

    wheel(tmp_path / "wheels", "alpha", "2.0")
    assert lock(tmp_path, stack="child").versions == {"alpha": "1.0", "beta": "1.0"}
    assert (tmp_path / "lockfiles/tiny.cpu.toml").read_bytes() == text
    edit(tmp_path / "matrix.toml", '["alpha"]', '["Alpha"]  # the same')
    assert rlharness("lock", "--check", cwd=tmp_path, env=NO_NETWORK).returncode == 0

    edit(tmp_path / "matrix.toml", '["Alpha"]', '["alpha>=0.5"]')
    for command in (["lock", "--check"], ["smoke"]):
        done = rlharness(*command, cwd=tmp_path, env=NO_NETWORK)
        assert (done.returncode, "stale" in done.stderr) == (1, True)
    assert lock(tmp_path, "tiny").versions == {"alpha": "1.0"}
    assert lock(tmp_path, "tiny", "--upgrade").versions == {"alpha": "2.0"}
    assert "child.cpu.toml: stale" in rlharness("lock", "--check", cwd=tmp_path).stderr


def test_overrides_exclusions_and_clashes(tmp_path):
    wheel(tmp_path / "wheels", "alpha", "1.0", requires=["beta==1.0", "gamma"])
    for version in ("1.0", "2.0"):
        wheel(tmp_path / "wheels", "beta", version)
    tiny_project(tmp_path, ["alpha", "beta==2.0"], stack='exclude = ["gamma"]')
    done = rlharness("lock", cwd=tmp_path, env={"UV_OVERRIDE": "absent.txt"})
    assert (done.returncode, "beta==1.0" in done.stderr) == (1, True)
    tiny_project(tmp_path, stack='exclude = ["gamma"]\noverrides = ["beta==2.0"]')
    assert lock(tmp_path).versions == {"alpha": "1.0", "beta": "2.0"}
    assert smoke(cwd=tmp_path)[0] == 0


def test_as_of_takes_the_whole_day_and_credentials_reach_no_file(tmp_path):
    days = {"1.0": "2022-11-30", "2.0": "2022-12-01", "3.0": "2022-12-02"}
    dates = {wheel(tmp_path / "served", "alpha", v).name: day for v, day in days.items()}
    with index(tmp_path / "served", dates=dates, password="s3cret") as url:
        private = url.replace("://", "://user:s3cret@")
        folder = tiny_project(tmp_path / "p", stack=f'as-of = 2022-12-01\nindexes = ["{private}"]')
        assert lock(folder).versions == {"alpha": "2.0"}
        assert smoke(cwd=folder)[0] == 0
        for form in ("requirements", "pylock", "conda"):
            done = rlharness("export", "tiny", "--format", form, cwd=folder)
            assert url.removesuffix("simple") in done.stdout, done.stderr
            assert "s3cret" not in done.stdout + done.stderr
    for path in [*folder.glob("lockfiles/*"), *filter(Path.is_file, folder.glob("reports/**/*"))]:
        assert "s3cret" not in path.read_text()


def test_a_lock_made_behind_one_mirror_builds_behind_another(tmp_path):
    wheel(tmp_path / "served", "alpha", "1.1")
    tiny_project(tmp_path)
    with index(tmp_path / "served") as url:
        lock(tmp_path, env={"UV_DEFAULT_INDEX": url})
    assert "127.0.0.1" not in (tmp_path / "lockfiles/tiny.cpu.toml").read_text()
    with index(tmp_path / "served") as url:
        assert smoke(cwd=tmp_path, env={"UV_DEFAULT_INDEX": url})[0] == 0


@pytest.mark.slow
def test_a_git_requirement_is_locked_to_its_commit(tmp_path):
    for name, text in source_tree("alpha", "1.0").items():
        write(tmp_path / "upstream" / name, text)
    first = commit(tmp_path / "upstream")
    requirement = f"alpha @ git+{(tmp_path / 'upstream').as_uri()}"
    folder = tiny_project(
        tmp_path / "p", [requirement], "import alpha; assert alpha.VERSION == '1.0'"
    )
    (package,) = lock(folder).pypi
    assert package.url.endswith(f"upstream@{first}")
    assert [need.name for need in package.build] == ["flit-core", "iniconfig"]
    write(tmp_path / "upstream/alpha.py", "VERSION = 'moved on'")
    second = commit(tmp_path / "upstream")
    assert smoke(cwd=folder)[0] == 0
    wheel(folder / "wheels", "beta", "1.0")
    tiny_project(folder, [requirement, "beta"])
    assert lock(folder).pypi[0].url.endswith(first)
    assert lock(folder, "--upgrade").pypi[0].url.endswith(second)


@pytest.mark.parametrize("name", ["alpha", "flit-core", "bzip2"])
@pytest.mark.slow
@pytest.mark.usefixtures("whole_interpreter")
def test_a_tampered_hash_stops_the_build(tmp_path, name):
    """Of a package, of what builds it, and of a conda package."""
    sdist(tmp_path / "served", "alpha", "1.0")
    with index(tmp_path / "served") as url:
        tiny_project(
            tmp_path, stack=f'build-constraints = ["flit-core==3.10.1"]\nindexes = ["{url}"]'
        )
        assert lock(tmp_path).pypi[0].build[0].pin == "flit-core==3.10.1"
        path = tmp_path / "lockfiles/tiny.cpu.toml"
        honest = path.read_text()
        tampered = re.sub(rf'(name = "{name}".*?")[0-9a-f]{{64}}', rf"\g<1>{'0' * 64}", honest)
        path.write_text(tampered)
        env = {"UV_CACHE_DIR": str(tmp_path / "uv")}  # with no wheel built yet
        exit_code, (cell,) = smoke(cwd=tmp_path, env=env)
        assert (exit_code, cell["reason"]) == (1, "build")
        assert "does not match its hash" in cell["detail"]
        path.write_text(honest)
        assert smoke(cwd=tmp_path, env=env)[0] == 0


@pytest.mark.parametrize("named_by", ["url", "find-links"])
def test_a_local_wheel_that_is_rebuilt_makes_the_lock_stale(tmp_path, named_by):
    file = wheel(tmp_path / "wheels", "alpha", "1.7")
    (tmp_path / "wheels/alpha-1.7-cp312-cp312-win_amd64.whl").write_text("for another system")
    tiny_project(tmp_path, [f"alpha @ {file.as_uri()}" if named_by == "url" else "alpha"])
    assert smoke(cwd=tmp_path)[0] == 0
    file.unlink()
    assert smoke(cwd=tmp_path)[0] == 0

    wheel(tmp_path / "wheels", "alpha", "1.7", {"alpha/__init__.py": "raise OSError('broken')"})
    for command in (["lock", "--check"], ["smoke"]):
        done = rlharness(*command, cwd=tmp_path, env=NO_NETWORK)
        assert (done.returncode, "stale" in done.stderr) == (1, True)
    assert f"{file.name} has changed: run `rlharness lock tiny`" in done.stderr
    assert lock(tmp_path).pypi[0].sha256 == [hashlib.sha256(file.read_bytes()).hexdigest()]
    exit_code, (cell,) = smoke(cwd=tmp_path)
    assert (exit_code, "broken" in cell["detail"]) == (1, True)


@pytest.mark.usefixtures("whole_interpreter")
def test_conda_brings_only_the_python_package_that_is_asked_for(tmp_path):
    tiny_project(tmp_path, [], "import dateutil.tz", 'conda = ["python-dateutil=2.9.0.post0"]')
    locked = lock(tmp_path)
    assert [p.name for p in locked.conda if p.python_package] == ["python-dateutil"]
    assert [package.name for package in locked.pypi] == ["six"]
    exit_code, (cell,) = smoke(cwd=tmp_path)
    assert (exit_code, cell["packages"]) == (0, locked.versions)


@pytest.mark.parametrize(
    ("text", "message"), [("format = 1\nstack = ", "is damaged"), ("format = 2", "upgrade")]
)
def test_a_lock_that_cannot_be_read(tmp_path, text, message):
    write(tiny_project(tmp_path) / "lockfiles/tiny.cpu.toml", text)
    done = rlharness("smoke", cwd=tmp_path)
    assert (done.returncode, message in done.stderr) == (2, True)
