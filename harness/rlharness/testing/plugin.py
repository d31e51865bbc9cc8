"""Gathers the workers' results into results.json and the reports.

This is imported before pytest starts, which warns of that unless it reads: PYTEST_DONT_REWRITE
"""

import os
from pathlib import Path

import msgspec
import pytest

from rlharness.cells.plan import Cell, Selection, plan
from rlharness.cli.display import EXPOSED, describe, was_exposed
from rlharness.knowledge.rulebook import load_matrix
from rlharness.model.results import CellResult
from rlharness.reports.recording import Recording


def pytest_configure(config: pytest.Config) -> None:
    if not hasattr(config, "workerinput"):
        config.pluginmanager.register(_Gatherer(PytestRun.current()))


class _Gatherer:
    def __init__(self, run: "PytestRun") -> None:
        self.cells = run.cells()
        self.recording = Recording(self.cells, Path(run.out))
        self.recording.add()

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.when == "call" and (result := dict(report.user_properties).get("result")):
            self.recording.add(msgspec.json.decode(str(result), type=CellResult))

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        self.recording.write_reports()
        # A cell that could not run is a skipped test, but the run is no success.
        session.exitstatus = self.recording.results.exit_code or session.exitstatus

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        pairs = list(zip(self.cells, self.recording.results.cells, strict=True))
        for cell, result in pairs:
            terminalreporter.line(describe(cell.label, result, self.recording.out))
        if any(was_exposed(cell.smoke, result) for cell, result in pairs):
            terminalreporter.line(EXPOSED)
        terminalreporter.line(f"report: {self.recording.out / 'index.html'}")


RUN_VARIABLE = "RLHARNESS_PYTEST_RUN"


class PytestRun(msgspec.Struct):
    """What to run. Each of pytest's processes reads it from a variable."""

    matrix: str
    selection: Selection
    out: str
    slots: str
    cores: int

    @classmethod
    def current(cls) -> "PytestRun":
        return msgspec.json.decode(os.environ[RUN_VARIABLE], type=cls)

    def cells(self) -> list[Cell]:
        return plan(load_matrix(Path(self.matrix)), self.selection)
