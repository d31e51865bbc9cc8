"""The files that a smoke's result can depend on."""

import os
import re
from pathlib import Path

from rlharness.model.stacks import Smoke
from rlharness.packages.imports import absolute_name, files_loaded_by, imports_in
from rlharness.system.output import DEFAULT_OUT

MOST_PROJECT_FILES = 5000
CODE_SUFFIXES = (".py", ".sh", ".gin", ".toml", ".yaml", ".yml", ".cfg", ".ini")
_OUR_PAGES = {"index.html", "atlas.html"}
_OUR_OUTPUT = {"results.json", "report.md", "junit.xml", "badges", "logs", *_OUR_PAGES}


def module_files(module: str, staged: dict[str, Path]) -> dict[str, Path]:
    """The module, the staged modules that it imports, and the data files beside any of them."""
    found: dict[str, Path] = {}
    pending = [module, f"{module}.__main__"]
    while pending:
        for name in files_loaded_by(pending.pop()):
            if name in staged and name not in found:
                found[name], package = staged[name], ".".join(name.split("/")[:-1])
                imports = imports_in(staged[name].read_text("utf-8-sig", errors="replace"))
                pending += [absolute_name(one.name, package) for one in imports]
    folders = {path.parent for path in found.values()}
    with_code = {path.parent for path in staged.values() if path.suffix == ".py"}
    return found | {
        name: path
        for name, path in staged.items()
        if path.suffix != ".py" and next(filter(with_code.__contains__, path.parents), 0) in folders
    }


def project_files(folder: Path, smoke: Smoke | None = None) -> dict[str, Path]:
    """The files that a command may read: its project's, and those that it names elsewhere.

    Hidden files, environments and what rlharness itself writes are left out.
    """
    named = [
        Path(os.path.normpath(folder / word)) for word in (command_words(smoke) if smoke else [])
    ]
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


def command_words(smoke: Smoke) -> list[str]:
    """Each word of a command that may be a path, also inside `sh -c` or `--config=FILE`."""
    words = [*smoke.command, *smoke.args]
    return [*words, *re.findall(r"[^\s=;&|'\"]+", " ".join(words))]
