"""conda-forge's CPU builds of what PyPI has only with CUDA. data/companions.toml lists them."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import cache
from typing import NamedTuple

from packaging.version import Version

from rlharness.model.errors import BuildFailed, CannotRun, Unresolvable
from rlharness.model.interpreter import PythonVersion
from rlharness.model.locks import Lock, PypiPackage
from rlharness.model.package_lists import combine, package_name, pypi_name
from rlharness.model.stacks import Packages, Stack
from rlharness.model.targets import DEFAULT_PLATFORM, Target
from rlharness.packages.companions import companions, group_of, pairs_among
from rlharness.packages.registry import CondaForge
from rlharness.registries import indexes
from rlharness.registries.sources import Places, Sources

_MOST_STEPS_BACK = 3


class CpuBuild(NamedTuple):
    version: Version
    spec: str  # for a stack's `conda`


def with_cuda_on_pypi(names: Collection[str]) -> list[str]:
    """Those that are listed, and their companions: PyPI's build of one cannot load another's."""
    pairs, listed = pairs_among(names), companions().cpu_builds.keys() & set(names)
    return sorted({member for name in listed for member in group_of(name, pairs)})


def nearest_builds(
    versions: Mapping[str, str], python: str, conda: CondaForge
) -> dict[str, CpuBuild] | None:
    """One for each package, or None. conda-forge skips some patches, so only the series counts."""
    found = {}
    for name, version in ((name, Version(text)) for name, text in versions.items()):
        if not (source := companions().cpu_builds.get(name)):
            return None
        builds = [
            CpuBuild(release.version, f"{source.name} =={release.version} {pattern}")
            for pattern in source.builds
            for release in reversed(conda.of(source.name, pattern))
            if release.version.release[:2] == version.release[:2] and release.is_built_for(python)
        ]
        if not builds:
            return None
        found[name] = min(builds, key=lambda build: abs(build.version.micro - version.micro))
    return found


def exact_build(name: str, version: Version, python: str, conda: CondaForge) -> CpuBuild | None:
    """For a measurement, in which another patch cannot stand in."""
    build = (nearest_builds({name: str(version)}, python, conda) or {}).get(name)
    return build if build and build.version == version else None


def serves_a_gpu(name: str) -> bool:
    return companions().for_gpus.is_package(name)


def names_a_build(packages: Packages, names: Iterable[str]) -> bool:
    """Whether the user has chosen the very files of one of these packages."""
    chosen = (*packages.only_binary, *packages.no_binary, *packages.hashes)
    return not set(map(package_name, chosen)).isdisjoint(names)


def replaceable(stack: Stack, target: Target, chosen: Sequence[PypiPackage]) -> dict[str, str]:
    """The versions of those among `chosen` for which CPU builds are wanted."""
    by_name, packages = {package.name: package for package in chosen}, stack.packages
    names = with_cuda_on_pypi([*by_name, *map(pypi_name, packages.conda)])
    # Old wheels for x86_64 carry CUDA within them. Elsewhere it shows among the packages.
    has_cuda = target.platform == DEFAULT_PLATFORM or any(map(serves_a_gpu, by_name))
    if target.device != "cpu" or not (names and has_cuda and by_name.keys() >= set(names)):
        return {}
    group = [by_name[name] for name in names]
    if (
        names_a_build(packages, names)
        or not set(map(package_name, stack.locked)).isdisjoint(names)
        or any(package.url or package.path or "+" in package.version for package in group)
        or any(serves_a_gpu(package_name(line)) for line in packages.requirements)
        or _has_own_source(names, Sources.of(stack, "cpu"))
    ):
        return {}
    return {package.name: package.version for package in group}


def _has_own_source(names: list[str], sources: Sources) -> bool:
    links = map(sources.expanded, sources.find_links)
    own = Places(
        list(map(sources.expanded, sources.indexes)),
        [link if "://" in link else str(sources.folder / link) for link in links],
    )
    with suppress(CannotRun):  # uv may have a login that we lack
        return any(indexes.files_anywhere(name, own) for name in names)
    return True


def lock_for_cpu(
    stack: Stack,
    chosen: Sequence[PypiPackage],
    names: Collection[str],
    conda: CondaForge,
    resolve: Callable[..., Lock],
) -> Lock | None:
    """With CPU builds of `names`, at the nearest versions to those chosen that the stack allows."""
    python, first = PythonVersion(stack.python).series, {x.name: x.version for x in chosen}
    asked = first.keys() & set(map(package_name, stack.packages.requirements)) - set(names)

    def also(packages: Packages) -> Stack:
        return replace(stack, packages=combine(stack.packages, packages))

    @cache
    def allowed(name: str, version: Version, *overrides: str) -> Mapping[str, str] | None:
        """No resolver holds conda-forge's build to what PyPI's packages ask for, so ask first."""
        if version == Version(first[name]):
            return first
        with suppress(BuildFailed):
            bounds = Packages(constraints=[f"{name}=={version}"], overrides=[*overrides])
            found = resolve(also(bounds), versions_only=True).versions
            if all(found.get(x) == first[x] for x in asked) and found.keys() >= {*names}:
                return found
        return None

    lead = min(names, key=lambda name: name in dict(pairs_among(names)))  # the others follow it
    for version in _nearest_first(lead, Version(first[lead]), python, conda):
        versions = allowed(lead, version)
        builds = versions and nearest_builds({x: versions[x] for x in names}, python, conda)
        # On conda-forge a companion fits the lead's whole series, and not only one patch.
        if builds and all(
            allowed(name, build.version, *[f"{lead}=={version}"] * (name != lead))
            for name, build in builds.items()
        ):
            with suppress(Unresolvable):  # as for an old glibc
                lock = resolve(also(Packages(conda=[build.spec for build in builds.values()])))
                return None if any(map(serves_a_gpu, lock.versions)) else lock  # a GPU is meant
    return None


def _nearest_first(name: str, wanted: Version, python: str, conda: CondaForge) -> list[Version]:
    """One of each series, from the wanted one back: conda-forge is late, and skips a few."""
    source = companions().cpu_builds[name]
    built = (release for pattern in source.builds for release in conda.of(source.name, pattern))
    usable = [x.version for x in built if x.is_built_for(python) and x.is_ordinary]
    last = {x.release[:2]: x for x in sorted(usable) if x.release[:2] < wanted.release[:2]}
    same = nearest_builds({name: str(wanted)}, python, conda) or {}
    return [*(x.version for x in same.values()), *[*reversed(last.values())][:_MOST_STEPS_BACK]]


def has_pypis_build(lock: Lock) -> bool:
    return lock.device == "cpu" and any(x.name in companions().cpu_builds for x in lock.pypi)


def with_builds_of(lock: Lock, stack: Stack) -> Stack:
    """The stack, naming the CPU builds that its lock was given unasked."""
    named = set(map(pypi_name, stack.packages.conda))
    specs = [
        f"{package.name} =={package.version} {_kind_of(package.build, source.builds)}"
        for name, source in companions().cpu_builds.items()
        for package in lock.conda
        if package.name == source.name and name not in named
    ]
    return replace(stack, packages=combine(stack.packages, Packages(conda=specs)))


def _kind_of(build: str, patterns: list[str]) -> str:
    return next((pattern for pattern in patterns if fnmatchcase(build, pattern)), build)
