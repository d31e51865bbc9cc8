"""The cache is damaged or evicted, and each of its users still gets the lock's own files."""

import os
import shutil
import subprocess
import sys
import zipfile

import pytest

from rlharness import load_matrix
from rlharness.commands.doctor.trials import install_into
from rlharness.environments.archive.pack import pack, unpack
from rlharness.environments.cached import cached_environment, prefix_of
from rlharness.environments.clean import bound_cache, free_environment
from rlharness.environments.linked import linked_environment
from rlharness.environments.standalone import create_environment, create_from_cache
from rlharness.locking.lockfiles import current_lock
from rlharness.model.progress import silent
from rlharness.registries.sources import Sources
from rlharness.system.host import target_here
from support import PYTHON, index, own_cache, rlharness, sdist, tiny_project, wheel, write

READ = "import alpha, this; print(alpha.VERSION, open(alpha.__path__[0] + '/task.xml').read())"


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    own_cache(folder := tmp_path_factory.mktemp("own") / "cache")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RLHARNESS_CACHE", str(folder))
        patch.delenv("UV_CACHE_DIR", raising=False)
        yield folder
    shutil.rmtree(folder)


@pytest.fixture(scope="module")
def stack(tmp_path_factory, cache):
    folder = tmp_path_factory.mktemp("project")
    files = {"alpha/__init__.py": "VERSION = 1", "alpha/task.xml": "1"}
    wheel(folder / "wheels", "alpha", "1", files)
    stack = load_matrix(tiny_project(folder) / "matrix.toml").stack("tiny")
    return current_lock(stack, target_here()), Sources.of(stack, "cpu")


def poison(cache, pattern, old, new):
    """As through a hard link in an old folder, leaving the size and the time alone."""
    files = [*cache.glob(pattern)]
    assert files
    for file in files:
        before = file.stat()
        file.write_text(file.read_text().replace(old, new))
        os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


def read(python):
    return subprocess.check_output([python, "-c", READ], text=True).split()[-2:]


def in_the_cache(lock, sources, _):
    with cached_environment(lock, sources) as built:
        return read(built.executable)


def rebuilt(lock, sources, folder):
    free_environment(lock)
    return in_the_cache(lock, sources, folder)


def as_a_probe(lock, sources, _):
    with linked_environment(lock, sources) as built:
        return read(built.executable)


def copied(lock, sources, folder):
    create_from_cache(lock, sources, folder, [])
    return read(folder / "bin/python")


def delivered(lock, sources, folder):
    create_environment(lock, sources, folder)
    return read(folder / "bin/python")


def packed(lock, sources, folder):
    pack(lock, sources, archive := folder.with_suffix(".zip"), None, silent)
    unpack(archive, folder)
    return read(folder / "bin/python")


@pytest.mark.parametrize(
    "use",
    [
        in_the_cache,
        rebuilt,
        as_a_probe,
        copied,
        delivered,
        pytest.param(packed, marks=pytest.mark.slow),
    ],
)
def test_an_edit_through_a_link_reaches_no_user_of_the_cache(stack, cache, tmp_path, use):
    assert (as_a_probe if use is as_a_probe else in_the_cache)(*stack, None) == ["1", "1"]
    poison(cache, "downloads/uv/archive-v*/*/alpha/[_t]*.*", "1", "7")
    poison(cache, f"downloads/conda/python-*/lib/python{PYTHON}/this.py", "d = {}", "d = []")
    assert use(*stack, tmp_path / "folder") == ["1", "1"]


def test_nor_does_it_reach_a_trial_of_a_fix(cache, tmp_path):
    file = wheel(tmp_path, "delta", "1")
    for name in ("first", "second"):
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / name], check=True)
        install_into(tmp_path / name, [str(file)], silent)
        (installed,) = tmp_path.glob(f"{name}/lib/*/site-packages/delta/__init__.py")
        assert "1" in installed.read_text()
        poison(cache, "downloads/uv/archive-v*/*/delta/__init__.py", "1", "7")


@pytest.mark.slow
def test_a_wheel_with_a_wrong_record_is_not_fetched_for_each_build_and_is_no_edit(cache, tmp_path):
    honest = wheel(tmp_path / "honest", "epsilon", "1")
    tiny_project(tmp_path, ["epsilon"])
    with (
        zipfile.ZipFile(honest) as old,
        zipfile.ZipFile(tmp_path / "wheels" / honest.name, "w") as new,
    ):
        for name in old.namelist():
            more = {"RECORD": b"epsilon/ghost.py,sha256=AAAA,1\n", "__init__.py": b"# later\n"}
            new.writestr(name, old.read(name) + more.get(name.partition("/")[2], b""))
    unpacked = []
    for folder in ("one", "two", "two"):
        done = rlharness("env", "tiny", folder, cwd=tmp_path)
        assert "tiny is ready" in done.stdout, done.stdout + done.stderr
        unpacked.append([*cache.glob("downloads/uv/archive-v*/*/epsilon")])
        assert rlharness("clean", "--keep-downloads", cwd=tmp_path).returncode == 0
    assert unpacked[0] == unpacked[1] != []


@pytest.mark.slow
def test_what_is_evicted_is_fetched_again_and_what_was_downloaded_stays(cache, tmp_path):
    for name in ("zeta", "eta"):
        wheel(tmp_path / "served", name, "1")
    sdist(tmp_path / "served", "theta", "1")
    with index(tmp_path / "served") as url:
        text = '[stacks.{}]\npython = "{}"\nrequirements = {}\nindexes = ["{}"]\n'
        stacks = ("kept", ["zeta"]), ("other", ["eta", "theta"])
        write(tmp_path / "matrix.toml", "".join(text.format(x, PYTHON, y, url) for x, y in stacks))
        other = load_matrix(tmp_path / "matrix.toml").stack("other")
        lock = current_lock(other, target_here())
        for _ in range(2):  # the first time, the interpreter goes too
            with cached_environment(lock, Sources.of(other, "cpu")) as built:
                subprocess.run([built.executable, "-c", "import eta, theta, ssl"], check=True)
            bound_cache(limit=0)
            assert not (prefix_of(lock).exists() or [*cache.glob("downloads/uv/archive-v*/*/eta")])
            assert rlharness("download", "--stack", "kept", cwd=tmp_path).returncode == 0
    bound_cache(limit=0)
    assert [*cache.glob("downloads/uv/archive-v*/*/zeta")]
    assert rlharness("env", "kept", "mine", "--offline", cwd=tmp_path).returncode == 0
