"""Where a stack runs: a platform, a device on it, and this machine or a cluster."""

from typing import Literal, NamedTuple

Device = Literal["cpu", "cuda"]
DEFAULT_PLATFORM = "linux-x86_64"  # of a lock or a result that names none
DEFAULT_GLIBC = "2.28"
OLDEST_MACOS = (13, 0)  # as uv assumes


class Platform(NamedTuple):
    """How each tool spells one operating system and processor."""

    title: str
    conda_subdir: str
    conda_system: dict[str, str]  # conda's virtual packages, besides glibc
    uv_name: str  # `{glibc}` stands for the stack's oldest glibc, as in 2_28
    wheel_tags: str  # a regular expression for the platform tags of its wheels

    def markers(self, python: str) -> dict[str, str]:
        """What the markers of a requirement see there, under the last patch of a Python series."""
        system, machine = self.title.replace("macOS", "Darwin").split()
        return {
            "os_name": "posix",
            "sys_platform": system.lower(),
            "platform_system": system,
            "platform_machine": machine,
            "implementation_name": "cpython",
            "platform_python_implementation": "CPython",
            "python_version": python,
            "python_full_version": f"{python}.99",
        }


_LINUX = {"__linux": "4.18", "__unix": "0"}
PLATFORMS = {
    "linux-x86_64": Platform(
        "Linux x86_64", "linux-64", _LINUX, "x86_64-manylinux_{glibc}", r"(many)?linux.*x86_64"
    ),
    "linux-aarch64": Platform(
        "Linux aarch64",
        "linux-aarch64",
        _LINUX,
        "aarch64-manylinux_{glibc}",
        r"(many)?linux.*aarch64",
    ),
    "macos-arm64": Platform(
        "macOS arm64",
        "osx-arm64",
        {"__osx": ".".join(map(str, OLDEST_MACOS)), "__unix": "0"},
        "aarch64-apple-darwin",
        r"macosx.*(arm64|universal2)",
    ),
}


class Target(NamedTuple):
    platform: str = DEFAULT_PLATFORM
    device: Device = "cpu"


CPU = Target()


def platform_name(system: str) -> str:
    """From what `uname -sm` prints, such as `Darwin arm64`, to a name such as `macos-arm64`."""
    return "-".join(system.lower().replace("darwin", "macos").split()) or DEFAULT_PLATFORM


def uv_platform(platform: str = DEFAULT_PLATFORM, glibc: str = DEFAULT_GLIBC) -> str:
    return PLATFORMS[platform].uv_name.format(glibc=glibc.replace(".", "_"))


OWN = "local"  # as an address, Ray's word for a new cluster of this one machine


class Placement(NamedTuple):
    on_ray: bool = False
    address: str | None = None  # of the cluster's head


HERE = Placement()
