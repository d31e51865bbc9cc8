import copy
import random

import msgspec
import pytest
from msgspec.structs import replace

from rlharness.model.results import Hardware, MetricBounds, Results, Seconds
from rlharness.reports import document, markdown, page, terminal
from rlharness.reports.report import Report
from rlharness.system.stored import read_results
from sample_results import (
    EXTERNAL,
    FAILED,
    FINDING,
    FROZEN,
    KNOWN_BAD,
    NOT_RUN,
    PATCH,
    report_of,
    run,
    seed_table,
)
from support import ROOT

LINES = replace(PATCH, old="a", new="b")


def changes(before, after):
    return report_of(*after, against=before).comparison.changes


def taking(train, build=0, **fields):
    return run(seconds=Seconds(build=build, train=train, total=build + train), **fields)


def bounded(**bounds):
    return run(proof="metric", metric=MetricBounds(**bounds))


@pytest.mark.parametrize(
    ("before", "after", "kinds"),
    [
        ([run()], [run(**FAILED)], ["Broke"]),
        ([run()], [run(**KNOWN_BAD)], ["Broke"]),
        ([run(**KNOWN_BAD)], [run(**FAILED)], ["Broke"]),
        ([run(**FAILED)], [run(**KNOWN_BAD)], ["Other expectation"]),
        ([run()], [run(outcome="fixed")], ["Other expectation"]),
        ([run(**FAILED)], [run(**FAILED | {"reason": "hang"})], ["Other failure"]),
        ([run(**FAILED)], [run(detail="KeyError", **FAILED)], ["Other failure"]),
        ([run(**KNOWN_BAD)], [run(**KNOWN_BAD | {"rule": "other"})], ["Other failure"]),
        ([run(**FAILED)], [run()], ["Fixed"]),
        ([run(**KNOWN_BAD)], [run(outcome="fixed")], ["Fixed"]),
        ([run()], [run(**NOT_RUN)], ["No longer run"]),
        ([run(**NOT_RUN)], [run()], ["Now run"]),
        ([run()], [run(), run(**FROZEN)], ["Other controls"]),
        ([run(**FROZEN)], [run(control="frozen")], ["A control passes"]),
        ([run(**FROZEN)], [run(**FROZEN | {"reason": "crash"})], ["Other controls"]),
        ([run()], [run(), run(seed=1, **FAILED)], ["Broke", "Other seeds"]),
        ([run(**FAILED), run(seed=1)], [run(**FAILED), run(seed=1, **FAILED)], ["Broke"]),
        ([run()], [run(lock_sha256="cd")], ["Other settings"]),
        ([run(commit="a")], [run(commit="b", minute=9)], []),
        ([bounded(at_most=5)], [bounded(at_most=9)], ["Weaker proof"]),
        (
            [bounded(expected=5, tolerance=2)],
            [bounded(expected=5, tolerance=1)],
            ["Stronger proof"],
        ),
        ([taking(30)], [taking(20)], ["Faster"]),
        ([run(), run(seed=1, **FAILED)], [run()], ["Other seeds"]),
        ([run()], [run(seed=1, **FAILED)], ["Broke", "Other seeds", "Other seeds"]),
        ([taking(20)], [taking(30)], ["Slower"]),
        ([taking(100)], [taking(120)], []),
        ([taking(2)], [taking(6)], []),
        ([taking(20)], [taking(20, build=90)], []),
        ([taking(20, **FAILED)], [taking(90, **FAILED)], []),
        ([taking(20)], [taking(20), taking(21, seed=1), taking(90, seed=2)], ["Other seeds"]),
        ([run()], [run(packages={"jax": "0.4"})], ["Other versions"]),
        ([run(packages={"A_b": "1"})], [run(packages={"a-b": "1"})], []),
        ([run()], [run(proof="updates")], ["Weaker proof"]),
        ([run(proof="updates")], [run()], ["Stronger proof"]),
        ([run(threshold=9)], [run(threshold=5)], ["Weaker proof"]),
        ([run(device_check="parameters")], [run(device_check="none")], ["Weaker proof"]),
        ([run()], [run(patches=[PATCH], **FAILED)], ["Broke", "Other patches"]),
        ([run(patches=[PATCH])], [run()], ["Other patches"]),
        ([run(patches=[PATCH])], [run(patches=[LINES])], []),
        ([run(patches=[LINES])], [run(patches=[replace(LINES, new="c")])], ["Other patches"]),
    ],
)
def test_what_counts_as_a_change(before, after, kinds):
    assert [change.kind for change in changes(before, after)] == kinds


def test_the_canary_lists_what_moved_with_the_suspects_first():
    locked = {"absl-py": "1", "jax": "0.4", "numpy": "2", "six": "1", "tensorflow_probability": "1"}
    fresh = {"absl-py": "2", "jax": "0.5", "numpy": "2", "zipp": "3", "tensorflow-probability": "2"}
    canary = run(packages=fresh, lock_sha256="cd" * 32, findings=[FINDING], **FAILED)
    report = report_of(canary, against=[run(packages=locked), run("3.10-ray2.8.1")])
    assert report.comparison.changes[0].packages == [
        "tensorflow-probability 1 → 2",
        "jax 0.4 → 0.5",
        "absl-py 1 → 2",
        "six 1 removed",
        "zipp 3 added",
    ]
    assert report.comparison.summary == (
        "1 recommendation changed. Of 1 cell in both runs, 1 broke. 1 cell only in the earlier run."
    )


def test_a_failed_build_is_not_said_to_have_removed_every_package():
    (change,) = changes([run()], [run(packages={}, **FAILED)])
    assert change.packages == ["packages not recorded"]


def test_a_slowdown_on_another_machine_says_so():
    (change,) = changes([taking(20)], [taking(40, hardware=Hardware(cpu="other"))])
    assert change.what == "20.0 s → 40.0 s (2.0×), on other hardware"
    assert change.packages == ["no package changed"]


def test_runs_with_nothing_in_common_do_not_read_as_all_well():
    comparison = report_of(run(), against=[run(device="cuda")]).comparison
    assert comparison.summary == "The two runs have no cell in common."


def test_every_format_names_what_a_green_run_changed_and_when(tmp_path):
    def cells(**fields):
        return [run(smoke=f"plain_jax/{agent}", **fields) for agent in ("d4pg", "qrdqn")]

    before = [*cells(), run("3.12-jax0.9", "plain_jax/qrdqn"), run(), run(smoke="acme_jax/mogmpo")]
    now = [
        *cells(packages={"jax": "0.4"}, minute=24 * 60),
        run(proof="updates"),
        run(smoke="acme_jax/mogmpo", patches=[PATCH]),
    ]
    report = report_of(*now, against=before)
    for text in terminal.render(report), markdown.render(report), page.render(report, tmp_path):
        for words in (
            "This run, of 2026-12-02 00:00 UTC, is compared with that of 2026-12-01 00:00 UTC.",
            "1 recommendation changed. Of 4 cells in both runs, 1 proved less, 1 had other patches",
            "QR-DQN on Plain JAX (cpu)",
            "3.12-jax0.9 → 3.9-jax0.3.25",
            "plain_jax/d4pg, plain_jax/qrdqn on 3.9-jax0.3.25 (cpu)",
            "jax 0.3.25 → 0.4",
            "learned → updates",
            "patch of jax/version.py added",
            "plain_jax/qrdqn (pass)",
        ):
            assert words in text.replace("\\:", ":")


def test_an_interpreter_is_matched_with_itself_before_an_upgrade():
    def on(jax):
        return run(**EXTERNAL, packages={"jax": jax})

    (change,) = changes([on("1"), on("2")], [on("1"), on("3")])
    assert (change.kind, change.packages) == ("Other versions", ["jax 2 → 3"])


def test_every_change_is_listed_however_many(tmp_path):
    before = [run(f"3.12-jax0.{n}") for n in range(120)]
    report = report_of(*(replace(one, proof="updates") for one in before), against=before)
    for text in terminal.render(report), markdown.render(report):
        assert text.count("learned → updates") == 120


def with_table(table, cells=()):
    return Results(cells=list(cells), seed_tables=[table])


@pytest.mark.parametrize(
    ("before", "after", "kinds"),
    [
        (seed_table(), seed_table(day=2), []),
        (seed_table(7), seed_table(8), ["Lower pass rate", "Other controls"]),
        (seed_table(8), seed_table(7), ["Higher pass rate", "Other controls"]),
        (seed_table(5), seed_table(6), ["Other seeds", "Other controls"]),
        (seed_table(), seed_table(passing_controls=1), ["A control passes"]),
        (seed_table(threshold=9), seed_table(threshold=5), ["Weaker proof"]),
        (seed_table(fingerprint="a"), seed_table(fingerprint="b"), ["Other settings"]),
    ],
)
def test_what_counts_as_a_change_of_a_seed_table(before, after, kinds):
    found = Report.of(with_table(after), with_table(before)).comparison.changes
    assert [change.kind for change in found] == kinds


@pytest.fixture(scope="module")
def committed():
    return read_results(ROOT / "reports/results.json")


def test_a_fall_that_breaks_nothing_shows_in_every_format(committed, tmp_path):
    smokes = "acme_jax/mogmpo_halfcheetah_long", "rllib/apex", "plain_jax/qrdqn"
    before = Results(
        cells=[x for x in committed.cells if x.smoke in smokes[:2]],
        seed_tables=[x for x in committed.seed_tables if x.smoke in smokes and x.device == "cpu"],
    )
    now = copy.deepcopy(before)
    for one in now.cells:
        if one.outcome == "pass" or one.control:
            one.return_after = 1010.0 if one.tier == "long" else 105.0
    for one in next(x for x in now.seed_tables if x.smoke == smokes[2]).seeds[:40]:
        one.outcome = "fail"
    report = Report.of(now, before)
    texts = [terminal.render(report), markdown.render(report), page.render(report, tmp_path)]
    for text in (*texts, msgspec.json.encode(document.as_data(report, [])).decode()):
        assert "none changed" not in text
        for words in (
            "→ 1010; it does not repeat exactly, and no seed table",
            "→ 105, beyond the spread of 30 seeds (107.9 to 200)",
            "→ 105, beyond the spread of 30 seeds on 3.10-ray2.8.1",
            "100 of 100 → 60 of 100 passed; the 95% intervals do not overlap",
            "frozen control, seed 0: did not learn → passed",
        ):
            assert words in text


@pytest.mark.parametrize("seed", range(60))
def test_no_recorded_number_moves_unnoticed(committed, seed):
    rng = random.Random(seed)
    trained = [x for x in committed.cells if x.curve and x.outcome not in ("known-bad", "not-run")]
    old = rng.choice(trained)
    new, step = copy.deepcopy(old), rng.choice([1e-9, 1e-3, 50])
    assert changes([old], [new]) == []
    match rng.choice(["curve", "steps", "loss", "updates", "end", "weights", "length"]):
        case "curve" | "steps" as what:
            at, value = new.curve[place := rng.randrange(len(new.curve))]
            new.curve[place] = (at, value + step) if what == "curve" else (at + 1, value)
        case "loss":
            new.first_losses[-1] += step
        case "updates":
            new.updates += 1
        case "end":
            new.return_after -= step
        case "weights":
            new.last_parameters = "other"
        case "length":
            new.curve.pop()
    assert changes([old], [new])


def test_a_recommendation_that_is_lost_on_one_device_is_named():
    before = [run(), run(device="cuda")]
    (change,) = report_of(run(), against=before).comparison.by_kind["Recommendation"]
    assert change.name == "QR-DQN on Acme (JAX) (cuda)"
    assert change.what == "3.9-jax0.3.25 → none (not run)"


def test_a_run_of_the_short_tier_has_not_removed_the_long_trainings():
    first, second = (run(smoke=f"acme_tf/d4pg_{name}", tier="long") for name in "ab")
    comparison = report_of(run(), against=[run(), first]).comparison
    assert comparison.others == []
    assert comparison.summary.endswith("1 long training only in the earlier run.")
    (removed,) = report_of(run(), first, against=[run(), first, second]).comparison.others
    assert (removed.kind, removed.what) == ("Removed", "acme_tf/d4pg_b (pass)")
