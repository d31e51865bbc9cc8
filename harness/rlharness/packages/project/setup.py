"""setup.cfg and setup.py."""

import configparser
import json
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from rlharness.model.errors import BadInput
from rlharness.packages.project.dependencies import Dependencies
from rlharness.packages.project.folder import copy_project
from rlharness.packages.project.lists import read_list
from rlharness.process.supervised import Supervised
from rlharness.system.files import read_text

_SECONDS = 60

# A setup.py computes its lists, so it must run. The build tools are stand-ins: nothing is built.
_RECORDER = """
import json, os, runpy, sys
from unittest.mock import MagicMock

def setup(**given):
    keys = ("install_requires", "extras_require", "python_requires")
    with open(answer, "w") as file:
        json.dump({key: given.get(key) for key in keys}, file, default=list)
    os._exit(0)

class Tools:
    def find_spec(self, name, *_):
        if name.split(".")[0] in "setuptools distutils pkg_resources Cython numpy wheel".split():
            return type(sys.__spec__)(name, self, is_package=True)
    def create_module(self, spec):
        return MagicMock(setup=setup, Command=object)
    def exec_module(self, module):
        pass

answer, script = sys.argv[1:]
sys.meta_path.insert(0, Tools())
sys.path.insert(0, os.getcwd())
sys.argv = [script, "egg_info"]
runpy.run_path(script, run_name="__main__")
"""


def read_setup_cfg(path: Path) -> Dependencies:
    parser, found = configparser.ConfigParser(interpolation=None, strict=False), Dependencies()
    try:
        parser.read_string(read_text(path), path.name)
    except configparser.Error as error:
        raise BadInput(f"{path} is not valid: {' '.join(str(error).split())}") from error
    required = parser.get("options", "install_requires", fallback="").strip()
    if required.startswith("file:"):
        for name in required.removeprefix("file:").split(","):
            found.extend(read_list(path.parent / name.strip()))
        required = ""
    extras = "options.extras_require"
    arguments = {
        "install_requires": required,
        "extras_require": dict(parser[extras]) if parser.has_section(extras) else {},
        "python_requires": parser.get("options", "python_requires", fallback=""),
    }
    found.extend(_from_arguments(arguments, path))
    return found


def read_setup_py(path: Path) -> Dependencies:
    """Run it, isolated and in a copy of its folder, to see what it passes to `setup()`."""
    with tempfile.TemporaryDirectory(prefix="rlh-") as scratch:
        copy, answer = Path(scratch, "project"), Path(scratch, "answer")
        copy_project(path.parent, copy)
        command = [
            sys.executable,
            "-I",
            "-S",
            "-c",
            _RECORDER,
            str(answer),
            str(copy / path.name),
        ]
        printed, deadline = b"", time.monotonic() + _SECONDS
        with Supervised(command, variables={"HOME": scratch}, folder=copy, isolate=True) as process:
            for chunk in process.output():
                printed = (printed + chunk)[-2000:]
                if time.monotonic() > deadline:
                    break
        if answer.exists() and process.exit_code == 0:
            return _from_arguments(json.loads(answer.read_bytes()), path)
    last = printed.decode(errors="replace").strip().rpartition("\n")[2]
    found = Dependencies()
    found.skip(path.name, f"it did not get as far as setup(): {last or 'no message'}")
    return found


def _from_arguments(arguments: dict[str, Any], path: Path) -> Dependencies:
    found = Dependencies(files=[path])
    found.require_python(arguments["python_requires"], path.name)
    groups = {None: arguments["install_requires"], **dict(arguments["extras_require"] or {})}
    for extra, entries in groups.items():
        for entry in entries.splitlines() if isinstance(entries, str) else entries or []:
            line = str(entry).partition(" #")[0].strip()
            if line and not line.startswith(("#", "-", "file:")):
                found.add(line, path.name, optional=extra is not None)
    return found
