"""A stack's environment in a folder of the user's, with more packages than its lock has."""

from dataclasses import replace
from pathlib import Path

from rlharness.environments.standalone import create_environment, require_empty
from rlharness.locking.lockfiles import current_lock
from rlharness.locking.resolve import resolve
from rlharness.model.errors import Unresolvable
from rlharness.model.locks import Lock
from rlharness.model.package_lists import combine, package_name
from rlharness.model.progress import Progress
from rlharness.model.stacks import Packages, Stack
from rlharness.model.targets import Device, Target
from rlharness.registries.uv import Sources


def create_stack_environment(
    stack: Stack, device: Device, folder: Path, extra: list[str], progress: Progress
) -> Lock:
    """The stack in `folder`, with `extra` requirements that move none of its packages."""
    require_empty(folder)
    lock = current_lock(stack, Target(device=device), progress)
    if extra:
        stack = replace(stack, packages=combine(stack.packages, Packages(requirements=extra)))
        lock = _with_packages(stack, lock, extra, progress)
    create_environment(lock, Sources.of(stack, device), folder, progress)
    return lock


def _with_packages(stack: Stack, lock: Lock, extra: list[str], progress: Progress) -> Lock:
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
        wider = resolve(stack, lock.target, like=[lock], exactly=exactly, progress=progress)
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
