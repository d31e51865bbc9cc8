"""Green means that this code ran, in this lock."""

import json
import os
import shutil
import sys
from xml.etree import ElementTree

import pytest

from support import (
    ROOT,
    commit,
    own_cache,
    own_smoke,
    rlharness,
    smoke,
    start,
    tiny_project,
    wait_until,
    wheel,
    write,
)

pytestmark = pytest.mark.usefixtures("shared_interpreter")

WAITS = "import os, time\nopen('.up', 'w')\nwhile os.path.exists('.up'): time.sleep(0.01)\n"


def set_command(folder, command):
    text = (folder / "matrix.toml").read_text()
    write(folder / "matrix.toml", text.replace('["python", "train.py"]', json.dumps(command)))


@pytest.mark.parametrize(
    ("command", "detail"),
    [
        (["pytest", "--version"], "pytest is not installed in this stack"),
        (["sh", "-c", "pytest --version"], "pytest: not found"),
        (["sh", "-c", "shimmed"], "shimmed: not found"),
        ([sys.executable, "train.py"], "would run another Python"),
        (["./pinned.py"], "would run another Python"),
        (["./portable.py"], None),
        (["sh", "-c", "tool && python train.py"], None),
    ],
)
def test_a_command_never_runs_a_python_of_the_machine(tmp_path, command, detail):
    set_command(tiny_project(tmp_path, [], ""), command)
    for name, text in {
        "pinned.py": f"#!{sys.executable}",
        "portable.py": "#!/usr/bin/env python3",
        "bin/pytest": f"#!{sys.executable}",
        "bin/shimmed": '#!/usr/bin/env bash\nset -e\n[ -n "$PYENV_DEBUG" ] || true',
        "bin/tool": "#!/bin/sh",
    }.items():
        write(tmp_path / name, f"{text}\n").chmod(0o755)
    _, (cell,) = smoke(cwd=tmp_path, env={"PATH": f"{tmp_path / 'bin'}:{os.environ['PATH']}"})
    assert cell["outcome"] == ("fail" if detail else "pass"), cell["detail"]
    assert (detail or "") in (cell["detail"] or "")


@pytest.mark.parametrize(
    "place", ["runs", "pkg/reports", "reports", "lockfiles", "linked", ".hidden", "../beside"]
)
def test_broken_code_is_never_reused_wherever_it_lies(tmp_path, place):
    folder = tiny_project(tmp_path / "project", [], "")
    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "elsewhere/loop").symlink_to(folder)
    (folder / "linked").symlink_to(tmp_path / "elsewhere")
    write(folder / "runs/results.json", '{"score": 1}')
    write(folder / place / "main.py", "import helper")
    write(folder / place / "helper.py", "")
    set_command(folder, ["python", f"{place}/main.py"])
    assert smoke(cwd=folder)[0] == 0
    assert smoke("--changed", cwd=folder)[1][0]["reused"]
    write(folder / place / "helper.py", "1 / 0")
    done = rlharness("smoke", "--resume", cwd=folder)
    assert done.returncode == 1
    assert "helper.py changed" in done.stderr


def test_what_a_script_writes_does_not_stop_its_reuse_but_an_edit_does(tmp_path):
    tiny_project(tmp_path, [], "import os; open('train.log', 'a').write(str(os.getpid()))")
    arguments = ["--changed", "--seeds", 3, "--out", "results"]
    assert smoke(*arguments, cwd=tmp_path)[0] == 0
    assert [cell["reused"] for cell in smoke(*arguments, cwd=tmp_path)[1]] == [True] * 3
    write(tmp_path / "train.log", "edited")
    assert (
        "again: the file train.log changed" in rlharness("smoke", *arguments, cwd=tmp_path).stderr
    )


def test_a_change_to_the_judge_touches_every_cell(tmp_path):
    write(tmp_path / "mine.py", "")
    stack = '[stacks.bare]\npython = "3.12"\nsmokes = ["mine"]'
    write(tmp_path / "matrix.toml", f'[smokes.mine]\nmodule = "mine"\n{stack}')
    shutil.copytree(
        ROOT / "harness", tmp_path / "harness", ignore=lambda *_: ["data", "__pycache__"]
    )
    assert rlharness("lock", cwd=tmp_path).returncode == 0
    commit(tmp_path)
    assert smoke("--since", "HEAD", cwd=tmp_path)[1] == []
    with next(tmp_path.glob("harness/**/judge.py")).open("a") as file:
        file.write("TOLERANCE = 1\n")
    assert len(smoke("--since", "HEAD", cwd=tmp_path)[1]) == 1


def test_a_killed_run_leaves_no_green_report_and_no_second_run_shares_its_folder(tmp_path):
    own_smoke(tmp_path, "")
    arguments = ["smoke", "--python", sys.executable, "--seeds", 2, "--jobs", 2]
    assert rlharness(*arguments, cwd=tmp_path).returncode == 0
    own_smoke(tmp_path, f"import os\nassert os.environ['RLHARNESS_SEED'] == '1'\n{WAITS}")
    run, out = start(*arguments, cwd=tmp_path), tmp_path / "reports/local"
    wait_until(lambda: '"fail"' in (out / "results.json").read_text())
    second = rlharness(*arguments, cwd=tmp_path)
    assert (second.returncode, "another run is writing" in second.stderr) == (2, True)
    run.kill()
    run.communicate()
    junit = ElementTree.parse(out / "junit.xml").getroot()
    assert (junit.get("failures"), junit.get("errors")) == ("1", "1")
    assert "AssertionError" in (out / "report.md").read_text()


def test_a_rebuild_waits_for_the_cell_that_runs_in_the_environment(tmp_path):
    wheel(tmp_path / "wheels", "alpha", "5.1")
    code = f"import os, sys\nif os.environ['RLHARNESS_SEED'] == '0': exec({WAITS!r})\nimport alpha"
    tiny_project(tmp_path, code=code)
    env = own_cache(tmp_path / ".cache")
    first = start("smoke", cwd=tmp_path, env=env)
    wait_until((tmp_path / ".up").exists)
    (stray := next(tmp_path.glob(".cache/envs/*")) / "stray").touch()
    second = start("smoke", "--seed", 1, "--out", ".second", cwd=tmp_path, env=env)
    assert any("wait for the runs in this environment" in line for line in second.stderr)
    assert stray.exists()
    (tmp_path / ".up").unlink()
    assert [(run.communicate(), run.returncode)[1] for run in (first, second)] == [0, 0]
    assert not stray.exists()


def test_what_killed_a_cell_comes_before_a_clash_that_did_not(tmp_path):
    wheel(tmp_path / "wheels", "alpha", "5.2")
    tiny_project(tmp_path, code="raise TypeError('old keyword')")
    rules = """
    [[rules]]
    id = "foreseen"
    signature = ["never printed"]
    packages = ["alpha"]
    clash = ["alpha>5"]
    certain = true
    explanation = "This alpha cannot work."
    [[rules]]
    id = "mine"
    signature = ["TypeError: old keyword"]
    explanation = "It was renamed."
    """
    write(tmp_path / "rules.toml", rules)
    write(
        tmp_path / "matrix.toml",
        f'rules = ["rules.toml"]\n{(tmp_path / "matrix.toml").read_text()}',
    )
    _, (cell,) = smoke(cwd=tmp_path)
    assert (cell["rule"], cell["findings"][0]["explains"]) == ("mine", True)
    (tmp_path / "train.py").unlink()
    done = rlharness("smoke", "--json", cwd=tmp_path)
    (cell,) = json.loads(done.stdout)["cells"]
    assert cell["detail"].startswith("can't open file '<project>/train.py'")
    assert cell["rule"] is None
    assert [(one["rule"], one["explains"]) for one in cell["findings"]] == [("foreseen", False)]
    assert "This alpha cannot work" not in done.stderr
