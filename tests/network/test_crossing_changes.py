"""The commands that consult the measured changes, across real releases that have one."""

import json
import shutil

import pytest

import support

pytestmark = pytest.mark.slow


@pytest.fixture
def hopper(tmp_path):
    return shutil.copytree(support.ROOT / "examples/hopper", tmp_path / "hopper")


def test_compare_names_the_change_that_moves_the_trained_hopper(hopper):
    words = ("compare", "paper", "--with=mujoco==3.5.0", "--seeds=2", "--json")
    [found] = json.loads(support.rlharness(*words, cwd=hopper).stdout)["comparisons"]
    assert ("3.5.0", "Hopper-v4") in {(x["release"], x["subject"]) for x in found["crosses"]}
    assert all(a != b for a, b in zip(found["a"]["scores"], found["b"]["scores"], strict=True))
    assert min(found["a"]["scores"]) > 2500  # one that only stands gets about 1000


def test_bisect_tries_the_measured_release_before_the_middle_one(hopper):
    ends = ("--good=3.3.7", "--bad=3.8.0", "--stack=paper", "--smoke=play", "--runs=1")
    done = support.rlharness(
        "bisect", "mujoco", *ends, "--same", "--tolerance=1", "--json", cwd=hopper
    )
    answer = json.loads(done.stdout)
    tried = list(dict.fromkeys(step["candidate"].split()[-1] for step in answer["history"]))
    assert (tried[2:], answer["first_bad"]) == (["3.5.0", "3.4.0"], "3.5.0")
    assert "Hopper-v4" in " ".join(answer["notes"])


def test_revive_says_which_change_it_had_to_cross(tmp_path):
    support.write(tmp_path / "old/requirements.txt", "gymnasium==0.29.1\nnumpy==1.26.4\n")
    support.write(tmp_path / "old/train.py", "from gymnasium.vector import AutoresetMode\n")
    words = ("revive", "old", "--as-of=2024-03-01", "--json", "--", "python", "train.py")
    crossed = json.loads(support.rlharness(*words, cwd=tmp_path).stdout)["crosses"]
    changed = {(x["release"], x["subject"]) for x in crossed if x["kind"] == "changed"}
    assert ("1.0.0", "vector reset (SyncVectorEnv)") in changed
