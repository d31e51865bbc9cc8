"""When a stack gets conda-forge's PyTorch in place of PyPI's, and when it keeps its build."""

import pytest

from rlharness.locking.cpu_builds import replaceable
from rlharness.model.locks import PypiPackage
from rlharness.model.package_lists import pypi_name
from rlharness.model.stacks import Packages, Stack
from rlharness.model.targets import CPU, Target
from rlharness.packages.companions import companions
from support import wheel

VERSIONS = {"torch": "2.4.1", "torchvision": "0.19.1"}


def replaced(folder, target=CPU, versions=VERSIONS, locked=(), **lists):
    stack = Stack(id="new", python="3.10", folder=folder, packages=Packages(**lists), locked=locked)
    chosen = [PypiPackage(name=name, version=version) for name, version in versions.items()]
    return replaceable(stack, target, [*chosen, PypiPackage(name="numpy", version="2")])


def test_companions_are_replaced_together(tmp_path):
    wheel(tmp_path / "wheels", "other", "1.0")
    assert replaced(tmp_path, only_binary=[":all:"], find_links=["wheels"]) == VERSIONS


@pytest.mark.parametrize(
    "choice",
    [
        {"locked": ("torch==2.4.1",)},
        {"only_binary": ["Torch"]},
        {"hashes": ["torchvision==0.19.1 --hash=sha256:00"]},
        {"requirements": ["torch==2.4.1", "nvidia-cudnn-cu12==9.1.0.70"]},
        {"versions": {"torch": "2.4.1+cpu"}},
        {"find_links": ["wheels"]},
        {"conda": ["pytorch"], "versions": {"torchvision": "0.19.1"}},
        {"target": Target(device="cuda")},
        {"target": Target("macos-arm64")},
    ],
    ids=lambda choice: next(iter(choice)),
)
def test_a_build_that_was_chosen_or_has_no_cuda_stays(tmp_path, choice):
    wheel(tmp_path / "wheels", "torch", "2.4.1")
    assert replaced(tmp_path, **choice) == {}


def test_a_lock_knows_each_cpu_build_by_pypis_name():
    builds = companions().cpu_builds
    assert [pypi_name(source.name) for source in builds.values()] == list(builds)
