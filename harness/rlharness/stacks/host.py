"""Whether locks fit this machine."""

import platform

from rlharness.errors import CannotRun


def require_supported_platform(glibc: str) -> None:
    system, machine = platform.system(), platform.machine()
    library, version = platform.libc_ver() if system == "Linux" else ("", "")
    if (system, machine, library) == ("Linux", "x86_64", "glibc") and (
        int(version.split(".")[1]) >= int(glibc.split(".")[1])
    ):
        return
    here = " ".join(filter(None, [system, machine, library, version]))
    raise CannotRun(
        "unsupported-platform",
        f"the locks are for Linux x86_64 with glibc {glibc} or newer, and this is {here}. "
        "Use the image, from a clone: `docker build --platform linux/amd64 -f Dockerfile.cpu "
        "-t rlharness:cpu . && docker run rlharness:cpu smoke qrdqn`",
    )
