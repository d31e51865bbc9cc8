"""The PATH of a run: the stack's programs, then the machine's, less any that leave the stack."""

import os
import re
from contextlib import suppress
from functools import cache
from pathlib import Path

_STARTS_ANOTHER_PYTHON = re.compile(r"(python|pypy)[\d.]*t?|uvx?|pixi|(micro)?mamba")
_CUDA_COMPILERS = {"ptxas", "nvlink", "nvcc"}
# A shebang; pip's form for long paths; and the shims of pyenv and asdf.
_PYTHON_SCRIPT = re.compile(
    rb"#! ?(?!/usr/bin/env python3?\s)(?:/usr/bin/env )?(?P<python>\S*python\S*)"
    rb"|#!/bin/sh\n'''exec' ['\"]?(?P<quoted>[^'\"\n]*python[\d.]*)"
    rb"|#!(?s:.*)(?:PYENV_DEBUG|asdf-plugin: python)"
)


def runs_another_python(program: Path, python: Path) -> bool:
    """Whether this executable is, or starts, a Python other than `python`."""
    if program.parent == python.parent:
        return False
    if _STARTS_ANOTHER_PYTHON.fullmatch(program.name):
        return True
    with suppress(OSError):
        if program.is_file():
            with program.open("rb", buffering=0) as file:
                script = _PYTHON_SCRIPT.match(file.read(300))
            named = script and (script["python"] or script["quoted"] or b"")
            return named is not None and Path(os.fsdecode(named)).parent != python.parent
    return False


def search_path(python: Path, scratch: Path, *, hide_cuda: bool) -> str:
    """The value of PATH. A folder with a program to hide is replaced by links to its others."""
    folders = [python.parent]
    entries = filter(os.path.isabs, os.environ.get("PATH", os.defpath).split(os.pathsep))
    for folder in dict.fromkeys(Path(entry).resolve() for entry in entries):
        if folder == python.parent.resolve():
            continue
        if (kept := _programs_to_keep(folder, python, hide_cuda)) is not None:
            (links := scratch / "path" / str(len(folders))).mkdir(parents=True)
            for name in kept:
                (links / name).symlink_to(folder / name)
            folder = links
        folders.append(folder)
    return os.pathsep.join(map(str, folders))


@cache
def _programs_to_keep(folder: Path, python: Path, hide_cuda: bool) -> list[str] | None:
    """None if nothing in the folder is to be hidden."""
    try:
        programs = list(folder.iterdir())
    except OSError:
        return None
    kept = [
        program.name
        for program in programs
        if not (hide_cuda and program.name in _CUDA_COMPILERS)
        and not runs_another_python(program, python)
    ]
    return kept if len(kept) < len(programs) else None
