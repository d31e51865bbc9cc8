"""The releases that a search may choose from."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import date

from packaging.version import Version

from rlharness.commands.bisect.conda_pins import conda_spec, named_build
from rlharness.model.package_lists import package_name, packages_on, pypi_name
from rlharness.model.progress import Progress
from rlharness.model.stacks import Stack
from rlharness.model.targets import Device
from rlharness.packages.companions import companions
from rlharness.packages.registry import Registry
from rlharness.packages.releases import Release, Releases
from rlharness.registries.sources import Sources


class ReleaseLists(Releases[Release]):
    """An index and conda-forge together, as a stack takes from them."""

    def __init__(self, stack: Stack, device: Device, progress: Progress) -> None:
        others = map(package_name, stack.packages.requirements)
        self.registry = Registry(Sources.of(stack, "cpu"), progress, others)
        self._packages = packages_on(stack, device)
        specs = self._packages.conda
        self._on_conda = {*companions().deleted_from_pypi, *map(pypi_name, specs)}
        # PyPI's would be another build, so a probe would change two things at once.
        self._only_conda = {pypi_name(spec) for spec in specs if named_build(spec)}

    def of(self, name: str) -> list[Release]:
        """With conda-forge's builds of those that PyPI lacks."""
        if name not in self._on_conda:
            return self.registry.of(name)
        on_pypi = {one.version: one for one in self.registry.of(name)}
        builds = self.registry.conda.of(conda_spec(name, self._packages))
        if name in self._only_conda:
            return [replace(one, day=on_pypi.get(one.version, one).day) for one in builds]
        return sorted(({one.version: one for one in builds} | on_pypi).values())

    def between(self, package: str, start: Version, end: Version) -> list[Release]:
        """From `start` to `end`, without those two, pre-releases and yanked releases."""
        low, high = sorted((start, end))
        inner = [one for one in self.of(package) if low < one.version < high and one.is_ordinary]
        return inner if start < end else inner[::-1]

    def available(self, python: str, package: str) -> list[Version]:
        usable = [one for one in self.of(package) if one.is_ordinary]
        return [release.version for release in usable if release.is_built_for(python)]

    def days_on_pypi(self, pins: Mapping[str, Version]) -> dict[str, date | None]:
        """The day of each pin that PyPI has."""
        return {
            name: one.day
            for name in pins
            for one in self.registry.of(name)
            if one.version == pins[name]
        }

    def from_conda(self, pins: Mapping[str, Version]) -> set[str]:
        """The pins that must come from conda-forge."""
        return pins.keys() - (self.days_on_pypi(pins).keys() - self._only_conda)
