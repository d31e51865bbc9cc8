"""All that the atlas knows of one release."""

import difflib
from collections.abc import Iterable, Iterator

from msgspec import Struct
from msgspec.structs import replace
from packaging.version import Version

from rlharness.knowledge.atlas.records import Need
from rlharness.knowledge.atlas.scripts import probe_summary
from rlharness.knowledge.atlas.store import Atlas
from rlharness.knowledge.atlas.table import Range, Square
from rlharness.model import names
from rlharness.model.errors import BadInput
from rlharness.model.package_lists import package_name
from rlharness.packages.catalogue import main_names
from rlharness.packages.releases import version_of


class View(Struct, kw_only=True):
    package: str
    version: str
    measured_as: str  # another release of its series, if the package is measured by minor version
    undeclared: list[str]
    needs: list[str]  # sentences on all that a real use needs beyond its requirements
    squares: list[Square]
    ranges: dict[str, list[Range]]  # the same squares, by the other package
    probes: dict[str, str]  # by the other package, what was run with it
    outdated: int  # its squares that were measured by an earlier probe, and so are left out


def view_of(atlas: Atlas, pin: str) -> View:
    """`pin` is a package and a version, such as `flax==0.7.0`."""
    name, _, text = pin.partition("==")
    package = package_in(atlas, package_name(name))
    if (version := version_of(text)) is None:
        raise BadInput(f"{pin!r} does not name one release. Write it like flax==0.7.0.")
    if (release := atlas.release(package, version)) is None:
        raise BadInput(_why_absent(atlas, package, version))
    squares, ranges, probes, outdated = [], {}, {}, 0
    stands_in = Version(release.version) != version
    for table in (atlas.table(*pair) for pair in atlas.pairs if package in pair):
        is_library = table.library == package
        other = table.partner if is_library else table.library
        if summary := probe_summary(atlas.use(table.library, table.partner)):
            probes[other] = summary
        for old in atlas.outdated(table.library, table.partner):
            outdated += (old.version if is_library else old.against) == release.version
        squares += [table.square(at, other) for at in table.line(package, release.version)]
        ranges[other] = table.ranges(package, release.version, stands_in=stands_in)
    if stands_in:
        for square in squares:
            square.basis = "inferred"
    return View(
        package=package,
        version=str(version),
        measured_as=release.version,
        undeclared=atlas.undeclared(package, release.version),
        needs=needs_in_words(atlas, package, release.version),
        squares=squares,
        ranges=ranges,
        probes=probes,
        outdated=outdated,
    )


def needs_in_words(atlas: Atlas, package: str, version: str) -> list[str]:
    def in_words(opening: str, seen: Iterable[str], needs: list[Need]) -> Iterator[str]:
        if seen := sorted(seen):
            yield f"{opening} also needs these, which it does not declare: {', '.join(seen)}."
        for need in needs:
            own = [bound for bound in need.when if package_name(bound) == package]
            if replace(need, when=own).holds({package: version}):
                when = "".join(f", if you have {x}" for x in need.when if x not in own)
                yield f"{opening} needs {need.install} {need.why}{when}."

    entry, always = atlas.entry(package), atlas.undeclared(package, version)
    sentences = list(in_words("It", always, entry.needs))
    for partner, use in entry.uses.items():
        more = {*atlas.undeclared(package, version, [partner])} - {*always}
        sentences += in_words(f"With {partner}, it", more, use.needs)
    return sentences


def package_in(atlas: Atlas, name: str) -> str:
    """The atlas's name for the package. A name is suggested only if it is close."""
    if found := names.find(main_names().get(name, name), atlas.packages):
        return found
    close = difflib.get_close_matches(name[:200], atlas.packages, n=1, cutoff=0.75)
    hint = f"; did you mean {close[0]!r}?" if close else "."
    raise BadInput(
        f"The atlas has no package {name[:200]!r}{hint} It has {', '.join(atlas.packages)}. "
        "`rlharness solve` can still try any package."
    )


def _why_absent(atlas: Atlas, package: str, version: Version) -> str:
    known = [Version(one.version) for one in atlas.releases(package)]
    nearest = [one for one in known if one < version][-1:] + [x for x in known if x > version][:1]
    hint = f" The nearest that it has: {' and '.join(map(str, nearest))}." if nearest else ""
    return (
        f"The atlas does not have {package} {version}.{hint} "
        f"`rlharness atlas measure {package}` adds each release since 2022 that can be installed."
    )
