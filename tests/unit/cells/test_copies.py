"""Seeds that are copies of one run count once, wherever they are counted. Honest ties do not."""

import random
import sys

import pytest

from rlharness.cells.seeds import add_run
from rlharness.cli.display import tally
from rlharness.model.numbers import distinct, distinct_seeds
from rlharness.model.results import Numerics, Results, SeedTable
from rlharness.system.stored import read_results
from sample_results import FAILED, FROZEN, NOT_RUN, report_of, run
from support import ROOT, run_own_smoke, smoke


def ran(seed, *values, reads=True, **fields):
    ends = {"return_before": values[0], "return_after": values[-1]} if values else {}
    curve = list(enumerate(map(float, values)))
    return run(seed=seed, curve=curve, numerics=Numerics(reads_seed=reads), **ends | fields)


def noise(seed):
    return random.Random(seed).gauss(195, 5)


def table_of(runs):
    table = SeedTable(stack=runs[0].stack, smoke=runs[0].smoke, device="cpu")
    for one in runs:
        add_run(Results(cells=[], seed_tables=[table]), one)
    return table


CASES = {
    "the seed is never read": (lambda n: ran(n, 195.1, reads=False), 1),
    "it is read and not used": (lambda n: ran(n, 195.1), 1),
    "a whole number that is no limit": (lambda n: ran(n, 195), 1),
    "only rounding varies": (lambda n: ran(n, 195.1 + n * 1e-7), 1),
    "one run reaches the maximum": (lambda n: ran(n, 200, reads=False, best=200), 1),
    "one curve leads to the maximum": (lambda n: ran(n, 22.4, 200, best=200), 1),
    "one module's losses": (lambda n: ran(n, 0, 1, first_losses=[0.31]), 1),
    "no number and no seed": (lambda n: ran(n, reads=False), 1),
    "only a part of the seed is used": (lambda n: ran(n, noise(n % 3)), 3),
    "unseeded, and random anyway": (lambda n: ran(n, noise(n), reads=False), 20),
    "every seed reaches the maximum": (lambda n: ran(n, 200), 20),
    "or a stated one": (lambda n: ran(n, 475, best=475), 20),
    "or does under a shell": (lambda n: ran(n, 200, best=200, reads=None), 20),
    "or does by its own path": (lambda n: ran(n, noise(n), 475), 20),
    "or does with its own weights": (lambda n: ran(n, 0, 1, first_losses=[n]), 20),
    "every seed stays at the floor": (lambda n: ran(n, -200), 20),
    "most seeds tie at the floor": (lambda n: ran(n, 28 / 3 if n > 3 else noise(n)), 20),
    "coarse scores tie by chance": (lambda n: ran(n, 0.85 + n % 3 / 20), 20),
    "some seeds crash": (lambda n: ran(n, 195.1) if n % 4 else ran(n, **FAILED), 20),
    "it dies before it asks": (lambda n: ran(n, reads=False, **FAILED), 20),
    "no number, but a seed": (ran, 20),
}


@pytest.mark.parametrize("case", CASES)
def test_every_count_agrees_on_the_number_of_runs(case):
    make, count = CASES[case]
    runs = list(map(make, range(20)))
    table = table_of(runs)
    assert len(distinct(runs)) == len(distinct_seeds(table)) == count
    for report in (report_of(*runs), report_of(seed_tables=[table])):
        (rate,) = report.rates
        assert (rate.total, rate.copies) == (count, 20 - count)
        assert bool(rate.range) == (not rate.warning) == (count == 20)
    assert ("RLHARNESS_SEED" in tally(runs)) == (count < 20)


def test_the_controls_of_copies_are_copies_and_a_seed_that_was_not_run_is_none():
    seeds = [ran(n, 195.1) for n in range(3)] + [run(seed=3, **NOT_RUN)]
    (rate,) = report_of(*seeds, *(ran(n, 9.5, **FROZEN) for n in range(3))).rates
    assert (rate.count, rate.control_count) == ("1 of 1 (1 not run) (and 2 identical)", "0 of 1")
    assert tally(seeds).endswith("\n1 pass, 1 not-run")


@pytest.mark.parametrize(("values", "count"), [((195.1,), 1), ((22.4, 200), 1), ((0, 1), 6)])
def test_a_table_without_digests_is_judged_by_its_returns_even_when_it_grows(values, count):
    table = table_of([ran(n, *values) for n in range(6)])
    for seeds in (range(3), range(3, 6)):
        for seed in seeds:
            del table.digests[seed]
        assert len(distinct_seeds(table)) == count


def test_no_committed_table_rests_on_copies():
    for table in read_results(ROOT / "reports/results.json").seed_tables:
        assert distinct_seeds(table) == table.seeds, table.key


@pytest.mark.parametrize(
    ("code", "reads"),
    [
        ("os.getenv('RLHARNESS_SEED')", True),
        ("os.environ['RLHARNESS_SEED']; os._exit(0)", True),
        ("assert {**os.environ} == os.environ.copy() == dict(os.environ.items())", False),
    ],
)
def test_a_result_says_whether_the_seed_was_asked_for(tmp_path, code, reads):
    exit_code, cell = run_own_smoke(tmp_path, f"import os; {code}")
    assert (exit_code, cell["numerics"]["reads_seed"]) == (0, reads)


@pytest.mark.parametrize(("line", "reads"), [("echo $RLHARNESS_SEED", True), ("true", None)])
def test_a_shell_is_not_watched(tmp_path, line, reads):
    (tmp_path / "matrix.toml").write_text(f'[smokes.mine]\ncommand = ["sh", "-c", "{line}"]')
    _, (cell,) = smoke("--python", sys.executable, cwd=tmp_path)
    assert cell["numerics"]["reads_seed"] is reads
