"""The real PyTorch, locked for a CPU."""

from dataclasses import replace

import pytest

from rlharness.locking.lockfiles import write_lock
from rlharness.model.stacks import Cuda, Packages, Stack
from rlharness.model.targets import CPU, Target


def torch_of(lock):
    has_cuda = any(name.startswith("nvidia-") for name in lock.versions)
    return lock.versions["torch"], has_cuda


@pytest.mark.slow
def test_a_new_lock_has_no_cuda_and_an_old_one_keeps_its_build(tmp_path):
    packages = Packages(requirements=["torch>=2.13,<2.13.1"])
    stack = Stack(id="new", python="3.12", folder=tmp_path, packages=packages, cuda=Cuda())
    assert torch_of(write_lock(stack, CPU)) == ("2.13.0", False)
    loose = replace(stack, packages=Packages(requirements=["torch"]))
    assert torch_of(write_lock(loose, Target(device="cuda"))) == ("2.13.0", True)
    chosen = Packages(requirements=packages.requirements, only_binary=["torch"])
    assert torch_of(write_lock(replace(stack, packages=chosen), CPU)) == ("2.13.0", True)
    assert torch_of(write_lock(stack, CPU, upgrade=True)) == ("2.13.0", True)
