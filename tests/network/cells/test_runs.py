"""Whole runs: selection, expectations, scheduling, shards and reuse."""

import json
import random
import subprocess
import sys

import pytest

from rlharness.cells.plan import Selection, plan
from rlharness.cells.run import cells_of_shard, in_running_order
from rlharness.knowledge.rulebook import load_matrix
from rlharness.model.errors import BadInput
from rlharness.model.results import CellResult, Results, Seconds, Shard
from rlharness.system.stored import write_results
from support import PYTHON, commit, rlharness, smoke, start, wait_until, write

pytestmark = pytest.mark.usefixtures("shared_interpreter")

RULES = """
[[rules]]
id = "old-keyword"
signature = ["TypeError: old keyword"]
explanation = "It was renamed."
"""


def project(folder, smokes, stack="", module=False):
    """One stack with no packages, and a script for each smoke."""
    text = 'rules = ["rules.toml"]\n'
    for name, (code, entry) in smokes.items():
        write(folder / f"{name}.py", code)
        how = f'module = "{name}"' if module else f'command = ["python", "{name}.py"]'
        text += f"[smokes.{name}]\n{how}\n{entry}\n"
    write(folder / "rules.toml", RULES)
    stack = f'[stacks.bare]\npython = "{PYTHON}"\nsmokes = {json.dumps(list(smokes))}\n{stack}'
    write(folder / "matrix.toml", text + stack)


def test_only_the_expected_signature_is_known_bad_and_no_failure_stops_the_rest(tmp_path):
    smokes = {
        "same": "raise TypeError('old keyword')",
        "other": "raise TypeError('something else')",
        "printed": "print('note that TypeError: old keyword may come')\n1 / 0",
        "cured": "",
    }
    expect = ", ".join(f'{name} = "old-keyword"' for name in smokes)
    project(tmp_path, {n: (code, "") for n, code in smokes.items()}, f"expect = {{ {expect} }}")
    exit_code, cells = smoke(cwd=tmp_path)
    assert exit_code == 1
    assert [cell["outcome"] for cell in cells] == ["known-bad", "fail", "fail", "fixed"]
    assert (cells[0]["rule"], cells[0]["reason"]) == ("old-keyword", "crash")
    assert smoke("same", cwd=tmp_path)[0] == 0
    assert smoke("cured", cwd=tmp_path)[0] == 1


def test_a_failure_prints_its_cause_and_log_but_not_its_noise(tmp_path):
    project(tmp_path, {"noisy": ("print('DeprecationWarning\\n' * 500); {}['key']", "")})
    done = rlharness("smoke", cwd=tmp_path)
    assert "crash: KeyError: 'key'" in done.stderr
    assert "log: reports/local/logs/bare_noisy_cpu.log" in done.stderr
    assert "DeprecationWarning" not in done.stderr
    assert done.stdout == ""


def test_cores_are_never_overloaded(tmp_path):
    code = """
    import glob, os, time
    open(mine := f"busy-{os.getpid()}", "w")
    time.sleep(0.4)
    print("together:", len(glob.glob("busy-*")))
    os.remove(mine)
    """
    at_most = "metric = {{ pattern = 'together: (.*)', at-most = {} }}".format
    project(
        tmp_path, {"small": (code, at_most(2)), "large": (code, f'cores = "all"\n{at_most(1)}')}
    )
    exit_code, cells = smoke("--seeds", 4, "--jobs", 2, cwd=tmp_path)
    assert (exit_code, len(cells)) == (0, 8)


@pytest.mark.slow
def test_under_pytest_the_same_cells_give_the_same_files(tmp_path):
    project(tmp_path, {"good": ("", 'agent = "qrdqn"'), "bad": ("1 / 0", "")})
    command = [sys.executable, "-m", "rlharness.testing", "--stack", "bare"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 1
    assert "1 failed, 1 passed" in done.stdout
    out = tmp_path / "reports/local/bare"
    cells = json.loads((out / "results.json").read_text())["cells"]
    assert [(c["smoke"], c["outcome"]) for c in cells] == [("good", "pass"), ("bad", "fail")]
    assert "ZeroDivisionError" in (out / "junit.xml").read_text()
    assert "good" in (out / "report.md").read_text()
    assert subprocess.run([*command, "QR-DQN"], cwd=tmp_path, capture_output=True).returncode == 0


def test_a_killed_run_keeps_finished_cells_and_resumes(tmp_path, tmp_path_factory):
    gate = tmp_path_factory.mktemp("elsewhere") / "go"  # in the project it would be a change
    first = "open('.first-ran', 'a').write('x')"
    second = f"import os, time\nwhile not os.path.exists('{gate}'): time.sleep(0.01)"
    project(tmp_path, {"first": (first, ""), "second": (second, "")})
    harness = start("smoke", "--jobs", 2, cwd=tmp_path)
    results = tmp_path / "reports/local/results.json"
    wait_until(lambda: results.exists() and '"pass"' in results.read_text())
    harness.kill()
    harness.communicate()
    gate.touch()
    exit_code, cells = smoke("--resume", cwd=tmp_path)
    assert (exit_code, [cell["reused"] for cell in cells]) == (0, [True, False])
    assert (tmp_path / ".first-ran").read_text() == "x"


LEARNER = """
from smoke.events import Run
run = Run(None)
run.updates(1, 0)
for digest in "ab":
    run._emit("parameters", digest=digest, finite=True, devices=["cpu"])
"""


def test_a_change_touches_only_the_cells_that_import_it(tmp_path):
    write(tmp_path / "agents/__init__.py", "")
    write(tmp_path / "agents/shared.py", "")
    write(tmp_path / "agents/one.py", f"from . import (\n    shared,\n){LEARNER}")
    write(tmp_path / "agents/two.py", LEARNER)
    text = "".join(f'[smokes.{name}]\nmodule = "agents.{name}"\n' for name in ("one", "two"))
    stack = f'[stacks.bare]\npython = "{PYTHON}"\nsmokes = ["one", "two"]'
    write(tmp_path / "matrix.toml", text + stack)
    assert smoke(cwd=tmp_path)[0] == 0
    commit(tmp_path)
    assert smoke("--since", "HEAD", "--out", "none", cwd=tmp_path) == (0, [])
    write(tmp_path / "agents/shared.py", "CHANGED = True")
    done = rlharness("smoke", "--changed", "--json", cwd=tmp_path)
    assert [cell["reused"] for cell in json.loads(done.stdout)["cells"]] == [False, True]
    assert "reused from 20" in done.stderr
    assert [cell["smoke"] for cell in smoke("--since", "HEAD", cwd=tmp_path)[1]] == ["one"]
    assert rlharness("smoke", "--since=--output=x", cwd=tmp_path).returncode == 2


@pytest.mark.parametrize("seed", range(20))
def test_shards_split_whole_stacks_evenly(tmp_path, seed):
    rng = random.Random(seed)
    seconds = {f"s{n}": rng.uniform(1, 100) for n in range(rng.randint(1, 12))}
    stacks = "".join(f'[stacks.{s}]\npython = "3.12"\nsmokes = ["x"]\n' for s in seconds)
    matrix = load_matrix(write(tmp_path / "matrix.toml", f'[smokes.x]\ncommand = ["x"]\n{stacks}'))
    last = [
        CellResult(stack=s, smoke="x", device="cpu", outcome="pass", seconds=Seconds(train=train))
        for s, train in seconds.items()
    ]
    write_results(Results(cells=last), tmp_path / "reports/results.json")
    cells, count = plan(matrix, Selection(all_stacks=True, seeds=2)), rng.randint(1, 5)
    shards = [cells_of_shard(cells, Shard(index=n + 1, count=count)) for n in range(count)]
    assert sorted(cell.key for shard in shards for cell in shard) == sorted(c.key for c in cells)
    stacks_of = [{cell.stack_id for cell in shard} for shard in shards]
    assert sum(map(len, stacks_of)) == len(seconds)
    loads = [sum(seconds[stack] for stack in stacks) for stacks in stacks_of]
    assert max(loads) - min(loads) <= max(seconds.values()) + 1e-9


def test_the_longest_cells_start_first_and_each_stack_is_built_one_ahead(tmp_path):
    text = "".join(f'[smokes.{name}]\ncommand = ["x"]\n' for name in ("x", "y", "big"))
    text += 'cores = "all"\n'
    text += "".join(f'[stacks.{s}]\npython = "3.12"\nsmokes = ["big", "x", "y"]\n' for s in "ab")
    cells = plan(load_matrix(write(tmp_path / "matrix.toml", text)), Selection(all_stacks=True))
    last = [
        CellResult(stack=s, smoke=x, device="cpu", outcome="pass", seconds=Seconds(train=train))
        for s, x, train in [("a", "x", 9), ("a", "y", 2), ("b", "x", 5), ("b", "y", 8)]
    ]

    def order():
        return [cell.stack_id + cell.smoke.name for cell in in_running_order(cells)]

    write_results(Results(cells=last), tmp_path / "reports/results.json")
    assert order() == ["by", "ax", "bx", "ay", "bbig", "abig"]
    write(tmp_path / "reports/results.json", '{"cells": [')
    assert order() == ["ax", "bx", "ay", "by", "abig", "bbig"]


SELECTABLE = """
default-stack = "b"
[smokes."x/qrdqn"]
agent = "qrdqn"
command = ["x"]
[smokes."y/qrdqn"]
agent = "qrdqn"
command = ["x"]
[smokes."x/apex"]
agent = "apex"
command = ["x"]
controls = ["no-teacher"]
[stacks.a]
python = "3.12"
smokes = ["x/qrdqn", "x/apex"]
[stacks.b]
python = "3.12"
smokes = ["y/qrdqn", "x/qrdqn"]
"""


@pytest.mark.parametrize(
    ("selection", "expected"),
    [
        ({}, ["b y/qrdqn", "b x/qrdqn"]),
        ({"names": ["QR-DQN"]}, ["b y/qrdqn"]),
        ({"names": ["X/QRDQN", "x/qrdqn"]}, ["b x/qrdqn"]),
        ({"names": ["qrdqn"], "all_stacks": True}, ["a x/qrdqn", "b y/qrdqn"]),
        ({"names": ["Ape-X"], "stacks": ["A", "b", "a"]}, ["a x/apex"]),
        ({"control": "no-teacher", "all_stacks": True}, ["a x/apex"]),
        ({"names": ["apex"]}, "no apex cell on cpu in b; try --stack with one of a"),
        ({"names": ["qrdqn", "apex"]}, "no apex cell"),
        ({"device": "cuda"}, "no cell on cuda in b"),
        ({"names": ["qrdgn"]}, "did you mean 'qrdqn'"),
        ({"names": ["../../x"]}, "unknown agent or smoke"),
        ({"control": "frozn"}, "did you mean 'frozen'"),
        ({"stacks": ["a"], "all_stacks": True}, "either --all or --stack"),
        ({"stacks": ["a"], "python": "python3"}, "takes the place of a stack"),
        ({"python": "/bin/true"}, "does not answer as Python"),
    ],
)
def test_selection(tmp_path, selection, expected):
    matrix = load_matrix(write(tmp_path / "matrix.toml", SELECTABLE))
    if isinstance(expected, str):
        with pytest.raises(BadInput, match=expected):
            plan(matrix, Selection(**selection))
    else:
        cells = plan(matrix, Selection(**selection))
        assert [f"{cell.stack_id} {cell.smoke.name}" for cell in cells] == expected
