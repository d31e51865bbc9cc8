from functools import partial
from pathlib import Path

import click
from msgspec.structs import replace

from rlharness.cli.choose import named_lock
from rlharness.cli.display import Display
from rlharness.cli.options import PATH, device_option, matrix_option, offline_option
from rlharness.knowledge.rulebook import load_matrix
from rlharness.matrix.model import Matrix
from rlharness.model.errors import BadInput
from rlharness.model.locks import Lock
from rlharness.model.results import Results
from rlharness.model.targets import Device
from rlharness.reports.text import counted
from rlharness.system.host import target_here
from rlharness.system.output import DEFAULT_OUT
from rlharness.system.stored import encode_results, read_results


@click.command("pack")
@click.argument("name", metavar="STACK|DIR")
@click.argument("file", type=PATH)
@click.option("--results", "given", type=PATH, metavar="FILE", help="Take its results from here.")
@device_option
@offline_option
@matrix_option
def command(
    name: str, file: Path, given: Path | None, device: Device, matrix_path: Path | None
) -> None:
    """Write a stack to one archive, which `env` restores with no network."""
    from rlharness.environments.archive.pack import pack

    matrix = load_matrix(matrix_path)
    with Display() as display:
        progress = partial(display.update, name)
        lock, sources = named_lock(matrix, name, target_here(device), progress)
        results = _results_of(lock, matrix, given)
        pack(lock, sources, file, encode_results(results) if results else None, progress)
    runs = (
        counted(len(results.cells), "result")
        if results
        else "no results: no run of this lock was found"
    )
    click.echo(f"wrote {file} ({file.stat().st_size / 1e6:,.0f} MB), with {runs}")


def _results_of(lock: Lock, matrix: Matrix, given: Path | None) -> Results | None:
    """Those of this very lock, from the last run here or else from the published one."""
    usual = [DEFAULT_OUT / "results.json", matrix.folder / "reports/results.json"]
    for path in [given] if given else filter(Path.is_file, usual):
        try:
            results = read_results(path)
        except BadInput:
            if given:
                raise
            continue  # a file of that name may be another program's
        if cells := [cell for cell in results.cells if cell.lock_sha256 == lock.sha256]:
            return replace(results, shard=None, cells=cells)
    return None
