"""An environment of the user's own, outside the cache, to activate and work in."""

import shlex
import shutil
import subprocess
from pathlib import Path

from rlharness.environments.integrity import install_intact
from rlharness.model.errors import BadInput, CannotRun
from rlharness.model.interpreter import LOADER_FOLDER
from rlharness.model.locks import Lock, render_lock
from rlharness.model.progress import Progress, silent
from rlharness.registries.uv import Sources
from rlharness.system.host import require_platform

# CONDA_PREFIX, and not VIRTUAL_ENV, is what sends uv and other installers to such a folder.
_ACTIVATE = """\
# Source this from bash, zsh or sh. `deactivate` undoes it.
if command -v deactivate >/dev/null 2>&1; then deactivate; fi
{save}
deactivate() {{
{restore}
    unset -f deactivate
    hash -r
}}
export CONDA_PREFIX={prefix}
export PATH="$CONDA_PREFIX/bin:$PATH"
export LD_LIBRARY_PATH="$CONDA_PREFIX/{loader}${{LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}}"
export PYTHONNOUSERSITE=1
PS1={prompt}"${{PS1-}}"
hash -r
"""
_CHANGED = ("CONDA_PREFIX", "PATH", "LD_LIBRARY_PATH", "PYTHONNOUSERSITE", "PS1")
_SAVE = '_rlharness_{0}="${{{0}-}}"'
_RESTORE = '    if [ -n "$_rlharness_{0}" ]; then {0}="$_rlharness_{0}"; else unset {0}; fi'


def require_empty(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise BadInput(f"{folder} exists and is not an empty folder: choose another")


def create_environment(
    lock: Lock, sources: Sources, folder: Path, progress: Progress = silent
) -> None:
    """Build a lock in `folder`, with pip and `activate`. Its files are copies of the cache's."""
    require_platform(lock.platform, lock.glibc)
    require_empty(folder)
    existed, folder = folder.exists(), folder.absolute()
    try:
        install_intact(lock, folder, sources, progress, copy=True)
        progress("add pip")
        _add_pip(folder, lock)
        (folder / "lock.toml").write_text(render_lock(lock), encoding="utf-8")
        script = _ACTIVATE.format(
            save="\n".join(map(_SAVE.format, _CHANGED)),
            restore="\n".join(map(_RESTORE.format, _CHANGED)),
            prefix=shlex.quote(str(folder)),
            loader=LOADER_FOLDER,
            prompt=shlex.quote(f"({lock.stack}) "),
        )
        (folder / "bin" / "activate").write_text(script, encoding="utf-8")
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        if existed:
            folder.mkdir(exist_ok=True)
        raise


def _add_pip(folder: Path, lock: Lock) -> None:
    """Add pip, or `pip install` would find the system's pip, and install there."""
    if "pip" in lock.versions:
        return
    wheel = next(folder.glob("lib/python3.*/ensurepip/_bundled/pip-*.whl"))
    command = [f"{folder}/bin/python", "-I", f"{wheel}/pip", "--isolated", "install", "--no-index"]
    done = subprocess.run([*command, "--no-compile", str(wheel)], capture_output=True, text=True)
    if done.returncode != 0:
        raise CannotRun("system", f"cannot add pip to {folder}: {done.stderr[-500:]}")
