"""What an environment needs for a person to work in it: pip, `activate`, and its own lock."""

import re
import shutil
import zipfile
from pathlib import Path

from rlharness.model.interpreter import LOADER_FOLDER
from rlharness.model.locks import Lock, render_lock

LOCK_FILE = "lock.toml"
_STARTUP = "_rlharness_startup"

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
export PYTHONNOUSERSITE=1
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
    shutil.copyfile(Path(__file__).with_name("startup.py"), site_packages / f"{_STARTUP}.py")
    (site_packages / f"{_STARTUP}.pth").write_text(f"import {_STARTUP}\n", encoding="utf-8")
    (prefix / LOCK_FILE).write_text(render_lock(lock), encoding="utf-8")
    script = _ACTIVATE.format(
        save="\n".join(map(_SAVE.format, _CHANGED)),
        restore="\n".join(map(_RESTORE.format, _CHANGED)),
        prefix=prefix,
        loader=LOADER_FOLDER,
        prompt=re.sub(r"[^\w.+-]", "", lock.stack),  # a shell expands its prompt
    )
    (prefix / "bin/activate").write_text(script, encoding="utf-8")
    if not (site_packages / "pip").exists():
        _add_pip(prefix, lock)


def _add_pip(prefix: Path, lock: Lock) -> None:
    """Without one, `pip install` would find the system's pip, and install there."""
    site_packages = lock.site_packages(prefix)
    with zipfile.ZipFile(next(site_packages.parent.glob("ensurepip/_bundled/pip-*.whl"))) as wheel:
        wheel.extractall(site_packages)
    for name in ("pip", "pip3", f"pip{lock.python_minor}"):
        script = prefix / "bin" / name
        script.write_text(
            f"#!/bin/sh\nexec '{prefix}/bin/python' -m pip \"$@\"\n", encoding="utf-8"
        )
        script.chmod(0o755)
