"""What can still be installed, looked up once for each package."""

from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache

from packaging.specifiers import SpecifierSet
from packaging.version import InvalidVersion, Version

from rlharness.model.progress import Progress
from rlharness.packages.releases import Release, conda_releases, releases
from rlharness.registries.uv import Sources


class Registry:
    def __init__(self, sources: Sources, progress: Progress) -> None:
        self._names: list[str] = []
        self.releases = cache(lambda name: releases(name, sources, progress, self._names))
        self.conda_releases = cache(lambda name: conda_releases(name, progress))

    def look_up(self, names: Iterable[str]) -> None:
        self._names = list(dict.fromkeys([*self._names, *names]))
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(self.releases, self._names))

    def admitted(self, name: str, bounds: SpecifierSet) -> list[Release]:
        """As for an installer, a yanked release counts only where it is asked for exactly."""
        exact = any(bound.operator.startswith("==") and "*" not in str(bound) for bound in bounds)
        found = {one.version: one for one in self.releases(name) if exact or not one.yanked}
        return [found[version] for version in bounds.filter(found)]

    def nearest(self, name: str, bounds: SpecifierSet, python: str) -> Release | None:
        """The installable release that is closest to what `bounds` ask for."""
        every = self.admitted(name, SpecifierSet())
        return closest([one for one in every if one.is_built_for(python)], bounds)


def closest(among: Sequence[Release], bounds: SpecifierSet) -> Release | None:
    """Of the neighbours below and above, the one in the same series, or else the later."""
    named = [version for bound in bounds if (version := _version(bound.version))]
    if not among or not named:
        return among[-1] if among else None
    target = max(named)
    neighbours = [one for one in among if one.version >= target][:1]
    neighbours += [one for one in among if one.version < target][-1:]
    return min(
        neighbours,
        key=lambda one: (one.version.major != target.major, one.version.minor != target.minor),
    )


def _version(text: str) -> Version | None:
    try:
        return Version(text.removesuffix(".*"))
    except InvalidVersion:
        return None
