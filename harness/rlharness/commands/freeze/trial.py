"""Building the lock, and copying or naming each package whose files are not the environment's."""

from collections import defaultdict
from collections.abc import Iterator, Set
from dataclasses import dataclass, field

from msgspec.structs import replace

from rlharness.commands.freeze.conda_packages import CondaInstalled
from rlharness.commands.freeze.copies import Copier
from rlharness.commands.freeze.differences import Comparison, Difference, shown
from rlharness.commands.freeze.environment import Contents, Environment, read_environment
from rlharness.commands.freeze.plan import Gap, Plan, Reason, some
from rlharness.environments.cached import cached_environment
from rlharness.model.errors import HashMismatch, SourceBuildFailed, TwoOwners
from rlharness.model.locks import Lock
from rlharness.model.package_lists import local_project
from rlharness.model.progress import Progress
from rlharness.packages.installed import Installed, is_compiled, sha256_of
from rlharness.registries.sources import Sources
from rlharness.system.git import is_tracked

_INSTALLERS = ("pip", "setuptools", "wheel")  # Debian and others put their own builds in a venv
_PATCH = "repeat an edit under the stack's `patches`"


@dataclass
class Outcome:
    gaps: list[Gap] = field(default_factory=list)
    same_files: int = 0
    system_builds: list[str] = field(default_factory=list)  # of the installers


@dataclass
class Trial:
    environment: Environment
    plan: Plan
    unwanted: Set[str]
    copier: Copier
    progress: Progress

    def run(self, lock: Lock, sources: Sources) -> Outcome | None:
        """None if it has changed the plan, which must then be locked and tried again."""
        # To install an editable project would write into the very folder that the user runs.
        plain = replace(lock, pypi=[one for one in lock.pypi if not one.editable])
        from_source = {one.name for one in plain.pypi if one.source or one.is_git or one.path}
        before = dict(self.plan.requirements), dict(self.plan.files)
        try:
            with cached_environment(plain, sources, self.progress) as built:
                self.progress("compare the files")
                rebuilt = Contents(read_environment(built.prefix, []))
                ours = Contents(self.environment, rebuilt)
                outcome = self._compare(Comparison(ours, rebuilt, from_source))
        except (SourceBuildFailed, HashMismatch) as error:
            if error.package not in self.plan.requirements:
                raise
            self.give_up(self.environment.packages[error.package], str(error))
        except TwoOwners as error:
            self._settle(error)
        else:
            return outcome if before == (self.plan.requirements, self.plan.files) else None
        return None

    def copy_or_leave_out(self, package: Installed, reason: Reason, why: str) -> None:
        if obstacle := self.copier.copy(package, Contents(self.environment), why):
            self.plan.leave_out(package, reason, f"{why}; it is not copied, since {obstacle}")

    def give_up(self, package: Installed, failure: str) -> None:
        """For a package that cannot be installed from where the plan has it."""
        if package.is_editable or package.name in self.plan.copies:
            self.plan.leave_out(package, "cannot-install", failure)
        else:
            self.copy_or_leave_out(package, "cannot-install", failure)

    def _settle(self, clash: TwoOwners) -> None:
        """A copy of the package that was overwritten agrees with the one that overwrote it."""
        pinned = [
            self.environment.packages[x] for x in clash.packages if x in self.plan.requirements
        ]
        if not pinned:
            raise clash

        def holds_its_own(one: Installed) -> bool:
            is_copy = one.name in self.plan.copies
            return is_copy or one.record.get(clash.file) == sha256_of(one.site / clash.file)

        loser = min(pinned, key=holds_its_own)
        other = next(name for name in clash.packages if name != loser.name)
        why = f"it and {other} have files of one name, such as {clash.file}"
        self.copy_or_leave_out(loser, "overwritten", why)

    def _compare(self, comparison: Comparison) -> Outcome:
        outcome, plan, packages = Outcome(), self.plan, self.environment.packages
        named = {gap.package for gap in plan.gaps}
        for package in (packages[name] for name in sorted(plan.requirements.keys() - named)):
            self.progress(f"compare the files: {package.name}")
            if package.is_editable and (gap := self._editable_gap(package, comparison.ours)):
                outcome.gaps.append(gap)
            elif package.is_editable and local_project(plan.requirements[package.name]):
                continue
            elif not (difference := comparison.of_package(package)):
                outcome.same_files += len(difference.ours)
            elif _is_system_build(package, difference, comparison.ours):
                outcome.system_builds.append(package.name)
            elif comparison.theirs.environment.conda_owner(package.name):
                remedy = "the lock's conda packages need conda's build of it: install that"
                outcome.gaps.append(_gap(package, "other-build", difference, remedy))
            elif gap := self._copy(package, difference, comparison.ours):
                outcome.gaps.append(gap)
        for one in (one for one in self.environment.conda if one.spec in plan.conda):
            self.progress(f"compare the files: {one.name}")
            if difference := comparison.of_conda_package(one):
                remedy = f"install it again with conda, or {_PATCH}"
                outcome.gaps.append(_gap(one, "edited", difference, remedy))
            else:
                outcome.same_files += len(difference.ours)
        outcome.gaps += [*self._only_in_lock(comparison.theirs), *_loose_files(comparison.ours)]
        return outcome

    def _copy(self, package: Installed, difference: Difference, ours: Contents) -> Gap | None:
        requirement = self.plan.requirements[package.name]
        # The stack should go on following the user's own project, and not an old install of it.
        is_source = difference.metadata or not all(map(is_compiled, difference.names))
        if local_project(requirement) and is_source:
            remedy = f"{requirement} is no longer what was installed from it: install it again"
            return _gap(package, "edited", difference, remedy)
        why = f"no index or repository has it as it is here ({difference})"
        if (obstacle := self.copier.copy(package, ours, why, difference)) is None:
            return None
        is_edited = not package.is_editable and _is_edited(package, difference, ours)
        remedy = _PATCH if is_edited else "name its place with --find-links or --index"
        remedy = "commit and push it" if package.is_editable else remedy
        return _gap(
            package,
            "edited" if is_edited or package.is_editable else "other-build",
            difference,
            f"it is not copied, since {obstacle}: {remedy}",
        )

    def _editable_gap(self, package: Installed, ours: Contents) -> Gap | None:
        """Its source is the folder itself, but a new install makes all the rest again."""
        installed = {x: path for x, path in ours.files[package.name].items() if "../" not in x}
        if edited := sorted(name for name, path in installed.items() if ours.is_edited(path)):
            return _gap(package, "edited", Difference({}, {}, edited), "install it again")
        if local_project(self.plan.requirements[package.name]):
            files = ours.of_editable(package)
            compiled = [x for x in sorted(files) if is_compiled(x) and not is_tracked(files[x])]
            if compiled:
                detail = f"each install compiles {some(compiled)} anew: install it without -e"
                gap = _gap(package, "other-build", Difference({}, {}, compiled), "")
                return replace(gap, detail=detail)
        return None

    def _only_in_lock(self, theirs: Contents) -> Iterator[Gap]:
        known = {*self.plan.requirements, *self.plan.from_conda, *self.unwanted}
        known |= {gap.package for gap in self.plan.gaps}
        for name in sorted(theirs.environment.packages.keys() - known):
            yield Gap(
                package=name,
                version=theirs.environment.packages[name].version,
                reason="other-build",
                detail="the lock's conda packages bring it in, but the environment lacks it",
                locked=True,
            )


def _gap(
    package: Installed | CondaInstalled, reason: Reason, difference: Difference, remedy: str
) -> Gap:
    return Gap(
        package=package.name,
        version=package.version,
        reason=reason,
        detail=f"the lock installs other files ({difference}); {remedy}",
        locked=True,
        files=difference.files,
    )


def _is_edited(package: Installed, difference: Difference, ours: Contents) -> bool:
    """Whether it differs because of what was done to it after its install."""
    files = ours.files[package.name]
    return any(
        ours.is_edited(files[name]) if name in difference.ours else name in package.record
        for name in difference.names
    )


def _is_system_build(package: Installed, difference: Difference, ours: Contents) -> bool:
    is_plain = package.name in _INSTALLERS and package.origin is None
    # Debian's pip does not match its own RECORD, and no training imports pip.
    return is_plain and (package.name == "pip" or not _is_edited(package, difference, ours))


def _loose_files(contents: Contents) -> Iterator[Gap]:
    groups = defaultdict(list)
    for name in shown(sorted(contents.loose)):
        groups[name if name.startswith(("bin/", "lib/")) else name.partition("/")[0]].append(name)
    for top, files in groups.items():
        what = "it" if files == [top] else some(files)
        yield Gap(
            package=top,
            version=None,
            reason="no-package",
            detail=f"no package installs {what}: move it into your project, or delete it",
            locked=False,
            files=files,
        )
