"""`{seed}` and `{out}`, and runs that write their logs in one project."""

import json
import sys
from pathlib import Path

import pytest

from rlharness.execution.job import Job
from rlharness.execution.local import LocalExecutor
from rlharness.execution.run import complete_result, run_job
from rlharness.execution.workspace import _can_overlay
from rlharness.matrix.entries import read_smoke
from rlharness.model.errors import BadInput
from rlharness.model.interpreter import Interpreter
from rlharness.model.results import CellResult
from rlharness.model.stacks import filled
from rlharness.model.targets import CPU
from rlharness.process.workers import Workers
from rlharness.system.project_files import files_under
from support import smoke, write

CSV = {"csv": "runs/*.csv", "column": "score", "at-least": 0}


@pytest.fixture
def run(tmp_path):
    """Runs a shell's or Python's code in `tmp_path/project`, with the seed and `{out}` after it."""
    (project := tmp_path / "project, one:two").mkdir()
    write(project / "train.py", "")

    def run(code, seed=0, program="sh", **entry):
        command = [program, "-c", code, *["sh"] * (program == "sh"), "{seed}", "{out}"]
        smoke = read_smoke("mine", {"command": command, "metric": CSV, **entry})
        python = Interpreter(
            executable=Path(sys.executable), prefix=Path(sys.prefix), version="3", packages={}
        )
        job = Job(smoke=smoke, target=CPU, project=project, seed=seed, interpreter=python)
        ran = run_job(job, LocalExecutor(), tmp_path / f"{seed}.log")
        return complete_result(
            CellResult(stack="s", smoke="mine", device="cpu", outcome="not-run"), ran
        )

    run.project = project
    return run


@pytest.fixture(params=["overlay", "in turns"])
def way(request, run, monkeypatch):
    if request.param == "in turns":
        monkeypatch.setattr("rlharness.execution.workspace._can_overlay", lambda _: False)
    elif not _can_overlay(run.project):
        pytest.skip("this system gives no overlay")
    return request.param


def test_only_the_two_names_are_filled_in():
    text = "a={seed},{out}/x{seed} {other} {{seed}} ${seed} {} {SEED}"
    assert filled(text, 7, r"/o\1") == r"a=7,/o\1/x7 {other} {7} ${seed} {} {SEED}"


def test_out_is_empty_and_both_names_reach_arguments_and_variables(run):
    code = 'test -z "$(ls -A $2)" && mkdir $2/runs && printf "score\\n$1$N\\n" > $THERE/runs/a.csv'
    result = run(code, seed=4, env={"THERE": "{out}", "N": "{seed}"})
    assert (result.outcome, result.return_after, result.numerics.reads_seed) == ("pass", 44, True)
    assert [path.name for path in run.project.iterdir()] == ["train.py"]


def test_runs_that_write_one_file_each_read_their_own(run, way, tmp_path):
    (gate := tmp_path / "gate").mkdir()
    meet = f"touch {gate}/$1; until [ -e {gate}/1 -a -e {gate}/2 ]; do sleep 0.02; done"
    code = f"""mkdir -p runs; echo $1 > model; {meet if way == "overlay" else "sleep 0.2"}
        printf "score\\n$(cat model)\\n" > runs/a.csv"""
    with Workers(2) as pool:
        scores = [x.return_after for x in pool.map(lambda seed: run(code, seed), [1, 2])]
    assert scores == [1, 2]
    models = sorted(path.read_text() for path in run.project.glob("model*"))
    assert models == ["1\n", "2\n"] if way == "overlay" else len(models) == 1


def test_only_what_this_run_wrote_counts(run, way):
    write(run.project / "runs/old.csv", "step,score\n1,999\n")
    missed = run("touch notes.txt")
    assert (missed.reason, "it wrote notes.txt" in missed.detail) == ("no-number", True)
    assert run("echo 2,5 >> runs/old.csv").curve == [(2, 5)]
    assert (run.project / "runs/old.csv").read_text() == "step,score\n1,999\n2,5\n"
    assert run("touch runs/x; : >> runs/old.csv").reason == "no-number"
    # It writes the same lines again, and then those with one more.
    assert len(run('printf "step,score\\n1,999\\n2,5\\n" > runs/old.csv').curve) == 2
    longer = "open('runs/old.csv', 'w').write('step,score\\n1,999\\n2,5\\n3,6\\n')"
    assert len(run(longer, program="python").curve) == 3


def test_a_linked_log_folder_is_read_too(run, tmp_path):
    write(tmp_path / "elsewhere/old.csv", "score\n9\n")
    (run.project / "runs").symlink_to(tmp_path / "elsewhere")
    assert run('printf "score\\n3\\n" > runs/new.csv').return_after == 3
    assert "runs is a link that leads out" in (tmp_path / "0.log").read_text()


def test_the_score_is_the_mean_of_the_last_values_also_in_its_home(run):
    rows = "".join(json.dumps({"step": 10 * n, "a": {"b": n}}) + "\n" for n in range(1, 5))
    metric = {"jsonl": "result.json", "key": "a/b", "last": 2, "at-least": 4}
    result = run(f"mkdir ~/x; echo '{rows}' > ~/x/result.json", metric=metric)
    assert (result.reason, result.return_after, result.curve[-1]) == ("no-learning", 3.5, (40, 4))
    printed = run("echo 1; echo 2; echo 4", metric={"pattern": r"(\d)", "last": 2, "at-least": 3})
    assert (printed.outcome, printed.return_after, printed.has_steps) == ("pass", 3, False)


@pytest.mark.parametrize(("rows", "reason"), [(10**6, None), (3, "no-updates")])
def test_progress_is_followed_in_a_log(run, rows, reason):
    code = f"""mkdir runs; echo step,score > runs/a.csv; n=0
        trap 'echo 9999999,7 >> runs/a.csv; exit' INT
        while sleep 0.05; do n=$((n+1)); [ $n -gt {rows} ] || echo $n,1 >> runs/a.csv; done"""
    progress = {"csv": "a.csv", "column": "score", "rising": "step"}
    result = run(code, progress=progress, **{"run-for": 2.5})
    # What it writes as it is interrupted is a part of its log, but shows no work before that.
    assert (result.reason, result.return_after) == (reason, 7)


@pytest.mark.parametrize(
    ("source", "problem"),
    [
        ({}, "exactly one of"),
        ({"tensorboard": "a", "pattern": "(a)"}, "exactly one of"),
        ({"csv": "a.csv"}, "give the `column` too"),
        ({"csv": "a.csv", "key": "a"}, "`key` does not go with `csv`; give `column`"),
        ({"jsonl": "../a", "key": "a"}, "must be a path with / inside"),
        ({"wandb": ""}, "wandb is empty"),
        ({"wandb": "a", "last": 0}, "last: expected `int` >= 1"),
    ],
)
def test_a_wrong_metric_is_refused(source, problem):
    with pytest.raises(BadInput, match=problem):
        read_smoke("mine", {"command": ["x"], "metric": {**source, "at-least": 0}})


def test_what_a_run_left_in_its_out_folder_is_kept_and_is_no_change_of_the_project(tmp_path):
    code = "import sys; open(sys.argv[1] + '/model-' + sys.argv[2], 'w').write('weights')"
    matrix = f"""
        [smokes.train]
        command = ["python", "-c", "{code}", "{{out}}", "{{seed}}"]
        [stacks.mine]
        python = "3.12"
        smokes = ["train"]
    """
    write(tmp_path / "matrix.toml", matrix)
    before = files_under([tmp_path], tmp_path, hidden=True)
    for _ in range(2):
        assert smoke("--python", sys.executable, "--seeds=2", "--out=out", cwd=tmp_path)[0] == 0
    kept = sorted(tmp_path.glob("out/**/model-*"))
    assert sorted(x.name for x in kept) == ["model-0", "model-1"]
    assert all(x.parent.with_suffix(".log").is_file() for x in kept)
    assert files_under([tmp_path], tmp_path, hidden=True) == before
