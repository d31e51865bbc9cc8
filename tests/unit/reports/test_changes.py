import pytest
from msgspec.structs import replace

from rlharness.model.results import Hardware, Seconds
from rlharness.reports import markdown, page, terminal
from sample_results import FAILED, FINDING, FROZEN, KNOWN_BAD, NOT_RUN, PATCH, report_of, run

LINES = replace(PATCH, old="a", new="b")


def changes(before, after):
    return report_of(*after, against=before).comparison.changes


def taking(train, build=0, **fields):
    return run(seconds=Seconds(build=build, train=train, total=build + train), **fields)


@pytest.mark.parametrize(
    ("before", "after", "kinds"),
    [
        ([run()], [run(**FAILED)], ["Broke"]),
        ([run()], [run(**KNOWN_BAD)], ["Broke"]),
        ([run(**KNOWN_BAD)], [run(**FAILED)], ["Broke"]),
        ([run(**FAILED)], [run(**KNOWN_BAD)], []),
        ([run(**FAILED)], [run()], ["Fixed"]),
        ([run(**KNOWN_BAD)], [run(outcome="fixed")], ["Fixed"]),
        ([run()], [run(**NOT_RUN)], ["No longer run"]),
        ([run(**NOT_RUN)], [run()], []),
        ([run()], [run(), run(**FROZEN)], []),
        ([run(), run(seed=1, **FAILED)], [run()], []),
        ([run()], [run(seed=1, **FAILED)], ["Broke"]),
        ([taking(20)], [taking(30)], ["Slower"]),
        ([taking(100)], [taking(120)], []),
        ([taking(2)], [taking(6)], []),
        ([taking(20)], [taking(20, build=90)], []),
        ([taking(20, **FAILED)], [taking(90, **FAILED)], []),
        ([taking(20)], [taking(20), taking(21, seed=1), taking(90, seed=2)], []),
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


def test_a_recommendation_that_is_lost_on_one_device_is_named():
    before = [run(), run(device="cuda")]
    (change,) = report_of(run(), against=before).comparison.by_kind["Recommendation"]
    assert change.name == "QR-DQN on Acme (JAX) (cuda)"
    assert change.what == "3.9-jax0.3.25 → none (not run)"


def test_a_run_of_the_short_tier_has_not_removed_the_long_trainings():
    first, second = (run(smoke=f"acme_tf/d4pg_{name}", tier="long") for name in "ab")
    assert report_of(run(), against=[run(), first]).comparison.others == []
    (removed,) = report_of(run(), first, against=[run(), first, second]).comparison.others
    assert (removed.kind, removed.what) == ("Removed", "acme_tf/d4pg_b (pass)")
