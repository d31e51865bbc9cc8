"""From a fix to the releases to install, and the command that does it."""

from functools import lru_cache

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from rlharness.diagnosis.forecast import failing_imports
from rlharness.diagnosis.installation import Installation, requirement
from rlharness.diagnosis.pairs import BINARY_PAIRS, fitting, needs
from rlharness.packages.catalogue import Release, admitted, catalogue

Plan = dict[str, Release]  # the package of the fix comes first, then those that move with it
Bounds = dict[str, SpecifierSet]
_MOST_REPAIRS = 8


def is_possible(fix: str, installation: Installation) -> bool:
    """It changes something, and it admits a real release."""
    wanted = requirement(fix)
    name = canonicalize_name(wanted.name)
    if wanted.specifier and installation.meets(fix):
        return False
    return name not in catalogue() or bool(admitted(name, wanted.specifier))


@lru_cache
def plan(fix: str, installation: Installation) -> Plan:
    """The smallest step that meets a fix and leaves every import that it touches working.

    Empty for a package that is not in the catalogue.
    """
    bounds: Bounds = {canonicalize_name(requirement(fix).name): requirement(fix).specifier}
    for _ in range(_MOST_REPAIRS):
        moves: Plan = {}
        for name, wanted in bounds.items():
            moves |= _step(name, wanted, _after(moves, installation))
        if not (repair := _repair(bounds, moves, installation)):
            break
        bounds |= repair
    return moves


def _after(moves: Plan, installation: Installation) -> Installation:
    return installation.changed({name: release.version for name, release in moves.items()})


def _repair(bounds: Bounds, moves: Plan, installation: Installation) -> Bounds:
    """Take a package that is moving further, if that is enough; otherwise move another too."""
    for finding in failing_imports(_after(moves, installation), moves.keys()):
        options = sorted(map(requirement, finding.fix), key=lambda one: one.name not in bounds)
        for option in options:
            wanted = option.specifier & bounds.get(option.name, SpecifierSet())
            if (option.name in bounds or option.name not in moves) and admitted(
                option.name, wanted
            ):
                return {option.name: wanted}
    return {}


def _step(name: str, wanted: SpecifierSet, installation: Installation) -> Plan:
    if not (release := _nearest(name, wanted, installation)):
        return {}
    moves = {name: release}
    for package, partner in BINARY_PAIRS:  # jax comes first, so that the plugins follow its jaxlib
        now = _after(moves, installation)
        is_present = all(map(now.name_of, (package, partner))) or package == "jax"
        if is_present and (package in moves) != (partner in moves):
            moves |= _follow(package, partner, moves, now)
    return moves


def _follow(package: str, partner: str, moves: Plan, now: Installation) -> Plan:
    """The other of a pair, from as near the same day as can be installed."""
    release, version = now.release(package), now.version(partner)
    wanted = release and needs(package, release, partner)
    if wanted and version and version in wanted:
        return {}
    if package in moves:
        leader, follower = package, partner
        fit = admitted(partner, wanted) if wanted else []
    else:
        leader, follower = partner, package
        fit = fitting(package, partner, moves[partner].number())
    fit.reverse()
    fit.sort(key=lambda one: (not _is_usable(one, now), abs(one.day - moves[leader].day)))
    return {follower: fit[0]} if fit else {}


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


def _unmet(moves: Plan, installation: Installation) -> str | None:
    """TFP checks TensorFlow's version on import but does not declare it, so pip will not tell."""
    release = moves.get("tensorflow-probability")
    wanted = release and release.needs.get("tensorflow")
    after = _after(moves, installation)
    if release and wanted and after.meets(f"tensorflow{wanted}") is False:
        return (
            f"tensorflow-probability {release.version} needs tensorflow{wanted}, not "
            f"{after.version('tensorflow')}, unless only its JAX or NumPy substrate is used"
        )
    return None


def obstacle(moves: Plan, installation: Installation) -> str | None:
    if unmet := _unmet(moves, installation):
        return unmet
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

    def cost(fix: str) -> tuple[bool, bool, int, int]:
        moves = plan(fix, installation)
        known = [(new, old) for name, new in moves.items() if (old := installation.release(name))]
        days = max((abs((new.day - old.day).days) for new, old in known), default=10**6)
        breaks, is_hindered = _unmet(moves, installation), obstacle(moves, installation)
        return bool(breaks), bool(is_hindered), len(moves) or 9, days

    return sorted(fixes, key=cost) if len(fixes) > 1 else fixes


def command(fix: str, moves: Plan, installation: Installation) -> str:
    """Double quotes, which every shell takes."""
    pins = [f"{_name(name, installation)}=={release.version}" for name, release in moves.items()]
    if pins and (extras := requirement(fix).extras):
        pins[0] = pins[0].replace("==", f"[{','.join(sorted(extras))}]==")
    return "pip install " + " ".join(f'"{pin}"' for pin in pins or [fix])


def _name(package: str, installation: Installation) -> str:
    name = installation.name_of(package) or package
    return package if "nightly" in name else name
