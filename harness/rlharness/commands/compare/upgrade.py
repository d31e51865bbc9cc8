"""The side that `--with` makes: a stack with some packages moved, and as little else as can be."""

from collections.abc import Sequence
from dataclasses import fields, replace
from functools import partial
from typing import NamedTuple

from msgspec import structs
from packaging.requirements import InvalidRequirement, Requirement
from packaging.version import Version

from rlharness.commands.compare.sides import LiveSide, RecordedSide, Side
from rlharness.locking.lockfiles import current_lock, store_lock
from rlharness.locking.unlisted import UnlistedStack, stack_id
from rlharness.model.errors import BadInput, BuildFailed, Unresolvable
from rlharness.model.locks import Lock
from rlharness.model.package_lists import combine, inherit, local_project, package_name
from rlharness.model.progress import Progress
from rlharness.model.stacks import Packages, Stack
from rlharness.packages.companions import in_step
from rlharness.packages.releases import version_of
from rlharness.packages.requirements import applies, check_requirement
from rlharness.scores.curves import Changed
from rlharness.search.engine import Engine
from rlharness.search.pinning import OVERRIDES, ReleaseLists, as_locked, lock_with
from rlharness.system.host import target_here
from rlharness.system.privacy import without_credentials


class Upgrade(NamedTuple):
    side: LiveSide
    moved: list[Changed]
    notes: list[str]


def read_changes(texts: Sequence[str]) -> list[Requirement]:
    found: dict[str, Requirement] = {}
    for text in texts:
        check_requirement(text, "--with")
        try:
            requirement = Requirement(text)
        except InvalidRequirement as error:
            raise BadInput(f"--with {without_credentials(text)}: write it as NAME @ URL") from error
        requirement.name = package_name(requirement.name)
        if found.setdefault(requirement.name, requirement) != requirement:
            raise BadInput(f"--with names {requirement.name} twice: give one requirement for it")
    return list(found.values())


def upgraded(side: Side, wanted: Sequence[Requirement], progress: Progress) -> Upgrade:
    if isinstance(side, RecordedSide) or not isinstance(side.on, Stack):
        raise BadInput(
            f"--with changes a stack or a lock, and {side.name} is neither: name one as B. "
            "`rlharness freeze --python ENV` makes a stack of an environment."
        )
    old = current_lock(side.on, target := target_here(side.device), progress)
    wanted = [requirement for requirement in wanted if applies(requirement, old.python)]
    stack = _with_names(as_locked(side.on, old), old, wanted)
    lists = ReleaseLists(stack, side.device, progress)
    named = {x.name: _release_for(x, lists, old.python_minor) for x in wanted if not x.url}
    held = {name: version_of(version) for name, version in old.versions.items()}
    pins: dict[str, Version] = {}
    for name, version in named.items():
        if version != held.get(name):
            pins |= in_step(name, version, held | named, partial(lists.available, old.python_minor))
    pins |= named
    stack = lists.late_enough(stack, pins)
    change = without_credentials(" and ".join(map(str, wanted)) or "no change")
    engine = Engine(stack.folder, stack.folder, progress=progress)
    try:
        stack, lock, notes = lock_with(
            stack, side.device, pins, lists.from_conda(pins), [old], engine, as_upgrade=True
        )
    except Unresolvable as error:
        raise BuildFailed(f"{side.name} cannot be locked with {change}: {error}") from error
    stack = UnlistedStack(**{field.name: getattr(stack, field.name) for field in fields(Stack)})
    new = replace(side, name=f"{side.name} with {change}", on=stack)
    clash = f"No release of some package allows {change}, so B overrides what it asks for."
    store_lock(stack, target, lock)
    return Upgrade(new, _moved(old, lock), [clash] * (OVERRIDES in notes))


def _with_names(stack: Stack, lock: Lock, wanted: Sequence[Requirement]) -> Stack:
    """It asks for the wanted extras and addresses, and its own folders hold nothing back."""
    packages = stack.packages
    if folders := tuple(filter(local_project, packages.requirements)):
        asked = set(map(package_name, packages.requirements))
        needs = [x.pin for x in lock.pypi if x.name not in asked and not x.path]
        packages = combine(packages, Packages(requirements=needs))
    if stack.locked:  # there it only says that the locked release had no wheel
        moved = {requirement.name for requirement in wanted}
        packages = structs.replace(packages, no_binary=sorted({*packages.no_binary} - moved))
    extras = [f"{x.name}[{','.join(sorted(x.extras))}]" for x in wanted if x.extras and not x.url]
    urls = [str(x) for x in wanted if x.url]
    packages = inherit(packages, Packages(requirements=urls, overrides=urls))
    return replace(
        stack,
        id=stack_id("+".join([stack.id, *(requirement.name for requirement in wanted)])),
        packages=combine(packages, Packages(requirements=extras)),
        locked=folders,
        parent=None,
        is_bundled=False,
        expect={},
    )


def _release_for(wanted: Requirement, lists: ReleaseLists, python: str) -> Version:
    """The newest that fits. Only its very version names a pre-release, or one that is yanked."""
    every = lists.of(wanted.name)
    fit = [x for x in every if wanted.specifier.contains(x.version, prereleases=True)]
    is_exact = any(x.operator in ("==", "===") and "*" not in x.version for x in wanted.specifier)
    fit = [release for release in fit if release.is_ordinary] or fit * is_exact
    usable = [x for x in fit if x.is_built_for(python)] or [x for x in fit if x.runs_on(python)]
    if usable:
        return usable[-1].version
    if not every:
        raise BadInput(f"--with {wanted}: no index has a package named {wanted.name}")
    problem = f"has no build for Python {python}" if fit else "fits no release"
    if wanted.name in lists.only_conda:
        problem += " among conda-forge's of the kind that the stack has"
    newest = lists.available(python, wanted.name)[-1:]
    advice = "".join(f"; the newest for this Python is {version}" for version in newest)
    raise BadInput(f"--with {wanted} {problem}{advice}")


def _moved(old: Lock, new: Lock) -> list[Changed]:
    def labels(lock: Lock) -> dict[str, str]:
        return lock.versions | {x.name: f"{x.version} from {x.url}" for x in lock.pypi if x.url}

    before, after = labels(old), labels(new)
    names = sorted(x for x in {*before, *after} if before.get(x) != after.get(x))
    return [Changed(name, before.get(name), after.get(name)) for name in names]
