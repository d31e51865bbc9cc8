import shlex
from datetime import datetime

import pytest

from rlharness.reports.cells import Status, repeat_command
from sample_results import EXTERNAL, FAILED, FROZEN, KNOWN_BAD, NOT_RUN, PATCH, report_of, run


@pytest.mark.parametrize(
    ("seeds", "mark"),
    [
        ([{}], "✓ pass"),
        ([{"proof": "updates"}], "◐ updates only"),
        ([{"patches": [PATCH]}], "✓ pass †"),
        ([KNOWN_BAD], "⊘ known bad"),
        ([NOT_RUN], "○ not run"),
        ([{}, {}, {}], "✓ pass 3/3"),
        ([{}, FAILED, {}], "✗ fail 1/3"),
        ([{}, NOT_RUN], "✓ pass 1/2"),
        ([KNOWN_BAD, {"outcome": "fixed"}], "! fixed 1/2"),
        ([{}, FROZEN], "✓ pass"),
        ([FAILED, {"control": "frozen"}], "✗ fail"),
        ([FROZEN], "◇ control"),
        ([{"control": "frozen"}], "◇ control"),
    ],
)
def test_the_seeds_and_controls_of_a_cell_get_one_mark(seeds, mark):
    (cell,) = report_of(*(run(seed=n, **fields) for n, fields in enumerate(seeds))).cells
    assert cell.mark == mark


def test_no_two_statuses_look_alike():
    assert len({s.symbol for s in Status}) == len({s.label for s in Status}) == len(Status)


def test_only_a_control_that_passes_is_warned_of():
    assert report_of(run(), run(**FROZEN)).warnings == []
    ((_, warning),) = report_of(run(), run(control="frozen", seed=4)).warnings
    assert warning.startswith("seed 4: the frozen control passed")


def test_an_existing_interpreter_is_counted_apart():
    assert report_of(run(**FAILED), run(**EXTERNAL)).summary == (
        "1 cell on 1 stack: 1 fail. Outside any lock: 1 pass."
    )


def test_the_finishing_time_is_the_last_one_in_utc():
    late = run(seed=1, finished=datetime.fromisoformat("2026-12-02T18:37+05:30"))
    assert report_of(run(), late, run(seed=2, finished=None)).finished == "2026-12-02 13:07 UTC"


def test_the_command_that_repeats_a_run():
    assert repeat_command(run(seed=2)) == (
        "rlharness smoke acme_jax/qrdqn --stack 3.9-jax0.3.25 --device cpu --seed 2"
    )
    assert repeat_command(run(**EXTERNAL | FROZEN)) == (
        "rlharness smoke acme_jax/qrdqn --python PATH --device cpu --seed 0 --control frozen"
    )
    awkward = run("it's $HOME", "my smoke; echo")
    assert shlex.split(repeat_command(awkward))[2:5] == [awkward.smoke, "--stack", awkward.stack]


def test_each_device_and_framework_has_a_table_with_the_newest_stack_first():
    report = report_of(
        run("3.10-ray2.8.1", "rllib/apex"),
        run("3.10-ray2.10.0", "rllib/apex_local"),
        run(smoke="rllib/apex", **EXTERNAL),
        run(device="cuda"),
        run(smoke="my/script", agent=None),
    )
    assert [(t.target, t.title, t.headings) for t in report.tables] == [
        ("cpu", "RLlib", ["apex", "apex_local"]),
        ("cpu", "Commands", ["my/script"]),
        ("cuda", "Acme (JAX)", ["qrdqn"]),
    ]
    assert [r.stack for r in report.tables[0].rows] == [
        "3.10-ray2.10.0",
        "3.10-ray2.8.1",
        "external",
    ]


def test_a_row_shows_the_versions_that_were_seen_under_any_distributions_name():
    packages = {"tfp_nightly": "0.26", "Tensorflow-CPU": "2.11", "numpy": "2"}
    report = report_of(run(packages=packages), run(smoke="acme_jax/mogmpo", minute=5, **NOT_RUN))
    assert report.tables[0].rows[0].versions == {
        "Python": "3.9",
        "TFP": "0.26",
        "TensorFlow": "2.11",
    }
