"""The files that a smoke's result can depend on."""

import os
import re
from pathlib import Path

from rlharness.model.stacks import Smoke
from rlharness.packages.python_source import absolute_name, files_loaded_by, imports_in
from rlharness.system.project_files import files_under

CODE_SUFFIXES = (".py", ".sh", ".gin", ".toml", ".yaml", ".yml", ".cfg", ".ini", ".xml", ".urdf")


def module_files(module: str, staged: dict[str, Path]) -> dict[str, Path]:
    """The module, the staged modules that it imports, and the data files beside any of them."""
    found: dict[str, Path] = {}
    pending = [module, f"{module}.__main__"]
    while pending:
        for name in files_loaded_by(pending.pop()):
            if name in staged and name not in found:
                found[name], package = staged[name], ".".join(name.split("/")[:-1])
                source = staged[name].read_text("utf-8-sig", errors="replace")
                pending += [absolute_name(one.name, package) for one in imports_in(source)]
                pending += _loaded_by_name(source, module.partition(".")[0], staged)
    folders = {path.parent for path in found.values()}
    with_code = {path.parent for path in staged.values() if path.suffix == ".py"}
    return found | {
        name: path
        for name, path in staged.items()
        if path.suffix != ".py" and next(filter(with_code.__contains__, path.parents), 0) in folders
    }


def _loaded_by_name(source: str, top: str, staged: dict[str, Path]) -> list[str]:
    """Entry points such as "agents.maze:Maze", or the whole package if it computes their names."""
    if re.search(r"\b(import_module|__import__|run_module)\(", source):
        names = (name.removesuffix(".py") for name in staged if name.endswith(".py"))
        return [name.replace("/", ".") for name in names if name.split("/")[0] == top]
    return re.findall(rf"""["']({re.escape(top)}(?:\.\w+)+)[:"']""", source)


def project_files(
    folder: Path, smoke: Smoke | None = None, *, hidden: bool = False
) -> dict[str, Path]:
    """The files that a command may read: its project's, and those that it names elsewhere."""
    named = [_plain(folder / word) for word in (command_words(smoke) if smoke else [])]
    values = [_plain(folder / value) for value in smoke.env.values()] if smoke and hidden else []
    scripts = [path for path in [*named, *values] if os.path.isfile(path)]  # noqa: PTH113
    on_path = smoke.env.get("PYTHONPATH", "").split(os.pathsep) if smoke else []
    pending = [*(p.parent for p in scripts if p.suffix == ".py"), *(folder / p for p in on_path)]
    if hidden:  # a folder such as ../data, but not one that holds the project
        pending += [p for p in named if os.path.isdir(p) and not folder.is_relative_to(p)]  # noqa: PTH112
    files = [*scripts, *files_under([*pending, folder], folder, hidden=hidden)]
    return {name_in(folder, path): path for path in files}


def _plain(path: Path) -> Path:
    return Path(os.path.normpath(path))


def name_in(folder: Path, path: Path) -> str:
    return ascii(os.path.relpath(path, folder))[1:-1]


def command_words(smoke: Smoke) -> list[str]:
    """Each word of a command that may be a path, also inside `sh -c` or `--config=FILE`."""
    words = [*smoke.command, *smoke.args]
    return [*words, *re.findall(r"[^\s=;&|'\"]+", " ".join(words))]
