"""What a `smoke-<stack>` nox session runs."""

import os
import sys
import tempfile
from pathlib import Path
from typing import Any

import click
import msgspec
import pytest

from rlharness.cells.plan import Selection, plan
from rlharness.cli import reporting_errors
from rlharness.cli.options import PATH, matrix_option, selection_options, verbose_option
from rlharness.knowledge.rulebook import load_matrix
from rlharness.system.output import DEFAULT_OUT, REPORT_FILES, claim_output
from rlharness.system.resources import default_jobs
from rlharness.testing.plugin import RUN_VARIABLE, PytestRun


@click.command()
@selection_options
@click.option("--out", type=PATH, metavar="DIR", help="Default: reports/local/STACK.")
@matrix_option
@verbose_option
def main(jobs: int | None, out: Path | None, matrix_path: Path | None, **chosen: Any) -> None:
    """Run the chosen cells under pytest."""
    with reporting_errors(), tempfile.TemporaryDirectory(prefix="rlh-") as slots:
        matrix, selection = load_matrix(matrix_path), Selection(**chosen)
        cells, cores = plan(matrix, selection), jobs or default_jobs()
        out = out or DEFAULT_OUT / cells[0].stack_id
        run = PytestRun(str(matrix.path), selection, str(out), slots, cores)
        os.environ[RUN_VARIABLE] = msgspec.json.encode(run).decode()
        here = Path(__file__).parent
        # The project's own pytest settings and conftest files are not for these tests.
        arguments = [str(here / "cells.py"), "-c", os.devnull, f"--rootdir={here}", "--noconftest"]
        arguments += ["-p", "rlharness.testing.plugin", "-p", "no:cacheprovider", "-v", "--tb=no"]
        with claim_output(out, REPORT_FILES):
            sys.exit(pytest.main([*arguments, "-rN", f"--numprocesses={min(cores, len(cells))}"]))


main()
