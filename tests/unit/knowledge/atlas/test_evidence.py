"""The shipped evidence beside the proven rules, which the atlas's search never reads."""

import pytest
from packaging.requirements import Requirement

from rlharness.knowledge.atlas.store import Atlas
from rlharness.knowledge.rules import load_rules

ATLAS = Atlas()


def clashes():
    for rule in load_rules().values():
        bounds = {one.name: one.specifier for one in map(Requirement, rule.clash)}
        for pair in ATLAS.pairs:
            if rule.proof and set(pair) == set(bounds):
                yield pytest.param(pair, bounds, id=rule.id)


@pytest.mark.parametrize(("pair", "bounds"), list(clashes()))
def test_nothing_works_where_a_proven_rule_says_that_it_clashes(pair, bounds):
    table = ATLAS.table(*pair)
    statuses = {
        (row.version, column.version): table.status(row.version, column.version)
        for row in table.rows
        for column in table.columns
        if row.version in bounds[pair[0]] and column.version in bounds[pair[1]]
    }
    assert [square for square, status in statuses.items() if status == "works"] == []
    assert "fails" in statuses.values()


@pytest.mark.parametrize("pair", ATLAS.pairs, ids="+".join)
def test_every_table_has_a_measured_square_that_works(pair):
    assert "works" in {one.status for one in ATLAS.table(*pair).measurements.values()}
