"""The shipped evidence beside the proven rules and the committed cells, which no probe reads."""

import json
from itertools import product

import pytest
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from rlharness.knowledge.atlas.choices import companion_bounds
from rlharness.knowledge.atlas.records import choose_python
from rlharness.knowledge.atlas.store import Atlas
from rlharness.knowledge.atlas.wishes import may_meet
from rlharness.knowledge.rules import is_proven, load_rules
from rlharness.packages.catalogue import BUNDLED
from rlharness.packages.distributions import base_name

ATLAS = Atlas()
CELLS = json.loads((ATLAS.folder.parent / "reports/results.json").read_text())["cells"]
SEEN_IN_A_CELL = {cell["rule"] for cell in CELLS if cell["outcome"] == "known-bad"}
CLASHES = {
    rule.id: {one.name: one.specifier for one in map(Requirement, rule.clash)}
    for rule in load_rules().values()
    if len(rule.clash) > 1 and (is_proven(rule) or rule.id in SEEN_IN_A_CELL)
}


def possible_versions(pair, python, package):
    """Those that can stand beside the two releases. Empty if they may do without the package."""
    if package in pair or package == "python":
        return [pair[package].version if package in pair else python]
    if package == "jaxlib" and "jax" in pair:
        asking = "jax", pair["jax"].version, python, SpecifierSet()
        fitting = Requirement(companion_bounds(*asking, pypi_only=False) or "jaxlib").specifier
        return [one.version for one in BUNDLED.matching(package, fitting)][-1:]
    bounds = [x for one in pair.values() for name, x in one.bounds_on(python) if name == package]
    wanted = SpecifierSet(",".join(bounds))
    return [
        x.version for x in ATLAS.releases(package) if bounds and may_meet(ATLAS, package, x, wanted)
    ]


def contradictions(table, clash):
    """The squares that work, though every environment with their two releases meets the clash."""
    releases = [*table.rows, *table.columns]
    declared = {
        name for x in releases for on in (x.requires, *x.requires_on.values()) for name in on
    }
    if not set(clash) <= {table.library, table.partner, "python", "jaxlib", *declared}:
        return
    for at in product(range(len(table.rows)), range(len(table.columns))):
        if table.grid.status(at) == "works":
            pair = {table.library: table.rows[at[0]], table.partner: table.columns[at[1]]}
            python = choose_python(table.pythons(at))
            versions = (possible_versions(pair, python, package) for package in clash)
            if all(
                x and all(map(y.contains, x)) for x, y in zip(versions, clash.values(), strict=True)
            ):
                yield {name: release.version for name, release in pair.items()}


@pytest.mark.parametrize("rule", CLASHES)
def test_nothing_works_where_a_proven_rule_says_that_it_clashes(rule):
    tables = (ATLAS.table(*pair) for pair in ATLAS.pairs if set(pair) & set(CLASHES[rule]))
    assert [square for table in tables for square in contradictions(table, CLASHES[rule])] == []


@pytest.mark.parametrize(
    "clash",
    [
        {"brax": "==0.14.2", "jax": "==0.9.2"},
        {"brax": "==0.14.2", "jaxlib": "==0.9.2"},
        {"orbax-checkpoint": ">=0.11.22", "jax": "==0.9.2"},
    ],
)
def test_a_contradiction_would_be_found(clash):
    bounds = {name: SpecifierSet(one) for name, one in clash.items()}
    assert {"brax": "0.14.2", "jax": "0.9.2"} in contradictions(ATLAS.table("brax", "jax"), bounds)


@pytest.mark.parametrize("rule", CLASHES)
def test_a_table_has_seen_each_proven_clash_between_its_two_packages(rule):
    for pair in (pair for pair in ATLAS.pairs if set(pair) == set(CLASHES[rule])):
        library, partner = (CLASHES[rule][name] for name in pair)
        seen = ATLAS.table(*pair).measurements.values()
        assert "fails" in {x.status for x in seen if x.version in library and x.against in partner}


def statuses_in(cell, packages):
    versions = {base_name(name): Version(one) for name, one in cell["packages"].items()}
    for pair in (pair for pair in ATLAS.pairs if set(pair) <= {*packages} & {*versions}):
        if all(releases := [ATLAS.release(name, versions[name]) for name in pair]):
            yield ATLAS.table(*pair).status(*(one.version for one in releases))


def test_nothing_works_that_a_committed_cell_was_seen_to_fail_by():
    statuses = [
        status
        for cell in CELLS
        if cell["outcome"] != "pass" and not cell["control"]
        for finding in cell["findings"]
        for status in statuses_in(cell, finding["packages"])
    ]
    assert statuses and "works" not in statuses


def test_the_pair_on_which_brax_trains_in_a_committed_cell_works():
    cells = [x for x in CELLS if x["smoke"] == "brax/ppo" and x["outcome"] == "pass"]
    assert {status for cell in cells for status in statuses_in(cell, ["brax", "jax"])} == {"works"}


@pytest.mark.parametrize("pair", ATLAS.pairs, ids="+".join)
def test_every_table_was_measured_by_todays_probe_and_has_a_square_that_works(pair):
    assert ATLAS.outdated(*pair) == [], f"run `rlharness atlas measure {pair[0]}`"
    assert "works" in {one.status for one in ATLAS.table(*pair).measurements.values()}


@pytest.mark.parametrize(
    ("one", "other"),
    [(("ray", "2.2.0"), "gymnasium"), (("ray", "2.3.1"), "gym"), (("jax", "0.4.4"), "ml-dtypes")],
)
def test_a_pair_that_is_not_used_together_has_no_status(one, other):
    assert {ATLAS.status(one, (other, x.version)) for x in ATLAS.releases(other)} == {"unknown"}
