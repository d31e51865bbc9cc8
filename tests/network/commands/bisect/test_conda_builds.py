"""A search keeps the CPU build of PyTorch that a stack takes from conda-forge."""

import pytest
from packaging.specifiers import SpecifierSet
from packaging.version import Version

import support
from rlharness.commands.bisect.plan import Request, make_plan
from rlharness.knowledge.rulebook import load_matrix
from rlharness.model.progress import silent
from rlharness.search.pinning import ReleaseLists

MATRIX = """
format = 1
[stacks.old]
python = "3.12"
conda = ["pytorch ==2.9.1 cpu_generic*"]
[stacks.new]
python = "3.12"
conda = ["pytorch ==2.10.0 cpu_generic*"]
"""


def plan(folder, **request):
    support.write(folder / "matrix.toml", MATRIX)
    matrix = load_matrix(folder / "matrix.toml")
    return make_plan(Request(command=("true",), **request), matrix, silent)


def torch_build(lock):
    assert not [one.name for one in lock.pypi if one.name.startswith(("torch", "nvidia"))]
    (torch,) = (one for one in lock.conda if one.name == "pytorch")
    return torch.version, torch.build.partition("_py")[0]


@pytest.mark.parametrize(("device", "from_conda"), [("cpu", {"torch"}), ("cuda", set())])
def test_each_device_keeps_its_own_source_of_torch(device, from_conda):
    lists = ReleaseLists(load_matrix().stack("3.12-sb3-2.9.2"), device, silent)
    assert lists.from_conda({"torch": Version("2.9.1")}) == from_conda
    (release,) = lists.matching("torch", SpecifierSet("==2.9.1"))
    assert release.day == lists.days_on_pypi({"torch": Version("2.9.1")}).get("torch")
