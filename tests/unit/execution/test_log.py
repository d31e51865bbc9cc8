"""A log tells of the command and the training, and none of that is judged."""

from rlharness.execution import log as log_module
from rlharness.execution.log import QUIET_SECONDS, Narrator, RunLog
from rlharness.execution.training import Training
from rlharness.search.journal import Outcome
from support import run_own_smoke

SILENT_LEARNER = """
from smoke.events import Run
run = Run(10)
run.evaluation(1)
run.updates(1200, 0.5)
run.evaluation(20)
"""


def test_the_log_of_a_silent_training_has_its_command_and_its_progress(tmp_path):
    _, cell = run_own_smoke(tmp_path, SILENT_LEARNER, 'args = ["a b"]', "--seed", 3, module=True)
    command, *progress, end = cell["text"].splitlines()
    assert command == "[rlharness] $ RLHARNESS_SEED=3 RLHARNESS_DEVICE=cpu python -m mine 'a b'"
    assert [line.partition(" s  ")[2] for line in progress] == [
        "training starts; the return must beat 10",
        "return 1 after 0 updates",
        "return 20 after 1,200 updates",
    ]
    assert end == "[rlharness] exited with code 0"


def test_a_commands_words_are_no_metric_and_its_secrets_are_hidden(tmp_path):
    entry = """
    args = ["score 99", "it's-a-secret"]
    env = { API_KEY = "it's-a-secret" }
    metric = { pattern = 'score (\\d+)', expected = 5, tolerance = 1 }
    """
    _, cell = run_own_smoke(tmp_path, "print('score 5', end='')", entry)
    assert (cell["outcome"], cell["curve"]) == ("pass", [[0, 5]])
    assert cell["metric"] == {"at_least": None, "at_most": None, "expected": 5, "tolerance": 1}
    assert cell["text"].splitlines()[0].endswith("python mine.py 'score 99' '***'")


def test_notes_are_whole_lines_of_the_file_and_never_part_of_the_judged_text(tmp_path, monkeypatch):
    monkeypatch.setattr(log_module, "KEPT_AT_EACH_END", 40)
    with RunLog(tmp_path / "log", str) as log:
        log.write(b"50%\r")
        log.note("early")
        log.write(b"x" * 30 + b"\nunfini")
        log.note("late")
        log.write(b"shed")
        log.note_at_end("last")
    assert log.text == f"50%\r{'x' * 30}\nunfinished"
    assert (tmp_path / "log").read_text().split("\n") == [
        *("50%", "[rlharness] early", "x" * 30),
        *("[rlharness] late", "unfinished", "[rlharness] last", ""),
    ]


def test_a_training_with_no_new_return_is_heard_from_now_and_then():
    training = Training(started_at=0.0)
    narrator = Narrator(training)
    assert narrator.news(1) == ["   1.0 s  training starts; learning is not tested"]
    training.updates, training.steps, training.last_loss = 5, 80, 0.25
    assert narrator.news(2) == []
    assert narrator.news(1 + QUIET_SECONDS) == ["  11.0 s  5 updates, 80 steps, loss 0.25"]
    assert narrator.news(99, last=True) == []


def test_a_search_never_takes_the_command_for_its_output(tmp_path):
    with RunLog(path := tmp_path / "log", str) as log:
        log.note("$ python -c 'raise SystemExit(\"old keyword\")'")
        log.write(b"something else\n")
    assert Outcome(log=path).read_log() == "something else\n"
