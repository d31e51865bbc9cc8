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


@pytest.mark.slow
def test_a_release_with_no_cpu_build_gives_way_only_if_it_is_not_pinned(tmp_path):
    """conda-forge has no PyTorch 2.2."""

    def locked(requirement):
        packages = Packages(requirements=[requirement, "torchvision"])
        stack = Stack(id=str(len(requirement)), python="3.10", folder=tmp_path, packages=packages)
        return torch_of(write_lock(stack, CPU))

    assert locked("torch==2.2.2") == ("2.2.2", True)
    version, has_cuda = locked("torch<2.3")
    assert version.startswith("2.1.") and not has_cuda
