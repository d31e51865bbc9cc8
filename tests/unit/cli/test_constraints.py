"""`rlharness constraints`, and bad input to it and to `solve`."""

from itertools import product
from random import Random

import pytest
from click.testing import CliRunner
from packaging.requirements import Requirement

import support
from own_atlas import write_atlas
from rlharness.cli import main
from rlharness.knowledge.atlas.clash import fewest_that_clash


@pytest.fixture(autouse=True)
def in_a_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_atlas(tmp_path, {"lib": ["W.WF", "xW.W"], "other": ["WFFF", "FWWF", "FFFW"]})


def run(*arguments):
    return CliRunner().invoke(main, arguments, catch_exceptions=False)


def bounds(done):
    assert done.exit_code == 0, done.stderr
    lines = [Requirement(x) for x in done.stdout.splitlines() if not x.startswith("#")]
    return {one.name: one.specifier for one in lines}


def test_the_hub_is_the_newest_that_keeps_the_pin():
    found = bounds(run("constraints", "lib==1", "tqdm"))
    assert found == {"core": "==3", "lib": "==1", "other": "==2"}


def test_a_clash_prints_no_file():
    done = run("constraints", "lib==1", "core==4", "other")
    assert (done.exit_code, done.stdout) == (1, "")
    assert "lib==1 and core==4 cannot be had together" in done.stderr
    assert "fails (measured): AttributeError: It is gone." in done.stderr
    assert "The smallest change is lib==2 in place of lib==1." in done.stderr


def test_a_bound_from_a_constraints_file_can_be_half_of_a_clash(tmp_path):
    support.write(tmp_path / "site.txt", "core>=4")
    support.write(tmp_path / "wanted.txt", "-c site.txt\nlib==1")
    assert "lib==1 and core>=4 cannot" in run("constraints", "-r", "wanted.txt").stderr


def test_a_release_that_was_never_tried_gets_the_hub_of_its_own_time(tmp_path):
    write_atlas(tmp_path, {"lib": ["W...", "...."]})
    done = run("constraints", "lib==2")
    assert (bounds(done)["core"], "has not seen all" in done.stderr) == ("==2", True)
    assert bounds(run("constraints", "lib==2", "core>=3"))["core"] == "==4"


def test_it_says_when_it_knows_nothing():
    done = run("constraints", "tqdm")
    assert (bounds(done), "has nothing to say" in done.stderr) == ({}, True)


def test_brax_gets_a_jax_and_a_mujoco_with_which_it_trains():
    lines = run("constraints", "brax", "--python", "3.12").stdout.splitlines()
    found = bounds(run("constraints", "brax", "--python", "3.12"))
    assert "jax==0.9.2" in lines and "4.1.0" not in found["mujoco"]
    assert "was not built or run" in lines[0]


@pytest.mark.parametrize(
    ("pin", "why"), [("mujoco==4.2.0", "geom_solmix"), ("jax==0.11.0", "device_put")]
)
def test_a_clash_that_a_rule_proves_is_refused(pin, why):
    done = run("constraints", "brax>=0.13", pin, "--python", "3.12")
    assert (done.exit_code, why in done.stderr) == (1, True)


@pytest.mark.parametrize("torch", ["2.2.0", "1.9.1"])  # with no measured square, and with no column
def test_a_library_is_not_bounded_to_releases_that_refuse_the_pinned_torch(torch):
    found = bounds(run("constraints", f"torch=={torch}", "stable-baselines3"))
    assert "2.8.0" not in found["stable-baselines3"]  # it requires torch>=2.3


def test_a_clash_that_only_some_uses_meet_is_named_if_the_pins_force_it():
    done = run("constraints", "optax==0.1.4", "chex==0.1.6", "--python", "3.9")
    assert (done.exit_code, "inject_hyperparams" in done.output) == (0, True)


def test_gym_is_kept_from_numpy_2():
    numpy = bounds(run("constraints", "gym", "--python", "3.11"))["numpy"]
    assert ("1.26.4" in numpy, "2.0.0" in numpy) == (True, False)
    done = run("constraints", "gym", "numpy==2.0.0", "--python", "3.11")
    assert (done.exit_code, "bool8" in done.stderr) == (1, True)


@pytest.mark.parametrize(("ray", "unused"), [("2.1.0", "gymnasium"), ("2.10.0", "gym")])
def test_nothing_is_said_of_a_package_that_the_hub_does_not_use(ray, unused):
    found = bounds(run("constraints", f"ray[rllib]=={ray}", "--python", "3.10"))
    assert {"gym", "gymnasium"} - found.keys() == {unused}
    assert run("constraints", f"ray[rllib]=={ray}", unused, "--python", "3.10").exit_code == 0


@pytest.mark.parametrize("seed", range(12))
def test_it_agrees_with_trying_every_set(tmp_path, seed):
    random = Random(seed)
    tables = {x: ["".join(random.choices("WF", k=5)) for _ in range(3)] for x in ("lib", "other")}
    write_atlas(tmp_path, tables)
    pinned = random.randint(1, 3)
    working = [
        (core, other)
        for core, other in product(range(1, 6), range(1, 4))
        if tables["lib"][pinned - 1][core - 1] == tables["other"][other - 1][core - 1] == "W"
    ]
    done = run("constraints", f"lib=={pinned}", "other")
    assert done.exit_code == (0 if working else 1)
    if working:
        found = bounds(done)
        every = product(range(1, 6), range(1, 4))
        allowed = [x for x in every if str(x[0]) in found["core"] and str(x[1]) in found["other"]]
        assert allowed == [one for one in working if one[0] == max(working)[0]]


@pytest.mark.parametrize("seed", range(20))
def test_only_the_pins_that_clash_are_named(seed):
    random = Random(seed)
    pins = list(map(str, range(random.randint(3, 40))))
    clashing = set(random.sample(pins, random.randint(1, 3)))
    assert set(fewest_that_clash(pins, lambda some: not clashing <= set(some))) == clashing


@pytest.mark.parametrize("command", ["solve", "constraints"])
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "at least one requirement"),
        (["flax=0.7"], "flax=0.7"),
        (["wanted.txt"], "write: -r wanted.txt"),
        (["-r", "absent.txt"], "absent.txt"),
        (["lib", "--python", "2.7"], "from 3.7 on"),
        ([f"package{n}" for n in range(1001)], "the limit of 1000"),
    ],
)
def test_bad_input_is_explained(tmp_path, command, arguments, message):
    support.write(tmp_path / "wanted.txt", "lib")
    done = run(command, *arguments)
    assert (done.exit_code, message in done.stderr) == (2, True), done.stderr
