import json
import re

import pytest
from click.testing import CliRunner
from msgspec.structs import replace

from rlharness.cli import main
from rlharness.commands.atlas import page as atlas_page
from rlharness.model.results import CellResult, Hardware, Results, Shard
from rlharness.reports import badges, site
from rlharness.system.output import KEPT
from rlharness.system.stored import read_results
from sample_results import FAILED, FINDING, FROZEN, KNOWN_BAD, NOT_RUN, run, saved, seed_table
from support import ROOT


@pytest.fixture(scope="module")
def render_atlas_once():
    """The shipped atlas's page takes most of a report's time, and only its links differ."""
    pages, render = {}, atlas_page.render

    def render_once(atlas, folder):
        if (links := repr(site.links(atlas_page.FILE, folder))) not in pages:
            pages[links] = render(atlas, folder)
        return pages[links]

    return render_once


@pytest.fixture
def report(tmp_path, monkeypatch, render_atlas_once):
    monkeypatch.setattr(atlas_page, "render", render_atlas_once)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "matrix.toml").touch()  # so that the bundled matrix's cells are not planned
    runner = CliRunner(catch_exceptions=False)
    return lambda *arguments: runner.invoke(main, ["report", *map(str, arguments)])


@pytest.mark.parametrize(
    ("fields", "shard", "code"),
    [
        ({}, None, 0),
        (KNOWN_BAD, None, 0),
        (FAILED, None, 1),
        (FROZEN, None, 0),
        (FROZEN | {"reason": "crash"}, None, 1),
        (FROZEN | {"return_after": 9.0, "threshold": 5.0}, None, 1),
        ({"control": "frozen"}, None, 1),
        (NOT_RUN | {"control": "frozen"}, None, 3),
        ({"outcome": "fixed"}, None, 1),
        (NOT_RUN, None, 3),
        ({}, Shard(index=1, count=1), 0),
        ({}, Shard(index=1, count=2), 3),
        (FAILED, Shard(index=1, count=2), 1),
    ],
)
def test_exit_codes(report, tmp_path, fields, shard, code):
    done = report(saved(tmp_path / "run", run(**fields), shard=shard))
    assert done.exit_code == code
    assert any(sign in done.stdout for sign in ("✗ fail", "! fixed", "Warning")) == (code == 1)
    assert (tmp_path / "reports/local/index.html").is_file()
    assert ("<failure" in written(tmp_path, "junit.xml")[0]) == (code == 1)


@pytest.mark.parametrize(("seeds", "passing_controls", "code"), [(5, 0, 0), (9, 0, 1), (5, 1, 1)])
def test_a_seed_table_counts_in_the_exit_code(report, tmp_path, seeds, passing_controls, code):
    folder = saved(tmp_path / "run", run(), seed_tables=[seed_table(seeds, passing_controls)])
    assert report(folder).exit_code == code
    cases, badge = written(tmp_path, "junit.xml", "badges/all.svg")
    assert ("<failure" in cases, badges.GREEN in badge) == (code == 1, code == 0)


def test_a_failure_that_a_later_run_replaces_is_named(report, tmp_path):
    folders = saved(tmp_path / "a", run(**FAILED)), saved(tmp_path / "b", run(minute=1))
    assert "(cpu), seed 0: fail, replaced by a later pass" in report(*folders).stdout


def test_a_missing_shard_shows_in_every_format(report, tmp_path):
    for index in (1, 3):
        saved(tmp_path / f"shards/{index}", run(seed=index), shard=Shard(index=index, count=3))
    assert "shard 2/3 is missing" in report("shards", "--out", "out").stdout
    for name in ("index.html", "report.md", "junit.xml"):
        assert "shard 2/3 is missing" in (tmp_path / "out" / name).read_text("utf-8")
    for badge in ("all.svg", "agent-qrdqn.svg"):
        assert "shards missing" in (tmp_path / "out/badges" / badge).read_text("utf-8")
    assert report("out", "--out", "again").exit_code == 3


def test_against_shows_in_every_format_even_if_it_is_about_to_be_replaced(report, tmp_path):
    out = saved(tmp_path / "out", run())
    now = saved(tmp_path / "now", run(packages={"jax": "0.4.3"}, **FAILED))
    printed = report(now / "results.json", "--against", out, "--out", out).stdout
    files = [(out / name).read_text("utf-8") for name in ("index.html", "report.md", "junit.xml")]
    for text in (printed, *files):
        assert "Broke" in text
        assert "jax 0.3.25 → 0.4.3" in text


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_results_saved_by_another_tool_give_the_same_report(report, tmp_path, encoding):
    folder = saved(tmp_path / "run", run(detail="naïve", **FAILED))
    document = json.loads((folder / "results.json").read_bytes()) | {"unknown": 1}
    text = json.dumps(document, indent=2, ensure_ascii=False)
    (tmp_path / "copy.json").write_text(text, encoding, newline="\r\n")
    assert report("copy.json").stdout == report(folder).stdout


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "there is no results.json in run"),
        ('{"format": 1, "cells": [', "is cut short"),
        ('{"format": 2, "cells": []}', "upgrade rlharness"),
        ('{"format": 1, "cells": [{"stack": 3}]}', "is not a results file"),
        ('{"format": 1, "cells": []}', "there are no cells"),
        ('{"format": 1, "cells": [], "shard": {"index": 0, "count": 2}}', "shard 0/2"),
        ('{"format": 1, "cells": [], "shard": {"index": 1, "count": 999999999}}', "at most 10,000"),
    ],
)
def test_bad_results_are_named_and_nothing_is_written(report, tmp_path, content, message):
    (tmp_path / "run").mkdir()
    if content:
        (tmp_path / "run/results.json").write_text(content)
    for arguments in (["run"], [saved(tmp_path / "good", run()), "--against", "run"]):
        done = report(*arguments)
        assert (done.exit_code, message in done.stderr) == (2, True), done.stderr
    assert not (tmp_path / "reports").exists()


def test_json_holds_the_conclusions_and_nothing_else(report, tmp_path):
    before = saved(tmp_path / "before", run())
    now = saved(tmp_path / "now", run(packages={"jax": "0.4"}, **KNOWN_BAD))
    answer = json.loads(report(now, "--against", before, "--json").stdout)
    broke = answer["against"]["changes"][0]
    assert (broke["kind"], broke["cells"][0]["smoke"]) == ("Broke", "acme_jax/qrdqn")
    assert broke["packages"] == [{"name": "jax", "a": "0.3.25", "b": "0.4"}]
    (none,) = answer["recommendations"]
    assert (none["stack"], none["known_bad"][0]["rule"]) == (None, FINDING.rule)
    assert f"({FINDING.rule})](#known-bad)" in written(tmp_path, "report.md")[0]


def test_results_in_the_output_folder_that_the_report_lacks_are_kept(report, tmp_path):
    report(saved(tmp_path / "seeds", seed_tables=[seed_table()]), "--out", "out")
    for _ in range(2):
        report(saved(tmp_path / "run", run()), "--out", "out")
    (kept,) = (tmp_path / "out" / KEPT).iterdir()
    assert read_results(kept).seed_tables == [seed_table()]
    assert json.loads(report("out", "--json").stdout)["pass_rates"] == []


def test_a_users_own_results_file_is_neither_read_nor_replaced(report, tmp_path):
    saved(tmp_path / "all/run", run())
    (theirs := tmp_path / "all/results.json").write_text('{"accuracy": 0.9}')
    assert "results.json, which is not from rlharness" in report("all").stdout
    assert report("all", "--out", "all").exit_code == 2
    assert theirs.read_text() == '{"accuracy": 0.9}'


def test_bad_paths(report, tmp_path):
    assert "cannot read nowhere.json" in report("nowhere.json").stderr
    done = report(saved(tmp_path / "run", run()), "--out", "run/results.json")
    assert (done.exit_code, "must be a folder" in done.stderr) == (2, True)


def test_the_manual_has_every_field_of_the_format():
    named = set(re.findall(r"`(\w+)`", (ROOT / "docs/reference/results.md").read_text("utf-8")))
    assert {*Results.__struct_fields__, *CellResult.__struct_fields__} - named == set()


def written(folder, *names):
    return [(folder / "reports/local" / name).read_text("utf-8") for name in names]


@pytest.mark.parametrize(
    ("system", "platform"), [("Linux aarch64", "linux-aarch64"), ("Darwin arm64", "macos-arm64")]
)
def test_a_pass_on_one_platform_hides_no_failure_on_another(report, tmp_path, system, platform):
    failed = saved(tmp_path / "a", run(hardware=Hardware(system=system), **FAILED))
    passed = saved(tmp_path / "b", run(hardware=Hardware(system="Linux x86_64"), minute=1))
    done = report(failed, passed)
    assert done.exit_code == 1
    cells = read_results(tmp_path / "reports/local/results.json").cells
    assert {c.platform: c.outcome for c in cells} == {platform: "fail", "linux-x86_64": "pass"}
    for text in written(tmp_path, "index.html", "report.md", "junit.xml"):
        assert f"{platform} cpu" in text
        assert "linux-x86_64 cpu" in text
    assert "no cell in common" in report(failed, "--against", passed).stdout


def test_one_platforms_shard_does_not_stand_in_for_anothers(report, tmp_path):
    for index, system in enumerate(["Linux x86_64", "Linux aarch64"], start=1):
        shard = Shard(index=index, count=2)
        saved(tmp_path / "run" / system, run(hardware=Hardware(system=system)), shard=shard)
    assert report("run").exit_code == 3


@pytest.mark.parametrize(
    ("earlier", "later", "code"),
    [
        (FAILED, NOT_RUN, 1),
        (FAILED, NOT_RUN | {"lock_sha256": "cd"}, 1),
        ({}, NOT_RUN, 0),
        ({}, NOT_RUN | {"lock_sha256": "cd"}, 3),
        ({"fingerprint": "a"}, NOT_RUN | {"fingerprint": "b"}, 3),
        (NOT_RUN, {}, 0),
        (FAILED, {"hardware": Hardware(system="Linux x86_64")}, 0),
    ],
)
def test_not_run_hides_no_verdict_that_still_holds(report, tmp_path, earlier, later, code):
    folders = saved(tmp_path / "a", run(**earlier)), saved(tmp_path / "b", run(minute=1, **later))
    assert report(*folders).exit_code == code


@pytest.mark.parametrize("check", ["none", "processes", "parameters", None])
def test_every_format_says_if_gpu_use_was_not_confirmed(report, tmp_path, check):
    done = report(saved(tmp_path / "run", run(device="cuda", device_check=check)))
    assert done.exit_code == 0
    for text in done.stdout, *written(tmp_path, "report.md", "junit.xml", "badges/all.svg"):
        assert ("GPU use not confirmed" in text) == (check == "none")


@pytest.mark.parametrize("explains", [True, False])
def test_a_finding_that_does_not_explain_the_failure_is_marked(report, tmp_path, explains):
    report(saved(tmp_path / "run", run(findings=[replace(FINDING, explains=explains)], **FAILED)))
    for text in written(tmp_path, "report.md", "junit.xml"):
        assert ("does not explain this failure" in text) != explains
