"""The guesses of `doctor --verify` that rest on release dates."""

from datetime import date

import pytest
from packaging.specifiers import SpecifierSet

from rlharness.knowledge.diagnosis.installation import Installation
from rlharness.knowledge.diagnosis.outliers import moves_by_date

DAY = date(2024, 3, 1)


@pytest.fixture
def guesses(monkeypatch):
    def run(odd, needs):
        names = ["jax", "flax", "optax", "chex", "numpy", "scipy", "gymnasium"]
        of_the_day = {x: str(Installation({}).newest_on(x, DAY).version) for x in names}
        monkeypatch.setattr(Installation, "requirements", lambda _, name: needs.get(name, {}))
        return list(moves_by_date(Installation(of_the_day | odd), []))

    return run


def test_a_package_that_another_holds_back_is_not_odd(guesses):
    odd = {"numpy": "1.21.6", "chex": "0.1.7"}
    assert [name for name, _ in guesses(odd, {})] == ["numpy", "chex"]
    assert guesses(odd, {"flax": {"numpy": SpecifierSet("<1.22")}}) == [("chex", "0.1.85")]


def test_a_package_in_a_declared_conflict_comes_first(guesses):
    needs = {"optax": {"chex": SpecifierSet(">=0.1.8,<0.1.84")}}
    assert guesses({"numpy": "1.21.6", "chex": "0.1.7"}, needs)[0] == ("chex", "0.1.83")
