"""Telling a fault of this machine or its network from a fault of the stack."""

import re

from rlharness.errors import BuildFailed, CannotRun, HarnessError
from rlharness.privacy import without_credentials

DISK_FULL = re.compile(r"No space left on device|Disk quota exceeded")
_WRONG_HASH = re.compile(r"hash mismatch", re.IGNORECASE)
_READ_ONLY = re.compile(r"Read-only file system|Permission denied \(os error")
_NETWORK = re.compile(
    r"error sending request|error decoding response body|dns error|network timeout"
    r"|operation timed out|connection (refused|reset|closed)|network is unreachable"
    r"|HTTP status (server|client) error|could not resolve host|failed to fetch:"
    r"|network (connectivity )?(is|was) disabled|lack of valid authentication|invalid peer cert"
    r"|could not find subdir",
    re.IGNORECASE,
)


def failure(doing: str, output: str) -> HarnessError:
    """The error to raise for what uv or rattler printed."""
    output = without_credentials(output)
    last_error = output[max(output.rfind("\nerror:"), 0) :].strip()
    cause = " ".join(last_error.split())[:1200]
    if DISK_FULL.search(last_error):
        return disk_full()
    if _WRONG_HASH.search(last_error):
        return BuildFailed(f"a file does not match its hash in the lock: {cause}", output)
    if _READ_ONLY.search(last_error):
        return CannotRun("read-only", f"cannot {doing}: {cause}; set RLHARNESS_CACHE elsewhere")
    if _NETWORK.search(last_error):
        return CannotRun(
            "registry-unreachable",
            f"cannot {doing}; check the network, and the mirrors of uv and conda: {cause}",
        )
    return BuildFailed(f"cannot {doing}: {cause}", output)


def disk_full() -> CannotRun:
    return CannotRun("disk-full", "the disk is full: run `rlharness clean`, or set RLHARNESS_CACHE")
