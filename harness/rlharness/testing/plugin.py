"""Gathers the workers' results into results.json and the reports."""

from pathlib import Path

import msgspec
import pytest

from rlharness.cli.display import EXPOSED, describe, was_exposed
from rlharness.model.results import CellResult
from rlharness.reports.recording import Recording
from rlharness.testing.order import Order


def pytest_configure(config: pytest.Config) -> None:
    if not hasattr(config, "workerinput"):
        config.pluginmanager.register(_Gatherer(Order.current()))


class _Gatherer:
    def __init__(self, order: Order) -> None:
        self.cells = order.cells()
        self.recording = Recording(self.cells, Path(order.out))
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
