from datetime import date
from fnmatch import fnmatchcase
from types import SimpleNamespace

import pytest
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from rlharness.commands.revive.builds import awaits_builds, cpu_builds, pairings
from rlharness.commands.revive.project import Project, with_requirements
from rlharness.packages.companions import pair_of
from rlharness.packages.project.code import CommandCode
from rlharness.packages.project.dependencies import Dependencies
from rlharness.packages.releases import Release
from rlharness.search.recipe import Attempt, Recipe, Repair


def build(version, *pythons, day=None):
    return Release(Version(version), day, False, frozenset(pythons), frozenset())


REGISTRY = SimpleNamespace(
    of=lambda _: [build("0.4.13", "3.9", "3.10", day=date(2023, 6, 22))],
    conda=SimpleNamespace(
        of=lambda _: [
            *(build("0.1.75", "3.9"), build("0.3.15", "3.10"), build("0.3.20", "3.9")),
            build("0.4.13", "3.10"),
        ]
    ),
)


def best(tmp_path, jax, python, day, *requirements, **fields):
    recipe = Recipe(python=python, as_of=date.fromisoformat(day), **fields)
    recipe = with_requirements(recipe, list(map(Requirement, requirements)))
    project = Project(tmp_path, Dependencies(), CommandCode())
    return recipe.apply(
        pairings(recipe, pair_of("jax", "jaxlib"), Version(jax), project, REGISTRY)[0]
    )


@pytest.mark.parametrize(
    ("jax", "python", "day", "pairing", "then"),
    [
        ("0.4.13", "3.10", "2023-07-01", ("0.4.13", "0.4.13", False), ("3.10", "2023-07-01")),
        ("0.3.21", "3.9", "2022-10-05", ("0.3.21", "0.3.20", True), ("3.9", "2022-10-05")),
        ("0.3.16", "3.9", "2022-08-15", ("0.3.16", "0.3.15", True), ("3.10", "2022-08-15")),
        ("0.3.25", "3.9", "2022-12-01", ("0.3.23", "0.3.20", True), ("3.9", "2022-12-01")),
        ("0.2.10", "3.8", "2021-03-30", ("0.2.26", "0.1.75", True), ("3.9", "2021-12-08")),
    ],
)
def test_the_nearest_jaxlib_that_the_jax_accepts(tmp_path, jax, python, day, pairing, then):
    recipe = best(tmp_path, jax, python, day, "jax")
    found = recipe.pairings["jax"]
    paired = str(found.version), str(found.partner_version), found.from_conda
    assert (paired, (recipe.python, str(recipe.as_of))) == (pairing, then)


def test_a_cuda_build_becomes_conda_forges_for_the_cpu(tmp_path):
    pins = ("jax[cuda]==0.3.21", "jaxlib==0.3.20+cuda11.cudnn82", "nvidia-cudnn-cu11==8.6")
    stack = best(tmp_path, "0.3.21", "3.9", "2022-10-05", *pins).stack("old", tmp_path)
    assert (stack.packages.requirements, stack.packages.conda) == (
        ["jax==0.3.21"],
        ["jaxlib==0.3.20"],
    )


def test_doctors_bound_on_jax_holds(tmp_path):
    bounds = {"jax": SpecifierSet(">=0.3.24")}
    recipe = best(tmp_path, "0.3.25", "3.9", "2022-12-01", bounds=bounds)
    assert recipe.pairings["jax"].version == Version("0.4.13")


CONDA_BUILDS = {
    "pytorch": {"1.13.1": "cpu_py310", "2.1.0": "cpu_generic_py310", "2.1.2": "cpu_generic_py310"},
    "torchvision": {"0.14.1": "cuda112py310", "0.16.1": "cpu_py310"},
}
CONDA = SimpleNamespace(
    of=lambda name, pattern: [
        build(version, "3.10")
        for version, label in CONDA_BUILDS[name].items()
        if fnmatchcase(label, pattern)
    ]
)


def on_a_cpu(*pins):
    recipe = with_requirements(Recipe(python="3.10"), list(map(Requirement, pins)))
    locked = dict(str(one).partition("==")[::2] for one in recipe.requirements.values())
    assert awaits_builds(recipe, locked)
    return [recipe.apply(repair) for repair in cpu_builds(recipe, locked, CONDA)]


@pytest.mark.parametrize(
    ("pins", "conda"),
    [
        (["torch==2.1.2+cpu"], ["pytorch ==2.1.2 cpu_generic*"]),
        (["torch==1.13.1+cu117"], ["pytorch ==1.13.1 cpu*"]),
        (
            ["torch==2.1.2+cpu", "torchvision==0.16.2+cpu"],
            ["pytorch ==2.1.2 cpu_generic*", "torchvision ==0.16.1 cpu*"],
        ),
    ],
)
def test_torch_takes_a_cpu_build_and_pypis_only_if_that_fails(tmp_path, pins, conda):
    first, second = (one.stack("old", tmp_path).packages for one in on_a_cpu(*pins))
    assert (first.requirements, first.conda) == ([], conda)
    assert (second.requirements, second.conda) == ([pin.partition("+")[0] for pin in pins], [])


def test_companions_stay_on_pypi_together_if_one_has_no_cpu_build(tmp_path):
    (recipe,) = on_a_cpu("torch==1.13.1", "torchvision==0.14.1")
    assert recipe.stack("old", tmp_path).packages.conda == []
    assert "from PyPI, with CUDA" in recipe.notes[-1]
    assert not awaits_builds(recipe, ["torch"])


def test_a_gpu_keeps_pypis_torch():
    assert not awaits_builds(Recipe(python="3.10", device="cuda"), ["torch"])


def test_a_cpu_build_is_chosen_anew_after_a_run():
    ran = Attempt(on_a_cpu("torch==2.1.2")[0], "it failed", is_run=True)
    assert awaits_builds(ran.repaired(Repair("a newer library")), ["torch"])
