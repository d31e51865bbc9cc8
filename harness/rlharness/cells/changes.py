"""Which cells need not run again."""

import io
import subprocess
import tempfile
import zipfile
from pathlib import Path

from msgspec.structs import replace

from rlharness.cells.fingerprint import fingerprint
from rlharness.cells.plan import Cell, smokes_of
from rlharness.errors import BadInput
from rlharness.matrix.read import load_matrix
from rlharness.results import CellResult, read_results


def reusable(cells: list[Cell], out: Path, *, failures_too: bool) -> list[CellResult]:
    """The results already in `out` of cells that nothing has touched since."""
    if not (path := out / "results.json").exists():
        return []
    kept = {"pass", "known-bad", *(("fail", "fixed") if failures_too else ())}
    earlier = {r.key: r for r in read_results(path).cells if r.outcome in kept and r.fingerprint}
    return [
        replace(earlier[cell.key], reused=True)
        for cell in cells
        if cell.key in earlier and earlier[cell.key].fingerprint == fingerprint(cell)
    ]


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
    return [c for c in cells if not (now := fingerprint(c)) or now != before.get(c.key[:2])]
