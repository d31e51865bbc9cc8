"""A stack's options on which files may be chosen: wheels or source, pre-releases, and hashes."""

from collections.abc import Callable, Iterator

from msgspec.structs import replace
from packaging.requirements import InvalidRequirement, Requirement

from rlharness.model.errors import BadInput, HashMismatch, SourceBuildFailed, Unresolvable
from rlharness.model.locks import Lock, PypiPackage
from rlharness.model.package_lists import package_name
from rlharness.model.stacks import Packages


def uv_options(asked: Packages) -> Iterator[str]:
    """As in pip, what is said of one package wins over what is said of `:all:`."""
    # A tool of ours may add to `only-binary`, to save time. It must not undo the user's word.
    built = set(map(_name, asked.no_binary))
    yield from (f"--only-binary={x}" for x in map(_name, asked.only_binary) if x not in built)
    yield from (f"--no-binary={name}" for name in sorted(built))
    modes = dict.fromkeys(map(_name, asked.pre_releases), "allow")
    for name, mode in (modes | dict.fromkeys(map(_name, asked.only_final), "disallow")).items():
        yield f"--prerelease={mode}" if name == ":all:" else f"--prerelease-package={name}={mode}"


def _name(entry: str) -> str:
    return package_name(entry) or entry


def preferring_wheels(
    with_wheels_of: Callable[[list[str]], list[PypiPackage]], asked: Packages
) -> list[PypiPackage]:
    """uv has no `--prefer-binary`, so wheels are demanded of one source package after another."""
    demanded: list[str] = []
    tried = set(map(_name, asked.no_binary))
    best: list[PypiPackage] | SourceBuildFailed | None = None
    trying: list[str] = []
    while True:
        try:
            best, demanded = with_wheels_of([*demanded, *trying]), [*demanded, *trying]
        except SourceBuildFailed as error:
            best, demanded = error, [*demanded, *trying]
        except Unresolvable:  # it has no wheel that fits
            if best is None:
                raise
        assert best is not None
        built = [best.package] if isinstance(best, SourceBuildFailed) else _from_source(best)
        trying = [] if ":all:" in tried else [name for name in built if name not in tried][:1]
        if trying:
            tried.update(trying)
        elif isinstance(best, SourceBuildFailed):
            raise best
        else:
            return best


def _from_source(packages: list[PypiPackage]) -> list[str]:
    return [one.name for one in packages if one.source and not (one.url or one.path)]


def _given_hashes(package: PypiPackage, asked: Packages) -> set[str]:
    found = set()
    for entry in (one for one in asked.hashes if package_name(one) == package.name):
        pin, *digests = entry.split(" --hash=sha256:")
        try:
            if Requirement(pin).specifier.contains(package.version, prereleases=True):
                found.update(digests)
        except InvalidRequirement as error:
            raise BadInput(f"hashes: {pin!r} is not a requirement") from error
    return found


def hashes_of_pins(requirements: list[str], asked: Packages) -> dict[str, set[str]]:
    """By package, for those that are required at a version for which the user gives hashes."""
    pins = {line.partition(";")[0].strip() for line in requirements}
    allowed: dict[str, set[str]] = {}
    for pin, *digests in (entry.split(" --hash=sha256:") for entry in asked.hashes):
        if pin in pins and "==" in pin:
            allowed.setdefault(package_name(pin), set()).update(digests)
    return allowed


def within_hashes(package: PypiPackage, asked: Packages) -> PypiPackage:
    """With only the files that the user's own hashes allow."""
    if not (given := _given_hashes(package, asked)):
        return package
    if not (allowed := sorted(given.intersection(package.sha256))):
        kind = "source archive" if package.source else "wheel for this Python and platform"
        message = f"no --hash that is given for {package.pin} is that of its {kind}"
        raise HashMismatch(message, package=package.name)
    return replace(package, sha256=allowed)


def with_other_hashes(lock: Lock, asked: Packages) -> list[PypiPackage]:
    """The lock's packages of which the user's own hashes allow no file."""
    hashed = ((one, _given_hashes(one, asked)) for one in lock.pypi if asked.hashes)
    return [one for one, given in hashed if given and given.isdisjoint(one.sha256)]


def without_met_options(asked: Packages, lock: Lock) -> Packages:
    """Without the options that would leave this lock as it is, and so do not make it stale."""
    wheels = {one.name for one in lock.pypi if not (one.source or one.url)}
    built = set(map(_name, asked.no_binary))
    return replace(
        asked,
        no_default_index=asked.no_default_index and not asked.indexes,
        no_binary=asked.no_binary if wheels and (":all:" in built or wheels & built) else [],
        prefer_binary=asked.prefer_binary and bool(_from_source(lock.pypi)),
    )
