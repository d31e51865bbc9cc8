"""Checkpoint pairs in merged results, in the reports, and among the changes."""

import re
from datetime import UTC, datetime, timedelta

import pytest

from rlharness.model.results import OWN_CHECK, PairResult, Results
from rlharness.reports import markdown, page, terminal
from rlharness.reports.merge import merge, write_merged
from rlharness.reports.report import Report
from rlharness.system.stored import read_results
from sample_results import KNOWN_BAD, markdown_as_html, run, saved

SMOKE = "plain_jax/qrdqn"


def pair(saver, loader, outcome="same", *, minute=0, jax=None, **fields):
    if saver == loader:
        fields |= {"python": "3.12", "packages": {"jax": jax or {"old": "0.9"}.get(saver, "0.10")}}
    finished = datetime(2026, 12, 1, tzinfo=UTC) + timedelta(minutes=minute)
    return PairResult(
        smoke=SMOKE, saver=saver, loader=loader, outcome=outcome, finished=finished, **fields
    )


def report_of(pairs, against=None, cells=()):
    earlier = against and Results(cells=[], checkpoints=against)
    return Report.of(Results(cells=list(cells), checkpoints=pairs), earlier)


def test_the_table_has_savers_as_rows_and_shows_what_was_not_run():
    pairs = [pair("new", "new"), pair("old", "old"), pair("new", "old", "fails", detail="no *x*")]
    cells = [run("new", SMOKE), run("other", SMOKE), run("bad", SMOKE, **KNOWN_BAD), run("acme")]
    text = markdown.render(report_of(pairs, cells=cells))
    assert "4 checkpoint pairs: 2 same, 1 fails, 1 not run." in text
    assert (
        "| Saved in ↓, loaded in → | `old` | `new` |\n"
        "| --- | --- | --- |\n"
        "| `old` | ✓ same | ○ not run |\n"
        "| `new` | ✗ fails (1) | ✓ same |\n\n"
        "- (1) no \\*x\\*\n\n"
        "Not run, though the smoke works there: other.\n"
    ) in text


def test_one_equal_number_is_not_shown_as_equal_outputs():
    text = markdown.render(report_of([pair("new", "new", outputs=1)]))
    assert "1 checkpoint pair: 1 same number." in text
    assert "| `new` | ✓ same number |" in text


def test_a_users_text_adds_no_markup(tmp_path):
    def tags(text):
        pairs = [pair(text, "b", "fails", detail=text), pair(text, text, "differs", detail=text)]
        for one in pairs:
            one.smoke = one.platform = text
        report = report_of(pairs, cells=[run(f"{text}2", text, platform=text)])
        both = markdown_as_html(markdown.render(report)) + page.render(report, tmp_path)
        return sorted(re.findall(r"<(\w+)", both))

    assert tags('a"><img src=x> | *b* [c](d)\n# e') == tags("a b c d e f")


@pytest.mark.parametrize(
    ("before", "after", "kinds"),
    [
        ("same", "fails", ["Broke"]),
        ("same", "differs", ["Broke"]),
        ("differs", "fails", ["Broke"]),
        ("fails", "differs", ["Broke"]),
        ("fails", "same", ["Fixed"]),
        ("same", "not-run", ["No longer run"]),
        ("fails", "fails", []),
        ("not-run", "fails", ["Now run"]),
    ],
)
def test_what_counts_as_a_change(before, after, kinds):
    report = report_of([pair("old", "new", after)], [pair("old", "new", before)])
    assert [change.kind for change in report.comparison.changes] == kinds


def test_a_pair_that_stops_loading_is_listed_with_what_moved(tmp_path):
    before = [pair("old", "old"), pair("new", "new"), pair("old", "new"), pair("new", "old")]
    now = [before[0], pair("new", "new", jax="0.11"), pair("old", "new", "fails", detail="Oops")]
    report = report_of(now, before)
    name = f"{SMOKE}, saved in old and loaded in new"
    assert terminal.render(report).splitlines()[2:] == [
        "Of 3 checkpoint pairs in both runs, 1 broke, 1 had other versions. "
        "1 checkpoint pair only in the earlier run.",
        f"Broke: {name} same → fails: Oops [loader's jax 0.10 → 0.11]",
        f"Other versions: {SMOKE}, saved in new and loaded in new same in both runs "
        "[jax 0.10 → 0.11]",
        f"Removed: {SMOKE}, saved in new and loaded in old (same)",
    ]
    assert f"| {name} | same → fails: Oops |" in markdown.render(report)
    assert name in page.render(report, tmp_path)


@pytest.mark.parametrize(
    ("first", "then", "fields", "kept"),
    [
        ("same", "fails", {}, "fails"),
        ("fails", "same", {}, "same"),
        ("same", "not-run", {"fingerprint": "a"}, "same"),
        ("same", "not-run", {"fingerprint": "b"}, "not-run"),
        ("fails", "not-run", {"fingerprint": "b"}, "fails"),
        ("fails", "not-run", {"reason": OWN_CHECK}, "not-run"),
    ],
)
def test_which_run_of_a_pair_a_merge_keeps(tmp_path, first, then, fields, kept):
    earlier = saved(tmp_path / "1", checkpoints=[pair("old", "new", first, fingerprint="a")])
    later = saved(tmp_path / "2", checkpoints=[pair("old", "new", then, minute=1, **fields)])
    for order in ([earlier, later], [later, earlier]):
        assert [one.outcome for one in merge(order).results.checkpoints] == [kept]


def test_cells_and_pairs_keep_their_own_logs_through_a_merge(tmp_path):
    runs = tmp_path / ".saved"  # only a folder of this name inside the results is passed over
    saved(runs / "cell", run(log="logs/a.log"))
    saved(runs / "pair", checkpoints=[pair("old", "new", log="logs/a.log")])
    for name in ("cell", "pair"):
        (runs / name / "logs").mkdir()
        (runs / name / "logs/a.log").write_text(name)
    write_merged(merge([runs]), out := tmp_path / "out")
    results = read_results(out / "results.json")
    logs = [(out / one.log).read_text() for one in (*results.cells, *results.checkpoints)]
    assert logs == ["cell", "pair"]
