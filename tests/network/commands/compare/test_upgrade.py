"""`compare --with`: what moves, and what stays."""

import json
import re

import pytest

from rlharness.commands.compare.sides import read_sides, second_side
from rlharness.commands.compare.upgrade import read_changes, upgraded
from rlharness.knowledge.rulebook import load_matrix
from rlharness.model.errors import BadInput
from rlharness.model.progress import silent
from support import rlharness, tiny_project, wheel, write


@pytest.fixture(scope="module")
def matrix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("upgrade")
    for version in ("1.0", "2.0", "3.0", "4.0"):
        needs = ["rl-maths>=2", "rl-notices"] if version >= "3" else ["rl-maths"]
        wheel(folder / "wheels", "rl-tasks", version, requires=needs)
        wheel(folder / "wheels", "rl-plots", version)
    wheel(folder / "wheels", "rl-maths", "1.0")
    wheel(folder / "wheels", "rl-maths", "2.0")
    wheel(folder / "wheels", "rl-notices", "1.0")
    wheel(folder / "wheels", "rl-agents", "0.1")  # from before it had bounds
    wheel(folder / "wheels", "rl-agents", "1.0", requires=["rl-tasks<3"])
    wheel(folder / "wheels", "rl-agents", "2.0", requires=["rl-tasks<4"])
    pins = [f"rl-{name}==1.0" for name in ("agents", "maths", "plots", "tasks")]
    code = "import rl_tasks; print('score', rl_tasks.VERSION)"
    path = tiny_project(folder, pins, code, "no-default-index = true") / "matrix.toml"
    metric = "metric = { pattern = 'score (.+)', at-least = 0 }\n"
    path.write_text(path.read_text().replace("[stacks", f"{metric}[stacks"))
    return load_matrix(path)


def upgrade(matrix, *changes, side="tiny"):
    sides = read_sides(matrix, (side, side), "cpu", ({}, {}), is_deterministic=False)
    return upgraded(sides[1], read_changes(changes), silent)


@pytest.mark.parametrize(
    ("change", "moved", "overrides"),
    [
        ("RL_Tasks<3", {"rl-tasks": "2.0"}, False),
        (
            "rl-tasks==3.0",
            {"rl-tasks": "3.0", "rl-agents": "2.0", "rl-maths": "2.0", "rl-notices": "1.0"},
            False,
        ),
        ("rl-tasks", {"rl-tasks": "4.0", "rl-maths": "2.0", "rl-notices": "1.0"}, True),
        ("rl-tasks==1.0", {}, False),
    ],
)
def test_only_what_must_move_does(matrix, change, moved, overrides):
    found = upgrade(matrix, change)
    assert {change.name: change.b for change in found.moved} == moved
    assert bool(found.notes) == overrides


@pytest.mark.parametrize(
    ("changes", "problem"),
    [
        (["rl-tasks==9"], "fits no release; the newest for this Python is 4.0"),
        (["rl-tasks==1.0", "rl_tasks==2.0"], "names rl-tasks twice"),
        (["rl-tasks=2"], "is not a requirement"),
    ],
)
def test_a_change_that_cannot_be_made_is_refused(matrix, changes, problem):
    with pytest.raises(BadInput, match=problem):
        upgrade(matrix, *changes)


def test_b_may_be_left_out(matrix):
    assert second_side(matrix, "tiny", ["train"]) == ("tiny", ["train"])
    assert second_side(matrix, "results", ["tiny", "train"]) == ("tiny", ["train"])


@pytest.mark.slow
def test_it_moves_a_package_over_the_projects_own_pin(matrix, tmp_path):
    write(
        tmp_path / "pyproject.toml",
        """build-system = { requires = ["flit_core"], build-backend = "flit_core.buildapi" }
        [project]
        name = "mine"
        version = "1"
        description = "A test."
        dependencies = ["rl-tasks==1.0", "rl-plots<2"]""",
    )
    write(tmp_path / "mine.py", "")
    write(tmp_path / "train.py", (matrix.folder / "train.py").read_text())
    (tmp_path / "wheels").symlink_to(matrix.folder / "wheels")
    text = re.sub("requirements = .*", 'requirements = ["-e ."]', matrix.path.read_text())
    write(tmp_path / "matrix.toml", text.replace("no-default-index = true", ""))
    done = rlharness("compare", "tiny", "--with=rl-tasks==2.0", "--seeds=1", "--json", cwd=tmp_path)
    assert "--with moves rl-tasks 1.0 → 2.0." in done.stderr
    found = json.loads(done.stdout)
    assert found["b"] == "tiny with rl-tasks==2.0"
    assert [found["comparisons"][0][side]["scores"] for side in "ab"] == [[1.0], [2.0]]
