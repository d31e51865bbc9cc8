"""Findings about packages that are compiled for each other, or that install the same files."""

import re
from collections.abc import Iterator

from packaging.version import Version

from rlharness.knowledge.diagnosis.installation import Installation
from rlharness.knowledge.diagnosis.sources.declared import spelt
from rlharness.knowledge.diagnosis.sources.findings import inferred
from rlharness.model.results import Finding
from rlharness.packages.catalogue import catalogue
from rlharness.packages.companions import companions, pair_of


def pair_fixes(package: str, partner: str, installation: Installation) -> list[str]:
    """Requirements that make either of two companions fit the other, if its version is known."""
    pair, fix = pair_of(package, partner), []
    if (release := installation.release(package)) and (wanted := pair.needs(release)):
        fix.append(spelt(partner, wanted))
    elif declared := installation.requirements(package).get(partner):
        fix.append(spelt(partner, declared))
    if version := installation.version(partner):
        fit = pair.fitting(version)
        if len(fit) == 1:
            fix.append(f"{package}=={fit[0].version}")
        elif fit:
            fix.append(f"{package}>={fit[0].version},<={fit[-1].version}")
    return fix


def add_jax_to_jaxlib_clash(finding: Finding) -> None:
    """Add jax to a library's clash with jaxlib, since an older jax also forces an older jaxlib."""
    if finding.packages[1:] != ["jaxlib"] or pair_of(*finding.packages) in companions().pairs:
        return
    finding.packages = [*finding.packages, "jax"]
    upper = [fix.removeprefix("jaxlib<") for fix in finding.fix if fix.startswith("jaxlib<0")]
    first_shared = Version(pair_of("jax", "jaxlib").shared_numbers_from or "0")
    finding.fix = [*finding.fix, *(f"jax<{one}" for one in upper if Version(one) > first_shared)]


def add_tensorflow_to_keras_clash(finding: Finding) -> None:
    """TensorFlow 2.6 to 2.15 each bring the Keras of their number, and later ones Keras 3."""
    if finding.packages[-1:] != ["keras"] or "tensorflow" in finding.packages:
        return
    caps = [Version(fix.rpartition("<")[2]) for fix in finding.fix if re.match("keras.*<", fix)]
    for cap in (one for one in caps[:1] if one > Version("2.6")):
        finding.packages = [*finding.packages, "tensorflow"]
        finding.fix = [f"tensorflow<2.{cap.minor if cap.major == 2 else 16}", *finding.fix]


def mismatched_companions(installation: Installation) -> Iterator[Finding]:
    """A finding for each pair of installed companions whose versions do not fit."""
    for pair in companions().pairs:
        package, partner = pair.package, pair.partner
        release, version = installation.release(package), installation.version(partner)
        if not release or not version or release.version != installation.version(package):
            continue
        if "nightly" in f"{installation.name_of(package)}{installation.name_of(partner)}":
            continue
        if pair.clashes(release, version):
            fix = pair_fixes(package, partner, installation)
            explanation = (
                f"{package} {release.version} works only with {fix[0]}, and you have {partner} "
                f"{version}. They are built for each other, so their versions must match."
            )
            source = f"the metadata of {package} {release.version}"
            yield inferred("drift", [package, partner], explanation, fix, source)


def overlapping_packages(installation: Installation) -> Iterator[Finding]:
    """A finding for each package that is installed under two names at once."""
    for name, package in catalogue().items():
        # On a Mac, tensorflow is an empty package that installs tensorflow-macos.
        rivals = [one for one in [name, *package.aliases] if one != "tensorflow-macos"]
        if len(present := [one for one in rivals if one in installation.packages]) > 1:
            explanation = (
                f"{' and '.join(present)} install the same files, so they overwrite each other. "
                f"Uninstall them all (`pip uninstall {' '.join(present)}`), then install only one."
            )
            yield inferred("setup", present, explanation)
