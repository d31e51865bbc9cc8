"""A bundled stack as a start: it is known to train, and may hold repairs that no search finds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from packaging.version import Version

from rlharness.knowledge.atlas.choices import Choice, Chooser
from rlharness.knowledge.atlas.wishes import Wish
from rlharness.knowledge.rulebook import load_matrix
from rlharness.locking.lockfiles import stored_lock
from rlharness.model.locks import Lock
from rlharness.model.package_lists import combine, package_name
from rlharness.model.stacks import Packages, Stack
from rlharness.packages.distributions import base_name
from rlharness.search.recipe import Recipe, Repair
from rlharness.system.files import bundled_folder
from rlharness.system.host import target_here


@dataclass
class Bundled:
    stack: Stack
    lock: Lock
    asked: dict[str, Version]  # its versions of what was asked for

    def is_newer_than(self, lock: Lock) -> bool:
        """In some package that was asked for, and older in none."""
        other = _versions(lock)
        pairs = [(own, other[name]) for name, own in self.asked.items() if name in other]
        return any(own > its for own, its in pairs) and all(own >= its for own, its in pairs)

    def choice(self, chooser: Chooser) -> Choice:
        python, versions = self.lock.python_minor, _versions(self.lock)
        hubs = [hub for hub in chooser.hubs(chooser.wishes(python)) if hub in versions]
        releases = {x: chooser.atlas.release(x, versions[x]) for x in [*hubs, *self.asked]}
        windows = {name: [release] for name, release in releases.items() if release}
        return Choice(python, chooser.wishes(python), hubs, windows, sure=False)

    def recipe(self, asked: Packages) -> Recipe:
        """The whole stack with the request, at the stack's own versions."""
        changes = [f"It leaves out {name}." for name in self.stack.packages.exclude]
        changes += [f"It patches {patch.file}: {patch.reason}" for patch in self.stack.patches]
        why = " ".join([f"started from the bundled stack {self.stack.id}.", *changes])
        return Recipe(
            python=self.lock.python_minor,
            given=combine(self.stack.packages, asked),
            fixed=list(self.asked),
            patches=tuple(self.stack.patches),
            like=(self.lock,),
        ).apply(Repair(why.removesuffix(".")))


def stack_that_fits(chooser: Chooser, pythons: Sequence[str]) -> Bundled | None:
    """Of those that have all that is asked for, the one with the newest releases of it."""
    fitting = []
    for stack in load_matrix(bundled_folder() / "matrix.toml").stacks.values():
        if stack.python not in pythons or not set(stack.smokes) - set(stack.expect):
            continue
        wishes = chooser.wishes(stack.python)
        required = [name for name, wish in wishes.items() if wish.required]
        named = {base_name(package_name(line)) for line in stack.packages.requirements}
        if named.intersection(required) and (lock := stored_lock(stack, target_here())):
            versions = _versions(lock)
            if all(_is_met(name, wish, versions) for name, wish in wishes.items()):
                fitting.append(Bundled(stack, lock, {name: versions[name] for name in required}))
    fitting.sort(key=lambda found: (len(found.stack.patches), len(found.lock.versions)))
    return max(fitting, key=lambda found: list(found.asked.values()), default=None)


def _is_met(name: str, wish: Wish, versions: Mapping[str, Version]) -> bool:
    if name not in versions:
        return not wish.required
    return not wish.from_url and wish.bounds.contains(versions[name], prereleases=True)


def _versions(lock: Lock) -> dict[str, Version]:
    return {base_name(name): Version(version) for name, version in lock.versions.items()}
