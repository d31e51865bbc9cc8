"""An environment of the user's own, outside the cache, to activate and work in."""

import shlex
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

from rlharness.errors import BadInput, CannotRun, Unresolvable
from rlharness.matrix.inherit import combine
from rlharness.matrix.model import Device, Packages, Stack
from rlharness.matrix.requirements import package_name
from rlharness.progress import Progress, silent
from rlharness.stacks.host import require_supported_platform
from rlharness.stacks.integrity import install_intact
from rlharness.stacks.interpreter import LOADER_FOLDER
from rlharness.stacks.lockfile import Lock, render_lock
from rlharness.stacks.locks import current_lock
from rlharness.stacks.resolve import resolve
from rlharness.stacks.uv import Sources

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


def take_home(
    stack: Stack, device: Device, folder: Path, extra: list[str], progress: Progress
) -> Lock:
    """The stack in `folder`, with `extra` requirements that move none of its packages."""
    _require_room(folder)
    lock = current_lock(stack, device, progress)
    if extra:
        stack = replace(stack, packages=combine(stack.packages, Packages(requirements=extra)))
        lock = _with(stack, lock, extra, progress)
    create_environment(lock, Sources.of(stack, device), folder, progress)
    return lock


def _with(stack: Stack, lock: Lock, extra: list[str], progress: Progress) -> Lock:
    from packaging.requirements import Requirement

    # The resolver would pass over these in silence: overrides and conda's packages outrank them.
    for requirement in (Requirement(text) for text in extra if "://" not in text):
        version = lock.versions.get(name := package_name(requirement.name))
        if version and not requirement.specifier.contains(version, prereleases=True):
            raise Unresolvable(
                f"{requirement} clashes with {name} {version}, which {stack.id} locks"
            )
        if name in map(package_name, stack.packages.exclude):
            raise Unresolvable(f"{requirement} clashes with {stack.id}, which excludes it")
    exactly = {package.name: package.version for package in lock.pypi}
    try:
        wider = resolve(stack, lock.device, like=[lock], exactly=exactly, progress=progress)
    except Unresolvable as error:
        dated = f" The stack sees PyPI as of {stack.as_of}." if stack.as_of else ""
        raise Unresolvable(
            f"{', '.join(extra)} cannot be added without moving a locked package.{dated} "
            f"To let packages move, extend the stack in a matrix of your own.\n{error}"
        ) from error
    # The locked files stay as they are, also where the registry has gained wheels since.
    added = [package for package in wider.pypi if package.name not in exactly]
    wider.conda, wider.pypi = lock.conda, sorted(lock.pypi + added, key=lambda p: p.name)
    return wider


def _require_room(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise BadInput(f"{folder} exists and is not an empty folder: choose another")


def create_environment(
    lock: Lock, sources: Sources, folder: Path, progress: Progress = silent
) -> None:
    """Its files are copies, so nothing done to it can reach the cache."""
    require_supported_platform(lock.glibc)
    _require_room(folder)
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
    """Without one, `pip install` would find the system's pip, and install there."""
    if "pip" in lock.versions:
        return
    wheel = next(folder.glob("lib/python3.*/ensurepip/_bundled/pip-*.whl"))
    command = [f"{folder}/bin/python", "-I", f"{wheel}/pip", "--isolated", "install", "--no-index"]
    done = subprocess.run([*command, "--no-compile", str(wheel)], capture_output=True, text=True)
    if done.returncode != 0:
        raise CannotRun("system", f"cannot add pip to {folder}: {done.stderr[-500:]}")
