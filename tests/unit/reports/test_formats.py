"""Markdown, JUnit XML and the badges, each read back by a real parser."""

import html
import random
import re
from xml.etree import ElementTree

import pytest

from rlharness.model.results import Results, Seconds, Shard
from rlharness.reports import badges, junit, markdown, page, terminal, write_reports
from rlharness.reports.page import evidence
from sample_results import (
    EXTERNAL,
    FAILED,
    FINDING,
    FROZEN,
    KNOWN_BAD,
    NOT_RUN,
    PATCH,
    markdown_as_html,
    report_of,
    run,
    saying,
    seed_table,
)

PIECES = [
    *"<>&\"'`|\\*_[]()#~$@!:- \n\r\t\0\x07\x1b\x85\u202e\uffffé",
    *("<b>", "</script>", "<!--", "]]>", "```", "&amp;", "[a](b)", "\n# ", "\n---\n", "www.a.b"),
]


def tags(text):
    return re.findall(r"</?(\w+)", markdown_as_html(text))


@pytest.mark.parametrize("seed", range(40))
def test_a_users_text_changes_the_structure_of_no_format(seed):
    text = "a" + "".join(random.Random(seed).choices(PIECES, k=12)) + "z"

    def report(words):
        runs = saying(words)
        earlier = [run(r.stack, r.smoke, device=r.device, agent=r.agent) for r in runs]
        return report_of(*runs, against=earlier)

    def elements(xml):
        return sorted(element.tag for element in ElementTree.fromstring(xml).iter())

    odd, plain = report(text), report("az")
    assert sorted(tags(markdown.render(odd))) == sorted(tags(markdown.render(plain)))
    assert elements(junit.render(odd)) == elements(junit.render(plain))
    plain_badge = elements(badges.render(plain)["all.svg"])
    for name, badge in badges.render(odd).items():
        assert re.fullmatch(r"[a-z0-9._-]+", name)
        assert elements(badge) == plain_badge
    assert terminal.render(odd).replace("\n", "").isprintable()


def test_markdown_shows_markup_as_it_was_written():
    text = r"<img src=x> *a* _b_ `c` [d](e) a|b &amp; \n"
    shown = markdown_as_html(markdown.render(report_of(run(detail=text, **FAILED))))
    assert f"<p>Cause: crash: {text}</p>" in html.unescape(shown)


def test_markdown_has_the_answer_the_grid_the_versions_and_the_fix():
    failed = run("3.10-jax0.4.3", findings=[FINDING], traceback="Traceback:\n  oops", **FAILED)
    text = markdown.render(report_of(run(patches=[PATCH]), failed, run(**EXTERNAL)))
    for expected in (
        "| Python 3.9, jax 0.3.25 | `rlharness env 3.9-jax0.3.25 DIR` |",
        "| `3.10-jax0.4.3` | ✗ fail |\n| `3.9-jax0.3.25` | ✓ pass † |\n| `external` (not a lock) |",
        "| `3.10-jax0.4.3` | cpu | 3.10 | 0.4.3 |",
        "Fix: `tensorflow-probability>=0.17` or `jax<0.4`.",
        "```text\nTraceback:\n  oops\n```",
    ):
        assert expected in text


def test_markdown_of_2000_failures_fits_a_job_summary():
    failure = FAILED | {"traceback": "frame\n" * 2000, "detail": "x" * 5000}
    runs = [run(f"3.12-jax0.{n // 10}", f"smoke{n % 10}", **failure) for n in range(2000)]
    text = markdown.render(report_of(*runs))
    assert len(text.encode()) < 2**20
    assert "And 1,950 more" in text


def test_junit_fails_only_what_was_not_expected():
    kinds = [{}, FAILED, {"outcome": "fixed"}, KNOWN_BAD, NOT_RUN, FROZEN, {"control": "frozen"}]
    runs = [run(seed=seed, **fields) for seed, fields in enumerate(kinds)]
    root = ElementTree.fromstring(junit.render(report_of(*runs, shard=Shard(index=1, count=2))))
    assert [(case[0].tag, case[0].get("type")) for case in root.iter("testcase")] == [
        ("system-out", None),
        ("failure", "crash"),
        ("failure", "fixed"),
        ("skipped", "known-bad"),
        ("skipped", "not-run"),
        ("skipped", "control"),
        ("failure", "control"),
        ("error", "missing-shard"),
    ]
    assert [root.get(n) for n in ("tests", "failures", "errors")] == ["8", "3", "1"]
    assert [suite.get("skipped") for suite in root] == ["3", "0"]


def test_junit_has_only_what_its_schema_allows():
    """As in junit-10.xsd of Jenkins's xUnit plugin: what each tag needs, may have and may hold."""
    totals, ending = {"name", "tests", "failures", "errors"}, (set(), {"type", "message"}, set())
    schema = {
        "testsuites": (set(), totals | {"time"}, {"testsuite"}),
        "testsuite": (totals, {"time", "skipped"}, {"testcase"}),
        "testcase": (
            {"name"},
            {"time", "classname"},
            {"skipped", "error", "failure", "system-out"},
        ),
        "system-out": (set(), set(), set()),
        **dict.fromkeys(["skipped", "error", "failure"], ending),
    }
    kinds = [{"seconds": Seconds(total=4321.98765)}, FAILED, NOT_RUN | {"reason": "interrupted"}]
    runs = [run(seed=seed, **fields) for seed, fields in enumerate([*kinds, KNOWN_BAD])]
    report = report_of(*runs, shard=Shard(index=1, count=2), seed_tables=[seed_table()])
    elements = list(ElementTree.fromstring(junit.render(report)).iter())
    assert {element.tag for element in elements} == set(schema)
    for element in elements:
        needed, optional, children = schema[element.tag]
        assert needed <= set(element.attrib) <= needed | optional
        assert {child.tag for child in element} <= children
        assert re.fullmatch(r"\d+(\.\d{3})?", element.get("time", "0"))


def test_junit_spells_out_control_characters():
    report = report_of(run(traceback="\x1b[31mred\x1b[0m \0 <b>", **FAILED))
    assert r"red \x00 <b>" in ElementTree.fromstring(junit.render(report)).findtext(".//failure")


@pytest.mark.parametrize(
    ("runs", "message", "colour"),
    [
        ([run(), run(**FROZEN)], "1 pass", badges.GREEN),
        ([run(proof="updates", patches=[PATCH])], "1 updates only †patched", badges.GREEN),
        ([run(), run("b", **FAILED)], "1 pass, 1 fail", badges.RED),
        ([run(), run(seed=1, **NOT_RUN)], "1 pass", badges.AMBER),
        ([run(**KNOWN_BAD)], "1 known bad", badges.GREY),
        ([run(**NOT_RUN)], "1 not run", badges.GREY),
        ([run(**EXTERNAL), run(control="frozen")], "no lock was run", badges.GREY),
    ],
)
def test_the_badge_of_a_run(runs, message, colour):
    badge = badges.render(report_of(*runs))["all.svg"]
    assert ElementTree.fromstring(badge).findtext("{*}title") == f"rlharness: {message}"
    assert colour in badge


def test_badges_of_an_earlier_run_go_and_other_files_stay(tmp_path):
    write_reports(Results(cells=[run("old", "rllib/apex")]), tmp_path)
    (tmp_path / "badges/mine.svg").touch()
    write_reports(Results(cells=[run()]), tmp_path)
    names = {path.name for path in (tmp_path / "badges").iterdir()}
    assert names == {"all.svg", "agent-qrdqn.svg", "stack-3.9-jax0.3.25.svg", "mine.svg"}


def test_an_empty_shard_still_gets_its_reports(tmp_path):
    write_reports(Results(shard=Shard(index=2, count=2), cells=[]), tmp_path)
    assert "shard 1/2 is missing" in (tmp_path / "index.html").read_text("utf-8")
    assert "No cells." in (tmp_path / "report.md").read_text("utf-8")


def test_the_answer_and_the_grid_need_no_script(tmp_path):
    text = page.render(report_of(run(), run("3.10-jax0.4.3", **KNOWN_BAD)), tmp_path)
    plain = text.partition("<noscript>")[2].partition("</noscript>")[0]
    assert "rlharness env 3.9-jax0.3.25 DIR" in plain
    assert "<th>3.10-jax0.4.3</th><td>⊘ known bad</td>" in plain


def test_a_page_that_has_no_room_for_every_log_keeps_those_of_failures(tmp_path, monkeypatch):
    monkeypatch.setattr(evidence, "LOG_BUDGET", 5)
    for name in ("a", "b"):
        (tmp_path / name).write_text(f"the log of {name}")
    text = page.render(report_of(run("a", log="a"), run("b", log="b", **FAILED)), tmp_path)
    assert ("the log of a" in text, "the log of b" in text, '"./a"' in text) == (False, True, True)
