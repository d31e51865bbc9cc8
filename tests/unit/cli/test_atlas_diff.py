"""`rlharness atlas diff` on the bundled evidence, and the other commands that consult it."""

import json
from datetime import date

import pytest

import support
from rlharness.knowledge.atlas.constraints import constraints_for
from rlharness.knowledge.base import Knowledge
from rlharness.logs.tracebacks import root_cause
from rlharness.model.stacks import Packages
from rlharness.packages.catalogue import BUNDLED
from rlharness.search.moves import Moves
from rlharness.search.recipe import Attempt, Recipe
from sample_results import run, saved


def said(folder, *words):
    done = support.rlharness(*words, cwd=folder)
    assert done.returncode == 0, done.stderr
    return done.stdout


def diff(folder, old, new):
    return json.loads(said(folder, "atlas", "diff", old, new, "--json"))


def test_all_bundled_evidence_is_from_todays_scripts():
    store, files = Knowledge().fingerprints, support.ROOT.glob("atlas/fingerprints/*.jsonl")
    stored = {file.stem: len(file.read_text().splitlines()) for file in files}
    assert stored == {name: len(store.steps(name)) for name in stored} != {}


@pytest.mark.parametrize(
    ("package", "old", "new", "subject", "found"),
    [
        ("mujoco", "3.3.0", "4.2.0", "Hopper-v4", [("3.5.0", "changed")]),
        ("mujoco", "2.3.7", "3.1.2", "Swimmer-v4", [("3.0.0", "stops-working")]),
        ("mujoco", "2.3.7", "3.1.2", "Pusher-v4", [("3.0.0", "changed")]),
        ("gymnasium", "0.26.3", "1.4.0", "CartPole-v1", []),
        ("gymnasium", "0.29.1", "1.4.0", "vector reset (SyncVectorEnv)", [("1.0.0", "changed")]),
        ("gymnasium", "1.4.0", "0.29.1", "Hopper-v5", [("1.0.0", "stops-working")]),
        ("jax", "0.4.38", "0.12.1", "jax.random.split", [("0.5.0", "changed")]),
        ("d3rlpy", "1.1.1", "2.1.0", "DQN loss (d3rlpy)", [("2.0.2", "changed")]),
        ("d3rlpy", "1.1.1", "2.2.0", "DQN loss (d3rlpy)", []),
        ("torch", "1.13.1", "2.5.1", "torch.distributions.Categorical", [("2.0.0", "changed")]),
        ("flax", "0.8.2", "0.12.12", "flax.linen.Dense", []),
        ("stable-baselines3", "2.1.0", "2.3.2", "DQN defaults", [("2.3.0", "changed")]),
    ],
)
def test_known_changes_are_in_the_evidence(package, old, new, subject, found):
    changes = Knowledge().changes_between({package: old}, {package: new})
    assert [(x.release, x.kind) for x in changes if x.subject == subject][:1] == found


def test_rounding_and_switches_are_reported(tmp_path):
    changes = diff(tmp_path, "MuJoCo==3.3", "mujoco==4.2")["changes"]
    assert [x["kind"] for x in changes if x["subject"] == "HalfCheetah-v4"] == ["rounding"]
    assert "geom_margin" in next(x["switch"] for x in changes if x["subject"] == "Hopper-v4")


def test_what_was_not_run_is_never_called_unchanged(tmp_path):
    (tmp_path / "old.txt").write_text("mujoco==4.2.0\r\nrich==13.0\r\nsix==1.16\r\ntqdm", "utf-16")
    support.write(tmp_path / "new.yml", "dependencies: [mujoco=99.0.0, rich=14.0.0, tqdm]\n")
    found = diff(tmp_path, "old.txt", "new.yml")
    assert found == {"changes": [], "unmeasured": ["mujoco", "rich", "six", "tqdm"], "packages": []}
    first = said(tmp_path, "atlas", "diff", "mujoco==4.0.0", "mujoco==99").partition("\n")[0]
    assert "measured in part" in first


def test_a_subject_that_was_renamed_is_not_passed_over(tmp_path):
    [compared] = diff(tmp_path, "d3rlpy==1.1.1", "d3rlpy==2.0.2")["packages"]
    assert "CQL defaults" in compared["not_compared"]


def test_stacks_and_their_locks_are_sides(tmp_path):
    lock = support.ROOT / "lockfiles/3.12-jax0.11.2.cpu.toml"
    assert said(tmp_path, "atlas", "diff", "3.12-jax0.11.2", lock).startswith("The two sides have")
    found = diff(tmp_path, "3.11-jax0.4.38", "jax==0.5.0")
    assert ({x["release"] for x in found["changes"]}, found["unmeasured"]) == ({"0.5.0"}, [])


@pytest.mark.parametrize(
    ("side", "message"),
    [
        ("mujoco==3.*", "not one release"),
        ("mujoco>=3", "is not a file"),
        ("rich==1", "has no rich"),
    ],
)
def test_a_side_that_cannot_be_read_is_refused(tmp_path, side, message):
    done = support.rlharness("atlas", "diff", side, "3.12-jax0.11.2", cwd=tmp_path)
    assert (done.returncode, message in done.stderr) == (2, True), done.stderr


def test_a_report_names_the_changes_since_the_earlier_run(tmp_path):
    for folder, version in (("old", "3.4.0"), ("new", "3.5.0")):
        saved(tmp_path / folder, run(packages={"mujoco": version}))
    assert "mujoco 3.5.0 changes Ant-v4" in said(tmp_path, "report", "new", "--against", "old")
    assert "| mujoco | 3.5.0 |" in (tmp_path / "reports/local/release-changes.md").read_text()


def test_doctor_keeps_to_a_stack_with_the_same_random_numbers_or_says_so(tmp_path):
    def report(*pins):
        support.write(tmp_path / "list.txt", "\n".join(pins))
        return json.loads(said(tmp_path, "doctor", "--packages=list.txt", "--offline", "--json"))

    kept = report("jax==0.5.0")
    assert (kept["nearest_stack"].endswith("jax0.6.2"), kept["stack_crosses"]) == (True, [])
    forced = report("jax==0.4.38", "gymnax==1.1.0")
    assert "0.5.0" in {change["release"] for change in forced["stack_crosses"]}


def test_doctor_says_what_its_fix_crosses(tmp_path):
    support.write(tmp_path / "list.txt", "gymnasium==0.29.1")
    error = "AttributeError: module 'gymnasium.vector' has no attribute 'AutoresetMode'"
    support.write(tmp_path / "log.txt", error)
    done = support.rlharness(
        "doctor", "--log=log.txt", "--packages=list.txt", "--offline", cwd=tmp_path
    )
    assert "gymnasium 1.0.0 changes vector reset" in " ".join(done.stdout.split())


def test_the_way_out_of_a_clash_moves_the_library_far_rather_than_change_the_random_numbers():
    asked = Packages(requirements=["jax==0.4.38", "flax==0.10.7"])
    clash = constraints_for(Knowledge().atlas, asked, None, "3.12")
    assert (clash.replace, clash.crosses) == ("flax==0.10.7", [])


def test_a_first_guess_stops_short_of_a_change():
    cause = root_cause(
        "Traceback (most recent call last):\n"
        '  File "/env/site-packages/jax/core.py", line 1, in f\nValueError: no\n'
    )
    attempt = Attempt(Recipe(python="3.12"), "no", versions={"jax": "0.4.30"}, cause=cause)
    moves = Moves(BUNDLED, days=[date(2025, 7, 1)])
    assert next(moves.propose(attempt)).why.endswith("to 0.6.2")
    moves.changes_between = Knowledge().changes_between
    assert next(moves.propose(attempt)).why.endswith("to 0.4.38")
