"""What an environment needs for a person to work in it: pip, `activate`, and its own lock."""

import os
import re
import shlex
import zipfile
from collections.abc import Mapping
from pathlib import Path

from rlharness.model.interpreter import LOADER_FOLDER
from rlharness.model.locks import Lock, render_lock
from rlharness.system.files import create_file, replace_file

LOCK_FILE = "lock.toml"
STARTUP = "_rlharness_startup"
PIP_SCRIPTS = ("pip", "pip3", "pip{}")

# CONDA_PREFIX, and not VIRTUAL_ENV, is what sends uv and other installers to such a folder.
# Only a shell function is a virtual environment's `deactivate`: pyenv's program ends the shell.
_ACTIVATE = """\
# Source this from bash, zsh or sh. `deactivate` undoes it.
if [ "$(command -v deactivate)" = deactivate ] &&
    [ -n "${{_rlharness_PATH-}}${{_OLD_VIRTUAL_PATH-}}" ]; then deactivate; fi
{save}
deactivate() {{
{restore}
    unset -f deactivate
    hash -r
}}
export CONDA_PREFIX='{prefix}'
export PATH="$CONDA_PREFIX/bin:$PATH"
export LD_LIBRARY_PATH="$CONDA_PREFIX/{loader}${{LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}}"
export PYTHONNOUSERSITE=1{exports}
PS1="({prompt}) ${{PS1-}}"
hash -r
"""
_CHANGED = ("CONDA_PREFIX", "PATH", "LD_LIBRARY_PATH", "PYTHONNOUSERSITE", "PS1")
_SAVE = '_rlharness_{0}="${{{0}-}}"'
_RESTORE = """\
    if [ -n "$_rlharness_{0}" ]; then {0}="$_rlharness_{0}"; else unset {0}; fi
    unset _rlharness_{0}"""


def furnish(prefix: Path, lock: Lock) -> None:
    """The path of `prefix` holds no quote, as conda's packages require."""
    site_packages = lock.site_packages(prefix)
    replace_file(
        site_packages / f"{STARTUP}.py", Path(__file__).with_name("startup.py").read_bytes()
    )
    replace_file(site_packages / f"{STARTUP}.pth", f"import {STARTUP}\n")
    replace_file(prefix / LOCK_FILE, render_lock(lock))
    create_file(prefix / "bin/activate", _activate(prefix, lock, {}))  # people add their own lines
    if not (site_packages / "pip/__main__.py").exists():
        _add_pip(prefix, lock)


def _activate(prefix: Path, lock: Lock, exports: Mapping[str, str]) -> bytes:
    """The values of `exports` are words of the shell."""
    changed = [*_CHANGED, *exports]
    script = _ACTIVATE.format(
        save="\n".join(map(_SAVE.format, changed)),
        restore="\n".join(map(_RESTORE.format, changed)),
        prefix=prefix,
        loader=LOADER_FOLDER,
        exports="".join(f"\nexport {name}={word}" for name, word in exports.items()),
        prompt=re.sub(r"[^\w.+-]", "", lock.stack),  # a shell expands its prompt
    )
    return os.fsencode(script)


def activate_with(prefix: Path, lock: Lock, variables: Mapping[str, str]) -> None:
    """Have `activate` set the variables of a command that ran in the folder around `prefix`."""
    own = ("HOME", *_CHANGED)  # the command was only lent those of the user's shell
    exports = {name: shlex.quote(value) for name, value in variables.items() if name not in own}
    if path := variables.get("PYTHONPATH"):
        roots = (f'"${{CONDA_PREFIX%/*}}"/{shlex.quote(root)}' for root in path.split(os.pathsep))
        exports["PYTHONPATH"] = os.pathsep.join(roots)
    replace_file(prefix / "bin/activate", _activate(prefix, lock, exports))


def furnishings(prefix: Path, lock: Lock) -> list[str]:
    """The files that `furnish` may write in a copy of this environment."""
    with zipfile.ZipFile(_pip_wheel(prefix, lock)) as wheel:
        in_site = [f"{STARTUP}.py", f"{STARTUP}.pth", *wheel.namelist()]
    scripts = [f"bin/{name.format(lock.python_minor)}" for name in ("activate", *PIP_SCRIPTS)]
    site = lock.site_packages(Path())
    return [LOCK_FILE, *scripts, *(f"{site}/{name}" for name in in_site)]


def furnished_prefix(folder: Path) -> Path | None:
    """Where the environment was made. Python's own record serves if `activate` is lost."""
    for file in [*folder.glob("bin/activate"), *folder.glob("lib/pkgconfig/python3.pc")]:
        if found := re.search(
            rb"(?m)^(?:export CONDA_PREFIX='|prefix=)(/[^'\r\n]*)", file.read_bytes()
        ):
            return Path(os.fsdecode(found[1]))
    return None


def move_activate(prefix: Path, was: Path) -> None:
    if (script := prefix / "bin/activate").exists():
        old, new = (os.fsencode(f"CONDA_PREFIX='{path}'") for path in (was, prefix))
        replace_file(script, script.read_bytes().replace(old, new), keep_mode=True)


def _pip_wheel(prefix: Path, lock: Lock) -> Path:
    return next(lock.site_packages(prefix).parent.glob("ensurepip/_bundled/pip-*.whl"))


def _add_pip(prefix: Path, lock: Lock) -> None:
    """Without one, `pip install` would find the system's pip, and install there."""
    with zipfile.ZipFile(_pip_wheel(prefix, lock)) as wheel:
        wheel.extractall(lock.site_packages(prefix))
    for name in PIP_SCRIPTS:
        script = prefix / "bin" / name.format(lock.python_minor)
        script.write_text(
            f"#!/bin/sh\nexec '{prefix}/bin/python' -m pip \"$@\"\n", encoding="utf-8"
        )
        script.chmod(0o755)
