"""The errors that reach a user. Each message names the cause, and any remedy."""


class HarnessError(Exception):
    """An expected failure, shown without a traceback."""

    exit_code = 1


class BadInput(HarnessError):
    """A file, a name or a flag that the user must correct."""

    exit_code = 2


class CannotRun(HarnessError):
    """This machine is in the way. It says nothing about the stack."""

    exit_code = 3

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason


class BuildFailed(HarnessError):
    """A stack cannot be resolved or installed as it is declared."""

    def __init__(self, message: str, output: str = "") -> None:
        super().__init__(message)
        self.output = output
