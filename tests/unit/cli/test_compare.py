"""`compare` on a tiny script, whose two sides differ by a variable."""

import json
import sys

import pytest
from msgspec.structs import replace

from benchmarks.verdicts import result
from sample_results import saved
from support import commit, own_smoke, rlharness, run_own_smoke, write

SCRIPT = """
import os, random
get = lambda name: float(os.environ.get(name, 0))
seed = None if get("UNSEEDED") else int(os.environ["RLHARNESS_SEED"]) + int(get("SCHEME"))
assert not get("CRASH"), "it crashed"
if get("SILENT"):
    raise SystemExit
print("score", 1 + get("ROUNDING"))
print("score", random.Random(seed).gauss(100, 1) + get("SHIFT"))
"""
METRIC = "metric = { pattern = 'score (\\S+)', at-least = 0 }"


def compare(folder, *flags, a=sys.executable, entry=METRIC):
    own_smoke(folder, SCRIPT, entry)
    done = rlharness("compare", a, sys.executable, "mine", "--json", *flags, cwd=folder)
    assert done.stdout, done.stderr
    return done.returncode, *json.loads(done.stdout)["comparisons"]


@pytest.mark.parametrize(
    ("flags", "verdict", "seeds", "exit_code"),
    [
        (["--seeds=2"], "identical", 2, 0),
        (["--env-b=ROUNDING=1e-6", "--seeds=2"], "close", 2, 0),
        (["--env-b=SCHEME=100", "--margin=10%", "--seeds=5"], "equivalent", 5, 0),
        (["--env-b=SCHEME=100", "--margin=0.01", "--seeds=3", "--strict"], "inconclusive", 3, 1),
        (["--env-b=SHIFT=-20"], "worse", 5, 1),
        (["--env-b=CRASH=1", "--seeds=1"], "worse", 1, 1),
        (["--env-b=SILENT=1", "--seeds=1"], "inconclusive", 1, 3),
    ],
)
def test_verdicts(tmp_path, flags, verdict, seeds, exit_code):
    code, found = compare(tmp_path, *flags)
    assert (code, found["verdict"], found["seeds"]) == (exit_code, verdict, seeds)
    assert found["repeatable"] is True


def test_under_an_upper_bound_a_lower_number_is_better(tmp_path):
    entry = METRIC.replace("at-least = 0", "at-most = 1000")
    code, found = compare(tmp_path, "--env-b=SHIFT=-20", entry=entry)
    assert (code, found["verdict"]) == (0, "better")
    assert (found["parting"]["at"], found["difference"]["value"]) == (1, pytest.approx(-20))


def test_a_run_that_does_not_repeat_itself_is_not_blamed_on_the_sides(tmp_path):
    _, found = compare(tmp_path, "--env-a=UNSEEDED=1", "--env-b=UNSEEDED=1", "--seeds=2")
    assert (found["verdict"], found["repeatable"], found["parting"]) == (
        "inconclusive",
        False,
        None,
    )


def test_copies_of_one_run_have_no_interval_in_the_text_the_json_or_the_page(tmp_path):
    own_smoke(tmp_path, "import os; print('score', os.environ.get('X', 195.1))", METRIC)
    sides = [sys.executable] * 2
    done = rlharness("compare", *sides, "mine", "--env-b=X=195.0", "--seeds=2", cwd=tmp_path)
    out = tmp_path / "reports/local/compare"
    for text in (done.stdout, (out / "comparison.html").read_text()):
        assert "on each side all 2 seeds gave the same numbers" in text
        assert "195.1, from 1 run; it passed" in text
    (found,) = json.loads((out / "comparison.json").read_text())["comparisons"]
    assert (found["a"]["score"]["low"], found["difference"]["low"]) == (None, None)


def test_every_recorded_seed_is_compared(tmp_path):
    own_smoke(tmp_path, SCRIPT, METRIC)
    for name, last in (("old", 100.5), ("new", None)):
        saved(tmp_path / name, *(result(n, 70.1 + n if n < 24 else last) for n in range(25)))
    write(
        tmp_path / "matrix.toml", (tmp_path / "matrix.toml").read_text().replace("mine]", "train]")
    )
    done = rlharness("compare", "old", "new", "--json", cwd=tmp_path)
    (found,) = json.loads(done.stdout)["comparisons"]
    assert (found["seeds"], found["b"]["lost"]) == (25, 1)
    assert "B broke down on 1 of 25 seeds (crash)" in found["why"]


def test_results_are_not_reproduced_while_one_of_their_smokes_is_left_out(tmp_path):
    write(tmp_path / "matrix.toml", f'[smokes.train]\ncommand = ["true"]\n{METRIC}')
    saved(tmp_path / "old", result(0, 70.1), replace(result(0, 70.1), smoke="long"))
    saved(tmp_path / "new", result(0, 70.1))
    done = rlharness("compare", "old", "new", "--strict", cwd=tmp_path)
    assert done.returncode == 1
    assert done.stdout.splitlines()[-1].startswith("not reproduced: long is recorded")
    assert rlharness("compare", "old", "new", "train", "--strict", cwd=tmp_path).returncode == 0


def test_recorded_results_are_reproduced_or_not(tmp_path):
    own_smoke(tmp_path, SCRIPT, METRIC)
    recorded = commit(tmp_path)
    rlharness("smoke", "--python", sys.executable, "--out", "paper", cwd=tmp_path)
    arguments = ("compare", "paper", sys.executable, "--strict")
    done = rlharness(*arguments, cwd=tmp_path)
    assert (done.returncode, done.stdout.splitlines()[-1]) == (0, "reproduced")
    write(tmp_path / "mine.py", SCRIPT.replace("100", "90"))
    done = rlharness(*arguments, cwd=tmp_path)
    assert done.returncode == 1
    assert f"commit {recorded} → {recorded}-dirty" in done.stdout
    assert done.stdout.splitlines()[-1].startswith("not reproduced")


def test_the_same_numbers_are_not_reproduced_if_they_miss_the_published_one(tmp_path):
    entry = METRIC.replace("at-least = 0", "expected = 84.6, tolerance = 2")
    code, found = compare(tmp_path, "--seeds=1", "--strict", entry=entry)
    assert (code, found["verdict"], found["as_expected"]) == (1, "identical", False)


@pytest.mark.parametrize(
    ("arguments", "entry", "message"),
    [
        (["mine"], "", "no `metric`"),
        (["other"], METRIC, "other"),
        (["--margin=-1"], METRIC, "over zero"),
        (["--env-a=X"], METRIC, "NAME=VALUE"),
    ],
)
def test_bad_input_is_refused(tmp_path, arguments, entry, message):
    own_smoke(tmp_path, SCRIPT, entry)
    done = rlharness("compare", sys.executable, sys.executable, *arguments, cwd=tmp_path)
    assert done.returncode == 2
    assert message in done.stderr


@pytest.mark.parametrize(("expected", "reason"), [(84.6, None), (102.1, "not-reproduced")])
def test_a_metric_may_state_a_published_number(tmp_path, expected, reason):
    entry = f"metric = {{ pattern = 'score (\\S+)', expected = {expected}, tolerance = 2 }}"
    assert run_own_smoke(tmp_path, "print('score 86')", entry)[1]["reason"] == reason


def test_a_result_records_the_variables_that_decide_its_numbers(tmp_path):
    write(tmp_path / "site/sitecustomize.py", "import builtins; builtins.ours = True")
    entry = f"env = {{ OMP_NUM_THREADS = '3', OTHER = '1', PYTHONPATH = '{tmp_path}/site' }}"
    code, cell = run_own_smoke(tmp_path, "assert ours", entry, "--deterministic")
    settings = cell["numerics"]["settings"]
    assert (code, settings["OMP_NUM_THREADS"], "OTHER" in settings) == (0, "3", False)
    assert "--xla_gpu_deterministic_ops=true" in settings["XLA_FLAGS"]
    assert cell["numerics"]["threads"] >= 1
