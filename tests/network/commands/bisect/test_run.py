"""Whole searches, on tiny wheels."""

import json
import signal
from pathlib import Path

import pytest

import support
from rlharness.environments.cached import prefix_of
from rlharness.system.stored import read_lock

pytestmark = pytest.mark.usefixtures("shared_interpreter")

PYTHON = ("--python-version", support.PYTHON)
GONE = "raise AttributeError('lib has no attribute make_table')"


@pytest.fixture
def publish(tmp_path, monkeypatch):
    def publish(name, version, code="", requires=(), day="2020-01-01"):
        file = support.wheel(tmp_path / "files", name, version, {f"{name}.py": code}, requires)
        dates[file.name] = day

    dates = {"": ""}
    with support.index(tmp_path / "files", dates=dates) as url:
        monkeypatch.setenv("UV_DEFAULT_INDEX", url)
        yield publish


@pytest.mark.slow
def test_an_interrupted_search_goes_on_past_releases_that_it_must_skip(tmp_path, publish):
    publish("lib", "1", requires=["helper<2"])
    publish("lib", "2", requires=["absent"])
    publish("lib", "3", "raise KeyError('something else')")
    publish("lib", "4", GONE, requires=["helper>=2"])
    for name, version in (("helper", "1"), ("helper", "2"), ("still", "1")):
        publish(name, version)
    code = """
        import os, pathlib, time
        with open("runs", "a") as runs:
            runs.write("x")
        if pathlib.Path("runs").read_text() == "xx":
            time.sleep(600)
        import lib
    """
    support.tiny_project(tmp_path, ["lib==1", "still"], code)
    assert support.rlharness("lock", cwd=tmp_path).returncode == 0
    publish("still", "2")
    arguments = ["bisect", "lib", "--good=1", "--bad=4", "--stack=tiny", "--smoke=train", "--json"]
    runs = tmp_path / "runs"
    first = support.start(*arguments, cwd=tmp_path)
    try:
        support.wait_until(lambda: runs.exists() and runs.read_text() == "xx")
    finally:
        first.send_signal(signal.SIGINT)
        first.communicate()
    assert first.returncode == 130

    done = support.rlharness(*arguments, cwd=tmp_path)
    answer = json.loads(done.stdout)
    assert (done.returncode, answer["last_good"], answer["first_bad"]) == (0, "1", "4")
    assert [(p["candidate"], p["verdict"], p["resumed"]) for p in answer["history"]] == [
        ("4", "bad", True),
        ("1", "good", False),
        ("3", "different", False),
        ("2", "uninstallable", False),
        *[("1", "good", False), ("4", "bad", False)] * 3,
        ("1", "good", False),
    ]
    assert (answer["probes"], answer["undecided"], runs.read_text()) == (9, ["2", "3"], "x" * 11)
    assert answer["moved"] == [{"package": "helper", "good": "1", "bad": "2"}]
    assert answer["history"][0]["packages"]["still"] == "1"
    locks = [read_lock(Path(probe["lock"])) for probe in answer["history"] if probe["lock"]]
    assert not any(prefix_of(lock).exists() for lock in locks)

    matrix = tmp_path / "matrix.toml"
    matrix.write_text('rules = ["reports/local/bisect/lib/rule.toml"]\n' + matrix.read_text())
    log = answer["history"][0]["log"]
    doctor = support.rlharness("doctor", "--log", log, "--json", cwd=tmp_path)
    assert json.loads(doctor.stdout)["findings"][0]["fix"] == ["lib<=1"]


@pytest.mark.usefixtures("whole_interpreter")
def test_finds_a_fix_past_another_packages_cap_and_the_files_own_pin(tmp_path, publish):
    publish("lib", "1", GONE, requires=["helper"])
    publish("lib", "2", requires=["helper>=2"])
    publish("framework", "1", requires=["lib<2"])
    publish("helper", "1")
    publish("helper", "2")
    (tmp_path / "needs.txt").write_text("Framework==1\r\n\r\nhelper==1\r\n", encoding="utf-16")
    done = support.rlharness(
        *("bisect", "lib", "--good=2", "--bad=1", "--requirements=needs.txt", *PYTHON),
        *("--", "python", "-c", "import lib"),
        cwd=tmp_path,
    )
    assert done.stdout.startswith("lib 2 fixed it; it fails with lib 1."), done.stderr
    assert "helper 2 -> 1" in done.stdout
    assert 'fix = ["lib>=2"]' in done.stdout
    assert "overrides what other packages ask for; frees the stack's own pins" in done.stderr


def bisect_lib(folder, *options, code="import lib"):
    arguments = ["bisect", "lib", "--requirements=needs.txt", "--json", *PYTHON]
    done = support.rlharness(*arguments, *options, "--", "python", "-c", code, cwd=folder)
    return json.loads(done.stdout)


def test_a_release_takes_along_what_another_package_pins_beside_it(tmp_path, publish):
    publish("lib", "1", requires=["sibling==1"])
    publish("lib", "2", GONE, requires=["sibling==2"])
    publish("sibling", "1")
    publish("sibling", "2")
    publish("framework", "1")
    publish("framework", "2", requires=["lib==1", "sibling==1"])
    support.write(tmp_path / "needs.txt", "framework==2")
    answer = bisect_lib(tmp_path, "--good=1", "--bad=2")
    assert answer["moved"] == [{"package": "sibling", "good": "1", "bad": "2"}]


@pytest.mark.slow
def test_a_hang_counts_only_under_any_failure_and_as_of_holds_the_rest(tmp_path, publish):
    publish("lib", "1")
    publish("lib", "2", "import time; time.sleep(600)")
    publish("lib", "3", GONE)
    publish("bystander", "1")
    publish("bystander", "2", GONE, day="2024-01-01")
    support.write(tmp_path / "needs.txt", "lib\nbystander")
    options = ("--good=1", "--bad=3", "--timeout=5", "--as-of=2023-06-01")
    answer = bisect_lib(tmp_path, *options, code="import bystander, lib")
    assert (answer["first_bad"], answer["undecided"]) == ("3", ["2"])
    answer = bisect_lib(tmp_path, *options, "--any-failure", code="import bystander, lib")
    assert (answer["first_bad"], answer["undecided"]) == ("2", [])


def test_finds_the_day_and_then_the_package(tmp_path, publish):
    publish("lib", "1")
    publish("lib", "2", GONE, day="2023-01-03")
    publish("bystander", "1")
    publish("bystander", "2", day="2023-01-03")
    support.write(tmp_path / "needs.txt", "lib\nbystander")
    done = support.rlharness(
        *("bisect", "all", "--good=2023-01-01", "--bad=2023-01-03", "--requirements=needs.txt"),
        *(*PYTHON, "--json", "--", "python", "-c", "import lib"),
        cwd=tmp_path,
    )
    answer = json.loads(done.stdout)
    assert (answer["last_good"], answer["first_bad"]) == ("2023-01-02", "2023-01-03")
    assert answer["culprits"] == [{"package": "lib", "good": "1", "bad": "2"}]
    assert answer["history"][2]["same_as"] == "2023-01-01"
    assert answer["probes"] == 14


def test_ends_that_are_the_wrong_way_round_find_nothing(tmp_path, publish):
    publish("lib", "1", GONE)
    publish("lib", "2", "raise SystemExit(1)")
    patch = 'patches = [{ file = "lib.py", old = "Exit(1)", new = "Exit(0)", reason = "A test." }]'
    support.tiny_project(tmp_path, ["lib==2"], stack=patch)
    done = support.rlharness(
        *("bisect", "lib", "--good=1", "--bad=2", "--stack=tiny", "--json"),
        *("--", "python", "-c", "import lib"),
        cwd=tmp_path,
    )
    answer = json.loads(done.stdout)
    assert (done.returncode, answer["last_good"], answer["first_bad"]) == (1, None, None)
    assert "--good 1 fails: AttributeError" in answer["problem"]
    assert "swap them" in answer["problem"]
    assert [p["notes"] for p in answer["history"][:2]] == [[], ["leaves out the patch to lib.py"]]
