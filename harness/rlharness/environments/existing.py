"""Asking a live interpreter what it has, without importing any of it."""

import json
import os
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from rlharness.model.errors import BadInput
from rlharness.model.interpreter import Interpreter
from rlharness.model.stacks import Smoke
from rlharness.packages.installed import read_installed

_PROGRAMS = ("bin/python", "Scripts/python.exe", "python.exe")  # the last two are Windows's
_QUESTION = """
import sys
sys.path = [entry for entry in sys.path if entry]
import importlib.util, json
print("\\n" + json.dumps({
    "version": "%d.%d.%d" % sys.version_info[:3],
    "prefix": sys.prefix,
    "path": sys.path,
    "modules": [name for name in sys.argv[1:] if importlib.util.find_spec(name.split(".")[0])],
}))
"""


def inspect_interpreter(
    path: Path, modules: Sequence[str] = (), *, variables: Mapping[str, str] | None = None
) -> Interpreter:
    """The version and packages of a Python, given its path or its environment's folder.

    It is seen as the user would run it or, given `variables`, as a smoke would: with those in
    place of the user's own PYTHON* variables, and without the user's site packages.
    """
    places = [path / program for program in _PROGRAMS] if path.is_dir() else [path]
    found = next(filter(None, map(shutil.which, places)), None)
    if found is None:
        raise BadInput(f"{path} is not a Python interpreter, nor an environment with one")
    executable = Path(found).absolute()  # not resolved: a venv's python is a link
    environment = dict(os.environ)
    if variables is not None:
        environment = {k: v for k, v in environment.items() if not k.startswith("PYTHON")}
        environment |= {"PYTHONNOUSERSITE": "1", **variables}
    try:
        done = subprocess.run(
            [executable, "-B", "-c", _QUESTION, *modules],  # -B: write no bytecode there
            env=environment,
            capture_output=True,
            stdin=subprocess.DEVNULL,
            timeout=60,
            check=True,
        )
        answer = json.loads(done.stdout.splitlines()[-1])
    except (OSError, subprocess.SubprocessError, ValueError, IndexError) as error:
        raise BadInput(f"{path} does not answer as Python 3 does") from error
    return Interpreter(
        executable=executable,
        version=answer["version"],
        packages={name: one.version for name, one in read_installed(answer["path"]).items()},
        prefix=Path(answer["prefix"]),
        path=answer["path"],
        variables=dict(variables or {}),
        modules=answer["modules"],
    )


def usable_interpreter(path: Path, smokes: list[Smoke]) -> Interpreter:
    """The user's Python for these smokes. It gets PYTHONPATH only if their imports need that."""
    modules = sorted({module for smoke in smokes for module in smoke.imports})
    interpreter = inspect_interpreter(path, modules, variables={})
    if entries := list(filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))):
        search_path = {"PYTHONPATH": os.pathsep.join(str(Path(e).absolute()) for e in entries)}
        extended = inspect_interpreter(path, modules, variables=search_path)
        if len(extended.modules) > len(interpreter.modules):
            interpreter = extended
    if loader_path := os.environ.get("LD_LIBRARY_PATH"):
        interpreter.variables["LD_LIBRARY_PATH"] = loader_path
    return interpreter
