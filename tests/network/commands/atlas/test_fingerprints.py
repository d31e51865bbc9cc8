"""`rlharness atlas measure --fingerprints` and `atlas diff`, on a user's own tiny simulator."""

import json
import os
import subprocess

import pytest
from uv import find_uv_bin

import support
from rlharness.knowledge.fingerprints.readings import compare, parse_reading

ENTRY = '[fingerprints.own]\npackage = "sim"\nscript = "atlas/falling.py"\npython = "3.11"\n'
SCRIPT = """\
import sim
from smoke.fingerprints.recording import record
record("Fall", lambda: {"speed": [sim.step(x / 7) for x in range(9)]})
record("Score", lambda: {"reward": [sim.reward(x / 7) for x in range(9)]})
"""
SIM = "import base\nstep = lambda x: x + base.FORCE / {}\nreward = lambda x: {}\n"


@pytest.mark.slow
def test_planted_changes_are_found_and_those_of_the_company_are_not_blamed(tmp_path):
    files, dates = tmp_path / "files", {}

    def release(name, version, month, code, *requires):
        wheel = support.wheel(files, name, version, {f"{name}.py": code}, requires)
        dates[wheel.name] = f"2023-{month:02}-01"

    def atlas(*arguments):
        words = ("atlas", *arguments, "--json")
        done = support.rlharness(*words, cwd=tmp_path, env={"UV_DEFAULT_INDEX": url})
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    def changes(old, new):
        found = atlas("diff", f"sim=={old}", f"sim=={new}")["changes"]
        return [(x["release"], x["subject"], x["kind"]) for x in found]

    release("base", "1", 1, "FORCE = 0.3")
    release("base", "2", 3, "FORCE = 0.9")
    release("sim", "1", 2, SIM.format(1.1, "x - 0.1 * x * x"), "base")
    release("sim", "2", 4, SIM.format(1.1, "x * (1 - 0.1 * x)"), "base")
    release("sim", "3", 5, SIM.format(1.111, "x * (1 - 0.1 * x)"), "base")
    support.write(tmp_path / "atlas/fingerprints.toml", ENTRY)
    support.write(tmp_path / "atlas/falling.py", SCRIPT)

    with support.index(files, dates=dates) as url:
        assert atlas("measure", "--fingerprints", "sim", "--budget=0")["releases"] == 0
        assert atlas("measure", "--fingerprints", "sim")["releases"] == 3
        assert changes(1, 2) == [("2", "Score", "rounding")]
        assert changes(2, 3) == [("3", "Fall", "changed")]

        release("sim", "4", 6, SIM.format(1.111, "x"), "base")
        assert atlas("diff", "sim==3", "sim==4")["unmeasured"] == ["sim"]
        assert atlas("measure", "--fingerprints", "own")["releases"] == 1
        assert changes(3, 4) == [("4", "Score", "changed")]
        audit = atlas("measure", "--fingerprints", "sim", "--audit=2")
        assert (audit["audited"], audit["false_changes"]) == (2, [])

    support.write(tmp_path / "atlas/falling.py", SCRIPT.replace("9", "8"))
    assert atlas("diff", "sim==1", "sim==4")["unmeasured"] == ["sim"]


ERAS = """\
eras = "mine"
[eras]
mine = [{ as-of = 2023-02-01, python = "3.11" }, { as-of = 2023-09-01, python = "3.11" }]
"""


@pytest.mark.slow
def test_a_release_takes_the_first_era_that_it_runs_in_and_an_unusable_one_leaves_a_gap(tmp_path):
    files, dates = tmp_path / "files", {}
    code = SIM.format(1.1, "x")
    for name, version, month, source in [
        ("base", "1", 1, "FORCE = 0.3"),
        ("base", "2", 3, "FORCE = NEW = 0.9"),
        ("sim", "1", 4, code),
        ("sim", "2", 5, "from base import NEW\n" + code),
        ("sim", "3", 6, "raise ImportError"),
        ("sim", "4", 10, SIM.format(1.1, "-x")),
    ]:
        requires = ["base"] * (name == "sim")
        wheel = support.wheel(files, name, version, {f"{name}.py": source}, requires)
        dates[wheel.name] = f"2023-{month:02}-01"
    support.write(tmp_path / "atlas/fingerprints.toml", ENTRY + ERAS)
    support.write(tmp_path / "atlas/falling.py", SCRIPT)
    with support.index(files, dates=dates) as url:
        words = ("atlas", "measure", "--fingerprints", "sim")
        done = support.rlharness(*words, cwd=tmp_path, env={"UV_DEFAULT_INDEX": url})
    assert "3 releases of sim measured, 1 could not be run" in done.stdout, done.stderr
    done = support.rlharness("atlas", "diff", "sim==1", "sim==4", "--json", cwd=tmp_path)
    found = json.loads(done.stdout)
    assert [(x["subject"], x["after"], x["release"]) for x in found["changes"]] == [
        ("Score", "2", "4")
    ]
    assert found["packages"][0]["unchanged"] == ["Fall"]


PLANTING = """\
import runpy, sys, gymnasium
make, planted = gymnasium.make, sys.argv[1]
def altered(task):
    env = make(task)
    if planted == "mass":
        env.unwrapped.model.body_mass[-1] *= 1.01
    if planted == "reward":
        env.unwrapped._ctrl_cost_weight = 0
    return env
gymnasium.make, sys.argv = altered, ["", "gymnasium", "v4"]
runpy.run_path("smoke/fingerprints/gym_tasks.py")
"""


@pytest.mark.slow
def test_a_mass_off_by_a_hundredth_and_a_dropped_reward_term_show_in_the_real_tasks():
    def reading(planted):
        packages = ("gymnasium==0.29.1", "mujoco==2.3.7", "imageio", "packaging", "numpy<2")
        uv = [find_uv_bin(), "run", "--no-project", "--python=3.11"]
        words = [*uv, *(f"--with={x}" for x in packages), "python", "-Bc", PLANTING, planted]
        env = os.environ | {"MUJOCO_GL": "disable"}
        return parse_reading(subprocess.check_output(words, cwd=support.ROOT, env=env, text=True))

    plain, mass, reward = (reading(planted).values for planted in ("nothing", "mass", "reward"))
    for task in (f"{name}-v4" for name in ("Ant", "HalfCheetah", "Hopper", "Humanoid", "Walker2d")):
        assert "observation" in compare(plain[task], mass[task]).aspects
        assert list(compare(plain[task], reward[task]).aspects) == ["reward"]
