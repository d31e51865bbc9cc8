"""Which cells need not run again."""

import io
import subprocess
import tempfile
import zipfile
from pathlib import Path

from msgspec.structs import replace

from rlharness.cells.fingerprint import fingerprint, why_changed, written_by_runs
from rlharness.cells.plan import Cell, smokes_of
from rlharness.matrix.read import load_matrix
from rlharness.model.errors import BadInput
from rlharness.model.results import CellResult
from rlharness.system.stored import read_results


def reusable(
    cells: list[Cell], out: Path, *, failures_too: bool
) -> tuple[list[CellResult], list[str]]:
    """The results in `out` that still hold, and for each that does not, the reason."""
    if not (path := out / "results.json").exists():
        return [], []
    kept = {"pass", "known-bad", *(("fail", "fixed") if failures_too else ())}
    earlier = {r.run_key: r for r in read_results(path).cells if r.outcome in kept}
    outputs = written_by_runs(out)
    reasons = {
        cell.run_key: why_changed(cell, earlier[cell.run_key].fingerprint, out, outputs)
        for cell in cells
        if cell.run_key in earlier
    }
    reused = [replace(earlier[key], reused=True) for key, why in reasons.items() if not why]
    return reused, [why for why in reasons.values() if why]


def touched_since(cells: list[Cell], revision: str) -> list[Cell]:
    """The cells whose lock, entry or files differ from those of a git revision."""
    matrix = cells[0].matrix
    git = ["git", "-C", str(matrix.folder), "archive", "--format=zip", "-0"]
    archive = subprocess.run([*git, "--end-of-options", revision], capture_output=True, check=False)
    if archive.returncode != 0:
        raise BadInput(f"--since {revision}: {archive.stderr.decode(errors='replace').strip()}")
    with tempfile.TemporaryDirectory() as folder:
        with zipfile.ZipFile(io.BytesIO(archive.stdout)) as files:
            files.extractall(folder)
        try:
            then = load_matrix(Path(folder, matrix.path.name))
        except BadInput:
            return cells
        before = {
            (stack.id, smoke.name): fingerprint(
                Cell(matrix=then, stack=stack, smoke=smoke, device=cells[0].device)
            )
            for stack in then.stacks.values()
            for smoke in smokes_of(then, stack, cells[0].device)
        }
    return [c for c in cells if not (now := fingerprint(c)) or now != before.get(c.run_key[:2])]
