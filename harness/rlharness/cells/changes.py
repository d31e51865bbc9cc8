"""Which cells need not run again."""

import dataclasses
import io
import logging
import subprocess
import tempfile
import zipfile
from pathlib import Path

from msgspec.structs import replace

from rlharness.cells.fingerprint import ENTRY_INPUT, HARNESS_INPUT, Inputs, fingerprint, inputs_of
from rlharness.cells.plan import FROZEN, Cell, smokes_of
from rlharness.cells.reuse import Records
from rlharness.matrix.read import read_matrix
from rlharness.model.cards import DRY_RUN
from rlharness.model.errors import BadInput
from rlharness.model.results import CellResult, SeedRun, SeedTable
from rlharness.system.files import digest_of
from rlharness.system.stored import read_results

logger = logging.getLogger(__name__)


def reusable(
    cells: list[Cell], out: Path, *, failures_too: bool
) -> tuple[list[CellResult], list[str]]:
    """The results in `out` that still hold, and for each that does not, the reason."""
    if not (path := out / "results.json").exists():
        return [], []
    kept = {"pass", "known-bad", *(("fail", "fixed") if failures_too else ())}
    stored = read_results(path).cells
    earlier = {r.run_key: r for r in stored if r.outcome in kept}
    if cells and (cards := cells[0].dry_run_cards) is not None:
        earlier = {
            r.run_key: r
            for r in stored
            if r.reason == DRY_RUN and r.dry_run and r.dry_run.passed
            if set(cards) <= {*r.dry_run.compiled_for, *r.dry_run.ptx_for}
        }
    records = Records(out)
    reasons = {
        cell.run_key: records.why_changed(cell, cell.run_key, earlier[cell.run_key].finished)
        for cell in cells
        if cell.run_key in earlier
    }
    reused = [replace(earlier[key], reused=True) for key, why in reasons.items() if not why]
    return reused, [why for why in reasons.values() if why]


def renewed(table: SeedTable, cell: Cell, out: Path) -> SeedTable:
    """The cell's seed table, with its present fingerprint and only the runs that still hold."""
    if (now := inputs_of(cell)) is None:
        return replace(table, fingerprint=None, seeds=[], controls=[], digests={})
    stored, fingerprint = Records(out), _table_fingerprint(now)
    reasons: list[str | None] = []
    # A later record is that of another command's run with the same seed.
    records = {
        (run.seed, control): record
        for runs, control in ((table.seeds, None), (table.controls, FROZEN))
        for run in runs
        if (
            record := stored.find(dataclasses.replace(cell, seed=run.seed, control=control).run_key)
        )
        and not (record.finished and table.finished and record.finished > table.finished)
    }
    # The runs' own entries differ from the cell's by a scratch folder.
    starts = [now, *(x.inputs | {ENTRY_INPUT: now[ENTRY_INPUT]} for x in records.values())]
    has_same_entry = table.fingerprint in [_table_fingerprint(start) for start in starts]

    def holds(run: SeedRun, control: str | None) -> bool:
        if has_same_entry and (record := records.get((run.seed, control))):
            why = stored.why_stale(record, now, cell.matrix.folder, (ENTRY_INPUT, HARNESS_INPUT))
        else:
            why = None if table.fingerprint == fingerprint else "its lock, entry or files changed"
        reasons.extend(filter(None, [why]))
        return why is None

    seeds = [run for run in table.seeds if holds(run, None)]
    controls = [run for run in table.controls if holds(run, FROZEN)]
    if reasons:
        logger.warning("%s: dropping %d of its runs: %s", cell.smoke.name, len(reasons), reasons[0])
    digests = {run.seed: table.digests[run.seed] for run in seeds if run.seed in table.digests}
    return replace(table, fingerprint=fingerprint, seeds=seeds, controls=controls, digests=digests)


def _table_fingerprint(inputs: Inputs) -> str:
    """Tables take hours, so a new release of rlharness alone is no change."""
    return digest_of({name: digest for name, digest in inputs.items() if name != HARNESS_INPUT})


def touched_since(cells: list[Cell], revision: str) -> list[Cell]:
    """The cells whose lock, entry or files differ from those of a git revision."""
    matrix = cells[0].matrix
    archive = _git(matrix.folder, "archive", "--format=zip", "-0", "--end-of-options", revision)
    if archive.returncode != 0:
        raise BadInput(f"--since {revision}: {archive.stderr.decode(errors='replace').strip()}")
    with tempfile.TemporaryDirectory() as folder:
        with zipfile.ZipFile(io.BytesIO(archive.stdout)) as files:
            files.extractall(folder)
        try:
            then = read_matrix(Path(folder, matrix.path.name), matrix.rulebook)
        except BadInput:
            return cells
        before = {
            (stack.id, smoke.name): fingerprint(
                Cell(matrix=then, stack=stack, smoke=smoke, device=cells[0].device)
            )
            for stack in then.stacks.values()
            for smoke in smokes_of(then, stack, cells[0].device)
        }
    # Nothing shows which files beside its project a command reads.
    beside = _differs_outside(matrix.folder, revision)
    return [
        cell
        for cell in cells
        if (beside and not cell.smoke.module)
        or not (now := fingerprint(cell))
        or now != before.get(cell.run_key[:2])
    ]


def _differs_outside(folder: Path, revision: str) -> bool:
    """Whether the rest of the repository has changed, if the project is one folder of it."""
    if not _git(folder, "rev-parse", "--show-prefix").stdout.strip():
        return False
    rest = "--", ":/", ":(exclude)."
    edited = _git(folder, "diff", "--quiet", "--end-of-options", revision, *rest)
    added = _git(folder, "ls-files", "--others", "--exclude-standard", *rest)
    return bool(edited.returncode or added.stdout)


def _git(folder: Path, *arguments: str) -> subprocess.CompletedProcess[bytes]:
    return subprocess.run(["git", "-C", str(folder), *arguments], capture_output=True, check=False)
