"""Made-up histories are measured, and every answer about them is checked against the truth."""

import itertools
import random
from types import SimpleNamespace

import pytest
from packaging.version import Version

from rlharness.commands.atlas.fingerprint_runs import Run
from rlharness.commands.atlas.fingerprint_steps import measure_release, next_release
from rlharness.knowledge.fingerprints.diff import diff
from rlharness.knowledge.fingerprints.history import histories
from rlharness.knowledge.fingerprints.readings import Reading
from rlharness.knowledge.fingerprints.records import Fingerprint
from rlharness.packages.releases import Release


class World:
    """A runner and a store. In `truth`, None is a subject that fails and `broken` a whole run."""

    entry, digest = Fingerprint(package="sim", script=""), "0"
    entries = {"sim": entry}

    def __init__(self, truth, broken=()):
        self.truth, self.broken, self.known = truth, broken, {}
        self.releases = [Release(Version(str(n)), None) for n in range(len(truth["a"]))]

    def run(self, release, beside=None):
        number = release.version.major
        if number in self.broken:
            return Run(release, "3.11", error="broken")
        now = {subject: values[number] for subject, values in self.truth.items()}
        values = {s: {"x": x() if callable(x) else x} for s, x in now.items() if x is not None}
        errors = {subject: "gone" for subject in now if subject not in values}
        return Run(release, "3.11", reading=Reading(values, errors))

    def again(self, run):
        return self.run(run.release)

    def moved(self, old, new):
        return {}

    def of_package(self, package):
        return ["sim"] * (package == "sim")

    def steps(self, name="sim"):
        return [self.known[number] for number in sorted(self.known)]

    def histories(self, names):
        return histories([self.steps()])

    def measure(self, *, only_edges=False):
        while release := next_release(self.releases, self.steps(), only_edges=only_edges):
            self.known |= {int(x.version): x for x in measure_release(self, self.steps(), release)}
            yield self

    def answer(self, old, new):
        found = diff(self, {"sim": str(old)}, {"sim": str(new)})
        nothing = SimpleNamespace(unchanged=[], changed_back=[], same_around=[])
        return found, found.packages[0] if found.packages else nothing


def history(draw, length):
    values = [1]
    for _ in range(length - 1):
        values.append(draw.choice([1, 2, 3, None]) if draw.random() < 0.25 else values[-1])
    return values


@pytest.mark.parametrize("seed", range(6))
def test_no_answer_is_false_however_early_the_budget_ends(seed):
    draw = random.Random(seed)
    truth = {subject: history(draw, 9) for subject in "ab"}
    world = World(truth, broken=draw.sample(range(9), seed % 3))
    for _ in world.measure():
        for old, new in itertools.combinations(range(9), 2):
            found, rest = world.answer(old, new)
            for subject in rest.unchanged + rest.changed_back:
                assert {old, new} <= world.known.keys() - set(world.broken)
                assert truth[subject][old] == truth[subject][new] is not None
            for change in found.changes:
                values, release = truth[change.subject], int(change.release)
                assert values[release] != values[int(change.after or release - 1)]
                assert change.basis == "inferred" or old < release <= new
    for old, new in itertools.permutations(set(range(9)) - set(world.broken), 2):
        found, rest = world.answer(old, new)
        for subject, values in truth.items():
            kinds = {change.kind for change in found.changes if change.subject == subject}
            if values[old] is None:
                assert not kinds
            elif values[new] is None:
                assert kinds == {"stops-working"}
            elif values[old] != values[new]:
                assert kinds == {"changed"}
            else:
                assert not kinds
                assert subject in rest.unchanged + rest.changed_back


def test_a_change_is_pinned_by_halving_and_the_rest_is_not_called_unchanged():
    world = World({"a": [1] * 40 + [2] * 24})
    assert len(list(world.measure(only_edges=True))) <= 8
    assert [change.release for change in world.answer(0, 63)[0].changes] == ["40"]
    _, rest = world.answer(3, 5)
    assert (rest.unchanged, rest.same_around, rest.not_run) == ([], ["a"], ["3", "5"])
    assert world.answer(63, 70)[0].unmeasured == ["sim"]


def test_numbers_that_a_second_run_does_not_repeat_blame_no_release():
    world = World({"a": [1.5, 1.5, random.Random(0).random, 1.5], "b": [1, 1, 1, 1]})
    list(world.measure())
    found, rest = world.answer(0, 3)
    assert (found.changes, rest.unchanged, rest.not_compared) == ([], ["b"], ["a"])


def test_a_change_does_not_hide_that_the_rest_of_the_way_is_unknown():
    world = World({"a": [1.5, 2.5, 2.5, random.Random(0).random]})
    list(world.measure())
    found, rest = world.answer(0, 3)
    assert ([change.release for change in found.changes], rest.not_compared) == (["1"], ["a"])


class InCompany(World):
    """Release N comes with release N of `base`. `behave` gives None for a pair that cannot run."""

    def __init__(self, behave, in_step=()):
        super().__init__({"a": [0, 0]})
        self.behave, self.entry = behave, Fingerprint(package="sim", script="", in_step=[*in_step])

    def run(self, release, beside=None):
        base = beside.company["base"] if beside else str(release.version)
        if (value := self.behave(release.version.major, int(base))) is None:
            return Run(release, "3.11", error="broken")
        return Run(release, "3.11", company={"base": base}, reading=Reading({"a": {"x": value}}))

    def again(self, run):
        return self.run(run.release, beside=run)

    def moved(self, old, new):
        return {} if old.company == new.company else {"base": "0 -> 1"}


@pytest.mark.parametrize(
    ("behave", "in_step", "alongside"),
    [
        (lambda sim, base: base, [], None),
        (lambda sim, base: base if base <= sim else None, [], None),
        (lambda sim, base: base if base >= sim else None, [], None),
        (lambda sim, base: sim if base <= sim else None, [], []),
        (lambda sim, base: base if base == sim else None, [], ["base"]),
        (lambda sim, base: base, ["base"], ["base"]),
    ],
)
def test_a_change_of_the_company_is_not_charged_to_the_release(behave, in_step, alongside):
    world = InCompany(behave, in_step)
    list(world.measure())
    found, rest = world.answer(0, 1)
    if alongside is None:
        assert (found.changes, rest.unchanged) == ([], ["a"])
        return
    assert [(list(x.alongside), x.basis) for x in found.changes] == [(alongside, "measured")]
    [held] = diff(world, {"sim": "0", "base": "1"}, {"sim": "1", "base": "1"}).changes
    assert held.basis == ("inferred" if alongside else "measured")


def test_a_subject_that_the_new_company_breaks_in_both_releases_has_not_stopped():
    class Breaking(InCompany):
        def run(self, release, beside=None):
            run = super().run(release, beside)
            if run.company == {"base": "1"}:
                run.reading = Reading(errors={"a": "base has no such name"})
            return run

    world = Breaking(lambda sim, base: 1 if base >= sim else None)
    list(world.measure())
    assert world.answer(0, 1)[0].changes == []
