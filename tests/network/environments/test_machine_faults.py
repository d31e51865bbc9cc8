"""Faults of the machine or its network. None may look like an incompatibility."""

import json
import shutil
import subprocess

import pytest

from support import (
    RLHARNESS,
    index,
    needs_namespaces,
    own_cache,
    rlharness,
    smoke,
    tiny_project,
    wheel,
    write,
)


def in_namespace(folder, setup, *arguments):
    """Run the harness after `setup`, whose mounts only it sees."""
    command = ["unshare", "-rm", "sh", "-ec", f'{setup}; exec "$@"', "sh", *RLHARNESS, *arguments]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert "Traceback" not in done.stderr
    return done


READ_ONLY = 'mount --bind "{0}" "{0}"; mount -o remount,bind,ro "{0}"; cd "$PWD"'


@needs_namespaces
@pytest.mark.parametrize(
    ("setup", "reason"),
    [
        ("mount -t tmpfs -o size=5m none .cache", "disk-full"),
        (READ_ONLY.format(".cache"), "read-only"),
    ],
)
def test_a_cache_that_cannot_be_written(tmp_path, setup, reason):
    (tiny_project(tmp_path, [], "") / ".cache").mkdir()
    assert rlharness("lock", cwd=tmp_path).returncode == 0
    done = in_namespace(tmp_path, f"{setup}; export RLHARNESS_CACHE=.cache", "smoke", "--json")
    (cell,) = json.loads(done.stdout)["cells"]
    assert (done.returncode, cell["outcome"], cell["reason"]) == (3, "not-run", reason)
    assert "RLHARNESS_CACHE" in cell["detail"]


@needs_namespaces
def test_a_built_stack_runs_with_no_network_and_nothing_writable_but_its_report(tmp_path):
    folder = tiny_project(tmp_path / "project", [], "")
    assert smoke("--out", tmp_path / "first", cwd=folder)[0] == 0
    setup = "; ".join(READ_ONLY.format(place) for place in ("$PWD", "$RLHARNESS_CACHE"))
    setup += '; export HOME="$PWD"; set -- unshare -n "$@"'
    done = in_namespace(folder, setup, "smoke")
    assert (done.returncode, "--out" in done.stderr) == (3, True)
    done = in_namespace(folder, setup, "smoke", "--out", str(tmp_path / "second"))
    assert done.returncode == 0, done.stderr


@needs_namespaces
def test_a_full_disk_leaves_the_last_results_whole(tmp_path):
    (tiny_project(tmp_path, [], "") / "out").mkdir()
    assert smoke("--out", "first", cwd=tmp_path)[0] == 0
    setup = """mount -t tmpfs -o size=64k none out; cp first/results.json out
    cat /dev/zero > out/filler || true
    "$@" || echo "exit $?"; cmp first/results.json out/results.json; exit"""
    done = in_namespace(tmp_path, setup, "smoke", "--out", "out")
    assert (done.returncode, done.stdout) == (0, "exit 3\n")
    assert "No space left" in done.stderr


def test_a_stack_is_built_again_from_its_downloads_while_the_registry_is_down(tmp_path):
    wheel(tmp_path / "served", "alpha", "4.1")
    tiny_project(tmp_path)
    with index(tmp_path / "served") as url:
        env = {"UV_DEFAULT_INDEX": url} | own_cache(tmp_path / ".cache")
        assert smoke(cwd=tmp_path, env=env)[0] == 0
    assert rlharness("clean", "--keep-downloads", cwd=tmp_path, env=env).returncode == 0
    assert smoke(cwd=tmp_path, env=env)[0] == 0


def test_a_missing_compiler_is_no_fault_of_the_package(tmp_path):
    write(tmp_path / "upstream/a.c", "")
    setup = "from setuptools import *; setup(name='alpha', ext_modules=[Extension('a', ['a.c'])])"
    write(tmp_path / "upstream/setup.py", setup)
    (tmp_path / "wheels").mkdir()
    shutil.make_archive(tmp_path / "wheels/alpha-0.0.0", "gztar", tmp_path, "upstream")
    tiny_project(tmp_path)
    done = rlharness("lock", cwd=tmp_path, env={"PATH": str(tmp_path), "CC": "gcc"})
    assert (done.returncode, "install gcc first" in done.stderr) == (3, True), done.stderr
