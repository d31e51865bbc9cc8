"""Seed tables, and the long tier."""

import json

import pytest

from support import PYTHON, rlharness, smoke, write

pytestmark = pytest.mark.usefixtures("shared_interpreter")

TRAIN = """
import os
seed, frozen = int(os.environ["RLHARNESS_SEED"]), os.environ["RLHARNESS_CONTROL"]
with open(os.environ["RUNS"], "a") as runs:
    print(seed, frozen, file=runs)
print("return", {score})
"""


def project(tmp_path, score):
    write(tmp_path / "project/train.py", TRAIN.format(score=score))
    entry = f"""
        command = ["python", "train.py"]
        agent = "dqn"
        metric = {{ pattern = 'return (\\S+)', at-least = 5 }}
        env = {{ RUNS = "{tmp_path}/runs" }}"""
    matrix = f"""
        [smokes.slow]
        tier = "long"{entry}
        [smokes.train]{entry}
        [stacks.first]
        python = "{PYTHON}"
        smokes = ["train"]
        [stacks.second]
        extends = "first"
        smokes = ["slow", "train"]
    """
    return write(tmp_path / "project/matrix.toml", matrix).parent


def seeds(folder, *arguments):
    done = rlharness("seeds", "--json", "--seed", 1, *arguments, cwd=folder)
    (table,) = json.loads(done.stdout)["seed_tables"]
    return done.returncode, table


def test_a_table_grows_without_a_second_try_and_starts_again_when_the_code_changes(tmp_path):
    folder = project(tmp_path, "0 if frozen or seed == 3 else 9")
    assert seeds(folder, "--seeds", 2)[0] == 0
    exit_code, table = seeds(folder, "--seeds", 3, "--controls", 2)
    assert exit_code == 1
    assert [run[:2] for run in table["seeds"]] == [[1, "pass"], [2, "pass"], [3, "fail"]]
    assert [run[:3] for run in table["controls"]] == [[n, "fail", "no-learning"] for n in (1, 2)]
    logs = folder.glob("reports/local/seeds/logs/*")
    assert [log.name for log in logs] == ["first_train_cpu_seed3.log"]

    again = rlharness("seeds", "--seed", 1, "--seeds", 3, "--controls", 0, cwd=folder)
    assert "2 of 3 seeds passed (95% interval 20.8% to 93.9%); 2 of 2 frozen" in again.stdout
    assert len((tmp_path / "runs").read_text().splitlines()) == 5

    project(tmp_path, "0 if frozen else 9")
    exit_code, table = seeds(folder, "--seeds", 1)
    assert (exit_code, len(table["seeds"]), len(table["controls"])) == (0, 1, 1)


def test_a_control_that_passes_or_crashes_proves_nothing(tmp_path):
    for score, outcome in (("9", ["pass", None]), ("1 / (not frozen) * 9", ["fail", "crash"])):
        exit_code, table = seeds(project(tmp_path, score), "--seeds", 1)
        assert (exit_code, table["seeds"][0][1], table["controls"][0][1:3]) == (1, "pass", outcome)


def test_a_long_smoke_runs_only_when_it_is_asked_for(tmp_path):
    folder = project(tmp_path, "9")

    def ran(*arguments):
        return [(x["stack"], x["smoke"], x["tier"]) for x in smoke(*arguments, cwd=folder)[1]]

    assert ran("--all") == [("first", "train", "short"), ("second", "train", "short")]
    assert ran("dqn", "--stack", "second") == [("second", "train", "short")]
    assert ran("--tier", "long") == ran("slow", "--stack", "second") == [("second", "slow", "long")]
    refused = rlharness("smoke", "--tier", "long", "--stack", "first", cwd=folder)
    assert refused.returncode == 2
    assert "of the long tier in first; try --stack with one of second" in refused.stderr


def test_copies_of_one_run_have_no_pass_rate(tmp_path):
    done = rlharness("seeds", "--seeds", 3, cwd=project(tmp_path, "0.5 if frozen else 9.5"))
    assert done.returncode == 3
    assert "no pass rate: all 3 seeds gave the same numbers" in done.stdout
    assert "1 of 1 frozen" in done.stdout
    assert "%" not in done.stdout
