"""Whose fault a failure of uv is. A package is blamed only on evidence; the rest is CannotRun."""

import re
from collections.abc import Sequence
from pathlib import Path

from rlharness.errors import (
    BuildFailed,
    CannotRun,
    HarnessError,
    HashMismatch,
    SourceBuildFailed,
    Unresolvable,
)
from rlharness.matrix.requirements import package_name
from rlharness.stacks import indexes
from rlharness.stacks.failures import RegistryFault, no_upload_times, obstacle, unexplained
from rlharness.stacks.uv import Uv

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
    r"|is incompatible with the current platform|couldn't find remote ref"
    r"|Couldn't parse requirement|all requirements must (be pinned|have)"
)
_BAD_ARCHIVE = re.compile(r"Failed to extract archive: (\S+)")

# What a registry's fault looks like inside such a message.
_MISSING = re.compile(
    rf"no versions? of ({_NAME})|only ({_NAME})[\[{{<>=]|({_NAME})\S* (?:was not found|has no )"
)
_NOT_FOUND = re.compile(rf"({_NAME}) was not found in the package registry")
_UNREADABLE = re.compile(rf"The structure of `({_NAME})` \(v(\S+)\)|({_NAME})==(\S+) has an inv")
_UNDATED = re.compile(r"([\w.-]+?)-\d\S* is missing an upload date")


def blame(uv: Uv, doing: str, printed: str) -> HarnessError:
    """The error to raise for a run of uv that failed, and printed this."""
    printed = uv.sources.without_secrets(printed)
    plain = _CHATTER.sub("", printed)
    cause = " ".join(plain[max(plain.rfind("\nerror:"), 0) :].split())
    if found := obstacle(doing, cause):
        return found
    undated = dict.fromkeys(map(package_name, _UNDATED.findall(plain)))
    if names := [name for name in undated if name in _named(_MISSING, cause)]:
        return no_upload_times(names[0])
    if (suspicion := _suspicion(uv, doing, cause, printed)) is None:
        return unexplained(doing, cause)
    try:
        _require_working_registries(uv, cause)
    except CannotRun as fault:
        return CannotRun(fault.reason, uv.sources.without_secrets(f"cannot {doing}: {fault}"))
    return suspicion


def _suspicion(uv: Uv, doing: str, cause: str, printed: str) -> BuildFailed | None:
    """What the failure says of a package, if the registries turn out to work."""
    if wrong := _WRONG_HASH.search(cause):
        message = f"a file does not match its hash in the lock: {cause[:1200]}"
        return HashMismatch(message, printed, package=package_name(wrong["name"]))
    message, no_solution = f"cannot {doing}: {cause[:1200]}", _NO_SOLUTION.search(cause)
    if not (no_solution or _BAD_PACKAGE.search(cause) or _is_bad_local_archive(uv, cause)):
        return None
    if built := _BUILDING.search(cause):
        name = package_name(built["name"])
        return SourceBuildFailed(message, printed, package=name, version=built["version"])
    return (Unresolvable if no_solution else BuildFailed)(message, printed)


def _is_bad_local_archive(uv: Uv, cause: str) -> bool:
    folders = uv.sources.local_folders()
    return any(
        Path(folder, name).is_file() for name in _BAD_ARCHIVE.findall(cause) for folder in folders
    )


def _require_working_registries(uv: Uv, cause: str) -> None:
    places = indexes.places_of(uv.sources, uv.progress)
    wrong = _WRONG_HASH.search(cause)
    suspects = [(package_name(a or c), b or d) for a, b, c, d in _UNREADABLE.findall(cause)]
    if wrong and wrong["url"]:
        return indexes.require_archive(uv.sources.with_credentials(wrong["url"]))
    if wrong:
        suspects.append((package_name(wrong["name"]), wrong["version"]))
    names = dict.fromkeys([*_named(_MISSING, cause), *(name for name, _ in suspects)])
    files = {name: indexes.files_of(name, places) for name in names}
    indexes.require_working(places, uv.packages)
    for name in _named(_NOT_FOUND, cause):
        if listed := [file for file in files.get(name, []) if file.package_type == "wheel"]:
            raise RegistryFault(
                listed[0].url, "is listed now, but was not just before", "try again"
            )
    for name, version in dict.fromkeys(suspects):
        of_version = [file for file in files[name] if file.version == version]
        digests = {file.digests.get("sha256") for file in of_version}
        for file in of_version[:3]:
            indexes.require_archive(file.url)
        if wrong and wrong["found"] and digests and not digests & {None, wrong["found"]}:
            problem = "differs from the file that its index lists"
            raise RegistryFault(of_version[0].url, problem, "tell the keeper of the mirror")
    return None


def _named(pattern: re.Pattern[str], cause: str) -> Sequence[str]:
    return [package_name(found[found.lastindex or 0]) for found in pattern.finditer(cause)]
