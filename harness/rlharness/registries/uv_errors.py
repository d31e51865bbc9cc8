"""Whose fault a failure of uv is. A package is blamed only on evidence; the rest is CannotRun."""

import re
from collections.abc import Callable, Sequence

from packaging.utils import canonicalize_version
from pypi_simple import DistributionPackage

from rlharness.model.errors import (
    BuildFailed,
    CannotRun,
    HarnessError,
    HashMismatch,
    SourceBuildFailed,
    Unresolvable,
)
from rlharness.model.package_lists import package_name
from rlharness.registries import indexes
from rlharness.registries.faults import RegistryFault, machine_fault, no_upload_times, unexplained
from rlharness.registries.sources import Places, Sources

_NAME = r"[A-Za-z0-9][\w.-]*"
_PACKAGE = rf"`(?P<name>{_NAME})(?:==(?P<version>[^`\s]+)| @ (?P<url>[^`\s]+))?"
_CHATTER = re.compile(r"^(DEBUG|TRACE|WARN|INFO) .*\n", re.MULTILINE)

# What uv says when a package may be at fault.
_NO_SOLUTION = re.compile(r"No solution found|conflicting (URLs|indexes)|URL dependencies must")
_WRONG_HASH = re.compile(rf"Hash mismatch for {_PACKAGE}(?:.*Computed: sha256:(?P<found>\w+))?")
_BUILDING = re.compile(rf"Failed to (?:download and )?build {_PACKAGE}")
_BAD_PACKAGE = re.compile(
    r"Call to `\S+` failed \(exit status|has invalid metadata|Failed to parse (metadata|entry)"
    r"|does not appear to be a Python project|(Invalid|Failed to parse:?) `\S*pyproject.toml`"
    r"|[mM]etadata (name|version) .{1,200} does not match|The wheel is invalid"
    r"|is incompatible with the current platform|couldn't find remote ref|not our ref"
    r"|Couldn't parse requirement|all requirements must (be pinned|have)"
)
_BAD_ARCHIVE = re.compile(rf"{_PACKAGE}[^`]*` cause: Failed to extract archive: (?P<file>\S+)")

# What a registry's fault looks like inside such a message.
_MISSING = re.compile(
    rf"no versions? of ({_NAME})|only ({_NAME})[\[{{<>=]|({_NAME})\S* (?:was not found|has no )"
)
_NOT_FOUND = re.compile(rf"({_NAME}) was not found in the package registry")
_UNREADABLE = re.compile(rf"The structure of `({_NAME})` \(v(\S+)\)")
_UNDATED = re.compile(r"([\w.-]+?)-\d\S* is missing an upload date")

# uv's own advice names a flag that would let a stranger's package in.
_OTHER_INDEXES = re.compile(
    rf"(`({_NAME})` was found on \S+, but not at the requested version \(.*?\)\.) A compatible "
    r"version may be available on a subsequent index.*?in which they were defined\."
)
_WHY_NOT_OTHERS = (
    r"\1 A later index either has no such release, or its \2 may be a stranger's package of the "
    r"same name. If you trust a file there, require it by its address, as `\2 @ URL`."
)


def explain_failure(
    doing: str,
    printed: str,
    sources: Sources,
    packages: Sequence[str],
    find_places: Callable[[], Places],
) -> HarnessError:
    """The error to raise for a run of uv on these packages that failed, and printed this."""
    printed = sources.without_secrets(printed)
    plain = _CHATTER.sub("", printed)
    cause = " ".join(plain[max(plain.rfind("\nerror:"), 0) :].split())
    cause = _OTHER_INDEXES.sub(_WHY_NOT_OTHERS, cause)
    if sources.no_default_index and sources.indexes and _NOT_FOUND.search(cause):
        cause += " --index-url takes the place of PyPI. To add to it, write --extra-index-url."
    if found := machine_fault(doing, cause):
        return found
    undated = dict.fromkeys(map(package_name, _UNDATED.findall(plain)))
    if names := [name for name in undated if name in _named(_MISSING, cause)]:
        return no_upload_times(names[0])
    if (package_fault := _package_fault(doing, cause, printed)) is None:
        return unexplained(doing, cause)
    try:
        _require_working_registries(cause, sources, packages, find_places())
    except CannotRun as fault:
        return CannotRun(fault.reason, sources.without_secrets(f"cannot {doing}: {fault}"))
    return package_fault


def _package_fault(doing: str, cause: str, printed: str) -> BuildFailed | None:
    """What the failure says of a package, if the registries turn out to work."""
    if wrong := _WRONG_HASH.search(cause):
        message = f"a file does not match its hash in the lock: {cause[:1200]}"
        return HashMismatch(message, printed, package=package_name(wrong["name"]))
    message, no_solution = f"cannot {doing}: {cause[:1200]}", _NO_SOLUTION.search(cause)
    if not (no_solution or _BAD_PACKAGE.search(cause) or _BAD_ARCHIVE.search(cause)):
        return None
    if built := _BUILDING.search(cause):
        name = package_name(built["name"])
        return SourceBuildFailed(message, printed, package=name, version=built["version"])
    return (Unresolvable if no_solution else BuildFailed)(message, printed)


def _require_working_registries(
    cause: str, sources: Sources, packages: Sequence[str], places: Places
) -> None:
    files = {name: indexes.files_of(name, places) for name in _named(_MISSING, cause)}
    for name in _named(_NOT_FOUND, cause):
        for file in (file for file in files.get(name, []) if file.package_type == "wheel"):
            raise RegistryFault(file.url, "is listed now, but was not just before", "try again")
    for name, version in _UNREADABLE.findall(cause):
        for file in _release_files(name, version, places)[:3]:
            indexes.require_archive(file.url)
    refused = _WRONG_HASH.search(cause) or _BAD_ARCHIVE.search(cause)
    if refused and refused["url"]:
        indexes.require_archive(sources.with_credentials(refused["url"]))
    elif refused:
        _require_file_as_listed(
            refused, _release_files(refused["name"], refused["version"], places)
        )
    else:
        indexes.require_working(places, packages)


def _require_file_as_listed(refused: re.Match[str], files: list[DistributionPackage]) -> None:
    """A file that uv refused is the package's fault only if it is the one that its index lists."""
    digests = {file.digests.get("sha256") for file in files}
    if (found := refused.groupdict().get("found")) and files and not digests & {None, found}:
        raise indexes.not_as_listed(files[0].url)
    if refused.re is _BAD_ARCHIVE:  # uv names a wheel by its file, and a source archive by its pin
        named = [file for file in files if file.filename == refused["file"]]
        for file in named or [file for file in files if file.package_type == "sdist"]:
            indexes.require_archive(file.url, file.digests.get("sha256"))


def _release_files(name: str, version: str, places: Places) -> list[DistributionPackage]:
    files, wanted = (
        indexes.files_anywhere(package_name(name), places),
        canonicalize_version(version or ""),
    )
    return [file for file in files if canonicalize_version(file.version or "") == wanted]


def _named(pattern: re.Pattern[str], cause: str) -> Sequence[str]:
    return [package_name(found[found.lastindex or 0]) for found in pattern.finditer(cause)]
