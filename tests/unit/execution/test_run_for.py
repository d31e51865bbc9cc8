"""A long command's `run-for` and `progress`, which the matrix of a revival holds."""

import pytest

from rlharness.execution.job import Evidence
from rlharness.execution.judge import judge
from rlharness.model.stacks import Smoke
from rlharness.model.targets import CPU
from rlharness.system.privacy import Scrubber
from support import run_own_smoke

PATTERN = r"steps: (\S+)"


@pytest.mark.parametrize(
    ("printed", "outlasted", "problem"),
    [
        ({10: "100", 30: "900", 55: "1,200"}, True, None),
        ({10: "100", 20: "200"}, False, None),
        ({10: "100", 20: "200", 55: "200"}, True, "stopped rising at 200"),
        ({10: "5", 20: "9", 50: "1", 55: "8"}, True, "stopped rising at 9"),
        ({10: "0", 55: "0"}, True, "never rose from 0"),
        ({10: "0", 20: "inf"}, False, "never rose from 0"),
        ({10: "none"}, False, "no number"),
    ],
)
def test_the_number_must_keep_rising(printed, outlasted, problem):
    smoke = Smoke(command=["x"], run_for=60, progress=PATTERN)
    evidence = Evidence(
        target=CPU,
        scrub=Scrubber({}),
        exit_code=None if outlasted else 0,
        reached_run_for=outlasted,
    )
    for second, number in printed.items():
        evidence.training.read_output(smoke, f"steps: {number}\n", second)
    fault = judge(evidence, smoke).fault
    assert (fault.reason == "no-updates" and problem in fault.detail) if problem else fault is None


def test_a_training_that_is_still_at_work_is_stopped_and_passes(tmp_path):
    code = "import time\nfor n in range(10**6):\n    print('steps:', n)\n    time.sleep(0.01)"
    exit_code, cell = run_own_smoke(tmp_path, code, f"run-for = 3\nprogress = '{PATTERN}'")
    assert (exit_code, cell["proof"], cell["updates"] > 0) == (0, "updates", True)


def test_a_crash_before_the_time_is_up_fails(tmp_path):
    code = "print('steps: 1')\nprint('steps: 2')\n1 / 0"
    exit_code, cell = run_own_smoke(tmp_path, code, f"run-for = 300\nprogress = '{PATTERN}'")
    assert (exit_code, cell["reason"]) == (1, "crash")
