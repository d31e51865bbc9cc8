"""Locking for a platform whose Python this machine cannot run."""

import pytest

from rlharness import load_matrix
from rlharness.environments.cached import cached_environment
from rlharness.locking.lockfiles import current_lock, state
from rlharness.model.errors import CannotRun
from rlharness.model.targets import CPU, Target
from rlharness.registries.sources import Sources
from support import sdist, tiny_project, wheel


def test_a_lock_for_another_platform(tmp_path):
    needs = ["beta; platform_machine == 'aarch64'", "gamma; platform_machine == 'x86_64'"]
    wheel(tmp_path / "wheels", "alpha", "6.0", requires=needs)
    sdist(tmp_path / "wheels", "beta", "6.0")
    stack = load_matrix(tiny_project(tmp_path) / "matrix.toml").stack("tiny")
    lock = current_lock(stack, arm := Target("linux-aarch64"))
    assert (lock.target, lock.versions) == (arm, {"alpha": "6.0", "beta": "6.0"})
    assert {one.file.partition("/")[0] for one in lock.conda} <= {"linux-aarch64", "noarch"}
    assert [path.name for path in tmp_path.glob("lockfiles/*")] == ["tiny.linux-aarch64.cpu.toml"]
    assert (state(stack, arm), state(stack, CPU)) == ("current", "missing")
    with (
        pytest.raises(CannotRun, match="Linux aarch64"),
        cached_environment(lock, Sources.of(stack, "cpu")),
    ):
        pass
