"""A user's requirements, read as rows and columns of the atlas."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from rlharness.knowledge.atlas.records import AxisRelease
from rlharness.knowledge.atlas.store import Atlas
from rlharness.model.package_lists import BARE_URL, package_name
from rlharness.packages.catalogue import main_names
from rlharness.packages.releases import Release, closest, version_of
from rlharness.packages.requirements import applies


@dataclass
class Wish:
    """All that was asked of one package."""

    name: str  # as it was asked for, such as tensorflow-cpu
    bounds: SpecifierSet = field(default_factory=SpecifierSet)
    extras: set[str] = field(default_factory=set)
    from_url: bool = False
    required: bool = False  # else it is only bounded, in case something brings it in

    @property
    def pin(self) -> str | None:
        exact = (x.version for x in self.bounds if x.operator == "==" and "*" not in x.version)
        return next(exact, None)


class Candidates(NamedTuple):
    releases: list[AxisRelease]
    stand_in: bool  # the atlas lacks what was asked for, and this is the nearest that it has


def wishes_on(
    python: str, requirements: Iterable[str], constraints: Iterable[str] = ()
) -> dict[str, Wish]:
    """What these ask for on that Python, by each package's main name."""
    wishes: dict[str, Wish] = {}
    for lines, required in ((requirements, True), (constraints, False)):
        for asked in (Requirement(line) for line in lines if not BARE_URL.fullmatch(line)):
            if applies(asked, python):
                name = package_name(asked.name)
                wish = wishes.setdefault(main_names().get(name, name), Wish(name))
                wish.bounds &= asked.specifier
                wish.extras |= set(map(package_name, asked.extras))
                wish.from_url |= bool(asked.url)
                wish.required |= required
    return wishes


def candidates(atlas: Atlas, package: str, wish: Wish) -> Candidates:
    every = atlas.releases(package)
    fitting = [one for one in every if may_meet(atlas, package, one, wish.bounds)]
    if fitting and not wish.from_url:
        return Candidates(fitting, stand_in=False)
    nearest = closest([Release(Version(one.version), one.day) for one in every], wish.bounds)
    found = nearest and atlas.release(package, nearest.version)
    return Candidates([found] if found else [], stand_in=True)


def may_meet(atlas: Atlas, package: str, release: AxisRelease, bounds: SpecifierSet | str) -> bool:
    """Whether the release is within the bounds, or another of the series that it stands for."""
    return _may_meet(release.version, str(bounds), atlas.entry(package).by == "minor")


@cache
def _may_meet(version: str, specifier: str, is_series: bool) -> bool:
    if not (bounds := SpecifierSet(specifier)) or version in bounds:
        return True
    named = [found for one in bounds if (found := version_of(one.version.removesuffix(".*")))]
    series = Version(version).release[:2]
    if not is_series:  # such as 0.4.13+cuda12
        return any(one.public == version and one in bounds for one in named)
    patches = [0, *(one.micro + step for one in named for step in (0, 1))]
    near = [Version(".".join(map(str, (*series, patch)))) for patch in patches]
    return any(one.release[:2] == series and one in bounds for one in [*near, *named])


def bounds_of(atlas: Atlas, package: str, window: list[AxisRelease]) -> str:
    """The specifier that admits these releases of the package, and none of its other ones."""
    every = atlas.releases(package)
    first, last = window[0], window[-1]
    gaps = [one for one in every[every.index(first) : every.index(last)] if one not in window]
    if atlas.entry(package).by != "minor":
        ends = [f">={first.version}", f"<={last.version}"]
        ends = [f"=={last.version}"] if first == last else ends
        return ",".join([*ends, *(f"!={one.version}" for one in gaps)])
    low, high, *between = (Version(one.version) for one in (first, last, *gaps))
    ends = [f">={low.major}.{low.minor}", f"<{high.major}.{high.minor + 1}"]
    return ",".join([*ends, *(f"!={one.major}.{one.minor}.*" for one in between)])
