"""The locks that proofs run in, on tiny wheels."""

from datetime import date

import pytest

import support
from tools.pinned import lock_pins, replace_pins, run_script, scratch_engine

pytestmark = pytest.mark.usefixtures("shared_interpreter")

RELEASES = [
    ("lib", "1", ["helper", "capped<2"], "2023-01-01"),
    ("lib", "2", ["helper>=2", "newcomer"], "2024-01-01"),
    ("late", "1", ["lib"], "2025-01-01"),
    ("helper", "1", [], "2023-01-01"),
    ("helper", "2", [], "2024-01-01"),
    ("capped", "1", [], "2023-01-01"),
    ("capped", "2", [], "2023-01-01"),
    ("newcomer", "1", [], "2024-01-01"),
]
DAY = date(2023, 6, 1)


@pytest.fixture
def engine(tmp_path, monkeypatch):
    dates = {
        support.wheel(tmp_path, name, version, requires=requires).name: day
        for name, version, requires, day in RELEASES
    }
    with support.index(tmp_path, dates=dates) as url, scratch_engine() as engine:
        monkeypatch.setenv("UV_DEFAULT_INDEX", url)
        yield engine


def test_pins_win_over_bounds_and_the_day_binds_only_the_other_packages(engine):
    lock = lock_pins(engine, support.PYTHON, ["late==1", "capped==2"], [], DAY)
    assert lock.versions == {"capped": "2", "helper": "1", "late": "1", "lib": "1"}


@pytest.mark.slow
def test_a_replaced_pin_moves_nothing_else(engine):
    lock = replace_pins(engine, lock_pins(engine, support.PYTHON, ["lib==1"], [], DAY), ["lib==2"])
    outcome = run_script(engine, lock, "import lib; print('lib', lib.VERSION)")
    assert (outcome.passed, outcome.read_log()) == (True, "lib 2\n[rlharness] exited with code 0\n")
    assert outcome.result.packages == {"capped": "1", "helper": "1", "lib": "2"}
