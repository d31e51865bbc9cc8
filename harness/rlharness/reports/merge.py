"""Many results files into one: shards, platforms, devices, seeds and runs made again."""

import os
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Generic, NamedTuple, TypeVar

import msgspec
from msgspec.structs import replace

from rlharness.model.errors import BadInput
from rlharness.model.results import (
    OWN_CHECK,
    CellResult,
    PairResult,
    Results,
    SeedRun,
    SeedTable,
    Shard,
    casts_doubt,
)
from rlharness.reports.cells import finish_time, run_name, subject_of
from rlharness.reports.checkpoints import pair_name
from rlharness.reports.coverage import missing_shards
from rlharness.reports.logs import copy_log, find_log
from rlharness.reports.text import counted, file_name
from rlharness.reports.versions import card_of, environment_of
from rlharness.system.files import read_text
from rlharness.system.output import BOOKKEEPING, SAVED_CHECKPOINTS, is_ours, set_aside
from rlharness.system.stored import SIZE_LIMIT, read_earlier_results, read_results, write_results

RESULTS = "results.json"

Record = TypeVar("Record", CellResult, PairResult)


class Found(NamedTuple, Generic[Record]):
    run: Record
    folder: Path  # where its `log` starts from


@dataclass(frozen=True)
class Merged:
    found: list[Found[CellResult]]
    missing: list[Shard]
    pairs: list[Found[PairResult]]
    seed_tables: list[SeedTable]
    left_out: list[str]  # the results that gave way to others, in words

    @property
    def results(self) -> Results:
        return Results(
            cells=[run for run, _ in self.found],
            missing_shards=self.missing,
            checkpoints=[pair for pair, _ in self.pairs],
            seed_tables=self.seed_tables,
        )


def merge(paths: Sequence[Path]) -> Merged:
    """Of two runs of one thing on one platform the later wins; at a tie, the one named last."""
    left_out: list[str] = []
    parts = [part for path in paths for part in _read(path, left_out)]
    if not any(
        x.cells or x.checkpoints or x.seed_tables or x.shard or x.missing_shards for x, _ in parts
    ):
        raise BadInput(f"there are no cells in {', '.join(map(str, paths))}")
    cells = [Found(run, folder) for results, folder in parts for run in results.cells]
    pairs = (Found(pair, folder) for results, folder in parts for pair in results.checkpoints)
    tables = (table for results, _ in parts for table in results.seed_tables)
    return Merged(
        _with_dry_runs(_started(_latest(cells, _run_identity, _replaces, left_out)), cells),
        missing_shards([results for results, _ in parts]),
        _latest(pairs, lambda pair: pair.key, _replaces_pair, left_out),
        _pooled(tables, left_out),
        _condensed(left_out),
    )


def _condensed(lines: list[str]) -> list[str]:
    """A whole night that was run again would otherwise bury the few results that differ."""
    named, count = list(dict.fromkeys(filter(None, lines))), lines.count("")
    plain = f"{counted(count, 'run')} that a later one repeats, with the same lock and outcome"
    return named + [plain] * bool(count)


def _run_identity(run: CellResult) -> Hashable:
    return run.run_key, environment_of(run)


def _started(found: list[Found[CellResult]]) -> list[Found[CellResult]]:
    """A run under --python that never started has no environment, so any verdict replaces it."""
    judged = {run.run_key for run, _ in found if run.outcome != "not-run"}
    return [x for x in found if x.run.outcome != "not-run" or x.run.run_key not in judged]


def _with_dry_runs(
    kept: list[Found[CellResult]], every: list[Found[CellResult]]
) -> list[Found[CellResult]]:
    """A run on one card does not take back what a dry run of its lock showed of the others."""
    runs = sorted((run for run, _ in every if run.dry_run and run.lock_sha256), key=finish_time)
    dry_runs = {(run.run_key, run.lock_sha256): run.dry_run for run in runs}
    return [
        Found(replace(run, dry_run=dry_runs.get((run.run_key, run.lock_sha256))), folder)
        if run.outcome != "not-run"
        else Found(run, folder)
        for run, folder in kept
    ]


def _latest(
    records: Iterable[Found[Record]],
    identity: Callable[[Record], Hashable],
    replaces: Callable[[Record, Record], bool],
    left_out: list[str],
) -> list[Found[Record]]:
    latest: dict[Hashable, Found[Record]] = {}
    for found in sorted(records, key=lambda found: finish_time(found.run)):
        earlier = latest.setdefault(key := identity(found.run), found).run
        if replaces(found.run, earlier):
            latest[key] = found
            if earlier.outcome != "not-run" and not _is_copy(found.run, earlier):
                left_out.append(_replacement(found.run, earlier))
    return sorted(latest.values(), key=lambda found: found.run.key)


def _is_copy(a: Record, b: Record) -> bool:
    """An earlier merge renames logs, and --changed marks what it keeps."""
    unlike = {name for name in a.__struct_fields__ if getattr(a, name) != getattr(b, name)}
    return unlike <= {"log", "reused", "dry_run"}


def _replacement(later: Record, earlier: Record) -> str:
    """Empty if there is nothing to say but that it ran again."""
    verdicts = f"{earlier.outcome}, replaced by a later {later.outcome}"
    if isinstance(later, PairResult):
        name, notes = pair_name(later), ""
        locks = ((x.saver_lock_sha256, x.loader_lock_sha256) for x in (earlier, later))
        is_relocked = len(set(locks)) > 1
    else:
        name, cards = f"{subject_of(later)}, {run_name(later)}", (card_of(earlier), card_of(later))
        notes = f" ({' → '.join(x or 'no GPU' for x in cards)})" * (cards[0] != cards[1])
        is_relocked = len({earlier.lock_sha256, later.lock_sha256} - {None}) > 1
    notes = " on another lock" * is_relocked + notes
    return f"{name}: {verdicts}{notes}" if notes or later.outcome != earlier.outcome else ""


def _pooled(tables: Iterable[SeedTable], left_out: list[str]) -> list[SeedTable]:
    """Tables of one lock and one code become one. Those of older code give way to the latest."""
    groups = defaultdict(list)
    for table in sorted(tables, key=finish_time):
        groups[table.key].append(table)
    found = []
    for _, group in sorted(groups.items()):
        found += _without_parts([table for table in group if not table.fingerprint])
        known = [table for table in group if table.fingerprint]
        # A table with no run yet is the oldest, so it takes nothing away.
        current = [table for table in known if table.fingerprint == known[-1].fingerprint]
        left_out += [
            f"{subject_of(table)}: a table of {counted(len(table.seeds), 'seed')}, replaced by "
            "a later one whose lock, entry or files differ"
            for table in known
            if table not in current and (table.seeds or table.controls)
        ]
        found += [_joined(current, left_out)] if current else []
    return found


def _without_parts(tables: list[SeedTable]) -> list[SeedTable]:
    """Nothing shows that these ran the same code, so each stays unless a later one holds it."""

    def holds(whole: SeedTable, part: SeedTable) -> bool:
        runs = (part.seeds, whole.seeds), (part.controls, whole.controls)
        return all(set(map(repr, some)) <= set(map(repr, others)) for some, others in runs)

    return [x for n, x in enumerate(tables) if not any(holds(y, x) for y in tables[n + 1 :])]


def _joined(tables: list[SeedTable], left_out: list[str]) -> SeedTable:
    """A seed counts once, and a second try does not take back a first that went wrong."""

    def once(
        runs: Iterable[SeedRun], noun: str, is_bad: Callable[[SeedRun], bool]
    ) -> list[SeedRun]:
        kept: dict[int, SeedRun] = {}
        for run in sorted(runs, key=lambda run: (run.outcome != "not-run", is_bad(run)))[::-1]:
            if repr(first := kept.setdefault(run.seed, run)) != repr(run):
                left_out.append(
                    f"{subject_of(tables[0])}, {noun} {run.seed}: {run.outcome}, replaced by the "
                    f"{first.outcome} of another seed table"
                )
        return sorted(kept.values(), key=lambda run: run.seed)

    seeds = once((x for t in tables for x in t.seeds), "seed", lambda run: run.outcome != "pass")
    controls = once((x for t in tables for x in t.controls), "control", casts_doubt)
    digests = {seed: digest for table in tables for seed, digest in table.digests.items()}
    return replace(tables[-1], seeds=seeds, controls=controls, digests=digests)


def _replaces_pair(later: PairResult, earlier: PairResult) -> bool:
    """As for cells. But a stack that now fails by itself takes back what was said of its pairs."""
    if later.outcome != "not-run" or earlier.outcome == "not-run" or later.reason == OWN_CHECK:
        return True
    return earlier.outcome == "same" and later.fingerprint not in (None, earlier.fingerprint)


def _replaces(later: CellResult, earlier: CellResult) -> bool:
    """A cell that was not run hides no verdict, but a green one cannot vouch for changed code."""
    if earlier.is_dry_run and later.outcome == "not-run" and not later.is_dry_run:
        return later.lock_sha256 not in (None, earlier.lock_sha256)
    if later.outcome != "not-run" or earlier.outcome == "not-run":
        return True
    inputs = (later.lock_sha256, earlier.lock_sha256), (later.fingerprint, earlier.fingerprint)
    changed = any(new and old and new != old for new, old in inputs)
    return changed and earlier.outcome in ("pass", "known-bad")


def write_merged(merged: Merged, out: Path) -> Results:
    """Write results.json with its logs. A log that is absent or out of bounds becomes null."""
    logs = _gather_logs([*merged.found, *merged.pairs], out)
    cells = [replace(run, log=next(logs)) for run, _ in merged.found]
    pairs = [replace(pair, log=next(logs)) for pair, _ in merged.pairs]
    results = replace(merged.results, cells=cells, checkpoints=pairs)
    if _identities(read_earlier_results(out)) - _identities(results):
        set_aside(out / RESULTS)  # they are no part of this report, and may have taken hours
    write_results(results, out / RESULTS)
    return results


def _identities(results: Results) -> set[Hashable]:
    runs = (_run_identity(x) for x in results.cells if x.outcome != "not-run" or x.is_dry_run)
    seeds = ((table.key, run.seed) for table in results.seed_tables for run in table.seeds)
    return {*runs, *seeds, *(pair.key for pair in results.checkpoints)}


def _read(path: Path, left_out: list[str]) -> list[tuple[Results, Path]]:
    """Each file's results, and its folder."""
    if not path.is_dir():
        return [(read_results(path), path.parent)]
    parts, foreign = [], []
    for file in sorted(path.rglob(RESULTS)):
        # A user's checkpoint may hold a file of the same name.
        if {SAVED_CHECKPOINTS, BOOKKEEPING}.isdisjoint(file.relative_to(path).parts):
            try:
                parts.append((read_results(file), file.parent))
            except BadInput:
                if not _is_foreign(file):
                    raise
                foreign.append(f"{file}, which is not from rlharness")
    if not parts:
        but = f" but {foreign[0]}" if foreign else ""
        raise BadInput(f"there is no {RESULTS} in {path} or below it{but}")
    left_out += foreign
    return parts


def _is_foreign(file: Path) -> bool:
    """One that is cut short may be a shard's, and must not be passed over."""
    try:
        document = msgspec.json.decode(read_text(file, SIZE_LIMIT))
    except (BadInput, msgspec.DecodeError, RecursionError):
        return False
    return not (isinstance(document, dict) and "cells" in document)


def _gather_logs(
    found: list[Found[CellResult] | Found[PairResult]], out: Path
) -> Iterator[str | None]:
    out = out.resolve()
    sources = [find_log(one.folder, one.run.log) for one in found]
    taken = set(sources)  # a log that already lies in `out` stays, and is not written over

    def is_free(path: Path) -> bool:
        return path not in taken and (is_ours(path) or not os.path.lexists(path))

    for one, source in zip(found, sources, strict=True):
        if source is None:
            yield None
        elif source.is_relative_to(out / "logs"):
            yield source.relative_to(out).as_posix()
        else:
            name = next(name for name in _log_names(one.run) if is_free(out / name))
            taken.add(out / name)
            copy_log(source, out / name)
            yield str(name)


def _log_names(run: CellResult | PairResult) -> Iterator[PurePosixPath]:
    """Its own name if that cannot be taken for anything but a log, then names made from its key."""
    own = PurePosixPath(run.log or "")
    if own.parent == PurePosixPath("logs") and own.suffix == ".log":
        yield own
    stem = " ".join(map(str, run.key))
    while True:
        yield PurePosixPath("logs", f"{file_name(stem)}.log")
        stem += " "
