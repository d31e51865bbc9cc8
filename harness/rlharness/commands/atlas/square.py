"""Measuring one square, so that a failure is charged to the pair only if the pair caused it."""

import os
import re
from dataclasses import replace
from datetime import date

from msgspec import structs
from packaging.version import Version

from rlharness.knowledge.atlas.advice import known_clashes
from rlharness.knowledge.atlas.grid import Position
from rlharness.knowledge.atlas.records import Measurement, Status, choose_python
from rlharness.knowledge.atlas.scripts import probe_digest
from rlharness.knowledge.atlas.store import Atlas
from rlharness.knowledge.atlas.table import Table
from rlharness.model.errors import BuildFailed, SourceBuildFailed, Unresolvable
from rlharness.model.locks import Lock, PypiPackage
from rlharness.model.package_lists import package_name
from rlharness.model.stacks import Packages, Stack
from rlharness.packages.companions import companion_pair
from rlharness.packages.distributions import base_name
from rlharness.packages.registry import Registry
from rlharness.search.axes import companion_of
from rlharness.search.blame import Blame, blame
from rlharness.search.engine import Engine, Probe
from rlharness.search.journal import Outcome
from rlharness.search.probes import probe_smoke
from rlharness.search.repairs import A_WHILE, TIME_TO_ADAPT, Recipe, Repairs

MOST_MOVES = 4
_NOISE = re.compile(r" \(<env>/\S+\)|^\S+UnfilteredStackTrace: ")
# Source packages with their build tools, by pin and Python. Learning those takes a whole build.
Built = dict[tuple[str, str], PypiPackage]


class Trial:
    """The runs that settle one square. Call `measure` once."""

    def __init__(
        self,
        engine: Engine,
        registry: Registry,
        atlas: Atlas,
        table: Table,
        at: Position,
        built: Built,
    ) -> None:
        self.engine, self.atlas, self.built = engine, atlas, built
        self.library, self.partner = table.library, table.partner
        self.row, self.column = table.rows[at[0]], table.columns[at[1]]
        self.pair = {self.library: self.row, self.partner: self.column}
        self.python = choose_python(table.pythons(at))
        self.undeclared: dict[str, list[str]] = {}
        self.runs, self.probe = 0, probe_digest(atlas.entry(self.library))
        companions = {
            name: companion
            for name, release in self.pair.items()
            if (pair := companion_pair(name))
            and (companion := companion_of(pair, Version(release.version), self.python, registry))
        }
        base = self._stack(self.partner, self.library)
        days = [self.column.day, self.row.day, self.column.day + A_WHILE]
        self.repairs = Repairs(engine, registry, base, self.pair, companions, self._status, days)

    def measure(self) -> Measurement:
        try:
            return self._search(self._first_lock())
        except BuildFailed as error:
            if isinstance(error, SourceBuildFailed) and self.repairs.take_wheels_of(error.package):
                return self.measure()
            return self._result("unknown", f"cannot be installed here: {error}")

    def _search(self, lock: Lock) -> Measurement:
        moves, last_error = 0, None
        while not (outcome := self._run(lock)).passed:
            assert outcome.result
            error = outcome.cause.line if outcome.cause else outcome.result.detail
            if outcome.result.reason not in ("import", "crash"):  # a timeout proves nothing
                return self._result("unknown", error)
            found = blame(outcome.cause, lock.versions) if outcome.cause else Blame([])
            if found.absent:
                if (extended := self._add_undeclared(found, lock)) is None:
                    return self._result("unknown", error)
                lock = extended
                continue
            if found.provider and not found.user:
                return self._result("unknown", f"the probe does not suit this release: {error}")
            thirds = list(filter(self.repairs.is_third, found.suspects))
            if not thirds:
                return self._result("fails", error)
            # With nothing missing, and no trace of the partner, the library's company may be wrong.
            is_pairs = found.provider or self.partner in map(base_name, found.callers)
            if error == last_error and not found.provider:
                return self._result("fails" if is_pairs else "unknown", error)
            if moves == MOST_MOVES:
                return self._result("unknown", error, thirds[0])
            if (moved := self.repairs.move_a_third(found, lock)) is None:
                is_charged = is_pairs and len(thirds) == 1
                return self._result("fails" if is_charged else "unknown", error, thirds[0])
            lock, moves, last_error = moved, moves + 1, error
        return self._passed(lock)

    def _passed(self, lock: Lock) -> Measurement:
        """A probe may miss a part of the library that a proven rule shows to be broken."""
        for rule in known_clashes(lock.versions, self.python):
            if all(package_name(fix) in self.pair for fix in rule.fix):  # no third can cure it
                through = next(filter(self.repairs.is_third, rule.packages), None)
                return self._result("unknown", f"the probe passed, but {rule.explanation}", through)
        return self._result("works")

    def _result(
        self, status: Status, error: str | None = None, through: str | None = None
    ) -> Measurement:
        return Measurement(
            version=self.row.version,
            against=self.column.version,
            status=status,
            python=self.python,
            date=date.today(),
            probe=self.probe,
            runs=self.runs,
            error=error and _NOISE.sub("", " ".join(error.split()))[:240],
            through=through,
            moved=self.repairs.recipe.moved,
            undeclared=self.undeclared,
        )

    def _run(self, lock: Lock) -> Outcome:
        script = self.atlas.entry(self.library).probe
        smoke = probe_smoke(script, self.library, [self.partner], self.engine.project)
        smoke.env = {"PATH": os.defpath}  # the evidence must not depend on this machine's tools
        name = "-".join(f"{name}-{one.version}" for name, one in self.pair.items())
        stack, lock = self.repairs.stack(self.repairs.recipe), self._installable(lock)
        outcome = self.engine.run(Probe(stack=stack, lock=lock, smoke=smoke, name=name))
        if outcome.error:
            raise outcome.error
        self.runs += 1
        return outcome

    def _installable(self, lock: Lock) -> Lock:
        """The lock with the tools that its source packages need."""
        for one in lock.pypi:
            if one.source and (key := (one.hashed_pin, self.python)) not in self.built:
                full = self._build_alone(one, lock)
                self.built[key] = next(x for x in full.pypi if x.name == one.name)
        pypi = [self.built.get((one.hashed_pin, self.python), one) for one in lock.pypi]
        return structs.replace(lock, pypi=pypi)

    def _build_alone(self, package: PypiPackage, lock: Lock) -> Lock:
        stack = self.repairs.stack(self.repairs.recipe)
        alone = Packages(
            requirements=[package.pin],
            exclude=sorted(lock.versions.keys() - {package.name}),
            build_constraints=stack.packages.build_constraints,
        )
        try:
            return self.engine.lock(Probe(stack=replace(stack, packages=alone)))
        except SourceBuildFailed:
            if not self.repairs.take_older_build_tools():
                raise
            return self._build_alone(package, lock)

    def _stack(self, *names: str) -> Stack:
        """With these of the pair, and what the library's probe needs."""
        entry, requirements = self.atlas.entry(self.library), []
        for name in names:
            is_library = name == self.library
            extras = f"[{','.join(entry.extras)}]" if is_library and entry.extras else ""
            requirements.append(f"{name}{extras}=={self.pair[name].version}")
            requirements += entry.requirements if is_library else []
        packages = Packages(requirements=requirements, only_binary=self.atlas.wheels_only)
        return Stack(id="probe", python=self.python, folder=self.engine.project, packages=packages)

    def _hub_alone(self) -> tuple[Lock, ...]:
        """What the pair's hub needs, as of its own day, if that can still be had."""
        is_partner = self.library in self.atlas.spokes.get(self.partner, ())
        hub, spoke = (self.partner, self.library) if is_partner else (self.library, self.partner)
        alone = replace(self.repairs, base=self._stack(hub))
        stack = alone.stack(Recipe(self.pair[hub].day + TIME_TO_ADAPT))
        if (lock := self.engine.run(Probe(stack=stack, versions_only=True)).lock) is None:
            return ()
        # Compiled packages are built against one another, so they keep to the newer day together.
        compiled = self.atlas.wheels_only
        if not is_partner and spoke in compiled:
            lock = structs.replace(lock, pypi=[x for x in lock.pypi if x.name not in compiled])
        return (lock,)

    def _first_lock(self) -> Lock:
        """All that the hub does not need is as of the newer of the pair."""
        repairs = self.repairs
        if added := self.atlas.undeclared(self.library, self.row.version):
            self.undeclared[f"{self.library}=={self.row.version}"] = added
        as_of = max(self.row.day, self.column.day) + TIME_TO_ADAPT
        recipe = Recipe(as_of, tuple(added), like=self._hub_alone())
        try:
            lock = repairs.adopt(recipe)
        except Unresolvable:  # PyPI may have deleted what there was on that day
            lock = repairs.adopt(replace(recipe, as_of=None))
        return repairs.avoid_known_clashes(self.atlas.libraries, lock)

    def _status(self, name: str, version: Version) -> Status:
        if self.partner not in self.atlas.entry(name).against:
            return "unknown"
        return self.atlas.status((name, str(version)), (self.partner, self.column.version))

    def _add_undeclared(self, found: Blame, lock: Lock) -> Lock | None:
        name = found.package_to_add
        if (extended := self.repairs.add(name, lock)) and name and found.user:
            pin = f"{found.user}=={lock.versions[found.user]}"
            self.undeclared[pin] = sorted([*self.undeclared.get(pin, []), name])
        return extended
