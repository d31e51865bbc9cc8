"""What requirements mean for a stack, as they do for pip. What a lock cannot hold is refused."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote, unquote

from msgspec.structs import replace
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from rlharness.model.errors import BadInput
from rlharness.model.interpreter import PythonVersion
from rlharness.model.package_lists import BARE_URL, VARIABLE, dotted, local_project, package_name
from rlharness.model.stacks import Packages
from rlharness.packages.pip_files import Entry, filled_in, read_entries, warn
from rlharness.packages.pyproject import Pyproject
from rlharness.system.files import local_path
from rlharness.system.privacy import without_credentials
from rlharness.system.variables import PROJECT_ROOT, expanded_where_set

_NAMED = re.compile(r"(?P<name>\w[\w.-]*) ?(?P<extras>\[[\w, .-]*\])? ?@ ?(?P<place>.+)")
_SCHEME = re.compile(r"([a-z][a-z+]+):(?=/)|(git\+git)@|(file):")
_ARCHIVE = re.compile(r".+\.(whl|zip|tar|tar\.gz|tgz|tar\.bz2|tar\.xz)", re.IGNORECASE)
_HOST = re.compile(r"(?:https?://)?([\w\[$][^\s/@]*)(?:/\S*)?")
_NAMES = re.compile(r"((:all:|:none:|\w[\w.-]*+)?(,|$))+")
# Naming a package in one of these lists takes it out of the other.
_OPPOSITES = {
    "--only-binary": ("only_binary", "no_binary"),
    "--no-binary": ("no_binary", "only_binary"),
    "--all-releases": ("pre_releases", "only_final"),
    "--only-final": ("only_final", "pre_releases"),
}


def applies(requirement: Requirement, python: str, extras: Iterable[str] = ()) -> bool:
    """Whether its marker holds on this machine, with that Python and these extras asked for."""
    if requirement.marker is None:
        return True
    version = PythonVersion(python)
    values = {
        "python_version": version.series,
        "python_full_version": version.with_patch,
        "implementation_version": version.with_patch,
    }
    try:
        return any(requirement.marker.evaluate(values | {"extra": x}) for x in ("", *extras))
    except (ValueError, KeyError):  # a marker with no meaning excludes nothing
        return True


def check_requirement(text: str, where: str, *, folders: bool = False) -> None:
    """Raise BadInput, naming `where`, unless it is a requirement, a URL or an allowed folder."""
    if BARE_URL.fullmatch(text) or (folders and local_project(text)):
        return
    shown = without_credentials(text)
    try:
        Requirement(text)
    except InvalidRequirement as error:
        problem = str(error).splitlines()[0]
        raise BadInput(f"{where}: {shown!r} is not a requirement: {problem}") from error
    if not text.isprintable():
        raise BadInput(f"{where}: {shown!r} must be one line of plain text")


def read_requirements(path: Path, folder: Path | None = None, text: str | None = None) -> Packages:
    """What a requirements file or a pyproject.toml asks of a pip that runs in `folder`.

    That is by default the file's own folder, and paths in the answer are counted from it.
    `text` is a part of the file to read alone. `project.find` reads the same files leniently.
    """
    folder = folder or path.parent
    found, unhashed, demands_hashes = Packages(), [], False
    for entry in read_entries(path, text):
        if entry.option in ("", "--editable"):
            line = _requirement(entry, folder)
            (found.constraints if entry.is_constraint else found.requirements).append(line)
            found.hashes += (hashes := hashes_of(line, entry))
            unhashed += [] if hashes or entry.is_constraint else [entry.where]
        elif entry.option in ("--require-hashes", "--no-require-hashes"):
            demands_hashes = entry.option == "--require-hashes"
        elif not apply_option(entry, found, folder):
            raise _refusal(entry, f"{entry.option} {entry.value}".strip())
    if demands_hashes and unhashed:
        raise BadInput(f"{unhashed[0]} has no --hash, which --require-hashes demands")
    return found


def _refusal(entry: Entry, what: str, why: str = "") -> BadInput:
    return BadInput(f"{entry.where}: a lock cannot hold {without_credentials(what)!r}{why}")


def apply_option(entry: Entry, found: Packages, folder: Path) -> bool:
    """Change `found` as the option says. Returns False for one that cannot be honoured."""
    option, value = entry.option, entry.value
    if option in ("--index-url", "--extra-index-url", "--no-index"):
        _choose_indexes(entry, found, folder)
    elif option == "--find-links":
        found.find_links.append(_place(entry, folder))
    elif option == "--trusted-host" and (host := _HOST.fullmatch(value)):
        found.trusted_hosts.append(host[1])
    elif option == "--prefer-binary" and not value:
        found.prefer_binary = True
    elif option == "--pre" and not value:
        found.pre_releases.append(":all:")
        found.only_final = [name for name in found.only_final if name != ":all:"]
    elif option in _OPPOSITES and _NAMES.fullmatch(names := filled_in(value, entry.where)):
        _name_packages(names, *(getattr(found, key) for key in _OPPOSITES[option]))
    else:
        return option in ("--requirement", "--constraint")
    return True


def _choose_indexes(entry: Entry, found: Packages, folder: Path) -> None:
    if found.no_default_index and not found.indexes:  # nothing undoes --no-index
        if entry.option != "--no-index":
            warn(f"{entry.where}: {entry.option} has no effect after --no-index, also in pip")
        return
    if entry.option != "--extra-index-url":
        if found.indexes:
            warn(f"{entry.where}: {entry.option} drops the indexes above it, also in pip")
        found.indexes, found.no_default_index = [], True
    if entry.option != "--no-index":
        url = entry.value
        if not (_SCHEME.match(url) or VARIABLE.match(url)):
            if not (folder / url).is_dir():
                shown = without_credentials(f"https://{url}").removeprefix("https://")
                raise BadInput(f"{entry.where}: {shown!r} is neither a URL nor a folder")
            url = file_url(folder / url, folder)
        found.indexes.append(url)


def _name_packages(names: str, own: list[str], other: list[str]) -> None:
    for name in filter(None, names.split(",")):
        if name == ":none:":
            own.clear()
            continue
        own.append(name)
        other[:] = [x for x in other if canonicalize_name(name) not in (":all:", package_name(x))]


def _place(entry: Entry, folder: Path) -> str:
    """pip looks for a folder of packages beside the file first, and then where it runs."""
    link, beside = entry.value, entry.file.parent
    if _SCHEME.match(link) or VARIABLE.match(link) or link.startswith("/"):
        return link
    if link.startswith("~/"):
        return f"${{HOME}}{link[1:]}"
    is_beside = os.path.lexists(beside / expanded_where_set(link))
    if is_beside and beside.resolve() != folder.resolve():
        return os.path.relpath(beside.resolve() / link, folder.resolve())
    return link


def hashes_of(line: str, entry: Entry) -> list[str]:
    """The entry for a stack's `hashes`, if the requirement has any."""
    for name, _ in entry.own_options:
        if name != "--hash":
            raise _refusal(entry, name, ", which changes how a package is built")
    given = [filled_in(value, entry.where).lower() for _, value in entry.own_options]
    if not given:
        return []
    if not (digests := [one for one in given if re.fullmatch(r"sha256:[0-9a-f]+", one)]):
        raise _refusal(entry, f"--hash={given[0][:20]}", ": give a hash as --hash=sha256:HEX")
    try:
        requirement = Requirement(_with_name(line))
    except InvalidRequirement as error:
        raise _refusal(entry, "--hash", " for this requirement: write it as NAME @ URL") from error
    pin = f"{requirement.name}{requirement.specifier}"
    return [" ".join([pin, *(f"--hash={digest}" for digest in digests)])]


def _requirement(entry: Entry, folder: Path) -> str:
    """A line as a stack holds it. Variables stay in an address, and are filled in elsewhere."""
    before_marker = r" ; ?|; " if "://" in entry.value else r" ?; ?"
    text, *marker = re.split(before_marker, entry.value, maxsplit=1)
    named = _NAMED.fullmatch(text)
    place = named["place"] if named else text
    is_address = _SCHEME.match(expanded_where_set(place, {PROJECT_ROOT: "."})) or (
        named and VARIABLE.fullmatch(expanded_where_set(place))
    )
    if not is_address:
        place = filled_in(place, entry.where)
    elif not place.startswith("file:") or (re.match(r"file://[/$]", place) and not entry.option):
        return _by_address(entry, place, named is not None, marker)
    if is_address or named or entry.option or _looks_like_path(place):
        extras = named["extras"] or "" if named else ""
        return _on_disk(entry, place + extras, folder, marker)
    line = filled_in(entry.value, entry.where)
    try:
        check_requirement(line, entry.where)
    except BadInput:
        if line == entry.value:
            raise
        problem = "is not a requirement once its variables are filled in"
        raise BadInput(f"{entry.where}: {entry.value!r} {problem}") from None
    return line


def _looks_like_path(text: str) -> bool:
    return text.startswith(".") or "/" in text or bool(_ARCHIVE.fullmatch(text.partition("[")[0]))


def _path_of(place: str, folder: Path) -> Path:
    place = expanded_where_set(place, {PROJECT_ROOT: quote(str(folder.absolute()))})
    path = local_path(re.sub(r"\[[\w, .-]*\]$", "", place))
    inside = re.search(r"[#&]subdirectory=([^&]+)", place)
    return folder / path / (inside[1] if inside else "")


def _by_address(entry: Entry, url: str, is_named: bool, marker: list[str]) -> str:
    """An editable repository is installed like any other: a lock fixes its commit."""
    real = expanded_where_set(url)
    if _SCHEME.match(real) and not re.match(r"(git\+)?(https?|file)://|git\+ssh://", real):
        raise _refusal(entry, url, ": give an address of https, file, git+https or git+ssh")
    if real.startswith("git+") and not url.startswith("git+"):
        raise _refusal(entry, url, ": write git+https:// and the revision outside the variable")
    line = entry.value if is_named else url
    if marker and not is_named:
        if (line := _with_name(url)) == url:
            raise _refusal(entry, entry.value, ": write it as NAME @ URL ; MARKER")
        line = f"{line} ; {marker[0]}"
    elif marker:
        line = re.sub(r"(?<=\S); ", " ; ", line, count=1)
    check_requirement(line, entry.where)
    return line


def _with_name(line: str) -> str:
    """`NAME @ URL`, if the line is a URL that gives its name."""
    if BARE_URL.fullmatch(line):
        file = unquote(re.split(r"[?#]", line)[0].rpartition("/")[2])
        name = re.search(r"[#&]egg=(\w[\w.-]*(?:\[[\w,-]*\])?)", line) or (
            _ARCHIVE.fullmatch(file) and re.match(r"(\w[\w.-]*?)-\d", file)
        )
        return f"{name[1]} @ {line}" if name else line
    return line


def _on_disk(entry: Entry, place: str, folder: Path, marker: list[str]) -> str:
    path = _path_of(place, folder)
    extras = "".join(re.findall(r"\[[\w, .-]*\]$", place))
    if _ARCHIVE.fullmatch(path.name) and not os.path.isdir(path):  # noqa: PTH112
        line = _with_name(file_url(path, folder))
        if " @ " not in line and (extras or marker):
            raise _refusal(entry, entry.value, ": write it as NAME @ file://PATH")
        line = line.replace(" @ ", f"{extras} @ ", 1) + "".join(f" ; {one}" for one in marker)
        check_requirement(line, entry.where)
        return line
    if marker or entry.is_constraint:
        raise _refusal(entry, entry.value, ": a folder can have no marker, and be no constraint")
    if local_project(line := f"{'-e ' * bool(entry.option)}{place}"):
        return line
    if not os.path.isdir(path):  # noqa: PTH112 (the name may be too long)
        shown = without_credentials(entry.value)
        raise BadInput(f"{entry.where}: {shown!r} is not a requirement, and no such folder exists")
    relative = dotted(os.path.relpath(path.resolve(), folder.resolve()))
    return f"{'-e ' * bool(entry.option)}{relative}{extras}"


def file_url(path: Path, folder: Path) -> str:
    """Counted from `folder` if it lies there, so that a lock holds in every copy of the project."""
    with suppress(ValueError):
        inside = Path(os.path.normpath(path.absolute())).relative_to(folder.absolute())
        return f"file://${{{PROJECT_ROOT}}}/{quote(inside.as_posix())}"
    return path.resolve().as_uri()


def anchored(packages: Packages, folder: Path) -> Packages:
    """With whole addresses for the paths that start from `folder`, so that they hold anywhere."""
    root = quote(str(folder.resolve()))

    def whole(line: str) -> str:
        if project := local_project(line):
            url = (folder / project.path).resolve().as_uri()
            return f"{'-e ' * project.editable}{url}{project.extras.replace(' ', '')}"
        return re.sub(rf"file:///?\$\{{{PROJECT_ROOT}\}}", lambda _: f"file://{root}", line)

    return replace(
        packages,
        requirements=list(map(whole, packages.requirements)),
        constraints=list(map(whole, packages.constraints)),
        indexes=list(map(whole, packages.indexes)),
        find_links=[
            link if _SCHEME.match(link) or VARIABLE.match(link) else str(folder.absolute() / link)
            for link in packages.find_links
        ],
    )


def read_groups(path: Path, groups: list[str]) -> Packages:
    """What these dependency groups of a pyproject.toml ask for."""
    return Packages(requirements=Pyproject(path).groups(groups) if groups else [])
