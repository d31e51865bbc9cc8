"""Searches for a number, and between two stacks, on tiny wheels."""

import json
from functools import partial

import pytest
from click.testing import CliRunner

import support
from rlharness.cli import main
from rlharness.environments.linked import linked_environment
from rlharness.execution.local import LocalExecutor
from rlharness.search.engine import Engine

METRIC = "--metric=score (\\S+)"


@pytest.fixture(autouse=True)
def publish(tmp_path, monkeypatch):
    def publish(name, version, code="", requires=()):
        support.wheel(tmp_path / "files", name, version, {f"{name}.py": code}, requires)

    # Whole environments take seconds each, and test_run.py has those.
    quick = partial(Engine, executor=LocalExecutor(environment=linked_environment))
    monkeypatch.setattr("rlharness.commands.bisect.run.Engine", quick)
    monkeypatch.chdir(tmp_path)
    with support.index(tmp_path / "files") as url:
        monkeypatch.setenv("UV_DEFAULT_INDEX", url)
        yield publish


def run(*arguments):
    done = CliRunner().invoke(main, ["bisect", *arguments], catch_exceptions=False)
    return done.exit_code, done.stdout


def search_lib(folder, publish, scores, *options):
    for version, score in enumerate(scores, start=1):
        code = f"import os\nseed = int(os.environ['RLHARNESS_SEED'])\nprint('score', {score})"
        publish("lib", str(version), code)
    support.tiny_project(folder, ["lib==1"], "import lib")
    ends = "--good=1", f"--bad={len(scores)}"
    code, text = run("lib", *ends, "--stack=tiny", "--smoke=train", METRIC, *options)
    return code, text, json.loads((folder / "reports/local/bisect/lib/bisect.json").read_text())


def search_stacks(folder, good, bad, code, smoke=""):
    support.write(folder / "train.py", code)
    stacks = "".join(
        f'[stacks.{name}]\npython = "{support.PYTHON}"\nsmokes = ["train"]\n'
        f"requirements = {json.dumps(pins.split())}\n"
        for name, pins in (("old", good), ("new", bad))
    )
    command = 'command = ["python", "train.py"]'
    support.write(folder / "matrix.toml", f"[smokes.train]\n{command}\n{smoke}\n{stacks}")
    code, text = run("all", "--good=old", "--bad=new")
    return code, text, json.loads((folder / "reports/local/bisect/all/bisect.json").read_text())


def test_same_repeats_the_good_end_and_finds_the_first_change(tmp_path, publish):
    scores = ["84.6 + seed", "90 + seed", "102.1 + seed"]
    code, text, answer = search_lib(tmp_path, publish, scores, "--same")
    assert (code, answer["last_good"], answer["first_bad"], answer["rule"]) == (0, "1", "2", None)
    steps = [(step["candidate"], step["seed"], step["values"]) for step in answer["history"]]
    assert steps[:3] == [("1", 0, [84.6]), ("1", 0, [84.6]), ("3", 0, [102.1])]
    assert text.splitlines()[:3] == [
        "lib 2 changed the numbers; it gives the old ones with lib 1. "
        "That is 99.2% sure: 4 of 4 runs were bad, against 0 of 5.",
        "Numbers: the metric is 90.0, not 84.6",
        "Later changes matter too: with 3, the metric is 102.1, not 84.6.",
    ]


def test_a_run_that_does_not_repeat_itself_is_not_blamed_on_versions(tmp_path, publish):
    chance = "10 ** (30 * __import__('random').random())"
    code, text, answer = search_lib(tmp_path, publish, [chance, "1"], "--same")
    assert (code, answer["first_bad"]) == (1, None)
    assert [step["candidate"] for step in answer["history"]] == ["1", "1"]
    assert "--good 1 does not repeat itself" in text


def test_at_least_gives_the_command_each_seed(tmp_path, publish):
    scores = ["100 + seed", "'nan' if seed else 50"]
    code, _, answer = search_lib(tmp_path, publish, scores, "--at-least=80", "--seeds=4")
    assert (code, answer["last_good"], answer["first_bad"]) == (0, "1", "2")
    first, second, *again = [step["values"] for step in answer["history"]]
    assert (first, second) == ([50, None, None, None], [100, 101, 102, 103])
    assert again == [[None] * 4, [104, 105, 106, 107]]


@pytest.mark.slow
def test_two_stacks_give_the_release_and_the_switch_that_undoes_it(tmp_path, publish):
    switched = "import os\nX = 1 if os.environ.get('JAX_THREEFRY_PARTITIONABLE') == '0' else 2"
    for version in ("0.4.38", "0.5.0", "0.6.2"):
        publish("jax", version, "X = 1" if version < "0.5" else switched, [f"jaxlib=={version}"])
        publish("jaxlib", version)
    publish("bystander", "1")
    publish("bystander", "2")
    code, text, answer = search_stacks(
        tmp_path,
        "jax==0.4.38 bystander==1",
        "jax==0.6.2 bystander==2",
        "import jax; print('score', jax.X)",
        "metric = { pattern = 'score (.+)', at-least = 0 }",
    )
    assert (code, answer["hunt"], answer["culprits"]) == (0, "same", ["jax", "jaxlib"])
    assert (answer["last_good"], answer["first_bad"]) == ("0.4.38", "0.5.0")
    assert "JAX_THREEFRY_PARTITIONABLE=0 makes jax 0.5.0 good again" in text
    proofs = [step for step in answer["history"] if step["variables"] and not step["run"]]
    assert [(step["packages"], step["values"]) for step in proofs] == [
        ({"bystander": "1", "jax": "0.5.0", "jaxlib": "0.5.0"}, [1]),
        ({"bystander": "2", "jax": "0.6.2", "jaxlib": "0.6.2"}, [1]),
    ]


def test_a_crash_is_blamed_on_the_package_and_not_on_what_it_needs(tmp_path, publish):
    publish("app", "1", "import base", ["base"])
    publish("app", "2", "from base import NEW; raise KeyError('gone')", ["base>=2", "extra"])
    publish("base", "1")
    publish("base", "2", "NEW = 1")
    publish("extra", "1")
    code, text, answer = search_stacks(tmp_path, "app==1 base==1", "app==2", "import app")
    assert "not for other seeds" in text.splitlines()[0]
    assert (code, answer["culprits"], answer["undoing_cures"]) == (0, ["app"], True)
    assert answer["moved"] == [
        {"package": "base", "good": "1", "bad": "2"},
        {"package": "extra", "good": None, "bad": "1"},
    ]
    assert answer["confidence"] is None  # it never reads its seed
    assert 'fix = ["app<=1"]' in answer["rule"]


@pytest.mark.slow
def test_a_score_that_collapses_with_only_some_seeds_is_found(tmp_path, publish):
    scores = ["100.25 + seed", "100.25 + seed if seed % 2 else 0"]
    code, _, answer = search_lib(tmp_path, publish, scores, "--at-least=80")
    assert (code, answer["first_bad"], answer["failure"]) == (0, "2", "seed 0 scores 0")
    assert answer["confidence"] >= 0.99


def search_crashes(folder, publish, seeds_that_crash, *options):
    for version, seeds in enumerate(seeds_that_crash, start=1):
        code = f"import os\nassert int(os.environ['RLHARNESS_SEED']) not in {seeds}, 'diverged'"
        publish("lib", str(version), code)
    support.tiny_project(folder, ["lib==1"], "import lib")
    ends = "--good=1", f"--bad={len(seeds_that_crash)}"
    code, text = run("lib", *ends, "--stack=tiny", "--smoke=train", *options)
    return code, text, json.loads((folder / "reports/local/bisect/lib/bisect.json").read_text())


def test_a_release_that_crashes_only_with_later_seeds_is_not_taken_for_good(tmp_path, publish):
    code, text, answer = search_crashes(tmp_path, publish, [[], range(2, 99), range(99)])
    assert (code, answer["first_bad"], answer["failure"]) == (0, "2", "AssertionError: diverged")
    assert answer["confidence"] == 1 - answer["evidence"][0]["doubt"] >= 0.99
    assert "% sure: " in text.splitlines()[0]


def test_when_the_seeds_end_first_no_release_is_blamed(tmp_path, publish):
    code, text, answer = search_crashes(tmp_path, publish, [[], [1]], "--seeds=3")
    assert (code, answer["first_bad"], answer["confidence"], answer["rule"]) == (
        1,
        None,
        None,
        None,
    )
    assert text.startswith("Not sure: the change may lie between 1 and 2")
    assert "1 of 3 runs were bad, against 0 of 3" in text


@pytest.mark.slow
def test_two_stacks_are_searched_for_a_crash_that_spares_the_first_seed(tmp_path, publish):
    publish("lib", "1")
    publish("lib", "2", "import os; assert os.environ['RLHARNESS_SEED'] == '0'")
    publish("scale", "1", "X = 1.25")
    publish("scale", "2", "X = 2.25")
    _, _, answer = search_stacks(
        tmp_path,
        "lib==1 scale==1",
        "lib==2 scale==2",
        "import lib, scale; print('score', scale.X)",
        "metric = { pattern = 'score (.+)', at-least = 0 }",
    )
    assert (answer["hunt"], answer["culprits"], answer["undoing_cures"]) == (
        "failure",
        ["lib"],
        True,
    )


def test_a_score_from_a_log_is_the_mean_of_its_last_values(tmp_path, publish):
    for version, first in ((1, 1), (2, 1), (3, 2)):
        publish("lib", str(version), f"FIRST = {first}")
    code = "import lib, sys\nopen('a.csv', 'w').write(f'r\\n{lib.FIRST}\\n{sys.argv[1]}\\n')"
    support.tiny_project(tmp_path, ["lib==1"], code)
    metric = '--metric={ csv = "a.csv", column = "r", last = 2 }'
    code, text = run(
        "lib",
        "--good=1",
        "--bad=3",
        "--stack=tiny",
        metric,
        "--same",
        "--",
        "python",
        "train.py",
        "{seed}",
    )
    assert (code, text.splitlines()[1]) == (0, "Numbers: the metric is 1.0, not 0.5")
    assert text.startswith("lib 3 changed the numbers")
