"""The verdict on one pair: a stack that saves a checkpoint, and a stack that loads it."""

import re
import shutil
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import msgspec
from msgspec.structs import replace

from rlharness.cells.plan import Cell
from rlharness.cells.reuse import Records
from rlharness.commands.checkpoints.plan import fingerprint, unfinished
from rlharness.commands.checkpoints.steps import Ending, Step, difference
from rlharness.execution.job import Executor
from rlharness.model.progress import Progress
from rlharness.model.results import OWN_CHECK, PairResult
from rlharness.system.cache import scratch_folder
from rlharness.system.files import create_file, digest_of
from rlharness.system.output import (
    BOOKKEEPING,
    SAVED_CHECKPOINTS,
    files_under,
    move_into_output,
    remove_output,
    set_aside,
    write_output,
)


class Record(msgspec.Struct):
    fingerprint: str | None
    outputs: list[float]  # of the policy, as it was saved


class Saved:
    """One cell's checkpoint. Its record is written last, so it is whole or absent."""

    def __init__(self, cell: Cell, out: Path) -> None:
        self._folder = out / SAVED_CHECKPOINTS / digest_of(cell.run_key)
        self._draft = out / BOOKKEEPING / self._folder.name

    def record(self) -> Record | None:
        with suppress(OSError, msgspec.DecodeError):
            return msgspec.json.decode((self._folder / "record.json").read_bytes(), type=Record)
        return None

    def discard(self) -> None:
        remove_output(self._folder / "record.json")
        remove_output(self._folder)
        set_aside(*files_under(self._folder))  # no loader may get them with the next checkpoint

    def keep(self, checkpoint: Path, record: Record) -> None:
        create_file(self._folder.parent / ".gitignore", b"*\n")
        shutil.rmtree(self._draft, ignore_errors=True)  # of a run that was killed
        try:
            shutil.copytree(checkpoint, self._draft, symlinks=True)
            move_into_output(self._draft, self._folder / "files")
        finally:
            shutil.rmtree(self._draft, ignore_errors=True)
        write_output(self._folder / "record.json", msgspec.json.encode(record))

    def copy_to(self, checkpoint: Path) -> None:
        """Each loader gets a copy, so that none can change what the next one reads."""
        shutil.copytree(self._folder / "files", checkpoint, symlinks=True, dirs_exist_ok=True)


IGNORES_CHECKPOINT = "ignores-checkpoint"


@dataclass(frozen=True)
class PairRunner:
    out: Path
    executor: Executor

    def own(self, cell: Cell, progress: Progress) -> PairResult:
        """Save the cell's checkpoint, and load it in the same stack, in a new process."""
        saved, before = Saved(cell, self.out), fingerprint(cell)
        saved.discard()
        with scratch_folder(progress) as scratch:
            step = Step("save", cell, scratch)
            pair, ending = self._run(step, unfinished(cell, cell), progress)
            pair.fingerprint = before or fingerprint(cell)  # it may only now have its lock
            if not ending.fault:
                saved.keep(step.checkpoint, Record(pair.fingerprint, ending.outputs))
        pair.saver_lock_sha256 = pair.loader_lock_sha256
        pair.python, pair.packages = ending.evidence.python, ending.evidence.packages
        if ending.fault:
            return pair
        pair = self._load(cell, cell, pair, progress)
        return (
            self._checked(cell, pair, ending.outputs, progress) if pair.outcome == "same" else pair
        )

    def _checked(
        self, cell: Cell, pair: PairResult, saved: list[float], progress: Progress
    ) -> PairResult:
        """The same outputs show nothing if `load` gives them with no checkpoint too."""
        with scratch_folder(progress) as scratch:
            log = _log_name(pair, "control")
            ending = Step("load", cell, scratch).run(self.executor, self.out / log, progress)
        if ending.is_machines_fault and (fault := ending.fault):
            detail = ending.evidence.scrub(fault.detail)
            return replace(pair, outcome="not-run", reason=fault.reason, detail=detail, log=log)
        if ending.fault or difference(saved, ending.outputs):
            return pair
        detail = (
            "it gives the same outputs with an empty folder in RLHARNESS_CHECKPOINT, so they show "
            "nothing of the checkpoint: train before you save, and report how the agent acts"
        )
        return replace(pair, outcome="fails", reason=IGNORES_CHECKPOINT, detail=detail, log=log)

    def across(
        self, saver: Cell, loader: Cell, owns: tuple[PairResult, PairResult], progress: Progress
    ) -> PairResult:
        """`owns` are the own pairs of the saver and of the loader."""
        of_saver, of_loader = owns
        pair = replace(
            unfinished(saver, loader),
            saver_lock_sha256=of_saver.loader_lock_sha256,
            loader_lock_sha256=of_loader.loader_lock_sha256,
            fingerprint=joint_fingerprint(of_saver, of_loader),
            finished=_now(),
        )
        if of_saver.step == "save":
            return _excused(pair, of_saver)
        if of_loader.python is None:  # it could not be built
            return _excused(pair, of_loader)
        for own in owns:
            if own.reason == IGNORES_CHECKPOINT:
                return _excused(pair, own)
        pair = self._load(saver, loader, pair, progress)
        unsound = [own for own in owns if own.outcome != "same"]
        return _excused(pair, unsound[0]) if unsound and pair.outcome != "same" else pair

    def _load(self, saver: Cell, loader: Cell, pair: PairResult, progress: Progress) -> PairResult:
        saved = Saved(saver, self.out)
        with scratch_folder(progress) as scratch:
            step = Step("load", loader, scratch)
            saved.copy_to(step.checkpoint)
            record = saved.record()
            assert record
            pair, ending = self._run(step, pair, progress)
        if ending.fault:
            return pair
        detail = difference(record.outputs, ending.outputs)
        outcome = "differs" if detail else "same"
        return replace(pair, outcome=outcome, detail=detail, outputs=len(record.outputs))

    def _run(self, step: Step, pair: PairResult, progress: Progress) -> tuple[PairResult, Ending]:
        """The pair, as far as this step's own ending decides it."""
        log = _log_name(pair, step.name)
        ending = step.run(self.executor, self.out / log, lambda s: progress(f"{step.name} ({s})"))
        evidence, fault = ending.evidence, ending.fault
        # Without the folder's random name, the same error reads the same in every pair.
        detail = fault and fault.detail.replace(str(step.checkpoint), "<checkpoint>")
        pair = replace(
            pair,
            outcome="not-run" if ending.is_machines_fault else "fails",
            step=step.name,
            reason=fault and fault.reason,
            detail=detail and evidence.scrub(detail)[:2000],
            loader_lock_sha256=evidence.lock and evidence.lock.sha256,
            isolated=None if evidence.exit_code is None else evidence.isolated,
            log=log,
            finished=_now(),
        )
        if ending.before:
            Records(self.out).add((pair.key, step.name), None, ending.before, evidence.accesses)
        return pair, ending


def joint_fingerprint(of_saver: PairResult, of_loader: PairResult) -> str | None:
    parts = [of_saver.fingerprint, of_loader.fingerprint]
    return digest_of(parts) if all(parts) else None


def _excused(pair: PairResult, own: PairResult) -> PairResult:
    """A stack that fails by itself shows nothing about any other, so the pair has no verdict."""
    if own.outcome == "not-run":
        reason, detail = own.reason, f"{own.saver} was not run: {own.detail}"
    else:
        reason, detail = OWN_CHECK, f"{own.saver} {own.own_trouble}"
    return replace(pair, outcome="not-run", reason=reason, detail=detail)


def _log_name(pair: PairResult, step: str) -> str:
    words = [pair.smoke, pair.saver, step, *([pair.loader] if step == "load" else [])]
    # The digest keeps names apart that are cut short, or that differ only in a slash.
    name = re.sub(r"[^\w.+-]", "-", "_".join(words), flags=re.ASCII)[:200]
    return f"logs/checkpoint_{name}_{digest_of(words)[:4]}.log"


def _now() -> datetime:
    return datetime.now(UTC).replace(microsecond=0)
