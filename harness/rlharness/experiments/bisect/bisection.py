"""Running the candidates that the search picks, and giving each its verdict."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from msgspec import structs

from rlharness.execution.evidence import Fault
from rlharness.experiments.bisect.answer import Answer, Step
from rlharness.experiments.bisect.boundary import Boundary, Verdict, find_boundary
from rlharness.experiments.bisect.failures import Symptom
from rlharness.experiments.bisect.pinning import Locked
from rlharness.experiments.bisect.plan import Plan
from rlharness.experiments.engine import Engine, Probe
from rlharness.experiments.journal import Outcome
from rlharness.knowledge.rules import load_rules
from rlharness.locking.lockfiles import store_lock
from rlharness.model.errors import BuildFailed, PatchDoesNotApply
from rlharness.model.rules import Rule
from rlharness.system.privacy import without_credentials


class Candidate(NamedTuple):
    name: str
    lock: Callable[[], Locked]  # raises BuildFailed


class Listener:
    """Is told how a search goes. This one ignores it all."""

    def progress(self, status: str) -> None: ...
    def search_began(self, answer: Answer, plan: Plan) -> None: ...
    def step_began(self, candidate: str) -> None: ...
    def step_ended(self, step: Step) -> None: ...


class Bisection:
    """The steps of one search. It looks for the first failure that it meets: the bad end's."""

    def __init__(self, plan: Plan, engine: Engine, listener: Listener) -> None:
        self.plan, self._engine, self._listener = plan, engine, listener
        self.history: list[Step] = []
        self.symptoms: dict[str | None, Symptom] = {}  # by the step's log
        self.rule = plan.rule
        self._first_failure: Symptom | None = None
        self._locked: dict[str, Locked] = {}

    def search(self, candidates: Sequence[Candidate]) -> Boundary:
        def judge(number: int, seed: int) -> Verdict:
            return self.step(candidates[number], seed).verdict

        return find_boundary(len(candidates), judge, self.plan.request.runs)

    def step(self, candidate: Candidate, seed: int = 0) -> Step:
        """The candidate's step in the history, which is taken now if it is not there yet."""
        for earlier in self.history:
            if (earlier.candidate, earlier.seed) == (candidate.name, seed):
                return earlier
        self._listener.step_began(candidate.name)
        self.history.append(step := self._take(candidate, seed))
        if step.same_as or not step.log:  # nothing ran: is all so far from the journal?
            step.resumed = bool(self._engine.journal and not self._engine.journal.added)
        self._listener.step_ended(step)
        return step

    def _take(self, candidate: Candidate, seed: int) -> Step:
        step = Step(candidate=candidate.name, seed=seed, verdict="uninstallable")
        try:
            locked = self._locked.get(candidate.name) or candidate.lock()
        except BuildFailed as error:
            return structs.replace(step, reason="build", detail=without_credentials(str(error)))
        step.content, step.packages = locked.lock.content_digest, locked.lock.versions
        for same in self.history:
            if (same.content, same.seed) == (step.content, seed):
                return structs.replace(same, candidate=candidate.name, same_as=same.candidate)
        outcome, self._locked[candidate.name] = self._run(locked, seed)
        stack, lock, step.notes = self._locked[candidate.name]
        store_lock(stack := replace(stack, folder=self._engine.work), lock.target, lock)
        step.lock, step.log = str(stack.lock_path(lock.target)), str(outcome.log)
        result, step.resumed = outcome.result, outcome.resumed
        assert result
        step.reason, step.detail, step.rule = result.reason, result.detail, result.rule
        fault = Fault(result.reason or "", result.detail or "")
        self.symptoms[step.log] = symptom = Symptom(fault, outcome.read_log(), outcome.cause)
        if outcome.passed:
            step.verdict = "good"
        elif not outcome.error:
            step.verdict = "bad" if self._is_sought(symptom, result.rule) else "different"
        return step

    def _run(self, locked: Locked, seed: int) -> tuple[Outcome, Locked]:
        """A patch is written for one release. Where it no longer applies, it is left out."""
        (stack, lock, notes), smoke = locked, self.plan.smoke
        name = f"{stack.id}_{smoke.name}_{lock.device}" + (f"_seed{seed}" if seed else "")
        outcome = self._engine.run(
            Probe(stack=stack, target=lock.target, lock=lock, smoke=smoke, seed=seed, name=name)
        )
        if isinstance(error := outcome.error, PatchDoesNotApply):
            kept = [patch for patch in lock.patches if patch.file != error.file]
            stack, lock = replace(stack, patches=kept), structs.replace(lock, patches=kept)
            note = f"leaves out the patch to {error.file}"
            return self._run(Locked(stack, lock, [*notes, note]), seed)
        return outcome, locked

    def _is_sought(self, symptom: Symptom, diagnosed_rule: str | None) -> bool:
        """Whether this is the failure that the search is about, and not some other."""
        if self.plan.rule:
            return symptom.matches(self.plan.rule)
        if self._first_failure is None:
            self._first_failure = symptom
            self.rule = next(filter(symptom.matches, self._likely_rules(diagnosed_rule)), None)
        by_rule = self.rule is not None and symptom.matches(self.rule)
        return self.plan.request.any_failure or by_rule or symptom.resembles(self._first_failure)

    def _likely_rules(self, diagnosed_rule: str | None) -> list[Rule]:
        own, expected = self.plan.matrix.own_rules, self.plan.stack.expect
        known, names = (
            load_rules() | own,
            [*own, diagnosed_rule, expected.get(self.plan.smoke.name)],
        )
        # A rule about the setup matches warnings that good runs print too.
        return [known[name] for name in names if name in known and known[name].kind != "setup"]
