"""A digest of all that a cell's result depends on, to tell which cells a change touches."""

import hashlib
import os
import re
from contextlib import suppress
from functools import cache
from pathlib import Path

import msgspec

from rlharness.cells.plan import Cell
from rlharness.cells.staging import source_files
from rlharness.files import MIB, replace_file
from rlharness.matrix.model import Smoke, Stack
from rlharness.output import DEFAULT_OUT
from rlharness.stacks.locks import stored_lock

MOST_PROJECT_FILES = 5000
CODE_SUFFIXES = (".py", ".sh", ".gin", ".toml", ".yaml", ".yml", ".cfg", ".ini")
_OUR_OUTPUT = {"results.json", "index.html", "report.md", "junit.xml", "badges", "logs"}
# The parts of rlharness that build, run and judge a cell.
_JUDGING_CODE = ("cells", "processes", "stacks", "doctor/l*.py", "doctor/rules.py")
_IMPORT = re.compile(r"^[ \t]*(?:from (\.*)([\w.]*) )?import (\([^)]*\)|.*)", re.MULTILINE)

Inputs = dict[str, str]  # a digest of each, under a name that can be shown to the user
Outputs = set[tuple[str, str]]


class _Record(msgspec.Struct):
    inputs: Inputs
    written: Inputs  # the data files that changed while it ran, as it left them


def fingerprint(cell: Cell) -> str | None:
    """None where it cannot be told, so that the cell always counts as touched."""
    return digest_of(found) if (found := inputs_of(cell)) else None


def digest_of(value: object) -> str:
    return hashlib.sha256(msgspec.json.encode(value, order="sorted")).hexdigest()[:16]


def inputs_of(cell: Cell) -> Inputs | None:
    if not isinstance(cell.stack, Stack) or not (lock := stored_lock(cell.stack, cell.device)):
        return None
    folder = cell.matrix.folder
    if cell.smoke.module:
        files = _module_files(cell.smoke.module, source_files(cell.smoke, folder))
    else:
        files = project_files(folder, cell.smoke)
    if len(files) > MOST_PROJECT_FILES:
        return None
    # In a clone of rlharness its source is a part of the project, which --since compares.
    harness = [Path(__file__).parents[1], folder / "harness" / "rlharness"]
    return {
        "the lock": lock.content_digest,
        "the entry in the matrix": digest_of(cell.smoke),
        "the expected failure": digest_of(cell.expect and cell.matrix.rule(cell.expect)),
        "rlharness itself": digest_of(list(map(_judging_code, harness))),
    } | {f"the file {name}": file_digest(path) for name, path in files.items()}


@cache
def _judging_code(package: Path) -> list[str]:
    patterns = (part if part.endswith(".py") else f"{part}/**/*.py" for part in _JUDGING_CODE)
    return [file_digest(path) for pattern in patterns for path in sorted(package.glob(pattern))]


def record_inputs(cell: Cell, before: Inputs, out: Path) -> None:
    """Keep what a command started from and what it wrote, for `why_changed`."""
    after = inputs_of(cell) or {}
    named = {f"the file {os.path.normpath(word)}" for word in _words(cell.smoke)}
    written = {
        name: after.get(name, "")
        for name in _differing(before, after)
        if name.startswith("the file ")
        and not name.endswith(".py")
        and not (name in before and (name.endswith(CODE_SUFFIXES) or name in named))
    }
    path = out / ".inputs" / f"{digest_of(cell.key)}.json"
    replace_file(path, msgspec.json.encode(_Record(before, written)))


def _read_record(path: Path) -> _Record:
    with suppress(OSError, msgspec.DecodeError):
        return msgspec.json.decode(path.read_bytes(), type=_Record)
    return _Record({}, {})


def written_by_runs(out: Path) -> Outputs:
    records = map(_read_record, out.glob(".inputs/*.json"))
    return {output for record in records for output in record.written.items()}


def why_changed(cell: Cell, earlier: str | None, out: Path, outputs: Outputs) -> str | None:
    """Why a result with the fingerprint `earlier` no longer holds, or None if it does."""
    if not isinstance(cell.stack, Stack):
        return "with --python there is no lock to show that nothing changed"
    if (now := inputs_of(cell)) is None:
        return f"the lock is missing, or the project has over {MOST_PROJECT_FILES:,} files to check"
    if digest_of(now) == earlier:
        return None
    before = _read_record(out / ".inputs" / f"{digest_of(cell.key)}.json").inputs
    if digest_of(before) != earlier:
        return "the lock, the entry in the matrix, the code or rlharness itself changed"
    changed = [n for n in _differing(before, now) if (n, now.get(n, "")) not in outputs]
    return f"{changed[0]} changed" if changed else None


def _differing(before: Inputs, after: Inputs) -> list[str]:
    return sorted(name for name in {*before, *after} if before.get(name) != after.get(name))


def file_digest(path: Path) -> str:
    try:
        if (status := path.stat()).st_size > MIB or not path.is_file():
            return f"{status.st_size} {status.st_mtime_ns}"
        return hashlib.sha256(path.read_bytes()).hexdigest()
    except OSError:
        return "unreadable"


def _module_files(module: str, staged: dict[str, Path]) -> dict[str, Path]:
    """The module, the staged modules that it imports, and the data files beside any of them."""
    found: dict[str, Path] = {}
    pending = [module, f"{module}.__main__"]
    while pending:
        parts = pending.pop().split(".")
        stems = ["/".join(parts[:length]) for length in range(1, len(parts) + 1)]
        for name in [f"{stem}{ending}" for stem in stems for ending in (".py", "/__init__.py")]:
            if name in staged and name not in found:
                found[name] = staged[name]
                pending += _imports(staged[name].read_text(errors="replace"), name.split("/")[:-1])
    folders = {path.parent for path in found.values()}
    with_code = {path.parent for path in staged.values() if path.suffix == ".py"}
    return found | {
        name: path
        for name, path in staged.items()
        if path.suffix != ".py" and next(filter(with_code.__contains__, path.parents), 0) in folders
    }


def _imports(source: str, package: list[str]) -> list[str]:
    # By pattern, since a smoke may be written for a newer Python than the harness runs on.
    modules = []
    for dots, base, imported in _IMPORT.findall(source):
        start = [*package[: len(package) + 1 - len(dots)], base] if dots else [base]
        modules += [".".join(filter(None, [*start, n])) for n in re.findall(r"[\w.]+|\*", imported)]
    return modules


def project_files(folder: Path, smoke: Smoke | None = None) -> dict[str, Path]:
    """The files that a command may read: its project's, and those that it names elsewhere.

    Hidden files, environments and what rlharness itself writes are left out.
    """
    named = [Path(os.path.normpath(folder / word)) for word in (_words(smoke) if smoke else [])]
    scripts = [path for path in named if os.path.isfile(path)]  # noqa: PTH113
    on_path = smoke.env.get("PYTHONPATH", "").split(os.pathsep) if smoke else []
    pending = [*(p.parent for p in scripts if p.suffix == ".py"), *(folder / p for p in on_path)]
    pending.append(folder)
    ours = {folder / "matrix.toml", folder / DEFAULT_OUT, *folder.glob("lockfiles/*.toml")}
    files, visited = list(scripts), set()
    while pending and len(files) <= MOST_PROJECT_FILES + len(scripts):
        if (real := (place := pending.pop()).resolve()) in visited or not place.is_dir():
            continue
        visited.add(real)
        for path in _entries(place, is_top=place == folder):
            if path not in ours:
                (pending if os.path.isdir(path) else files).append(path)  # noqa: PTH112
    return {ascii(os.path.relpath(path, folder))[1:-1]: path for path in files}


def _entries(folder: Path, *, is_top: bool) -> list[Path]:
    try:
        names = {path.name for path in folder.iterdir()}
        if not is_top and names & {"pyvenv.cfg", "conda-meta"}:
            return []
        if "results.json" in names:
            with (folder / "results.json").open("rb") as file:
                is_ours = re.match(rb'\{"format":\d+,"shard":', file.read(40))
            names -= _OUR_OUTPUT if is_ours else set()
    except OSError:
        return []
    return [folder / n for n in sorted(names) if not n.startswith(".") and n != "__pycache__"]


def _words(smoke: Smoke) -> list[str]:
    """Each word of a command that may be a path, also inside `sh -c` or `--config=FILE`."""
    words = [*smoke.command, *smoke.args]
    return [*words, *re.findall(r"[^\s=;&|'\"]+", " ".join(words))]
