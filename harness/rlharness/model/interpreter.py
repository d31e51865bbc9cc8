"""A Python that smokes can run in, and its version."""

from pathlib import Path

from msgspec import Struct
from packaging.version import Version

LOADER_FOLDER = "lib/rlharness"


class PythonVersion(Version):
    """Such as 3.9 or 3.9.18. Unlike their texts, 3.9 sorts before 3.10."""

    @property
    def series(self) -> str:
        """`3.9` for 3.9.18."""
        return f"{self.major}.{self.minor}"

    @property
    def with_patch(self) -> str:
        """A series alone stands for its last patch, since that is the one which gets installed."""
        return str(self) if len(self.release) > 2 else f"{self.series}.99"


class Interpreter(Struct, kw_only=True):
    executable: Path
    version: str
    packages: dict[str, str]
    prefix: Path
    path: list[str] = []  # its sys.path
    variables: dict[str, str] = {}  # what it needs set
    modules: list[str] = []  # of those asked about, the ones that it has
