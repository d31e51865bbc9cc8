"""Packages that are compiled for each other, and packages that own the same files."""

from collections.abc import Iterator

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from rlharness.diagnosis.installation import Installation
from rlharness.model.results import Finding
from rlharness.packages.catalogue import Release, catalogue, releases

_PLUGINS = [f"jax-cuda{major}-{part}" for major in (12, 13) for part in ("plugin", "pjrt")]
BINARY_PAIRS = [
    ("jax", "jaxlib"),
    *((plugin, "jaxlib") for plugin in _PLUGINS),
    ("dm-reverb", "tensorflow"),
    ("dm-launchpad", "tensorflow"),
]
_IN_STEP = Version("0.3.0")  # from here on, jax and jaxlib share their numbers


def needs(package: str, release: Release, partner: str) -> SpecifierSet | None:
    """The partner's versions that this release works with, if that is known."""
    if package in _PLUGINS:
        return SpecifierSet(f"=={release.version}")
    if partner not in release.needs:
        return None
    if package == "jax":
        most = f"<={release.version}" if release.number() >= _IN_STEP else f"<{_IN_STEP}"
        return SpecifierSet(f"{release.needs[partner]},{most}")
    # A patch release of TensorFlow keeps its symbols.
    return SpecifierSet(release.needs[partner].replace("==", "~="))


def fitting(package: str, partner: str, version: Version) -> list[Release]:
    return [one for one in releases(package) if version in (needs(package, one, partner) or ())]


def pair_fixes(package: str, partner: str, installation: Installation) -> list[str]:
    """Bring either into step with the other, as far as their versions are known."""
    fix = []
    if (release := installation.release(package)) and (wanted := needs(package, release, partner)):
        fix.append(partner + ",".join(sorted(map(str, wanted), reverse=True)))
    if version := installation.version(partner):
        fit = fitting(package, partner, version)
        if len(fit) == 1:
            fix.append(f"{package}=={fit[0].version}")
        elif fit:
            fix.append(f"{package}>={fit[0].version},<={fit[-1].version}")
    return fix


def add_jax(finding: Finding) -> None:
    """Where a library clashes with jaxlib, jax is in it too: no jaxlib may be newer than it."""
    if finding.packages[1:] != ["jaxlib"] or finding.packages[0] in ("jax", *_PLUGINS):
        return
    finding.packages = [*finding.packages, "jax"]
    upper = [fix.removeprefix("jaxlib<") for fix in finding.fix if fix.startswith("jaxlib<0")]
    finding.fix = [*finding.fix, *(f"jax<{one}" for one in upper if Version(one) > _IN_STEP)]


def out_of_step(installation: Installation) -> Iterator[Finding]:
    for package, partner in BINARY_PAIRS:
        release, version = installation.release(package), installation.version(partner)
        if not release or not version or release.number() != installation.version(package):
            continue
        if "nightly" in f"{installation.name_of(package)}{installation.name_of(partner)}":
            continue
        if (wanted := needs(package, release, partner)) and version not in wanted:
            fix = pair_fixes(package, partner, installation)
            yield Finding(
                kind="drift",
                packages=[package, partner],
                fix=fix,
                confidence="inferred",
                explanation=f"{package} {release.version} works only with {fix[0]}, and "
                f"{version} is installed. Their compiled code must be in step.",
                source=f"the metadata of {package} {release.version}",
            )


def shared_files(installation: Installation) -> Iterator[Finding]:
    for name, package in catalogue().items():
        # On a Mac, tensorflow is an empty package that installs tensorflow-macos.
        rivals = [one for one in [name, *package.aliases] if one != "tensorflow-macos"]
        if len(present := [one for one in rivals if one in installation.packages]) > 1:
            yield Finding(
                kind="setup",
                packages=present,
                confidence="inferred",
                explanation=f"{' and '.join(present)} own the same files, so the order in which "
                "they were installed decides whose code runs. Uninstall them all "
                f"(`pip uninstall {' '.join(present)}`), then install one.",
            )
