"""Every verdict, from a tiny real script."""

import pytest

from support import run_own_smoke, write

LEARNER = """
import numpy as np
from smoke.events import Run

def train(threshold=10, before=1, after=20, updates=5, loss=0.5, weight=2.0, device="cpu"):
    run = Run(threshold)
    run.parameters([np.ones(2)], [device])
    run.evaluation(before)
    run.updates(updates, loss)
    run.parameters([np.ones(2) + run.learning_rate(1) * (weight - 1)], [device])
    run.evaluation(after)
    return run
"""


def train(folder, code, *arguments, entry="", env=None):
    return run_own_smoke(folder, LEARNER + code, entry, *arguments, module=True, env=env)


def test_a_smoke_that_learns_passes_with_its_facts(tmp_path):
    exit_code, cell = train(tmp_path, "train()", "--seed", 7)
    assert exit_code == 0
    expected = {
        **{"outcome": "pass", "reason": None, "proof": "learned", "updates": 5, "seed": 7},
        **{"return_before": 1, "return_after": 20, "threshold": 10, "curve": [[0, 1], [5, 20]]},
        **{"stack": "external", "lock_sha256": None, "control": None, "detail": None},
    }
    assert {key: cell[key] for key in expected} == expected
    assert "numpy" in cell["packages"]
    assert cell["seconds"]["total"] >= cell["seconds"]["startup"] > 0


def test_without_a_threshold_a_pass_proves_updates_only(tmp_path):
    _, cell = train(tmp_path, "train(threshold=None, after=0)")
    assert (cell["outcome"], cell["proof"]) == ("pass", "updates")


@pytest.mark.parametrize(
    ("code", "reason", "detail"),
    [
        ("import absent_package", "import", "No module named 'absent_package'"),
        ("train(); 1 / 0", "crash", "ZeroDivisionError"),
        ("train(); raise SystemExit(4)", "crash", "exited with code 4"),
        ("train(); import ctypes; ctypes.string_at(0)", "crash", "Segmentation fault"),
        ("", "no-updates", "no update"),
        ("train(updates=0)", "no-updates", "no update"),
        ("train(after=10)", "no-learning", "10 did not beat 10"),
        ("train(before=11)", "no-learning", "untrained, it already scored 11"),
        ("train(weight=1.0)", "no-learning", "parameters did not change"),
        ("train(threshold=None, weight=1.0)", "no-learning", "parameters did not change"),
        ("Run(1).updates(1, 0)", "no-number", "did not report its parameters"),
        ("train(loss=float('nan'))", "not-finite", "the loss at update 5 is nan"),
        ("train(after=float('inf'))", "not-finite", "return is inf"),
        ("train(weight=float('nan'))", "not-finite", "a parameter is nan"),
        ("train(device='cuda')", "wrong-device", "lived on cuda"),
        ("train(); bytearray(2**60)", "out-of-memory", "MemoryError"),
    ],
)
def test_each_reason(tmp_path, code, reason, detail):
    exit_code, cell = train(tmp_path, code)
    assert (exit_code, cell["outcome"], cell["reason"], cell["proof"]) == (1, "fail", reason, None)
    assert detail in cell["detail"]


def test_any_error_inside_an_import_is_an_import_failure(tmp_path):
    write(tmp_path / "library.py", "import os\nos.removed_name")
    _, cell = run_own_smoke(tmp_path, "import library")
    assert cell["reason"] == "import"
    assert "removed_name" in cell["traceback"]


def test_printed_events_are_not_events(tmp_path):
    _, cell = train(tmp_path, "import os; del os.environ['RLHARNESS_EVENTS']; train()")
    assert '"mean_return": "20.0"' in cell["text"]
    assert cell["reason"] == "no-updates"


@pytest.mark.parametrize(
    "line",
    [
        rb"b'\xff\x00 noise\n'",
        rb"""b'{"event": "verdict", "outcome": "pass"}\n'""",
        rb"""b'{"event": "start", "threshold": -5}\n'""",
        rb"""b'{"event": "updates", "count": -1, "loss": 0}\n'""",
        rb"""b'{"event": "upd'""",
    ],
)
def test_a_garbled_or_forged_event_is_no_pass(tmp_path, line):
    code = f"import os; train(); open(os.environ['RLHARNESS_EVENTS'], 'ab').write({line.decode()})"
    _, cell = train(tmp_path, code)
    assert cell["reason"] == "crash"
    assert "garbled event" in cell["detail"]


def test_the_frozen_control_reaches_the_smoke_and_fails(tmp_path):
    exit_code, cell = train(tmp_path, "train()", "--control", "frozen")
    assert (exit_code, cell["control"], cell["reason"]) == (1, "frozen", "no-learning")


@pytest.mark.parametrize(
    ("printed", "bound", "reason", "last"),
    [
        (r"return: 3\nreturn: 151", "at-least = 150", None, 151),
        (r"return: 3\rreturn: 1.5e2, more", "at-least = 150", None, 150),
        (r"return: 200\nreturn: 149", "at-least = 150", "no-learning", 149),
        ("return: 0.1", "at-most = 0.2", None, 0.1),
        ("return: 0.3", "at-most = 0.2", "no-learning", 0.3),
        ("return: none", "at-least = 150", "no-number", None),
        (r"return: 200\nreturn: nan", "at-least = 150", "not-finite", 200),
        (r"return: 200\nreturn: tensor(nan)", "at-least = 150", "not-finite", 200),
        (r"return: 200\nreturn: 9.5.", "at-least = 150", "no-learning", 9.5),
        (r"return: 200\nreturn: 9,5", "at-least = 150", "no-number", None),
        (r"return: 200\nreturn: \x1b[31m9\x1b[0m", "at-least = 150", "no-learning", 9),
        (r"return: \x1b[1;32m200\x1b[0m", "at-least = 150", None, 200),
        (r"return: nan\nreturn: Array(200., dtype=float32)", "at-least = 150", None, 200),
    ],
)
def test_a_commands_last_metric_decides(tmp_path, printed, bound, reason, last):
    entry = rf"metric = {{ pattern = 'return: (\S+)', {bound} }}"
    _, cell = run_own_smoke(tmp_path, f"print('{printed}', end='')", entry)
    assert (cell["reason"], cell["return_after"]) == (reason, last)
    assert cell["proof"] == (None if reason else "metric")


def test_a_plain_command_proves_its_exit_code(tmp_path):
    _, cell = run_own_smoke(tmp_path, "open('matrix.toml')")
    assert (cell["outcome"], cell["proof"]) == ("pass", "exit-code")


def test_a_full_disk_is_not_the_smokes_fault(tmp_path):
    exit_code, cell = run_own_smoke(tmp_path, "open('/dev/full', 'wb', 0).write(b'x')")
    assert (exit_code, cell["outcome"], cell["reason"]) == (3, "not-run", "disk-full")
