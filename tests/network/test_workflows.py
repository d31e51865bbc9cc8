"""The repository's noxfile and its GitHub workflows."""

import json
import runpy
import shutil
import subprocess
import sys
from datetime import date

import pytest
import yaml

from rlharness.knowledge.rulebook import load_matrix
from rlharness.system.stored import read_results
from support import ROOT, write

WORKFLOWS = {
    path.stem: yaml.safe_load(path.read_text("utf-8"))
    for path in (ROOT / ".github/workflows").glob("*.yml")
}
JOBS = {f"{name}/{key}": job for name, one in WORKFLOWS.items() for key, job in one["jobs"].items()}
FIRST_ON_NODE_24 = {
    "actions/checkout": 5,
    "actions/setup-python": 6,
    "actions/cache": 5,
    "actions/upload-artifact": 6,
    "actions/download-artifact": 7,
    "actions/upload-pages-artifact": 5,
    "actions/deploy-pages": 5,
}


def python(*arguments, cwd):
    command = [sys.executable, *arguments]
    return subprocess.run(command, cwd=cwd, check=True, capture_output=True, text=True).stdout


def steps_using(action, job):
    return [step for step in job["steps"] if step.get("uses", "").startswith(f"actions/{action}@")]


def test_the_noxfile_has_a_session_for_each_stack_that_axes_make(tmp_path):
    shutil.copy(ROOT / "noxfile.py", tmp_path)
    matrix = write(
        tmp_path / "matrix.toml",
        """\
        [stacks.plain]
        python = "3.12"
        [stacks."{python}-jax{jax}"]
        axes = { python = ["3.11", "3.12"], jax = ["0.6.2", "0.7.0"] }
        """,
    )
    sessions = json.loads(python("-m", "nox", "--list", "--json", "-t", "smoke", cwd=tmp_path))
    expected = [f"smoke-{stack}" for stack in load_matrix(matrix).stacks]
    assert [session["session"] for session in sessions] == expected
    assert len(expected) == 5


def test_the_canary_holds_no_version_back(tmp_path):
    stack = load_matrix(ROOT / "matrix.toml").stack("3.12-jax0.6.2")
    text = python(".ci/canary_matrix.py", stack.id, cwd=ROOT)
    (canary,) = load_matrix(write(tmp_path / "matrix.toml", text)).stacks.values()
    assert (canary.id, canary.smokes) == (stack.id, stack.smokes)
    assert (canary.parent, canary.as_of) == (None, None)
    assert canary.packages.requirements == [r.split("==")[0] for r in stack.packages.requirements]
    assert ".ci/canary_matrix.py" in str(JOBS["nightly/canary"])


def test_every_action_runs_on_node_24():
    set_up = yaml.safe_load((ROOT / ".github/actions/set-up/action.yml").read_text("utf-8"))
    for job in *JOBS.values(), set_up["runs"]:
        for step in job["steps"]:
            action, _, major = step.get("uses", "").partition("@v")
            assert not major or int(major) >= FIRST_ON_NODE_24[action]


@pytest.mark.parametrize("name", [n for n in JOBS if steps_using("upload-artifact", JOBS[n])])
def test_logs_are_uploaded_after_a_timeout_and_in_a_re_run(name):
    job = JOBS[name]
    (upload,) = steps_using("upload-artifact", job)
    assert (upload["if"], upload["with"]["overwrite"]) == ("${{ always() }}", True)
    (work,) = [step for step in job["steps"] if step.get("run", "").startswith("rlharness ")]
    assert work["timeout-minutes"] < job["timeout-minutes"]


def test_each_attempt_deploys_a_pages_artifact_of_its_own():
    report = JOBS["nightly/report"]
    (upload,) = steps_using("upload-pages-artifact", report)
    (deploy,) = steps_using("deploy-pages", JOBS["nightly/publish"])
    (naming,) = [step for step in report["steps"] if step.get("id") == "artifact"]
    assert "$GITHUB_RUN_ATTEMPT" in naming["run"]
    assert upload["with"]["name"] == report["outputs"]["artifact"]
    assert deploy["with"]["artifact_name"] == "${{ needs.report.outputs.artifact }}"


def test_the_nightly_loads_the_checkpoints_of_every_smoke_that_saves():
    saving = [x.name for x in load_matrix(ROOT / "matrix.toml").smokes.values() if x.save]
    assert sorted(JOBS["nightly/checkpoints"]["strategy"]["matrix"]["smoke"]) == sorted(saving)
    assert "checkpoints" in JOBS["nightly/report"]["needs"]


def test_the_rotation_reaches_every_long_training_and_seed_table(monkeypatch, capsys):
    monkeypatch.chdir(ROOT)
    tables = read_results(ROOT / "reports/results.json").seed_tables
    script = runpy.run_path(".ci/nightly_plan.py")
    outputs = dict(line.split("=", 1) for line in capsys.readouterr().out.splitlines())
    assert outputs.keys() == JOBS["nightly/plan"]["outputs"].keys()
    assert [job["control"] for job in json.loads(outputs["long"])] == ["", "frozen"]
    turn_of, seen = script["turn_of"], set()
    for day in range(1, len(tables) // 3 + 2):
        night = date(2027, 1, day)
        jobs = turn_of(night, script["tables"], 3) + turn_of(night, script["long"], 1)
        seen |= {(job["stack"], job["smoke"]) for job in jobs}
    assert seen >= {(table.stack, table.smoke) for table in tables if table.device == "cpu"}
    assert seen >= {(job["stack"], job["smoke"]) for job in script["long"]}
    assert {"long", "seeds", "cuda-dry-run"} <= set(JOBS["nightly/report"]["needs"])


def test_the_rules_are_all_proven_again_on_a_schedule():
    job = JOBS["weekly/rules"]
    assert "schedule" in WORKFLOWS["weekly"][True]  # YAML reads the key `on` as true
    assert job["steps"][-1] == {"run": "nox -s rules"}
    assert "continue-on-error" not in job
