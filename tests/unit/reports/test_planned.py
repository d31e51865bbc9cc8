"""Cells that the matrix plans and the results do not hold."""

import pytest
from click.testing import CliRunner

from rlharness.cli import main
from rlharness.knowledge.rulebook import load_matrix
from rlharness.model.results import Hardware, Results
from rlharness.reports import markdown, terminal
from rlharness.reports.planned import planned_runs
from rlharness.reports.report import Report
from sample_results import EXTERNAL, NOT_RUN, planned_matrix, run, saved, seed_table

RAN = [run("new", "plain_jax/qrdqn"), run("old", "plain_jax/qrdqn")]


def report_with_plan(folder, runs, **fields):
    results = Results(cells=runs, **fields)
    return Report.of(results, planned=planned_runs(load_matrix(planned_matrix(folder)), results))


def coverage(report):
    return {one.place: (one.extent, one.untried_locks) for one in report.coverage}


def test_every_target_of_every_lock_is_counted(tmp_path):
    report = report_with_plan(tmp_path, RAN)
    assert coverage(report) == {
        "cpu": ("2 of 3 cells run", []),
        "cuda": ("2 cells, none run", ["new"]),
        "macos-arm64 cpu": ("1 cell, none run", ["old"]),
    }
    assert report.summary == "2 cells on 2 stacks: 2 pass."
    assert [(one.title, one.best and one.best.target) for one in report.answers] == [
        ("QR-DQN", "cpu"),
        ("D4PG", None),
    ]


def test_a_lock_is_tried_by_any_verdict_and_not_by_a_machine_with_no_gpu(tmp_path):
    no_gpu = run("new", "plain_jax/qrdqn", device="cuda", **NOT_RUN)
    assert coverage(report_with_plan(tmp_path, [*RAN, no_gpu]))["cuda"][1] == ["new"]
    for seeds, untried in ((0, ["new"]), (1, [])):
        table = seed_table(seeds, stack="new", smoke="plain_jax/qrdqn", device="cuda")
        assert coverage(report_with_plan(tmp_path, RAN, seed_tables=[table]))["cuda"][1] == untried
    on_gpu = run("new", "plain_jax/qrdqn", device="cuda")
    assert coverage(report_with_plan(tmp_path, [*RAN, on_gpu]))["cuda"] == ("1 of 2 cells run", [])


def test_a_run_under_python_tries_no_lock_and_shows_its_card(tmp_path):
    fields = {"device": "cuda", "hardware": Hardware(gpu="H100"), "python": "3.12", **EXTERNAL}
    report = report_with_plan(tmp_path, [*RAN, run(smoke="plain_jax/qrdqn", **fields)])
    extent = "2 cells, none run; 1 cell run outside any lock, on H100"
    assert coverage(report)["cuda"] == (extent, ["new"])
    text = markdown.render(report)
    assert "| plain_jax/qrdqn on external (cuda) | ✓ pass | H100 | Python 3.12, jax 9 |" in text
    assert "--device cuda" not in text


def test_results_of_another_lock_than_the_matrixs_are_named(tmp_path):
    lock = report_with_plan(tmp_path, RAN).absent[0].deciding
    assert (lock.stack, lock.device) == ("new", "cpu")
    report = report_with_plan(
        tmp_path, [run("new", RAN[0].smoke, lock_sha256=lock.lock_sha256), RAN[1]]
    )
    for text in terminal.render(report), markdown.render(report):
        assert "Run on another lock than the one that the matrix has now: old (cpu)." in text


@pytest.mark.parametrize(("strangers", "is_used"), [(1, True), (2, False)])
def test_another_matrixs_results_get_no_plan_and_still_speak_of_cuda(tmp_path, strangers, is_used):
    report = report_with_plan(tmp_path, RAN + [run(f"other{n}") for n in range(strangers)])
    assert bool(report.absent) == is_used
    assert coverage(report)["cuda"][0] == ("2 cells, none run" if is_used else "nothing was run")


@pytest.fixture
def command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    planned_matrix(tmp_path)
    saved(tmp_path / "run", *RAN)
    runner = CliRunner(catch_exceptions=False)
    return lambda *flags: runner.invoke(main, ["report", "run", "--out", "out", *flags])


def test_the_plan_shows_in_the_reports_and_changes_no_verdict(command, tmp_path):
    done = command()
    assert done.exit_code == 0
    assert "not run: 1 cell for CPU on Linux x86_64, 2 cells for CUDA on" in done.stdout
    text = (tmp_path / "out/report.md").read_text("utf-8")
    assert "| CUDA on Linux x86_64 | 2 cells, none run | new |" in text
    assert "| cuda | `new` | plain_jax/qrdqn, plain_jax/d4pg |" in text
    for name in ("results.json", "junit.xml", "badges/all.svg"):
        assert "d4pg" not in (tmp_path / "out" / name).read_text("utf-8")


def test_a_damaged_lock_or_matrix_stops_a_report_only_if_it_was_named(command, tmp_path):
    (tmp_path / "lockfiles/new.cuda.toml").write_text("[")
    assert "2 cells for CUDA" in command().stdout
    (tmp_path / "matrix.toml").write_text("[")
    done = command()
    assert (done.exit_code, "never run are not shown: matrix.toml" in done.stderr) == (0, True)
    done = command("--matrix", "matrix.toml")
    assert (done.exit_code, "not valid TOML" in done.stderr) == (2, True)
