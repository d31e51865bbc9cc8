"""`rlharness atlas`, on a user's own library of tiny wheels."""

import json

import pytest

import support
from own_atlas import write_atlas

ENTRY = '[libraries]\nlib = { against = ["core"], probe = "atlas/lib.py" }\n'


def test_a_users_library_is_measured_shown_and_extended(tmp_path):
    files, dates = tmp_path / "files", {}

    def release(name, version, month, code, *requires):
        wheel = support.wheel(files, name, version, {f"{name}.py": code}, requires)
        dates[wheel.name] = f"2023-{month:02}-01"

    def atlas(*arguments):
        done = support.rlharness("atlas", *arguments, cwd=tmp_path, env={"UV_DEFAULT_INDEX": url})
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout) if "--json" in arguments else done.stdout

    def statuses(pin):
        return [one["status"] for one in atlas("show", pin, "--json")["squares"]]

    release("core", "1", 1, "old = kept = 1")
    release("core", "2", 3, "old = kept = new = 1")
    release("core", "3", 6, "kept = new = 1")
    release("helper", "1", 1, "import core; core.old")
    release("helper", "2", 8, "import core; core.new")  # mended two months after core 3
    release("six", "1", 1, "")
    release("lib", "1", 2, "import core, six; core.old", "core")
    release("lib", "2", 4, "import core, helper; core.kept", "core>=2", "helper")
    release("lib", "3", 5, "import core", "core>=3", "six>1")
    support.write(tmp_path / "atlas/libraries.toml", ENTRY)
    support.write(tmp_path / "atlas/lib.py", "import lib")
    evidence = tmp_path / "atlas/squares/lib+core.jsonl"

    with support.index(files, dates=dates) as url:
        assert atlas("measure", "lib", "--budget=0", "--json")["squares"] == 0
        assert atlas("measure", "lib", "--shard=2/2", "--json")["tables"] == []
        (table,) = atlas("measure", "lib", "--json")["tables"]
        assert (table["finished"], table["excluded"], table["unknown"]) == (True, 3, 1)
        assert statuses("lib==1") == ["works", "works", "fails"]
        assert statuses("core==3") == ["fails", "works", "unknown"]

        lines = {(x["version"], x["against"]): x for x in map(json.loads, evidence.open())}
        assert list(lines) == sorted(lines)
        assert lines["2", "3"]["moved"] == {"helper": "2"}
        assert lines["3", "3"]["error"].startswith("cannot be installed here")
        shown = atlas("show", "lib==1")
        assert "at 3 (measured): AttributeError: module 'core' has no attribute 'old'" in shown
        assert "which it does not declare: six" in shown
        assert "excluded: lib 2 requires core>=2" in atlas("show", "lib==2")
        assert atlas("measure", "lib", "--json")["squares"] == 0

        release("core", "4", 10, "new = 1")
        (closed,) = atlas("measure", "core", "--json")["closed"]
        assert (closed["versions"], closed["fails_from"]) == (["2"], "4")
        assert "has no attribute 'kept'" in closed["error"]

        support.write(tmp_path / "atlas/lib.py", "import lib; lib.train()")
        assert set(statuses("lib==1")) == {"unknown"}
        assert not atlas("measure", "lib", "--budget=0", "--json")["tables"][0]["finished"]


@pytest.mark.parametrize(("breaks", "statuses"), [("core.VERSION == 2", "WF"), ("True", "UU")])
def test_an_error_with_no_trace_of_the_partner_is_charged_only_if_another_cures_it(
    tmp_path, breaks, statuses
):
    files, dates = tmp_path / "files", {}
    for name, version, month, code, *requires in [
        ("core", "1", 1, "VERSION = 1"),
        ("runner", "1", 1, "def run(work): work()"),
        ("lib", "1", 2, f"import core\ndef work(): assert not {breaks}", "core", "runner"),
        ("core", "2", 3, "VERSION = 2"),
    ]:
        wheel = support.wheel(files, name, version, {f"{name}.py": code}, requires)
        dates[wheel.name] = f"2023-{month:02}-01"
    support.write(tmp_path / "atlas/libraries.toml", ENTRY)
    support.write(tmp_path / "atlas/lib.py", "import lib, runner; runner.run(lib.work)")
    with support.index(files, dates=dates) as url:
        support.rlharness("atlas", "measure", "lib", cwd=tmp_path, env={"UV_DEFAULT_INDEX": url})
    squares = map(json.loads, (tmp_path / "atlas/squares/lib+core.jsonl").read_text().splitlines())
    assert "".join(square["status"][0].upper() for square in squares) == statuses


@pytest.mark.slow
def test_an_audit_can_be_the_first_command_on_a_machine(tmp_path):
    files = tmp_path / "files"
    for version in ("1", "2", "3"):
        support.wheel(files, "core", version, {"core.py": ""})
    support.wheel(files, "lib", "1", {"lib.py": "import core"}, ["core"])
    write_atlas(tmp_path, {"lib": ["W.W"]})
    with support.index(files) as url:
        fresh = {"UV_DEFAULT_INDEX": url, "RLHARNESS_CACHE": str(tmp_path / "no/cache/yet")}
        done = support.rlharness("atlas", "measure", "lib", "--audit=1", cwd=tmp_path, env=fresh)
    assert done.returncode == 0, done.stderr
    audited = json.loads((tmp_path / "atlas/squares/lib+core.jsonl").read_text().splitlines()[1])
    assert (audited["against"], audited["expected"], audited["status"]) == ("2", "works", "works")
