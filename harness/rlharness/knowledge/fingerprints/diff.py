"""The measured changes between two sets of versions, and how much of the rest is known."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from msgspec import Struct
from packaging.requirements import Requirement
from packaging.version import Version

from rlharness.knowledge.fingerprints.history import History, Link
from rlharness.knowledge.fingerprints.records import Step
from rlharness.knowledge.fingerprints.store import FingerprintStore
from rlharness.model.changes import SilentChange
from rlharness.model.package_lists import package_name
from rlharness.packages.releases import version_of

Versions = Mapping[str, str]  # by normalised name; a version is empty if it is not known


class Compared(Struct, kw_only=True):
    """A package that differs, and of which something is known. The lists hold subjects."""

    package: str
    old: str
    new: str
    covers: list[str]  # what its fingerprints record
    not_run: list[str]  # of `old` and `new`
    unchanged: list[str] = []  # measured in both, with not even a difference in rounding
    changed_back: list[str] = []  # it changed on the way, and a later release restored it
    only_in_new: list[str] = []
    same_around: list[str] = []  # not run in both, but no different in releases around them
    not_compared: list[str] = []


class Diff(Struct, kw_only=True):
    changes: list[SilentChange] = []
    unmeasured: list[str] = []  # packages that differ, and of which nothing is known
    packages: list[Compared] = []

    @property
    def real_changes(self) -> list[SilentChange]:
        return [change for change in self.changes if change.kind != "rounding"]


def diff(store: FingerprintStore, old: Versions, new: Versions) -> Diff:
    found = Diff()
    for package in sorted({*old, *new}):
        if old.get(package) and old.get(package) == new.get(package):
            continue
        before, after = _public(old.get(package)), _public(new.get(package))
        if before and after and Version(old[package]) == Version(new[package]):
            continue
        move = before and after and before != after and _Move(package, before, after)
        if move and (compared := move.compare(store, new, found.changes)):
            found.packages.append(compared)
        else:
            found.unmeasured.append(package)
    for change in found.changes:  # its cause may be a package that these two sides hold still
        if any(old.get(name) and old[name] == new.get(name) for name in change.alongside):
            change.basis = "inferred"
    return found


def changes_between(store: FingerprintStore, old: Versions, new: Versions) -> list[SilentChange]:
    """Without those in rounding. The names need not be normalised."""
    old, new = ({package_name(name): text for name, text in side.items()} for side in (old, new))
    return diff(store, old, new).real_changes


def _public(text: str | None) -> Version | None:
    """Without the build's label, as in 2.1.0+cpu."""
    version = version_of(text or "")
    return version and Version(version.public)


def companies(store: FingerprintStore, package: str, beside: Versions) -> list[list[str]]:
    """Its fingerprints, grouped by the company that they speak for. That of `beside` is chosen."""

    def is_met(line: str) -> bool:
        version = _public(beside.get(package_name(line)))
        return bool(version and Requirement(line).specifier.contains(version, prereleases=True))

    groups = defaultdict(list)
    for name in store.of_package(package):
        groups[tuple(store.entries[name].used_with)].append(name)
    met = [bounds for bounds in groups if any(map(is_met, bounds))]
    return [names for bounds, names in groups.items() if bounds in met or not (bounds and met)]


_Verdict = Literal["unchanged", "changed_back", "only_in_new", "same_around", "not_compared"]
# Where two companies disagree about a subject, the one that claims least is given.
_ORDER: list[_Verdict] = ["not_compared", "same_around", "only_in_new", "changed_back", "unchanged"]


@dataclass
class _Move:
    package: str
    old: Version
    new: Version

    def __post_init__(self) -> None:
        self.low, self.high = sorted([self.old, self.new])

    def compare(
        self, store: FingerprintStore, beside: Versions, changes: list[SilentChange]
    ) -> Compared | None:
        """Add its changes. None if nothing was measured between the two releases."""
        groups = companies(store, self.package, beside)
        found: dict[tuple[str, str, str], SilentChange] = {}
        verdicts: dict[str, list[_Verdict]] = defaultdict(list)
        for names in groups:
            steps = [step for name in names for step in store.steps(name)]
            for subject, history in store.histories(names).items():
                for said in self._read(subject, history, steps):
                    if isinstance(said, SilentChange):
                        found.setdefault((subject, said.release, said.kind), said)
                    else:
                        verdicts[subject].append(said)
        if not (found or verdicts):
            return None
        real = {change.subject for change in found.values() if change.kind != "rounding"}
        rounded = {x.subject: x for x in reversed(found.values()) if x.subject not in real}
        kept = [*(x for x in found.values() if x.kind != "rounding"), *rounded.values()]
        changes += sorted(kept, key=lambda change: (Version(change.release), change.subject))
        spoken_of = verdicts.keys() | {change.subject for change in kept}
        names = [x for group in groups for x in group if spoken_of & store.histories([x]).keys()]
        ran = {Version(x.version) for name in names for x in store.steps(name) if not x.error}
        compared = Compared(
            package=self.package,
            old=str(self.old),
            new=str(self.new),
            covers=list(dict.fromkeys(store.entries[name].description or name for name in names)),
            not_run=[str(version) for version in (self.old, self.new) if version not in ran],
        )
        for subject in sorted(verdicts.keys() - rounded.keys()):
            verdict = min(verdicts[subject], key=_ORDER.index)
            if verdict == "not_compared" or subject not in real:
                getattr(compared, verdict).append(subject)
        return compared

    def _read(
        self, subject: str, history: History, steps: Sequence[Step]
    ) -> Iterator[SilentChange | _Verdict]:
        low, high, is_upgrade = self.low, self.high, self.old < self.new
        stop, start = history.failure_at(high), history.start_between(low, high)
        if stop and not history.failure_at(low) and stop.high > low:
            error = stop.step.stopped[subject]
            yield (
                self._change(subject, stop, "stops-working", error) if is_upgrade else "only_in_new"
            )
        elif start and is_upgrade:
            yield "only_in_new"
        elif start:
            yield self._change(subject, start, "stops-working", "It does not run before this.")
        elif not stop:
            yield from self._where_it_runs(subject, history, steps)

    def _where_it_runs(
        self, subject: str, history: History, steps: Sequence[Step]
    ) -> Iterator[SilentChange | _Verdict]:
        links, path = history.changes(self.low, self.high), history.path(self.low, self.high)
        differences = [link.step.changed[subject] for link in links]
        if path and len(links) > 1 and differences[0].before == differences[-1].after:
            yield "changed_back"
        elif links:
            for link, difference in zip(links, differences, strict=True):
                change = self._change(subject, link, "changed", difference.detail, difference.size)
                if self.old < self.new:
                    change.switch, change.switch_tried_in = self._switch(subject, link, steps)
                yield change
            if not history.path(self.low, self.high, around=True):  # it may have changed again
                yield "not_compared"
        elif path and (rounded := [link for link in path if link.kind == "rounding"]):
            size = max(link.step.rounding[subject] for link in rounded)
            change = self._change(subject, rounded[0], "rounding", "", size)
            change.alongside = {}
            yield change
        elif path:
            yield "unchanged"
        elif history.path(self.low, self.high, around=True):
            yield "same_around"
        elif self._has_gap(history, steps):
            yield "not_compared"

    def _has_gap(self, history: History, steps: Sequence[Step]) -> bool:
        """It was compared on a part of the way, or is no longer recorded, as after a renaming."""
        ends_here = history.links and history.links[-1].high == self.low
        if ends_here and any(
            self.low < Version(x.version) <= self.high for x in steps if x.previous
        ):
            return True
        return any(self.low < link.high and link.low < self.high for link in history.links)

    def _change(
        self,
        subject: str,
        link: Link,
        kind: Literal["changed", "rounding", "stops-working"],
        detail: str,
        size: float | None = None,
    ) -> SilentChange:
        is_between = self.low <= link.low and link.high <= self.high
        return SilentChange(
            package=self.package,
            release=link.step.version,
            subject=subject,
            kind=kind,
            size=size,
            basis="measured" if is_between else "inferred",
            detail=detail,
            after=None if link.is_exact else link.step.previous,
            company=link.step.company,
            alongside=link.step.alongside,
        )

    def _switch(
        self, subject: str, link: Link, steps: Sequence[Step]
    ) -> tuple[str | None, str | None]:
        """One that gave the old behaviour in the newest release that it can be shown for."""
        wanted = link.step.changed[subject].before
        for step in sorted(steps, key=lambda step: Version(step.version), reverse=True):
            for switch, digests in step.switches.items():
                if (
                    link.high <= Version(step.version) <= self.high
                    and digests.get(subject) == wanted
                ):
                    return switch, step.version
        return None, None
