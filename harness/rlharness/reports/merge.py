"""Many results files into one: shards, platforms, devices, seeds and runs made again."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from msgspec.structs import replace

from rlharness.model.errors import BadInput
from rlharness.model.results import CellResult, Results, RunKey, Shard
from rlharness.reports.cells import finish_time
from rlharness.reports.logs import copy_log, find_log
from rlharness.reports.shards import missing_shards
from rlharness.reports.text import file_name
from rlharness.system.stored import read_results, write_results

RESULTS = "results.json"


class Found(NamedTuple):
    run: CellResult
    folder: Path  # where its `log` starts from


@dataclass(frozen=True)
class Merged:
    found: list[Found]
    missing: list[Shard]

    @property
    def results(self) -> Results:
        return Results(cells=[run for run, _ in self.found], missing_shards=self.missing)


def merge(paths: Sequence[Path]) -> Merged:
    """Of two runs of one thing on one platform the later wins; at a tie, the one named last."""
    parts = [(read_results(file), file.parent) for path in paths for file in _results_files(path)]
    if not any(results.cells or results.shard or results.missing_shards for results, _ in parts):
        raise BadInput(f"there are no cells in {', '.join(map(str, paths))}")
    runs = (Found(run, folder) for results, folder in parts for run in results.cells)
    latest: dict[RunKey, Found] = {}
    for found in sorted(runs, key=lambda found: finish_time(found.run)):
        if (key := found.run.run_key) not in latest or _replaces(found.run, latest[key].run):
            latest[key] = found
    missing = missing_shards([results for results, _ in parts])
    return Merged(sorted(latest.values(), key=lambda found: found.run.key), missing)


def _replaces(later: CellResult, earlier: CellResult) -> bool:
    """A cell that was not run hides no verdict, but a green one cannot vouch for changed code."""
    if later.outcome != "not-run" or earlier.outcome == "not-run":
        return True
    inputs = (later.lock_sha256, earlier.lock_sha256), (later.fingerprint, earlier.fingerprint)
    changed = any(new and old and new != old for new, old in inputs)
    return changed and earlier.outcome in ("pass", "known-bad")


def write_merged(merged: Merged, out: Path) -> Results:
    """Write results.json with its logs. A log that is absent or out of bounds becomes null."""
    cells = [
        replace(run, log=log)
        for (run, _), log in zip(merged.found, _gather_logs(merged.found, out), strict=True)
    ]
    results = replace(merged.results, cells=cells)
    write_results(results, out / RESULTS)
    return results


def _results_files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    if files := sorted(path.rglob(RESULTS)):
        return files
    raise BadInput(f"there is no {RESULTS} in {path} or below it")


def _gather_logs(found: list[Found], out: Path) -> Iterator[str | None]:
    out = out.resolve()
    sources = [find_log(folder, run.log) for run, folder in found]
    taken = set(sources)  # a log that already lies in `out` stays, and is not written over
    for (run, _), source in zip(found, sources, strict=True):
        if source is None:
            yield None
        elif source.is_relative_to(out / "logs"):
            yield source.relative_to(out).as_posix()
        else:
            name = next(name for name in _log_names(run) if out / name not in taken)
            taken.add(out / name)
            copy_log(source, out / name)
            yield str(name)


def _log_names(run: CellResult) -> Iterator[PurePosixPath]:
    """Its own name if that cannot be taken for anything but a log, then names made from its key."""
    own = PurePosixPath(run.log or "")
    if own.parent == PurePosixPath("logs") and own.suffix == ".log":
        yield own
    stem = " ".join(map(str, run.key))
    while True:
        yield PurePosixPath("logs", f"{file_name(stem)}.log")
        stem += " "
