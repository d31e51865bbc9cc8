"""Faults of this machine or its network, which say nothing about a stack."""

import re

from rlharness.model.errors import CannotRun
from rlharness.system import mirrors
from rlharness.system.privacy import without_secrets

DISK_FULL = re.compile(r"No space left on device|Disk quota exceeded")
_READ_ONLY = re.compile(r"Read-only file system|Permission denied \(os error")
_NO_COMPILER = re.compile(
    r"(?:command '|unable to execute '|No such file or directory: ')"
    r"(gcc|g\+\+|cc|c\+\+|clang)'(?: failed: No such file|: No such file|(?! failed))"
)
# These only choose the advice, and overrule a package_fault: no package is blamed for lack of one.
_NETWORK = re.compile(
    r"error sending request|error decoding response body|dns error|network timeout"
    r"|operation timed out|connection (refused|reset|closed)|network is unreachable"
    r"|HTTP status (server|client) error|could not resolve host|failed to fetch:"
    r"|network (connectivity )?(is|was) disabled|lack of valid authentication|invalid peer cert"
    r"|returned a 403 Forbidden|failure in name resolution",
    re.IGNORECASE,
)
_CHECK_THE_MIRRORS = "check the network, and the addresses and logins of uv's and conda's mirrors"


class RegistryFault(CannotRun):
    """What is wrong with the index, the channel or the file at `url`, and what to do about it."""

    def __init__(self, url: str, problem: str, remedy: str) -> None:
        message = without_secrets(f"{url} {problem}: {remedy}", [url])
        super().__init__("registry-unreachable", message)


def machine_fault(doing: str, cause: str) -> CannotRun | None:
    """The fault of the disk or the network that an error of uv or rattler names, if any."""
    if DISK_FULL.search(cause):
        return disk_full()
    if _READ_ONLY.search(cause):
        message = f"cannot {doing}: {_one_line(cause)}; set RLHARNESS_CACHE elsewhere"
        return CannotRun("read-only", message)
    if tool := _NO_COMPILER.search(cause):
        message = f"cannot {doing}: a package is built from source, so install {tool[1]} first"
        return CannotRun("system", message)
    if mirrors.is_on(mirrors.OFFLINE) and _NETWORK.search(cause):
        return not_downloaded(doing)
    if _NETWORK.search(cause):
        message = f"cannot {doing}; {_CHECK_THE_MIRRORS}: {_one_line(cause)}"
        return CannotRun("registry-unreachable", message)
    return None


def not_downloaded(doing: str) -> CannotRun:
    return CannotRun(
        "offline",
        f"cannot {doing} offline, as the cache lacks something: run `rlharness download` with "
        "the same stacks, --device and RLHARNESS_CACHE where there is a network",
    )


def unexplained(doing: str, cause: str) -> CannotRun:
    """For an error of uv or rattler that does not show a package to be at fault."""
    return machine_fault(doing, cause) or CannotRun(
        "registry-unreachable",
        f"cannot {doing}, and nothing shows that a package is at fault; {_CHECK_THE_MIRRORS}: "
        + _one_line(cause),
    )


def _one_line(cause: str) -> str:
    return " ".join(without_secrets(cause).split())[:1200]


def no_upload_times(package: str) -> CannotRun:
    return CannotRun(
        "no-upload-times",
        f"the index does not say when the files of {package} were uploaded, so nothing can be "
        "chosen by date: use a mirror that gives upload times, as PyPI does, or ask for no date",
    )


def disk_full() -> CannotRun:
    return CannotRun("disk-full", "the disk is full: run `rlharness clean`, or set RLHARNESS_CACHE")
