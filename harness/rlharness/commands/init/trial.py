"""Proposing a smoke's metric, from what a short run of it logs or prints."""

import math
import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from statistics import mean
from typing import NamedTuple

from msgspec.structs import replace

from rlharness.execution.job import make_job
from rlharness.execution.local import LocalExecutor
from rlharness.execution.run import Ran, run_job
from rlharness.execution.training import Training
from rlharness.execution.workspace import files_in
from rlharness.locking.lockfiles import current_lock
from rlharness.logs.metrics.points import LogFile, Unreadable
from rlharness.logs.metrics.series import names_in, read_series
from rlharness.model.progress import Progress
from rlharness.model.stacks import OUT, Metric, Smoke, Stack
from rlharness.system.files import MIB
from rlharness.system.host import target_here
from rlharness.system.project_files import files_under

_LARGEST_COPIED = 64 * MIB
# Names of a return, the likeliest first, and words that make one something else.
_RETURNS = (
    r"episod\w*.?(return|reward)|ep.?rew|(return|reward)s?.?(mean|avg)|(mean|avg).?(return|reward)",
    r"return|reward|\brew|^r$",
    r"score|success",
)
_NOT_THE_RETURN = re.compile(
    r"loss|std|var|(?<![a-z])(min|max)|len|time|scale|config|hp_|coef|hist"
)
_PRINTED = re.compile(r"([A-Za-z_][\w/]*) ?([:=]) ?[-+\[]?\d")
_ENOUGH_TO_AVERAGE = 30


class Proposal(NamedTuple):
    metric: Metric  # its bound is only the lowest value that was seen
    first: float
    score: float
    others: list[str]  # names that it could have taken
    is_tried: bool = True  # False if the logs may be those of another script or task


class Trial(NamedTuple):
    proposal: Proposal | None
    problem: str | None  # why the run failed, if it did
    was_stopped: bool


def try_smoke(smoke: Smoke, stack: Stack, seconds: float, progress: Progress) -> Trial:
    """It runs in a copy of the project, so that it replaces none of the user's results."""
    target = target_here("cpu")
    lock = current_lock(stack, target, progress)
    with tempfile.TemporaryDirectory(prefix="rlh-") as folder:
        places = {name: Path(folder, name) for name in ("project", "out", "home")}
        for place in places.values():
            place.mkdir()
        _copy(stack.folder, places["project"])
        copied = {name: x.stat().st_mtime_ns for name, x in files_in(places["project"]).items()}
        tried = replace(
            smoke,
            command=[word.replace(OUT, str(places["out"])) for word in smoke.command],
            env={"HOME": str(places["home"])},
            metric=Metric(wandb="_step"),  # with any log it is stopped gently, and wandb is offline
            run_for=seconds,
            timeout=seconds + 60,
        )
        job = make_job(tried, (stack, lock), target, places["project"])
        ran = run_job(job, LocalExecutor(shares_project=False), Path(folder, "log"), progress)
        written = {
            name: path
            for place in places.values()
            for name, path in files_in(place).items()
            if copied.get(name) != path.stat().st_mtime_ns
        }
        proposal = _in_files(written) or _in_output(ran.evidence.log)
    fault = Ran(replace(tried, metric=None), ran.evidence).verdict.fault
    return Trial(proposal, fault and ran.evidence.scrub(fault.detail), ran.evidence.reached_run_for)


def _copy(project: Path, to: Path) -> None:
    for path in files_under([project], project, hidden=True):
        with suppress(OSError):
            if path.is_file() and path.stat().st_size <= _LARGEST_COPIED:
                (copy := to / path.relative_to(project)).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(path, copy)


def in_earlier_logs(project: Path) -> Proposal | None:
    """From the folder that holds the newest of the logs that the project has."""
    logs = [x for x in files_under([project], project) if x.is_file() and _source_of(x.name)]
    for folder in dict.fromkeys(x.parent for x in sorted(logs, key=os.path.getmtime, reverse=True)):
        own = {x.relative_to(project).as_posix(): x for x in logs if x.parent == folder}
        if proposal := _in_files(own):
            return proposal._replace(is_tried=False)
    return None


def _source_of(name: str) -> Metric | None:
    """Where the next run will have such a file, whose name may hold a time or a seed."""
    glob = re.sub(r"\*[-_.*]*\*", "*", re.sub(r"[0-9a-f]*\d[0-9a-f]*|[\[\]?]", "*", name))
    if "tfevents" in name:
        return Metric(tensorboard="")
    if name.endswith(".wandb"):
        return Metric(wandb="")
    if name.endswith(".csv"):
        return Metric(csv=glob)
    is_json_lines = name.endswith((".jsonl", ".ndjson", "result.json", "progress.json"))
    return Metric(jsonl=glob) if is_json_lines else None


def _in_files(files: Mapping[str, Path]) -> Proposal | None:
    groups: dict[str, tuple[Metric, dict[str, LogFile]]] = {}
    for name, path in sorted(files.items()):
        if source := _source_of(path.name):
            groups.setdefault(source.glob, (source, {}))[1][name] = LogFile(path, is_finished=False)
    found = []
    for source, logs in groups.values():
        with suppress(Unreadable):
            key = {"csv": "column", "jsonl": "key"}.get(source.kind, source.kind)
            for name in names_in(source, logs.values()):
                if (rank := _rank(name)) is not None:
                    found += [(rank, *x) for x in _curves(replace(source, **{key: name}), logs)]
    found.sort(key=lambda x: (len(x[2]) < 2, x[0], -len(x[2])))
    names = [metric.name for _, metric, _ in found]
    return _proposal(*found[0][1:], names) if found else None


def _curves(metric: Metric, logs: dict[str, LogFile]) -> Iterator[tuple[Metric, list[float]]]:
    """From all the files, or from one folder if several have the name for the same steps."""
    tries = [(metric, logs)]
    for name in logs if len(logs) > 1 else ():
        if (folder := Path(name).parent.name).isidentifier() and not re.search(r"\d", folder):
            if metric.kind in ("csv", "jsonl"):
                narrower = replace(metric, **{metric.kind: f"{folder}/{metric.glob}"})
            else:
                narrower = replace(metric, files=folder)
            tries.append((narrower, {x: logs[x] for x in logs if Path(x).parent.name == folder}))
    for source, chosen in tries:
        with suppress(Unreadable):
            if curve := read_series(source, chosen).curve:
                yield source, [value for _, value in curve]
                return


def _in_output(log: str) -> Proposal | None:
    signs: dict[str, str] = dict(_PRINTED.findall(log))
    names = [name for name in signs if len(name) > 1 and _rank(name) is not None]
    names.sort(key=lambda name: _rank(name) or 0)
    for name in names:
        metric, training = Metric(pattern=rf"\b{name} ?{signs[name]} ?(\S+)"), Training()
        training.read_output(Smoke(metric=metric), log, 0)
        if training.returns:
            return _proposal(metric, [value for _, value in training.returns], names)
    return None


def _rank(name: str) -> int | None:
    if _NOT_THE_RETURN.search(re.sub(r"env_runners|variant", "", name := name.lower())):
        return None
    return next((at for at, pattern in enumerate(_RETURNS) if re.search(pattern, name)), None)


def _proposal(metric: Metric, values: list[float], names: list[str]) -> Proposal:
    last = 10 if len(values) >= _ENOUGH_TO_AVERAGE else 1
    metric = replace(metric, last=last, at_least=math.floor(min(values)))
    others = list(dict.fromkeys(names))[1:6]
    return Proposal(metric, mean(values[:last]), mean(values[-last:]), others)
