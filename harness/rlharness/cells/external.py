"""An interpreter that the user already has, in place of a stack."""

import os
from pathlib import Path

from rlharness.matrix.model import Smoke
from rlharness.stacks.interpreter import Interpreter


def usable_interpreter(path: Path, smokes: list[Smoke]) -> Interpreter:
    """PYTHONPATH stays out, unless that is where its frameworks are, as with a cluster module."""
    from rlharness.stacks.installed import inspect_interpreter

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
