"""The errors that reach a user. Each message names the cause, and any remedy."""

from typing import Literal

# Why a job could not run. results.json stores these words.
Reason = Literal[
    "no-gpu",
    "driver-too-old",
    "gpu-too-old",
    "gpu-too-new",
    "gpu-busy",
    "gpu-unconfirmed",
    "compiling",
    "not-enough-memory",
    "registry-unreachable",
    "offline",
    "no-upload-times",
    "settings",
    "bad-input",
    "disk-full",
    "read-only",
    "damaged-cache",
    "unsupported-platform",
    "cluster",
    "system",
]


class HarnessError(Exception):
    """An expected failure, shown without a traceback."""

    exit_code = 1

    def __reduce__(self) -> tuple[object, ...]:
        """So that it can be pickled with its fields, whatever its constructor takes."""
        return type(self).__new__, (type(self), *self.args), self.__dict__


class BadInput(HarnessError):
    """A file, a name or a flag that the user must correct."""

    exit_code = 2


class CannotRun(HarnessError):
    """A fault of this machine or its network. It says nothing about the stack."""

    exit_code = 3

    def __init__(self, reason: Reason, message: str) -> None:
        super().__init__(message)
        self.reason = reason


class BuildFailed(HarnessError):
    """A stack cannot be resolved or installed as it is declared."""

    def __init__(self, message: str, output: str = "") -> None:
        super().__init__(message)
        self.output = output


class Unresolvable(BuildFailed):
    """The registries answer, and no set of their releases meets the requirements."""


class SourceBuildFailed(BuildFailed):
    """A package does not build from its source. `version` is None for one from a URL."""

    def __init__(self, message: str, output: str, *, package: str, version: str | None) -> None:
        super().__init__(message, output)
        self.package, self.version = package, version


class HashMismatch(BuildFailed):
    """A package's file is whole, but it is not the one that the lock names."""

    def __init__(self, message: str, output: str = "", *, package: str) -> None:
        super().__init__(message, output)
        self.package = package


class TwoOwners(BuildFailed):
    """Two packages install the same files, of which `file` is one."""

    def __init__(self, message: str, *, packages: tuple[str, ...], file: str) -> None:
        super().__init__(message)
        self.packages, self.file = packages, file


class PatchDoesNotApply(BuildFailed):
    """A patch's file is absent, or does not hold the old text exactly once."""

    def __init__(self, message: str, *, file: str) -> None:
        super().__init__(message)
        self.file = file


class NotInStack(HarnessError):
    """A command would run outside the environment that its result names."""


def worst_exit_code(codes: set[int]) -> int:
    """Wrong input outranks a failure, which outranks a fault of the machine."""
    return next((code for code in (2, 1, 3) if code in codes), 0)


class NeedsWsl(CannotRun):
    """This is Windows."""


def needs_wsl() -> CannotRun:
    return NeedsWsl(
        "unsupported-platform",
        "this command needs Linux or macOS. On Windows, run `wsl --install`, and install rlharness "
        "inside WSL. `constraints`, and `doctor` without --verify, work on Windows itself.",
    )
