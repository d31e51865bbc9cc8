import pytest

from rlharness.model.results import Hardware, Seconds
from sample_results import FAILED, FINDING, FROZEN, KNOWN_BAD, NOT_RUN, report_of, run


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
        "Of 1 cell in both runs, 1 broke. 1 cell only in the earlier run."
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
