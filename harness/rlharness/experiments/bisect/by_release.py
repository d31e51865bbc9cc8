"""The candidates of a search over one package's releases."""

from dataclasses import replace
from functools import partial

from packaging.version import InvalidVersion, Version

from rlharness.experiments.bisect.pinning import Locked, lock_with
from rlharness.experiments.bisect.pythons import choose_python
from rlharness.experiments.bisect.setting import Setting, day_in
from rlharness.experiments.bisect.trials import Candidate
from rlharness.model import names
from rlharness.model.errors import BadInput, BuildFailed
from rlharness.model.locks import Lock
from rlharness.model.package_lists import package_name
from rlharness.model.progress import Progress
from rlharness.packages.companions import in_step
from rlharness.packages.releases import Release, conda_releases, releases
from rlharness.registries.faults import no_upload_times
from rlharness.registries.uv import Sources

_DELETED_FROM_PYPI = {"jaxlib"}


class ReleaseSearch:
    def __init__(self, setting: Setting, progress: Progress) -> None:
        self.setting, self._progress = setting, progress
        self._listed: dict[str, dict[Version, Release]] = {}
        self._on_pypi: dict[str, dict[Version, Release]] = {}
        package, request = setting.package, setting.request
        if setting.lock:
            names.choose(package, setting.lock.versions, f"package of {setting.stack.id}")
        self.good, self.bad = self._end(request.good, "--good"), self._end(request.bad, "--bad")
        if self.good == self.bad:
            raise BadInput(f"--good and --bad are both {package} {self.good.version}")
        python = choose_python(setting, [self.good, self.bad])
        self.setting = replace(setting, stack=replace(setting.stack, python=python))
        self.forwards = self.good.version < self.bad.version
        self._good_end: Locked | BuildFailed | None = None

    def candidates(self) -> list[Candidate]:
        """From the good end to the bad one. Only an end may be a pre-release, or yanked."""
        low, high = sorted((self.good, self.bad))
        between = [
            release
            for version, release in self._releases(self.setting.package).items()
            if low.version < version < high.version and _is_ordinary(release)
        ]
        ordered = sorted([low, *between, high], reverse=not self.forwards)
        return [Candidate(str(one.version), partial(self._lock, one)) for one in ordered]

    def _end(self, text: str, option: str) -> Release:
        package = self.setting.package
        if not (known := self._releases(package)):
            raise BadInput(f"no index has a package named {package}")
        if day := day_in(text, option):
            if (on_pypi := self._on_pypi[package].values()) and not any(r.day for r in on_pypi):
                raise no_upload_times(package)
            then = [r for r in known.values() if r.day and r.day <= day and _is_ordinary(r)]
            if not then:
                raise BadInput(f"{option}: the index dates no release of {package} by {day}")
            return then[-1]
        try:
            version = Version(text)
        except InvalidVersion as error:
            raise BadInput(f"{option} {text!r} is neither a version nor a day") from error
        if version not in known:
            beside = [
                *[v for v in known if v < version][-1:],
                *[v for v in known if v > version][:1],
            ]
            raise BadInput(
                f"{option}: {package} has no release {version} to be had; "
                f"try {' or '.join(map(str, beside))}"
            )
        return known[version]

    def _releases(self, package: str) -> dict[Version, Release]:
        """Lowest first, with conda-forge's builds of those that PyPI lacks."""
        if package not in self._listed:
            stack = self.setting.stack
            sources = Sources.of(stack, "cpu")
            others = list(map(package_name, stack.packages.requirements))
            found = releases(package, sources, self._progress, others)
            on_pypi = {one.version: one for one in found}
            in_conda = package in {*_DELETED_FROM_PYPI, *map(package_name, stack.packages.conda)}
            builds = conda_releases(package, self._progress) if in_conda else []
            self._on_pypi[package] = on_pypi
            self._listed[package] = dict(sorted(({b.version: b for b in builds} | on_pypi).items()))
        return self._listed[package]

    def _available(self, package: str) -> list[Version]:
        python = self.setting.stack.python
        usable = filter(_is_ordinary, self._releases(package).values())
        return [release.version for release in usable if release.is_built_for(python)]

    def _lock(self, release: Release) -> Locked:
        """The stack's versions hold, and the good end's for what the stack does not lock."""
        own = [self.setting.lock] if self.setting.lock else []
        if self._good_end is None:
            try:
                self._good_end = self._pinned(self.good, own)
            except BuildFailed as error:
                self._good_end = error
        if isinstance(self._good_end, BuildFailed):
            if release == self.good:
                raise self._good_end
            return self._pinned(release, own)
        if release == self.good:
            return self._good_end
        return self._pinned(release, [self._good_end.lock, *own])

    def _pinned(self, release: Release, like: list[Lock]) -> Locked:
        setting, anchor = self.setting, like[-1] if like else None
        package, python, version = setting.package, setting.stack.python, release.version
        stack = replace(setting.stack, id=f"{package}-{version}".replace("!", "_"))
        fits = Release.is_built_for if self.good.is_built_for(python) else Release.runs_on
        if release not in (self.good, self.bad) and not fits(release, python):
            raise BuildFailed(f"it has no build for Python {python}")
        held: dict[str, Version | None]
        if anchor:
            held = {name: _version(text) for name, text in anchor.versions.items()}
            same_python = f"{anchor.python}.".startswith(f"{python}.")
            if held.get(package) == version and same_python:
                return Locked(stack, anchor, [])
        else:
            held = dict.fromkeys(map(package_name, stack.packages.requirements))
        pins = in_step(package, version, held, self._available)
        from_conda = {name for name in pins if pins[name] not in self._on_pypi[name]}
        if stack.as_of:
            days = [self._listed[name][pins[name]].day for name in pins.keys() - from_conda]
            stack = replace(stack, as_of=max([stack.as_of, *filter(None, days)]))
        return lock_with(stack, setting.request.device, pins, from_conda, like, self._progress)


def _is_ordinary(release: Release) -> bool:
    return not (release.yanked or release.version.is_prerelease or release.version.local)


def _version(text: str) -> Version | None:
    try:
        return Version(text)
    except InvalidVersion:  # conda's versions need not be Python's
        return None
