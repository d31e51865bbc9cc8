"""The walk and the inference together, on made-up tables whose truth is known."""

from itertools import product
from random import Random

import pytest

from rlharness.commands.atlas.walk import AUDITS, next_audit, next_on_edge
from rlharness.knowledge.atlas.grid import Grid, Mark

ROWS, COLUMNS = 12, 30
EVERY = list(product(range(ROWS), range(COLUMNS)))
CONTEMPORARIES = [int((row + 0.5) * COLUMNS / ROWS) for row in range(ROWS)]


def staircases(random):
    """Each release's window holds its contemporary, and each edge has a few steps."""
    rises = [0, *sorted(random.sample(range(1, ROWS), 2))]
    falls = [*sorted(random.sample(range(ROWS - 1), 2)), ROWS - 1]
    back, ahead = random.randrange(8), random.randrange(8)
    truth = {}
    for row, column in EVERY:
        low = CONTEMPORARIES[max(one for one in rises if one <= row)] - back
        high = CONTEMPORARIES[min(one for one in falls if one >= row)] + ahead
        error = f"new in {low}" if column < low else f"gone after {high}" if column > high else None
        truth[row, column] = Mark("fails" if error else "works", error)
    return truth


def survey(truth, marks=(), excluded=(), audits=False):
    marks, agreed = {at: truth[at] for at in marks}, []
    while True:
        grid = Grid(ROWS, COLUMNS, marks, excluded.__contains__)
        at = next_on_edge(grid, CONTEMPORARIES) or (audits and next_audit(grid, agreed, "seed"))
        if not at:
            return grid, agreed
        assert at not in marks and at not in excluded
        agreed += [truth[at].status] * (grid.status(at) == truth[at].status != "unknown")
        marks[at] = truth[at]


def wrong(grid, truth, excluded=()):
    return [at for at in EVERY if at not in excluded and grid.status(at) != truth[at].status]


@pytest.mark.parametrize("seed", range(8))
def test_staircases_are_found_exactly_from_a_fifth_of_the_squares(seed):
    truth = staircases(Random(seed))
    grid, _ = survey(truth)
    assert wrong(grid, truth) == []
    assert len(grid.marks) <= len(EVERY) / 5


@pytest.mark.parametrize("seed", range(20))
def test_whatever_was_measured_nothing_false_is_inferred_of_staircases(seed):
    truth = staircases(random := Random(seed))
    grid = Grid(ROWS, COLUMNS, {at: truth[at] for at in random.sample(EVERY, 2 + seed * 3)})
    assert all(grid.status(at) == "unknown" for at in wrong(grid, truth))


@pytest.mark.parametrize("seed", range(4))
def test_no_probe_is_spent_outside_declared_bounds(seed):
    truth = staircases(Random(seed))
    excluded = {at for at in EVERY if (truth[at].error or "").startswith("new")}
    grid, _ = survey(truth, excluded=excluded)
    assert wrong(grid, truth, excluded) == []
    assert {grid.status(at) for at in excluded} <= {"unknown"}


@pytest.mark.parametrize("status", ["fails", "unknown"])
@pytest.mark.parametrize("shape", ["square", "release", "partner"])
@pytest.mark.parametrize("seed", range(3))
def test_a_hole_that_one_probe_hit_is_measured_out(seed, shape, status):
    truth = staircases(random := Random(seed))
    clashes = {at for at in EVERY if truth[at].status == "fails"}
    row = random.randrange(1, ROWS - 1)
    hit = row, CONTEMPORARIES[row]
    for at in EVERY:
        if {"square": at == hit, "release": at[0] == row, "partner": at[1] == hit[1]}[shape]:
            truth[at] = Mark(status, "broken")
    grid, _ = survey(truth, marks=[hit])
    for at in wrong(grid, truth):  # a pair that cannot be installed may be known to clash anyway
        assert (truth[at].status, grid.status(at), at in clashes) == ("unknown", "fails", True)
    assert len(grid.marks) <= len(EVERY) / 3


def test_audits_are_seeded_and_cover_both_sides():
    truth = staircases(Random(0))
    (first, agreed), (second, _) = (survey(truth, audits=True) for _ in range(2))
    assert sorted(agreed) == ["fails"] * AUDITS + ["works"] * AUDITS
    assert list(first.marks) == list(second.marks)


def test_a_walk_that_was_interrupted_goes_the_same_way():
    truth = staircases(Random(1))
    whole, _ = survey(truth)
    resumed, _ = survey(truth, marks=list(whole.marks)[:9])
    assert list(resumed.marks) == list(whole.marks)


def test_a_library_that_never_works_takes_few_probes():
    truth = dict.fromkeys(EVERY, Mark("fails", "broken"))
    grid, _ = survey(truth)
    assert (len(grid.marks), wrong(grid, truth)) == (2, [])
