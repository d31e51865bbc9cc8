from datetime import date
from types import SimpleNamespace

import pytest
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from rlharness.commands.revive.jaxlib import pairings
from rlharness.commands.revive.project import Project, with_requirements
from rlharness.packages.project.code import CommandCode
from rlharness.packages.project.dependencies import Dependencies
from rlharness.packages.releases import Release
from rlharness.search.recipe import Recipe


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
    return recipe.apply(pairings(recipe, jax, project, REGISTRY)[0])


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
