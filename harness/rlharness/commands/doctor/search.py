"""Following one error to the next, the best-founded fix first, until the command works."""

import heapq
import math
import shlex
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count
from typing import NamedTuple

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from rlharness.commands.doctor.trials import Trial, Trials
from rlharness.knowledge.base import Knowledge
from rlharness.knowledge.diagnosis.diagnose import Diagnosis, diagnose
from rlharness.knowledge.diagnosis.failure import analyse
from rlharness.knowledge.diagnosis.fixes import install_requirements, plan_fix
from rlharness.knowledge.diagnosis.installation import Installation
from rlharness.knowledge.diagnosis.outliers import moves_by_date
from rlharness.knowledge.diagnosis.sources.tracebacks import lacking_package
from rlharness.logs.tracebacks import gist_of, root_cause
from rlharness.model.package_lists import package_name
from rlharness.model.results import Finding
from rlharness.model.rules import Rule
from rlharness.packages.published import Published

# The cost of a step. The cheapest path is tried next, so a chain of sure fixes goes before a guess.
_SURE, _ANOTHER, _GUESS, _FURTHER_GUESS = 1.0, 1.5, 3.5, 1.0
_MOST_GUESSES = 8
_SECONDS_FOR_A_REPLY = 90  # a wrong turn costs more than a wait
_NO_FIX = "No fix is proven"


class Step(NamedTuple):
    pins: tuple[str, ...]  # the package that is meant to move comes first
    is_guess: bool = False


Steps = tuple[Step, ...]
Proposal = Callable[[], Step | None]  # planning reads the registry, so it waits for its turn


class Conclusion(NamedTuple):
    why: str
    working: Trial | None = None


def _requirements(steps: Steps) -> list[str]:
    """A later step's pin of a package replaces an earlier one's."""
    return sorted({package_name(pin): pin for step in steps for pin in step.pins}.values())


def _beyond_versions(findings: list[Finding], rules: Mapping[str, Rule]) -> str | None:
    """What the machine lacks, if a rule says so, and what the rule knows to supply it."""
    lacks = (x for x in findings[:1] if x.rule and x.kind == "setup" and not x.packages + x.fix)
    if not (finding := next(lacks, None)):
        return None
    sentences = [finding.explanation]
    if (supply := rules[finding.rule or ""].supply) and supply.conda:
        settings = shlex.join(f"{name}={value}" for name, value in supply.env.items())
        install = shlex.join(["conda", "install", "-c", "conda-forge", *supply.conda])
        then = f", with {settings} set" if settings else ""
        sentences.append(f"In a conda environment, `{install}` supplies it{then}.")
    if supply and supply.prefix and shlex.join(supply.prefix) not in finding.explanation:
        sentences.append(f"Try starting the command with `{shlex.join(supply.prefix)}`.")
    return " ".join(sentences)


def _nothing_worked(changes: int) -> str:
    if changes > 1:
        return f"none of the {changes} changes of version that were tried made the command work"
    if changes:
        return "the one change of version that was tried did not make the command work"
    return "nothing suggests that another version would help"


def _fresh_registry() -> Published:
    """One that has failed answers from the cache alone, so each question starts with a new one."""
    return Published(math.inf, _SECONDS_FOR_A_REPLY)


@dataclass
class Search:
    trials: Trials
    knowledge: Knowledge
    imported: list[str]  # the modules that the command's own code imports
    attempts: int
    tell: Callable[[Trial], None]
    _tried: dict[tuple[str, ...], Trial] = field(default_factory=dict)

    @property
    def _has_attempts_left(self) -> bool:
        return len(self.trials.done) <= self.attempts

    def run(self) -> Conclusion:
        order = count()
        queue: list[tuple[float, int, Steps, str | None, Proposal]] = []
        cost, before, followed = 0.0, None, []
        steps: Steps = ()
        while (trial := self._try(steps)).error is not None:
            # If the error survived the change, that change is of no use.
            is_new = trial not in followed and gist_of(trial.error) != gist_of(before)
            if trial.interpreter and is_new:
                followed.append(trial)
                knowledge = replace(self.knowledge, published=_fresh_registry())
                given = Installation.from_interpreter(trial.interpreter)
                assert given.on_disk
                given.on_disk.read_all()  # the next trial changes the copy
                diagnosis = diagnose(trial.log, given, knowledge)
                if lack := _beyond_versions(diagnosis.findings, knowledge.rules):
                    so_far = f" after {' '.join(trial.install)}" if steps else ""
                    return Conclusion(f"{_NO_FIX}. No version cures the error{so_far}. {lack}")
                for extra, propose in self._proposals(trial, diagnosis, knowledge):
                    heapq.heappush(queue, (cost + extra, -next(order), steps, trial.error, propose))
            step = None
            while queue and not step:
                cost, _, steps, before, propose = heapq.heappop(queue)
                step = propose()
            changes = len(self.trials.done) - 1
            if not step:
                return Conclusion(f"{_NO_FIX}: {_nothing_worked(changes)}.")
            if not self._has_attempts_left:
                return Conclusion(f"{_NO_FIX}: {_nothing_worked(changes)}. --attempts allows more.")
            steps = (*steps, step)
        return self._conclude(steps, trial)

    def _try(self, steps: Steps) -> Trial:
        if (key := tuple(_requirements(steps))) not in self._tried:
            runs = len(self.trials.done)
            self._tried[key] = self.trials.run(key)
            if len(self.trials.done) > runs:
                self.tell(self._tried[key])
        return self._tried[key]

    def _proposals(
        self, trial: Trial, diagnosis: Diagnosis, knowledge: Knowledge
    ) -> Iterator[tuple[float, Proposal]]:
        """Each with its cost."""
        findings, installation = diagnosis
        for place, (finding, fix) in enumerate((x, fix) for x in findings for fix in x.fix):
            cost = (_GUESS if finding.guess else _SURE) + _ANOTHER * place
            yield cost, partial(_step, fix, installation, knowledge, bool(finding.guess))
        moves = moves_by_date(installation, self._involved(trial, installation, knowledge))
        guesses = (_step("==".join(move), installation, knowledge) for move in moves)
        for place in range(_MOST_GUESSES):
            yield _GUESS + _FURTHER_GUESS * place, partial(next, guesses, None)

    def _involved(
        self, trial: Trial, installation: Installation, knowledge: Knowledge
    ) -> list[str]:
        names: list[str | None] = []
        if cause := root_cause(trial.log):
            failure = analyse(cause, knowledge, installation)
            names += [failure.missing and lacking_package(failure.missing, failure, installation)]
            names += failure.packages
        names += map(installation.provider, self.imported)
        return list(dict.fromkeys(filter(None, (installation.name_of(x or "") for x in names))))

    def _conclude(self, steps: Steps, working: Trial) -> Conclusion:
        if not steps:
            why = f"The command {working.success} as it is, so no fix was tried."
            return Conclusion(why, working)
        for step in steps[:-1]:  # a later move may have made an earlier one needless
            fewer = tuple(one for one in steps if one != step)
            if (trial := self._try(fewer)).error is None:
                steps, working = fewer, trial
        if steps[-1].is_guess:
            working = self._nearest_working(steps, working)
        why = f"Proven: the command {working.success} in a copy of the environment after"
        return Conclusion(why, working)

    def _nearest_working(self, steps: Steps, working: Trial) -> Trial:
        """A guess may have gone much further than it had to, so halve the way."""
        knowledge = replace(self.knowledge, published=_fresh_registry())
        given = Installation.from_interpreter(self.trials.original)
        installation = replace(given, published=knowledge.published)
        name, _, target = steps[-1].pins[0].partition("==")
        if not target or not (now := installation.version(name := package_name(name))):
            return working
        low, high = sorted([now, Version(target)])
        way = installation.matching(name, SpecifierSet(f">{low},<{high}"))
        way = [
            one for one in way if one.is_ordinary and one.is_built_for(installation.python or "")
        ]
        way = way if low == now else way[::-1]
        while way and self._has_attempts_left:
            middle = len(way) // 2
            step = _step(f"{name}=={way[middle].version}", installation, knowledge)
            if (trial := self._try((*steps[:-1], step))).error is None:
                working, way = trial, way[:middle]
            else:
                way = way[middle + 1 :]
        return working


def _step(
    fix: str, installation: Installation, knowledge: Knowledge, is_guess: bool = True
) -> Step:
    plan = plan_fix(fix, installation, knowledge)
    return Step(tuple(install_requirements(fix, plan, installation)), is_guess)
