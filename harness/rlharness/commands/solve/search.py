"""Build the newest set, prove it, and learn from each proof that fails."""

import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from msgspec import Struct, structs
from packaging.version import Version

from rlharness.commands.solve.proofs import IMPORTED_LIST, Proof, probes_for
from rlharness.commands.solve.sets import Resolved, Sets
from rlharness.model.errors import BuildFailed, SourceBuildFailed, TwoOwners
from rlharness.model.locks import Lock
from rlharness.model.package_lists import package_name
from rlharness.model.results import Finding
from rlharness.model.stacks import Smoke, Stack
from rlharness.packages.distributions import base_name
from rlharness.search.blame import Blame, blame
from rlharness.search.engine import Probe
from rlharness.search.journal import Outcome
from rlharness.search.repairs import TIME_TO_ADAPT

_MOST_MOVES = 4  # of third packages, before the set itself is doubted


class Attempt(Struct, kw_only=True):
    """One build, and its proof."""

    python: str
    packages: dict[str, str]  # those that were asked for, and their hubs
    error: str | None = None
    log: str | None = None
    learned: str | None = None  # what was changed for the next attempt


@dataclass
class Search:
    sets: Sets
    command: Smoke | None
    imported: Path  # where the probe of imports lists the packages that it imported
    most_attempts: int
    report: Callable[[int, Attempt], None]
    attempts: list[Attempt] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)  # about the last failure
    _moves: int = 0

    def run(self, first: Resolved) -> tuple[Resolved, Lock] | None:
        """The set that passed, with its whole lock."""
        current: Resolved | None = first
        while current and len(self.attempts) < self.most_attempts:
            shown = {*current.choice.hubs, *current.choice.wishes}
            versions = {x: v for x, v in current.lock.versions.items() if base_name(x) in shown}
            self.attempts.append(
                attempt := Attempt(python=current.choice.python, packages=versions)
            )
            proof, outcome = self._prove(current)
            if outcome.passed and outcome.lock:
                self.report(len(self.attempts), attempt)
                return current, outcome.lock
            attempt.error, attempt.log = _error(outcome), str(outcome.log) if outcome.log else None
            self.findings = outcome.result.findings if outcome.result else []
            current = self._learn(current, proof, outcome, attempt)
            self.report(len(self.attempts), attempt)
        return None

    def proofs(self, resolved: Resolved, folder: Path) -> list[Proof]:
        if self.command:
            return [Proof(self.command, [], {})]
        return probes_for(self.sets.atlas, resolved.choice, resolved.lock, folder)

    def _prove(self, resolved: Resolved) -> tuple[Proof, Outcome]:
        """The first proof that fails, or else the last."""
        self.imported.write_text("")
        for proof in self.proofs(resolved, self.sets.engine.project):
            if not (outcome := self.try_smoke(resolved, proof.smoke)).passed:
                break
        return proof, outcome

    def try_smoke(self, resolved: Resolved, smoke: Smoke) -> Outcome:
        if smoke is not self.command:
            smoke = structs.replace(smoke, env={IMPORTED_LIST: str(self.imported)})
        name = f"attempt-{len(self.attempts)}-{smoke.name}"
        probe = Probe(stack=delivered_stack(resolved), like=[resolved.lock], smoke=smoke, name=name)
        return self.sets.engine.run(probe, self.sets.progress)

    def _learn(
        self, failed: Resolved, proof: Proof, outcome: Outcome, attempt: Attempt
    ) -> Resolved | None:
        """The next set to try. None if no other versions can help."""
        lock, repairs = failed.lock, failed.repairs
        if isinstance(outcome.error, SourceBuildFailed | TwoOwners):
            return self._make_installable(failed, outcome.error, attempt)
        found = blame(outcome.cause, lock.versions) if outcome.cause else Blame([])
        finding = next((one for one in self.findings if one.explains), None)
        is_users = self.command is not None and not outcome.error
        if found.absent and found.user:
            with suppress(BuildFailed):
                if extended := repairs.add(found.package_to_add, lock):
                    attempt.learned = f"{found.user} also needs {found.package_to_add}"
                    return replace(failed, lock=extended)
            if found.user in failed.choice.newest() and found.absent not in sys.stdlib_module_names:
                return self._avoid(found.user, lock, f"it imports {found.absent}", attempt)
        elif is_users and (found.absent or not found.suspects) and not (finding and finding.fix):
            return None
        if finding and finding.kind != "drift" and not proof.about and not found.provider:
            return None
        repeated = [one.error for one in self.attempts].count(attempt.error) > 1
        is_between_packages = found.user and (found.provider or not repeated)
        if self._moves < _MOST_MOVES and is_between_packages:
            self._moves += 1
            if moved := repairs.move_a_third(found, lock):
                attempt.learned = _changes(lock, moved, *repairs.recipe.moved)
                return replace(failed, lock=moved)
        return (
            self._follow(finding, attempt)
            or self._as_measured(failed, attempt)
            or self._rule_out(failed, [*found.suspects, *proof.about], attempt)
        )

    def _make_installable(
        self, failed: Resolved, error: SourceBuildFailed | TwoOwners, attempt: Attempt
    ) -> Resolved | None:
        lock, repairs = failed.lock, failed.repairs
        if isinstance(error, TwoOwners):
            if (alone := repairs.leave_out_one_of(error.packages, lock)) is None:
                return None
            attempt.learned = f"left out {', '.join(sorted(lock.versions.keys() - alone.versions))}"
            return replace(failed, lock=alone)
        package = error.package
        if repairs.take_older_build_tools():
            attempt.learned = f"{package} may build with older tools"
            return failed
        if package in self.sets.asked.only_binary:
            return None
        self.sets.asked.only_binary.append(package)
        attempt.learned = f"{package} must come as a wheel"
        return self._start_again()

    def _avoid(self, package: str, lock: Lock, why: str, attempt: Attempt) -> Resolved | None:
        """A set without this release, whose fault no other package can cure."""
        self.sets.asked.constraints.append(f"{package}!={lock.versions[package]}")
        attempt.learned = f"ruled out {package} {lock.versions[package]}: {why}"
        return self._start_again()

    def _follow(self, finding: Finding | None, attempt: Attempt) -> Resolved | None:
        """A set that meets one of the diagnosis's fixes, if the user's own pins allow one."""
        bounds = self.sets.asked.constraints
        for fix in finding.fix if finding and finding.kind == "drift" else ():
            if fix not in bounds and package_name(fix) not in ("python", fix) and "[" not in fix:
                bounds.append(fix)
                if found := self._start_again():
                    attempt.learned = f"it needs {fix}"
                    return found
                bounds.pop()
        return None

    def _as_measured(self, failed: Resolved, attempt: Attempt) -> Resolved | None:
        """The atlas ran its probes among packages of their own time, so try those."""
        repairs, days = failed.repairs, [one.day for one in failed.choice.newest().values()]
        if repairs.recipe.as_of or not days:
            return None
        as_of = max(days) + TIME_TO_ADAPT
        try:
            lock = repairs.adopt(replace(repairs.recipe, as_of=as_of, moved={}, like=()))
        except BuildFailed:
            return None
        if lock.versions == failed.lock.versions:
            return None
        attempt.learned, self._moves = f"took the other packages as of {as_of}", 0
        return replace(failed, lock=lock)

    def _rule_out(self, failed: Resolved, suspects: list[str], attempt: Attempt) -> Resolved | None:
        atlas, choice = self.sets.atlas, failed.choice
        versions = {base_name(x): Version(v) for x, v in failed.lock.versions.items()}
        for name in map(base_name, suspects):
            release = atlas.release(name, versions[name])
            for hub in (x for x in choice.hubs if x in choice.windows and name in atlas.spokes[x]):
                column = choice.windows[hub][0].version
                square = (name, release.version if release else ""), (hub, column)
                if release and name in choice.windows and square not in self.sets.ruled_out:
                    self.sets.ruled_out.add(square)
                    attempt.learned = f"ruled out {name} {release.version} with {hub} {column}"
                    return self._start_again()
        return self._older_hub(failed, attempt)

    def _older_hub(self, failed: Resolved, attempt: Attempt) -> Resolved | None:
        """For a package outside the atlas: a hub no newer than the oldest that was asked for."""
        versions, registry = failed.lock.versions, self.sets.registry
        names = [x.name for x in failed.choice.wishes.values() if x.required and x.name in versions]
        days = [
            one.day
            for name in names
            for one in registry.releases(name)
            if one.day and one.version == Version(versions[name])
        ]
        for hub in (x for x in failed.choice.hubs if x in failed.choice.windows and days):
            now = failed.choice.windows[hub][0]
            for then in [x for x in self.sets.atlas.releases(hub) if x.day <= min(days)][-1:]:
                if then.day < now.day:
                    self.sets.asked.constraints.append(bound := f"{hub}<={then.version}")
                    attempt.learned = f"tried {bound}, of the time of what was asked for"
                    return self._start_again()
        return None

    def _start_again(self) -> Resolved | None:
        self._moves = 0
        return self.sets.newest(self.sets.asked.requirements)


def delivered_stack(resolved: Resolved) -> Stack:
    """The set's stack, with only the constraints that bear on it. Its lock keeps any date."""
    stack = resolved.repairs.stack(replace(resolved.repairs.recipe, as_of=None))
    packages, locked = stack.packages, resolved.lock.versions
    packages.constraints = [one for one in packages.constraints if package_name(one) in locked]
    packages.only_binary = [one for one in packages.only_binary if one in {*locked, ":all:"}]
    return stack


def _error(outcome: Outcome) -> str:
    if outcome.error:
        return str(outcome.error)
    assert outcome.result
    return outcome.cause.line if outcome.cause else outcome.result.detail or "It failed."


def _changes(before: Lock, after: Lock, *names: str) -> str:
    old, new = before.versions, after.versions
    moved = [f"{x} from {old.get(x)} to {new.get(x)}" for x in names if old.get(x) != new.get(x)]
    return f"moved {', '.join(moved)}"
