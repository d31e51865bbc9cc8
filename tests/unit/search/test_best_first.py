"""The repair search, on a bench where a recipe is a string and a change appends a letter."""

from dataclasses import dataclass
from random import Random
from typing import NamedTuple

import pytest

from rlharness.search.best_first import GUESS, SURE, Conclusion, search


class Change(NamedTuple):
    letter: str
    cost: float = SURE


@dataclass(eq=False)
class Attempt:
    recipe: str
    error: str | None

    @property
    def symptom(self):
        return self.error

    @property
    def is_run(self):
        return not (self.error or "").startswith("build")


class Bench:
    """It cannot make the change `!`, and `_` changes nothing."""

    def __init__(self, error_of):
        self.error_of, self.tried = error_of, {}

    def attempt(self, recipe):
        return self.tried.setdefault(recipe, Attempt(recipe, self.error_of(recipe)))

    def apply(self, attempt, change):
        return None if change.letter == "!" else attempt.recipe + change.letter.strip("_")


def run(errors, proposals, starts=("",), budget=20):
    """A recipe that is not listed works. A capital is a guess, and a full stop gives up."""

    def propose(attempt):
        for letter in proposals.get(attempt.error, ""):
            change = Change(letter, GUESS if letter.isupper() else SURE)
            yield Conclusion("hopeless", attempt) if letter == "." else change

    conclusion = search(starts, bench := Bench(errors.get), [propose], budget)
    return conclusion.ending, conclusion.attempt.recipe, " ".join(bench.tried).strip()


def test_a_chain_of_sure_changes_goes_before_another_change_for_the_first_error():
    errors = {"": "1", "a": "2", "ab": "3", "abc": "4"}
    found = run(errors, {"1": "az", "2": "b", "3": "c", "4": "d"})
    assert found == ("works", "abcd", "a ab abc abcd")


def test_another_sure_change_goes_before_a_guess_further_on():
    assert run({"": "1", "a": "2"}, {"1": "ab", "2": "G"}) == ("works", "b", "a b")


def test_a_guess_that_helped_is_followed_before_anything_proposed_after_it():
    assert run({"": "1", "G": "2"}, {"1": "Gb", "2": "c"}) == ("works", "Gc", "G Gc")


def test_a_change_that_the_error_survives_is_dropped_even_past_an_obstacle():
    errors = {"": "1", "a": "build", "at": "1"}
    assert run(errors, {"1": "ab", "build": "t"}) == ("works", "b", "a at b")


def test_another_way_around_an_obstacle_is_the_last_resort():
    errors = {"": "build", "t": "1", "tG": "1", "tH": "1"}
    assert run(errors, {"build": "tx", "1": "GH"}) == ("works", "x", "t tG tH x")


def test_what_the_bench_refuses_or_has_tried_costs_nothing():
    assert run({"": "1"}, {"1": "!__a"}, budget=2) == ("works", "a", "a")


def test_giving_up_holds_only_if_no_earlier_proposal_cured_the_error():
    assert run({"": "1", "a": "1"}, {"1": "a.b"}, ["", "s"]) == ("hopeless", "", "a")
    assert run({"": "1", "a": "2"}, {"1": "a.b"}, ["", "s"]) == ("works", "s", "a s")


def test_the_budget_is_blamed_only_if_something_was_left_to_try():
    assert run({"": "1"}, {"1": "a"}, budget=1)[0] == "budget spent"
    assert run({"": "1"}, {}, budget=1)[0] == "nothing left"


def test_endless_obstacles_end_the_search():
    bench = Bench(lambda recipe: f"build {recipe}")
    assert search([""], bench, [lambda _: [Change("a")]], 5).ending == "budget spent"


def test_a_slow_proposer_is_not_asked_while_a_quick_one_helps():
    bench, proposers = Bench({"": "1", "a": "2"}.get), [lambda _: [Change("a")], pytest.fail]
    assert search([""], bench, proposers, 5).attempt.recipe == "aa"


@pytest.mark.parametrize("seed", range(40))
def test_a_chain_of_faults_is_cured_among_useless_changes_and_within_the_budget(seed):
    random = Random(seed)
    faults = random.sample("abcdefgh", random.randint(0, 5))  # each hides the next
    proposals = {}
    for fault in faults:
        letters = [fault, *random.sample("uvwxyz!_", random.randint(0, 4))]
        random.shuffle(letters)
        proposals[fault] = [Change(letter, random.choice([SURE, GUESS])) for letter in letters]

    def searched(budget):
        bench = Bench(lambda recipe: next((x for x in faults if x not in recipe), None))
        return search([""], bench, [lambda x: proposals[x.error]], budget), len(bench.tried)

    conclusion, runs = searched(1 + sum(map(len, proposals.values())))
    assert (conclusion.ending, conclusion.attempt.recipe) == ("works", "".join(faults))
    if faults:
        conclusion, fewer = searched(runs - 1)
        assert (conclusion.ending, fewer) == ("budget spent", runs - 1)
