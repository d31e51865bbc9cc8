"""The user's environment: its Python, and the versions of its packages as far as they are known."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache, cached_property

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from rlharness.logs.listings import mentioned_in, read_listing
from rlharness.logs.tracebacks import Log
from rlharness.packages.catalogue import main_names, release_of
from rlharness.packages.releases import DatedRelease, version_of

requirement = cache(Requirement)


@cache
def _plain_version(text: str) -> Version | None:
    """The version without a suffix such as `+cuda` or `.dev1`. None if it is not a version."""
    if (version := version_of(text)) is None:
        return None
    return Version(version.base_version if version.is_prerelease else version.public)


@dataclass(frozen=True, eq=False)  # hashed by identity, so that plans for it can be cached
class Installation:
    packages: Mapping[str, str]  # by normalised name; the version is empty if it is not known
    python: str | None = None

    @classmethod
    def of(cls, packages: Mapping[str, str], python: str | None) -> "Installation":
        return cls({canonicalize_name(name): text for name, text in packages.items()}, python)

    @classmethod
    def from_listing(cls, text: str, source: str) -> "Installation":
        """Read the output of `pip freeze` or a similar tool. `source` names it in errors."""
        return cls(*read_listing(text, source, main_names()))

    def completed_from(self, log: Log) -> "Installation":
        """A copy in which unknown versions are taken from what the log mentions."""
        mentioned, python = mentioned_in(log, main_names())
        unlisted = {name: text for name, text in mentioned.items() if not self.version(name)}
        return Installation({**self.packages, **unlisted}, self.python or python)

    @property
    def python_minor(self) -> str:
        return ".".join((self.python or "").split(".")[:2])

    @cached_property
    def _installed_as(self) -> dict[str, str]:
        aliases = {main_names().get(name, name): name for name in self.packages}
        return aliases | {name: name for name in self.packages}

    def name_of(self, package: str) -> str | None:
        """The name under which it is installed, such as tensorflow-cpu for tensorflow."""
        return self._installed_as.get(package)

    def version(self, package: str) -> Version | None:
        if package == "python":
            return _plain_version(self.python or "")
        return _plain_version(self.packages.get(self.name_of(package) or "", ""))

    def release(self, package: str) -> DatedRelease | None:
        return release_of(package, self.version(package))

    def meets(self, text: str) -> bool | None:
        """Whether a requirement holds. None if that package's version is not known."""
        wanted = requirement(text)
        version = self.version(canonicalize_name(wanted.name))
        return None if version is None else version in wanted.specifier

    def describe(self, package: str) -> str:
        version = self.version(package)
        return f"{package} {version}" if version else package

    def changed(self, versions: Mapping[str, str]) -> "Installation":
        """A copy with these versions installed."""
        renamed = {self.name_of(name) or name: version for name, version in versions.items()}
        return replace(self, packages={**self.packages, **renamed})
