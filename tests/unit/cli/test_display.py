import time

from rlharness.cli import display
from support import wait_until


def test_work_that_reports_nothing_is_shown_again_until_it_ends(monkeypatch):
    lines = []
    monkeypatch.setattr(display, "_LONGEST_SILENCE", 0.03)
    monkeypatch.setattr(display.click, "echo", lambda line, err: lines.append(line))
    with display.Display(redraw=False) as shown:
        shown.update("revive", "remove the last environment")
        wait_until(lambda: len(lines) > 1)
        shown.finish("revive", "done")
        time.sleep(0.1)
    assert set(lines[:-1]) == {"... revive: remove the last environment"}
    assert lines[-1] == "done"
