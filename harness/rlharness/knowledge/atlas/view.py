"""All that the atlas knows of one release."""

from msgspec import Struct
from packaging.version import Version

from rlharness.knowledge.atlas.scripts import probe_summary
from rlharness.knowledge.atlas.store import Atlas
from rlharness.knowledge.atlas.table import Square
from rlharness.model import names
from rlharness.model.errors import BadInput
from rlharness.packages.releases import version_of


class View(Struct, kw_only=True):
    package: str
    version: str
    measured_as: str  # another release of its series, if the package is measured by minor version
    undeclared: list[str]
    squares: list[Square]
    probes: dict[str, str]  # by the other package, what was run with it
    outdated: int  # its squares that were measured by an earlier probe, and so are left out


def view_of(atlas: Atlas, pin: str) -> View:
    """`pin` is a package and a version, such as `flax==0.7.0`."""
    name, _, text = pin.partition("==")
    if (version := version_of(text)) is None:
        raise BadInput(f"{pin!r} does not name one release. Write it like flax==0.7.0.")
    package = names.choose(name.partition("[")[0].strip(), atlas.packages, "package")
    if (release := atlas.release(package, version)) is None:
        raise BadInput(_why_absent(atlas, package, version))
    squares, probes, outdated = [], {}, 0
    for table in (atlas.table(*pair) for pair in atlas.pairs if package in pair):
        is_library = table.library == package
        if summary := probe_summary(atlas.entry(table.library)):
            probes[table.partner if is_library else table.library] = summary
        for one in atlas.outdated(table.library, table.partner):
            outdated += (one.version if is_library else one.against) == release.version
        if is_library:
            row = table.row_of[release.version]
            squares += [table.square((row, at), table.partner) for at in range(len(table.columns))]
        else:
            column = table.column_of[release.version]
            squares += [table.square((at, column), table.library) for at in range(len(table.rows))]
    if Version(release.version) != version:
        for square in squares:
            square.basis = "inferred"
    return View(
        package=package,
        version=str(version),
        measured_as=release.version,
        undeclared=atlas.undeclared(package, release.version),
        squares=squares,
        probes=probes,
        outdated=outdated,
    )


def _why_absent(atlas: Atlas, package: str, version: Version) -> str:
    known = [Version(one.version) for one in atlas.releases(package)]
    nearest = [one for one in known if one < version][-1:] + [x for x in known if x > version][:1]
    hint = f" The nearest that it has: {' and '.join(map(str, nearest))}." if nearest else ""
    return (
        f"The atlas does not have {package} {version}.{hint} "
        f"`rlharness atlas measure {package}` adds each release since 2022 that can be installed."
    )
