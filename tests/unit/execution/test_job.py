"""A job travels as plain data, and its evidence alone decides the verdict."""

import pickle
import sys
from pathlib import Path

import pytest

from rlharness import load_matrix
from rlharness.environments.existing import inspect_interpreter
from rlharness.execution.job import Evidence, Job, make_job
from rlharness.execution.judge import judge
from rlharness.execution.local import LocalExecutor
from rlharness.locking.lockfiles import current_lock
from rlharness.model.errors import BadInput, CannotRun, TwoOwners
from rlharness.model.stacks import Smoke
from rlharness.model.targets import CPU, Target
from rlharness.system.privacy import Scrubber
from support import ROOT, own_smoke, rlharness, write


def test_a_locked_job_survives_json():
    matrix, target = load_matrix(ROOT / "matrix.toml"), Target(device="cuda")
    stack = matrix.stack("3.10-jax0.6.2")
    on = stack, current_lock(stack, target)
    job = make_job(matrix.smokes["acme_jax/qrdqn"], on, target, ROOT, seed=3, control="frozen")
    assert job.files["smoke/events.py"] == (ROOT / "smoke/events.py").read_bytes()
    assert Job.decode(job.encode()) == job


def test_a_module_runs_from_its_job_and_is_judged_from_its_evidence(tmp_path):
    source = write(tmp_path / "project/mine.py", "raise ValueError('from the job')")
    smoke, python = Smoke(module="mine"), inspect_interpreter(Path(sys.executable))
    sent = make_job(smoke, python, CPU, source.parent).encode()
    source.unlink()
    evidence = LocalExecutor().run(Job.decode(sent), tmp_path / "run.log")
    (tmp_path / "run.log").unlink()
    verdict = judge(pickle.loads(pickle.dumps(evidence)), smoke)
    assert (verdict.outcome, verdict.fault) == ("fail", ("crash", "ValueError: from the job"))


@pytest.mark.parametrize(
    ("error", "outcome", "reason"),
    [
        (TwoOwners("both own it", packages=("a", "b"), file="a.py"), "fail", "build"),
        (CannotRun("no-gpu", "there is none"), "not-run", "no-gpu"),
        (BadInput("the lock is damaged"), "not-run", "bad-input"),
    ],
)
def test_only_a_packages_fault_fails_a_job_that_never_started(error, outcome, reason):
    evidence = pickle.loads(pickle.dumps(Evidence(target=CPU, scrub=Scrubber({}), error=error)))
    assert vars(evidence.error) == vars(error)
    verdict = judge(evidence, Smoke(command=["x"]))
    assert (verdict.outcome, verdict.fault) == (outcome, (reason, str(error)))


def test_verbose_logs_what_is_run_and_no_secret(tmp_path):
    own_smoke(tmp_path, "", 'args = ["hunter2hunter2"]')
    env = {"WANDB_API_KEY": "hunter2hunter2"}
    done = rlharness("smoke", "--python", sys.executable, "--verbose", cwd=tmp_path, env=env)
    assert done.returncode == 0
    assert "mine.py ***" in done.stderr
