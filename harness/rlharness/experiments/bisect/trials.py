"""Giving a candidate its verdict: from the journal, from an equal environment, or by a run."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from msgspec import structs

from rlharness.execution.evidence import Fault
from rlharness.experiments.bisect.answer import Probe
from rlharness.experiments.bisect.boundary import Boundary, Verdict, find_boundary
from rlharness.experiments.bisect.failures import Symptom
from rlharness.experiments.bisect.journal import Journal
from rlharness.experiments.bisect.pinning import Locked
from rlharness.experiments.bisect.setting import Setting
from rlharness.experiments.probe import Prober
from rlharness.knowledge.rules import load_rules
from rlharness.model.errors import BuildFailed
from rlharness.model.results import CellResult
from rlharness.model.rules import Rule
from rlharness.system.privacy import without_credentials


class Candidate(NamedTuple):
    name: str
    lock: Callable[[], Locked]  # raises BuildFailed


def symptom_of(probe: Probe) -> Symptom:
    log = Path(probe.log).read_text("utf-8") if probe.log else ""
    return Symptom(Fault(probe.reason or "", probe.detail or ""), log)


class Trials:
    """The first failure that it meets, which is the bad end's, is the one that is hunted."""

    def __init__(
        self,
        setting: Setting,
        prober: Prober,
        on_start: Callable[[str], None],
        on_end: Callable[[Probe], None],
    ) -> None:
        self.setting, self.journal = setting, Journal(setting)
        self.history: list[Probe] = []
        self.rule = setting.rule
        self._prober, self._on_start, self._on_end = prober, on_start, on_end
        self._hunted: Symptom | None = None
        self._locked: dict[str, Locked] = {}

    def search(self, candidates: Sequence[Candidate]) -> Boundary:
        def judge(number: int, seed: int) -> Verdict:
            return self.probe(candidates[number], seed).verdict

        return find_boundary(len(candidates), judge, self.setting.request.runs)

    def probe(self, candidate: Candidate, seed: int = 0) -> Probe:
        for earlier in self.history:
            if (earlier.candidate, earlier.seed) == (candidate.name, seed):
                return earlier
        if (probe := self.journal.find(candidate.name, seed)) is None:
            self._on_start(candidate.name)
            self.journal.add(probe := self._fresh(candidate, seed))
        elif probe.verdict == "bad":
            self._hunt(probe)
        self.history.append(probe)
        self._on_end(probe)
        return probe

    def _fresh(self, candidate: Candidate, seed: int) -> Probe:
        probe = Probe(candidate=candidate.name, seed=seed, verdict="uninstallable")
        try:
            locked = self._locked.get(candidate.name) or candidate.lock()
        except BuildFailed as error:
            return structs.replace(probe, reason="build", detail=without_credentials(str(error)))
        probe.content, probe.packages = locked.lock.content_digest, locked.lock.versions
        for twin in self.history:
            if (twin.content, twin.seed) == (probe.content, seed):
                return structs.replace(
                    twin, candidate=candidate.name, same_as=twin.candidate, resumed=False
                )
        result, self._locked[candidate.name] = self._run(locked, seed)
        stack, lock, probe.notes = self._locked[candidate.name]
        work = self.setting.work.absolute()
        probe.lock = str(replace(stack, folder=work).lock_path(lock.device))
        probe.log = str(work / (result.log or ""))
        probe.reason, probe.detail, probe.rule = result.reason, result.detail, result.rule
        if result.outcome == "pass":
            probe.verdict = "good"
        elif result.reason != "build":
            probe.verdict = "bad" if self._is_hunted(probe) else "different"
        return probe

    def _run(self, locked: Locked, seed: int) -> tuple[CellResult, Locked]:
        """A patch is written for one release. Where it no longer applies, it is left out."""
        stack, lock, notes = locked
        result = self._prober.run(stack, lock, self.setting.smoke, seed)
        for patch in lock.patches if result.reason == "build" else []:
            if (result.detail or "").startswith(f"cannot patch {patch.file}:"):
                kept = [other for other in lock.patches if other.file != patch.file]
                stack, lock = replace(stack, patches=kept), structs.replace(lock, patches=kept)
                note = f"leaves out the patch to {patch.file}"
                return self._run(Locked(stack, lock, [*notes, note]), seed)
        return result, locked

    def _is_hunted(self, probe: Probe) -> bool:
        symptom = symptom_of(probe)
        if self.setting.rule:
            return symptom.bears(self.setting.rule)
        hunted = self._hunt(probe)
        by_rule = self.rule is not None and symptom.bears(self.rule)
        return self.setting.request.any_failure or by_rule or symptom.resembles(hunted)

    def _hunt(self, probe: Probe) -> Symptom:
        if self._hunted is None:
            self._hunted = symptom_of(probe)
            self.rule = self.rule or self._hunted.first_borne(self._likely_rules(probe))
        return self._hunted

    def _likely_rules(self, probe: Probe) -> list[Rule]:
        setting = self.setting
        known = load_rules() | setting.matrix.own_rules
        names = [
            *setting.matrix.own_rules,
            probe.rule,
            setting.stack.expect.get(setting.smoke.name),
        ]
        # A rule about the setup matches warnings that good runs print too.
        return [known[name] for name in names if name in known and known[name].kind != "setup"]
