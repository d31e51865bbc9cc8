"""Running the candidates that the search picks, and giving each its verdict."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from msgspec import structs

from rlharness.commands.bisect.answer import Answer, Contrast, Side, Step
from rlharness.commands.bisect.boundary import Boundary, find_boundary
from rlharness.commands.bisect.criteria import (
    Criterion,
    SameNumbers,
    Sample,
    SeedWithinBound,
    criterion_for,
    result_of,
)
from rlharness.commands.bisect.plan import Plan
from rlharness.commands.bisect.trials import Batches, SingleRuns, Trials, Verdict, WrongEnds
from rlharness.model.errors import BuildFailed, PatchDoesNotApply
from rlharness.model.locks import render_lock
from rlharness.model.numbers import distinct, reads_seed
from rlharness.model.results import CellResult
from rlharness.model.stacks import with_variables
from rlharness.scores.curves import has_numbers
from rlharness.search.engine import Engine, Probe
from rlharness.search.journal import Outcome
from rlharness.search.pinning import Locked
from rlharness.system.files import digest_of
from rlharness.system.output import write_output
from rlharness.system.privacy import without_credentials


class Candidate(NamedTuple):
    name: str
    lock: Callable[[], Locked]  # raises BuildFailed
    variables: tuple[tuple[str, str], ...] = ()  # it runs with these set
    changes: tuple[str, ...] = ()  # what a mixture of two stacks takes from the bad one


class Listener:
    """Is told how a search goes. This one ignores it all."""

    def progress(self, status: str) -> None: ...
    def search_began(self, answer: Answer, plan: Plan) -> None: ...
    def step_began(self, candidate: str) -> None: ...
    def step_ended(self, step: Step) -> None: ...


class Bisection:
    """The steps of one search."""

    def __init__(
        self, plan: Plan, engine: Engine, listener: Listener, ends: tuple[Candidate, Candidate]
    ) -> None:
        self.plan, self._engine, self._listener = plan, engine, listener
        self.good, self.bad = ends
        self._steps: dict[tuple[str, int], Step] = {}
        self.outcomes: dict[str | None, Outcome] = {}  # by the step's log
        self._earlier_steps: list[Step] = []
        self._candidates: dict[str, Candidate] = {}
        self._locked: dict[str, Locked] = {}
        self._samplers: dict[str, Sample] = {}
        self._samples: dict[tuple[str, int, int], Outcome] = {}
        self._seeds: dict[str, dict[int, tuple[Verdict, CellResult]]] = defaultdict(dict)
        turns = plan.may_turn_to_numbers and not self._fails(self.bad)
        self._judge_by(SameNumbers(plan) if turns else criterion_for(plan))

    def _judge_by(self, criterion: Criterion) -> None:
        """Steps by an earlier criterion stay in the history, and their runs are used again."""
        self._earlier_steps += self._steps.values()
        self._steps.clear()
        self._seeds.clear()
        asked = self._judge, (self.good, self.bad), self.plan.limits, self._original
        self.criterion, rate = criterion, criterion.error_rate
        self.trials: Trials[Candidate] = (
            Batches(*asked, error_rate=rate) if rate else SingleRuns(*asked)
        )

    @property
    def history(self) -> list[Step]:
        return [*self._earlier_steps, *self._steps.values()]

    def _fails(self, candidate: Candidate) -> bool:
        """With the first seed, or by a crash with a later one. Its steps will use these runs."""
        self._listener.step_began(candidate.name)
        seeds = range(first := self.plan.request.seed, first + self.plan.limits.wait)
        runs = (self.sample(candidate, seed, 0) for seed in seeds)
        return not next(runs).passed or any(
            not (run.passed or has_numbers(result_of(run))) for run in runs
        )

    def begin(self) -> None:
        """Run the ends of a search for a number, which decide how the others are judged."""
        if self.criterion.error_rate:
            bad, good = map(self.trials.verdict, (self.bad, self.good))
            if good == "good" and bad in ("good", "unclear"):
                self._judge_by(SeedWithinBound(self.plan))
        # Numbers are compared with the good end's, which must first show that they repeat.
        for run in range(2 if isinstance(self.criterion, SameNumbers) else 0):
            if (verdict := self.step(self.good, run).verdict) != "good":
                raise WrongEnds(verdict, None)

    def search(self, candidates: Sequence[Candidate], likely: Sequence[int] = ()) -> Boundary:
        return find_boundary(candidates, self.trials, likely)

    def _judge(self, candidate: Candidate, run: int) -> Verdict:
        if not (isinstance(self.criterion, SameNumbers) and candidate == self.good):
            return self.step(candidate, run).verdict
        if (verdict := self.step(candidate, run + 1).verdict) == "flaky":
            raise WrongEnds(verdict, None)
        return verdict

    def _original(self, candidate: Candidate) -> Candidate:
        return self._candidates[self.step(candidate).same_as or candidate.name]

    def telling_step(self, candidate: Candidate) -> Step:
        """The first of its steps that has the verdict of them all."""
        name, verdict = self._original(candidate).name, self.trials.seen(candidate)
        steps = [step for step in self._steps.values() if step.candidate == name]
        return next((step for step in steps if step.verdict == verdict), steps[-1])

    def contrast(self, bad: Candidate, good: Candidate) -> Contrast:
        of_bad, of_good = self.side(bad), self.side(good)
        verdicts = ({verdict for verdict, _ in runs.values()} for runs in self._seeds.values())
        varies = any({"good", "bad"} <= seen for seen in verdicts)
        # Crashes are alike whatever the seed, so only the good side can be told from copies.
        are_copies = of_good.distinct < of_good.good and not varies
        doubt = None if are_copies else self.trials.doubt(bad, good)
        return Contrast(bad=of_bad, good=of_good, doubt=doubt)

    def side(self, candidate: Candidate) -> Side:
        runs = self._seeds[self._original(candidate).name].values()
        verdicts = [verdict for verdict, _ in runs]
        bad, good = verdicts.count("bad"), verdicts.count("good")
        every = (result for runs in self._seeds.values() for _, result in runs.values())
        is_seeded = any(map(reads_seed, every))
        return Side(
            candidate=candidate.name,
            bad=bad,
            good=good,
            other=len(runs) - bad - good,
            distinct=len(distinct([result for _, result in runs], is_seeded=is_seeded)),
        )

    def step(self, candidate: Candidate, run: int = 0) -> Step:
        """The candidate's step in the history, which is taken now if it is not there yet."""
        if earlier := self._steps.get((candidate.name, run)):
            return earlier
        self._listener.step_began(candidate.name)
        self._candidates.setdefault(candidate.name, candidate)
        self._steps[candidate.name, run] = step = self._take(candidate, run)
        if step.same_as or not step.log:  # nothing ran: is all so far from the journal?
            step.resumed = bool(self._engine.journal and not self._engine.journal.added)
        self._listener.step_ended(step)
        return step

    def _take(self, candidate: Candidate, run: int) -> Step:
        name, variables = candidate.name, dict(candidate.variables)
        step = Step(candidate=name, run=run, verdict="uninstallable", variables=variables)
        step.changes = list(candidate.changes)
        try:
            lock = self._lock(candidate).lock
        except BuildFailed as error:
            return structs.replace(step, reason="build", detail=without_credentials(str(error)))
        step.content, step.packages = lock.content_digest, lock.versions
        for same in self._steps.values():
            if (same.content, same.run, same.variables) == (step.content, run, variables):
                return structs.replace(
                    same, candidate=name, same_as=same.candidate, changes=step.changes
                )
        sample = self._samplers.setdefault(name, partial(self.sample, candidate))
        verdict, outcome, step.detail, values, seeds = self.criterion.judge(sample, run)
        stack, lock, step.notes = self._locked[name]
        path = self._engine.work / "lockfiles" / stack.lock_path(lock.target).name
        write_output(path, render_lock(lock))
        step.lock, step.log = str(path), str(outcome.log)
        result, self.outcomes[step.log] = result_of(outcome), outcome
        step.seed, step.reason, step.rule = result.seed, result.reason, result.rule
        step.verdict = "uninstallable" if outcome.error else verdict
        step.resumed, step.values = outcome.resumed, list(values)
        self._seeds[name] |= {one[1].seed: one for one in seeds or [(step.verdict, result)]}
        return step

    def _lock(self, candidate: Candidate) -> Locked:
        if candidate.name not in self._locked:
            self._locked[candidate.name] = candidate.lock()
        return self._locked[candidate.name]

    def sample(self, candidate: Candidate, seed: int, repeat: int) -> Outcome:
        if (key := (candidate.name, seed, repeat)) not in self._samples:
            self._samples[key] = self._run(candidate, seed, repeat)
        return self._samples[key]

    def _run(self, candidate: Candidate, seed: int, repeat: int) -> Outcome:
        """A patch is written for one release. Where it no longer applies, it is left out."""
        stack, lock, notes = self._lock(candidate)
        smoke = self.plan.smoke
        smoke = structs.replace(smoke, env=with_variables(smoke.env, candidate.variables))
        parts = [stack.id, smoke.name, lock.device]
        parts += [f"seed{seed}"] if seed else []
        parts += [f"run{repeat + 1}"] if repeat else []
        parts += [f"switched-{digest_of(candidate.variables)[:6]}"] if candidate.variables else []
        name = "_".join(parts)
        outcome = self._engine.run(
            Probe(stack=stack, target=lock.target, lock=lock, smoke=smoke, seed=seed, name=name)
        )
        if isinstance(error := outcome.error, PatchDoesNotApply):
            kept = [patch for patch in lock.patches if patch.file != error.file]
            stack, lock = replace(stack, patches=kept), structs.replace(lock, patches=kept)
            note = f"leaves out the patch to {error.file}"
            self._locked[candidate.name] = Locked(stack, lock, [*notes, note])
            return self._run(candidate, seed, repeat)
        return outcome
