"""From a fix to the releases to install, and the command that does it."""

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from rlharness.doctor.installation import Installation, requirement
from rlharness.doctor.pairs import BINARY_PAIRS, needs
from rlharness.doctor.releases import Release, admitted, catalogue, releases

Plan = dict[str, Release]  # the package of the fix comes first, then those that move with it


def is_possible(fix: str, installation: Installation) -> bool:
    """It changes something, and it admits a real release."""
    wanted = requirement(fix)
    name = canonicalize_name(wanted.name)
    if wanted.specifier and installation.meets(fix):
        return False
    return name not in catalogue() or bool(admitted(name, wanted.specifier))


def plan(fix: str, installation: Installation) -> Plan:
    """The smallest step that meets a fix. Empty for a package that is not in the catalogue."""
    wanted = requirement(fix)
    name = canonicalize_name(wanted.name)
    if not (release := _nearest(name, wanted.specifier, installation)):
        return {}
    moves: Plan = {name: release}
    for package, partner in BINARY_PAIRS:  # jax comes first, so that the plugins follow its jaxlib
        now = installation.changed({one: move.version for one, move in moves.items()})
        is_present = all(map(now.name_of, (package, partner))) or package == "jax"
        if is_present and (package in moves) != (partner in moves):
            moves |= _follow(package, partner, package in moves, now)
    return moves


def _follow(package: str, partner: str, is_leading: bool, now: Installation) -> Plan:
    release, version = now.release(package), now.version(partner)
    wanted = release and needs(package, release, partner)
    if wanted and version and version in wanted:
        return {}
    if is_leading:
        fit = admitted(partner, wanted) if wanted else []
    else:
        fit = [one for one in releases(package) if version in (needs(package, one, partner) or ())]
        fit = [one for one in fit if one.number() == version] or fit
    best = max(fit, key=lambda one: (_is_usable(one, now), one.number()), default=None)
    return {partner if is_leading else package: best} if best else {}


def _nearest(package: str, wanted: SpecifierSet, installation: Installation) -> Release | None:
    fit = admitted(package, wanted)
    fit = [one for one in fit if _is_usable(one, installation)] or fit
    if not fit:
        return None
    if version := installation.version(package):
        is_up = fit[0].number() > version
    else:
        is_up = bool(wanted) and all(bound.operator.startswith(">") for bound in wanted)
    return fit[0] if is_up else fit[-1]


def _is_usable(release: Release, installation: Installation) -> bool:
    return not release.status and release.runs_on(installation.python)


def obstacle(moves: Plan, installation: Installation) -> str | None:
    for name, release in moves.items():
        if release.status == "deleted":
            return (
                f"{name} {release.version} is gone from PyPI: it is in JAX's own archive "
                '("Installing older jaxlib wheels" in its docs), and some are on conda-forge'
            )
        if not release.runs_on(installation.python):
            oldest, newest = release.pythons
            is_too_old = int((installation.python or "3.0").split(".")[1]) < oldest
            limit = f"3.{oldest} or later" if is_too_old else f"3.{newest} or earlier"
            return f"{name} {release.version} needs Python {limit}"
    return None


def smallest_first(fixes: list[str], installation: Installation) -> list[str]:
    """By what stands in the way, then by how many packages move, then by how far in time."""

    def cost(fix: str) -> tuple[bool, int, int]:
        moves = plan(fix, installation)
        known = [(new, old) for name, new in moves.items() if (old := installation.release(name))]
        days = max((abs((new.day - old.day).days) for new, old in known), default=10**6)
        return obstacle(moves, installation) is not None, len(moves) or 9, days

    return sorted(fixes, key=cost)


def command(fix: str, installation: Installation) -> str:
    """Double quotes, which every shell takes."""
    moves = plan(fix, installation)
    pins = [f"{_name(name, installation)}=={release.version}" for name, release in moves.items()]
    return "pip install " + " ".join(f'"{pin}"' for pin in pins or [fix])


def _name(package: str, installation: Installation) -> str:
    name = installation.name_of(package) or package
    return package if "nightly" in name else name
