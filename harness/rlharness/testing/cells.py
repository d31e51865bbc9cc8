"""One test for each cell. It runs in a worker, and sends its result to the plugin."""

from collections.abc import Callable
from pathlib import Path

import msgspec
import pytest

from rlharness.cells.plan import Cell
from rlharness.cells.run import run_cell
from rlharness.cli.display import Display
from rlharness.execution.local import Slots
from rlharness.testing.plugin import PytestRun

run = PytestRun.current()


@pytest.mark.parametrize("cell", run.cells(), ids=lambda cell: cell.label)
def test_cell(
    cell: Cell, record_property: Callable[[str, object], None], capfd: pytest.CaptureFixture[str]
) -> None:
    with capfd.disabled():
        display = Display(redraw=False)
        result = run_cell(
            cell,
            Path(run.out),
            slots=Slots(Path(run.slots), run.cores),
            progress=lambda status: display.update(cell.label, status),
        )
    record_property("result", msgspec.json.encode(result).decode())
    if result.outcome == "not-run":
        pytest.skip(result.detail or "")
    if result.outcome == "known-bad":
        pytest.xfail(result.rule or "")
    assert result.outcome == "pass", result.detail
