"""What the fingerprints' files hold."""

from datetime import date

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from rlharness.knowledge.atlas.records import PYTHONS, Name, Record


class Era(Record, kw_only=True):
    """The company of all releases from one day on, for a package that no single company suits."""

    as_of: date
    python: str
    requirements: list[str] = []

    def __post_init__(self) -> None:
        _check(self.requirements, self.python)


class Fingerprint(Record, kw_only=True):
    """An entry of fingerprints.toml: one script, run in each release of one package."""

    package: Name
    script: str  # a path from the matrix's folder
    description: str = ""  # what is recorded, and so what "unchanged" covers
    args: list[str] = []
    files: list[str] = []  # what else the script imports or reads
    env: dict[str, str] = {}
    releases: str = ""  # a version specifier, to leave some out
    requirements: list[str] = []  # the company that the package is given
    conda: list[str] = []
    python: str | None = None  # it is used wherever a release allows it
    as_of: date | None = None  # older releases all get the company of this day
    eras: str | None = None  # the name of a list of them
    in_step: list[str] = []  # packages that cannot be held still: it gets those of its own day
    alone: bool = False  # none of the package's dependencies is installed
    used_with: list[str] = []  # it says nothing of an environment outside these bounds

    def __post_init__(self) -> None:
        SpecifierSet(self.releases)
        _check([*self.requirements, *self.used_with], self.python)


def _check(requirements: list[str], python: str | None) -> None:
    for line in requirements:
        Requirement(line)
    if python is not None and python not in PYTHONS:
        raise ValueError("`python` must be a version from 3.7 on, such as 3.10")


class Fingerprints(Record, kw_only=True):
    fingerprints: dict[Name, Fingerprint] = {}
    eras: dict[Name, list[Era]] = {}


class Difference(Record, kw_only=True):
    """How one subject differs between two releases, by more than rounding."""

    size: float | None = None  # the largest difference of one number, if numbers differ
    aspects: dict[str, str]  # each that differs, such as "reward", and how
    before: str  # digests of the two behaviours, which show when one comes back
    after: str

    @property
    def detail(self) -> str:
        return "; ".join(f"{aspect}: {how}" for aspect, how in self.aspects.items())


class Step(Record, kw_only=True):
    """One release, compared with the last one before it that ran. Both ran on one machine."""

    version: str
    previous: str | None = None
    skipped: int = 0  # the releases between the two that have not been tried
    error: str | None = None  # why the script could not be run, so that nothing is known
    changed: dict[str, Difference] = {}
    stopped: dict[str, str] = {}  # subjects that ran before, each with its error
    started: list[str] = []  # subjects that did not run before
    rounding: dict[str, float] = {}
    same: list[str] = []
    # They differ, but no release is blamed: some were skipped, or a second run disagreed.
    unsettled: list[str] = []
    since: dict[str, str] = {}  # a subject that started again is compared with when it last ran
    alongside: dict[str, str] = {}  # other packages that had to move too
    switches: dict[str, dict[str, str]] = {}  # by switch and subject, the behaviour's digest
    company: dict[str, str] = {}
    python: str
    date: date
    script: str  # the digest of all that the entry runs

    def __post_init__(self) -> None:
        for version in filter(None, (self.version, self.previous, *self.since.values())):
            Version(version)
