"""The changes between two stacks, and the locks that lie between them."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from datetime import date
from typing import NamedTuple

from msgspec import structs
from packaging.version import Version

from rlharness.commands.bisect.answer import Change
from rlharness.model.errors import BuildFailed
from rlharness.model.package_lists import combine, local_project, package_name, pypi_name
from rlharness.model.stacks import Packages
from rlharness.packages.companions import group_of, pairs_among
from rlharness.packages.distributions import base_name
from rlharness.packages.releases import version_of
from rlharness.search.engine import Engine, Probe
from rlharness.search.pinning import OVERRIDES, Locked, conda_pin, conda_spec

# Changes that are no package's. The interpreter takes conda-forge's libraries with it.
PYTHON, PATCHES = "python", "patches"


class Pin(NamedTuple):
    """One package of a lock, and where it comes from."""

    version: str
    requirement: str
    from_conda: bool = False
    is_release: bool = True  # and not a folder or a URL
    from_source: bool = False

    @classmethod
    def on_pypi(cls, name: str, version: Version) -> "Pin":
        return cls(str(version), f"{name}=={version}")

    @classmethod
    def on_conda(cls, name: str, version: Version | str, packages: Packages) -> "Pin":
        return cls(str(version), conda_pin(conda_spec(name, packages), version), from_conda=True)

    @property
    def label(self) -> str:
        source = "conda-forge" if self.from_conda else self.requirement.rpartition(" ")[2]
        return (
            f"{self.version} from {source}"
            if self.from_conda or not self.is_release
            else self.version
        )


def pins_of(side: Locked) -> dict[str, Pin]:
    lock, packages = side.lock, side.stack.packages
    from_conda = {pypi_name(one.name): one.version for one in lock.conda if one.python_package}
    return {name: Pin.on_conda(name, version, packages) for name, version in from_conda.items()} | {
        one.name: Pin(one.version, one.pin, False, not (one.url or one.path), one.source)
        for one in lock.pypi
    }


class Mixtures:
    """Locks that have some changes of the bad stack, and are otherwise like the good one."""

    def __init__(self, good: Locked, bad: Locked, engine: Engine, *, may_override: bool) -> None:
        self.good, self.bad, self._engine, self._may_override = good, bad, engine, may_override
        self._old, self._new = pins_of(good), pins_of(bad)
        self.changes = {change.package: change for change in self._changes()}
        self.groups = self._groups()
        # Folders and relative links are those of the user's matrix.
        folder = (bad if good.stack.is_bundled else good).stack.folder
        both = combine(good.stack.packages, bad.stack.packages)
        both.no_default_index = all(x.stack.packages.no_default_index for x in (good, bad))
        glibc = max(good.lock.glibc, bad.lock.glibc, key=Version)
        self.base = replace(
            good.stack,
            folder=folder,
            packages=both,
            glibc=glibc,
            parent=None,
            is_bundled=False,
            locked=tuple(filter(local_project, (*good.stack.locked, *bad.stack.locked))),
        )

    def pins(self, made: Collection[str]) -> dict[str, Pin]:
        kept = {name: pin for name, pin in self._old.items() if name not in made}
        return kept | {name: pin for name, pin in self._new.items() if name in made}

    def python(self, made: Collection[str]) -> str:
        return (self.bad if PYTHON in made else self.good).lock.python

    def versions(self, name: str) -> tuple[Version, Version] | None:
        """The good and the bad one, if the package went from one release to another."""
        pins = [side[name] for side in (self._old, self._new) if name in side]
        found = [version for pin in pins if pin.is_release and (version := version_of(pin.version))]
        return (found[0], found[1]) if len(set(found)) == 2 else None

    def lock(
        self,
        name: str,
        made: Collection[str],
        others: Mapping[str, Pin] | None = None,
        days: Collection[date] = (),
    ) -> Locked:
        """Lock with the changes in `made`, and then `others`, which were released on `days`."""
        other, side = (self.good, self.bad) if PYTHON in made else (self.bad, self.good)
        ends = self.good.stack.as_of, self.bad.stack.as_of
        stack = replace(
            self.base,
            id=name.replace("!", "_"),
            python=side.lock.python,
            patches=(self.bad if PATCHES in made else self.good).lock.patches,
            as_of=max([*filter(None, ends), *days]) if all(ends) else None,
        )
        errors = []
        for packages, notes in self._attempts(self.pins(made) | dict(others or {}), side):
            attempt = replace(stack, packages=packages)
            probe = Probe(stack=attempt, target=side.lock.target, like=[other.lock, side.lock])
            try:
                return Locked(attempt, self._engine.lock(probe), notes)
            except BuildFailed as error:
                errors.append(error)
        raise errors[-1]

    def _attempts(self, pins: dict[str, Pin], side: Locked) -> Iterator[tuple[Packages, list[str]]]:
        """The pins within what the packages declare, and then whatever they declare."""
        both = self.base.packages
        from_pypi = {name: pin for name, pin in pins.items() if not pin.from_conda}
        from_conda = [pin.requirement for pin in pins.values() if pin.from_conda]
        own = side.stack.packages.conda
        libraries = [spec for spec in own if pypi_name(spec) not in side.lock.versions]
        # `overrides` takes a folder by the name of its project.
        overrides = {
            name: name if local_project(pin.requirement) else pin.requirement
            for name, pin in from_pypi.items()
        }
        overridden = set(map(package_name, both.overrides))
        exact = structs.replace(
            both,
            requirements=[pin.requirement for pin in from_pypi.values()],
            overrides=[overrides[name] for name in overrides if name in overridden],
            constraints=[],
            # Compiling an old release for a new Python takes minutes, and then mostly fails.
            only_binary=[
                n for n, pin in from_pypi.items() if pin.is_release and not pin.from_source
            ],
            conda=libraries + from_conda,
            exclude=[one for one in both.exclude if package_name(one) not in pins],
        )
        yield exact, []
        if self._may_override:
            conda = [*map(package_name, libraries), *from_conda]
            yield structs.replace(exact, overrides=[*overrides.values()], conda=conda), [OVERRIDES]

    def _changes(self) -> Iterator[Change]:
        good, bad = self.good.lock, self.bad.lock
        old, new = ([x for x in lock.conda if not x.python_package] for lock in (good, bad))
        if old != new:
            remark = " with other builds from conda-forge" if good.python == bad.python else ""
            yield Change(PYTHON, good.python, bad.python + remark)
        for name in sorted({*self._old, *self._new}):
            labels = [side[name].label if name in side else None for side in (self._old, self._new)]
            if labels[0] != labels[1]:
                yield Change(name, *labels)
        if good.patches != bad.patches:
            files = (" and ".join(one.file for one in lock.patches) for lock in (good, bad))
            yield Change(PATCHES, *(text or "none" for text in files))

    def _groups(self) -> list[tuple[str, ...]]:
        """Companions move together, and so do two builds of one package, which own one folder."""
        pairs = pairs_among(self._old) + pairs_among(self._new)
        pairs += [(name, base_name(name)) for name in self.changes]
        groups = (group_of(name, pairs) & self.changes.keys() for name in self.changes)
        return list(dict.fromkeys(tuple(sorted(group)) for group in groups))
