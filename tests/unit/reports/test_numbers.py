import random
from itertools import combinations

import pytest

from rlharness.model.results import Numerics, Results
from rlharness.reports import markdown
from rlharness.reports.numbers import DOES_NOT_REPEAT, told_apart
from rlharness.reports.report import Report
from rlharness.system.stored import read_results
from sample_results import EXTERNAL, report_of, run, seed_table
from support import ROOT


def trained(stack="3.11-jax0.4.38", start=1.19, end=17.0, **fields):
    defaults = {"first_losses": [start], "first_updates": f"{start}", "numerics": Numerics()}
    defaults |= {"curve": [(0, start), (100, end)], "last_parameters": f"{end}"}
    return run(stack, **defaults | fields)


REVERB = {"numerics": Numerics(settings={"asynchronous": "reverb"})}


def groups(*runs):
    return [group for numbers in report_of(*runs).numbers for group in numbers.groups]


def test_a_row_names_the_number_at_which_it_leaves_its_nearest():
    runs = [trained("a"), trained("b", start=1.190001), trained("c"), trained("d", start=1.94)]
    runs += [trained("e", start=1.94, end=17.002)]
    first, second, third = groups(*runs)
    assert (first.stacks, second.stacks, first.parting) == ("a = c, b", "d", None)
    assert str(second.parting) == "With seed 0, the untrained return is 1.94, against 1.19 on a"
    text = markdown.render(report_of(*runs))
    assert "the return after 100 updates is 17.002, against 17 on d" in text
    assert "`rlharness compare d e acme_jax/qrdqn`" in text
    assert third.note == ""


@pytest.mark.parametrize(
    "fields",
    [
        {"updates": 100_001},
        {"first_losses": [1.19, 3.0]},
        {"curve": [(0, 1.19), (101, 17.0)]},
        {"curve": [(0, 1.19), (100, 17.0), (200, 17.0)]},
    ],
)
def test_any_recorded_number_parts_two_stacks(fields):
    alike = {"updates": 100_000, "first_losses": [1.19, 2.0]}
    assert len(groups(trained("a", **alike), trained("b", **alike | fields))) == 2


def test_every_shared_seed_counts():
    runs = trained("a"), trained("b"), trained("a", seed=4), trained("b", seed=4, end=3.0)
    assert groups(*runs)[1].parting.command == "rlharness compare a b acme_jax/qrdqn --seed 4"


def test_timing_excuses_no_untrained_return_and_an_interpreter_is_no_stack():
    runs = [trained("a", **REVERB), trained("b", end=3.0, **REVERB)]
    runs += [trained(start=2.0, **EXTERNAL, **REVERB)]
    _, late, early = groups(*runs)
    assert (late.note, early.note) == (DOES_NOT_REPEAT, "")
    assert early.parting.command == "rlharness compare a PATH_B acme_jax/qrdqn"


def test_two_numbers_that_differ_never_read_the_same():
    rng = random.Random(0)
    for _ in range(500):
        a = rng.uniform(-9, 9) * 10 ** rng.randint(-9, 9)
        ours, theirs = told_apart(a, a * (1 + 10 ** -rng.randint(1, 15)))
        assert ours != theirs


def test_the_committed_rows_hold_only_trainings_that_agree():
    report = Report.of(read_results(ROOT / "reports/results.json"))
    rows = {x.smoke: x.groups for x in report.numbers if x.target == "cpu"}
    assert len(rows["plain_jax/qdagger"]) == 2
    assert len(rows["rllib/apex"]) == 3
    for group in (group for found in rows.values() for group in found):
        for a, b in combinations((cell.deciding for cell in group.cells), 2):
            assert a.updates == b.updates
            assert dict(a.curve) == pytest.approx(dict(b.curve), rel=2e-4, abs=1e-6)


@pytest.mark.parametrize(
    ("was", "end", "whose", "kind"),
    [
        (17.0, 12.0, "earlier", "Within"),
        (17.0, 9.0, "earlier", "Beyond"),
        (17.0, 21.0, "earlier", "Beyond"),
        (90.0, 17.0, "earlier", "Beyond"),
        (21.0, 17.0, "now", "Beyond"),
        (12.0, 17.0, "now", "Within"),
    ],
)
def test_a_smoke_that_does_not_repeat_is_held_to_its_seed_table(was, end, whose, kind):
    table = seed_table(11, stack="other")
    for one in table.seeds:
        one.return_after = 10.0 + one.seed
    runs = {"earlier": trained(end=was, **REVERB), "now": trained(end=end, **REVERB)}
    earlier, now = (Results(cells=[x], seed_tables=[table] * (k == whose)) for k, x in runs.items())
    (change,) = Report.of(now, earlier).comparison.changes
    assert change.kind == f"{kind} the seeds' spread"
    assert f"{kind.lower()} the spread of 11 seeds on other (10 to 20)" in change.what


@pytest.mark.parametrize(
    ("before", "after", "kinds"),
    [
        (trained(), trained(), []),
        (trained(), trained(end=17.000001), ["Other numbers on the same lock"]),
        (trained(), trained(end=17.000001, lock_sha256="cd"), ["Rounding"]),
        (trained(end=84.6), trained(end=102.1, lock_sha256="cd"), ["Other numbers"]),
        (trained(), trained(start=2, seed=1), ["Other seeds", "Other seeds"]),
        (trained(**REVERB), trained(end=12, **REVERB), ["Other numbers, spread unknown"]),
        (trained(**REVERB), trained(start=2, **REVERB), ["Other numbers on the same lock"]),
        (trained(device="cuda"), trained(device="cuda", end=12), ["Other numbers, spread unknown"]),
    ],
)
def test_the_kinds_of_other_numbers(before, after, kinds):
    changes = report_of(after, against=[before]).comparison.changes
    assert [change.kind for change in changes] == kinds
