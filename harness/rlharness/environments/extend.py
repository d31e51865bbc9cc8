"""Adding packages to a stack's lock, and to an environment that was made from it."""

from collections.abc import Sequence
from dataclasses import replace

from rlharness.model.errors import BadInput, Unresolvable
from rlharness.model.locks import Lock
from rlharness.model.package_lists import combine, local_project, package_name
from rlharness.model.progress import Progress
from rlharness.model.stacks import Packages, Stack
from rlharness.registries.sources import Sources


def requirements_after(
    before: Sequence[str], add: Sequence[str], remove: Sequence[str]
) -> list[str]:
    """What `--with` and `--without` make of those that were added before."""
    by_name = {package_name(one): one for one in before}
    for name in remove:
        if by_name.pop(package_name(name), None) is None:
            added = ", ".join(before) or "none"
            raise BadInput(f"--without removes only what --with added ({added}), and not {name}")
    kept = [one for name, one in by_name.items() if name not in map(package_name, add)]
    return [*kept, *add]


def with_packages(
    stack: Stack, lock: Lock, extra: list[str], like: Sequence[Lock], progress: Progress
) -> tuple[Lock, Sources]:
    """The stack's lock with `extra` requirements, which move none of its packages."""
    stack = replace(stack, packages=combine(stack.packages, Packages(requirements=extra)))
    sources = Sources.of(stack, lock.device)
    if not extra:
        return lock, sources
    from rlharness.locking.resolve import resolve

    _require_no_clash(stack, lock, extra)
    exactly = {package.name: package.version for package in lock.pypi}
    try:
        wider = resolve(stack, lock.target, like=[*like, lock], exactly=exactly, progress=progress)
    except Unresolvable as error:
        dated = f" The stack sees PyPI as of {stack.as_of}." if stack.as_of else ""
        raise Unresolvable(
            f"{', '.join(extra)} cannot be added without moving a locked package.{dated} "
            f"To let packages move, extend the stack in a matrix of your own.\n{error}"
        ) from error
    # The locked files stay as they are, also where the registry has gained wheels since.
    packages = {package.name: package for package in [*wider.pypi, *lock.pypi]}
    wider.conda, wider.pypi = lock.conda, [packages[name] for name in sorted(packages)]
    wider.added = list(map(sources.public, extra))
    return wider, sources


def _require_no_clash(stack: Stack, lock: Lock, extra: list[str]) -> None:
    """uv would pass over these in silence: overrides and conda's packages outrank them."""
    from packaging.requirements import Requirement

    for requirement in (Requirement(x) for x in extra if "://" not in x and not local_project(x)):
        version = lock.versions.get(name := package_name(requirement.name))
        if version and not requirement.specifier.contains(version, prereleases=True):
            raise Unresolvable(
                f"{requirement} clashes with {name} {version}, which {stack.id} locks"
            )
        if name in map(package_name, stack.packages.exclude):
            raise Unresolvable(f"{requirement} clashes with {stack.id}, which excludes it")
