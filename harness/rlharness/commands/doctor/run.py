"""A whole verification: the search for a fix, and then for a smaller one."""

import math
import os
import shlex
import shutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from packaging.specifiers import SpecifierSet

from rlharness.commands.doctor.trials import Trial, Trials
from rlharness.knowledge.base import Knowledge
from rlharness.knowledge.diagnosis.diagnose import diagnose
from rlharness.knowledge.diagnosis.failure import analyse
from rlharness.knowledge.diagnosis.installation import Installation
from rlharness.knowledge.diagnosis.outliers import moves_by_date
from rlharness.knowledge.diagnosis.sources.tracebacks import lacking_package
from rlharness.model.errors import BadInput
from rlharness.model.interpreter import Interpreter
from rlharness.model.progress import Progress
from rlharness.model.stacks import Smoke
from rlharness.model.targets import Device
from rlharness.packages.project.code import command_code
from rlharness.packages.published import Published
from rlharness.packages.releases import minor_of, version_of
from rlharness.search.best_first import GUESS, Conclusion, search
from rlharness.search.delivery import checked_command
from rlharness.search.locks import build_repairs
from rlharness.search.moves import Moves
from rlharness.search.recipe import Recipe, Repair, Require
from rlharness.search.repairs import Repairs
from rlharness.system.cache import scratch_folder
from rlharness.system.host import target_here

_MOST_GUESSES = 8
_SECONDS_FOR_A_REPLY = 90  # a wrong turn costs more than a wait
_NO_FIX = "No fix is proven"


class Verification(NamedTuple):
    why: str
    working: Trial | None
    trials: list[Trial]  # the first is that of the environment as it is


def command_for_copies(words: Sequence[str], interpreter: Interpreter) -> list[str]:
    """The words after `--`, such that they start a copy's programs and not the original's."""
    name, *arguments = checked_command(words, Path.cwd())
    programs = interpreter.executable.parent
    path = os.pathsep.join([str(programs), os.environ.get("PATH", os.defpath)])
    if name != "python" and not shutil.which(name, path=path):
        where = "" if "/" in name else f" in {programs} or on PATH"
        raise BadInput(f"{name} is not a program that can be run{where}")
    return [Path(name).name if Path(name).absolute().parent == programs else name, *arguments]


def verify(
    interpreter: Interpreter,
    command: list[str],
    knowledge: Knowledge,
    progress: Progress,
    tell: Callable[[Trial], None],
    *,
    device: Device,
    timeout: float,
    run_for: float | None,
    network: bool,
    attempts: int,
) -> Verification:
    timeout = max(timeout, (run_for or 0) + 60)
    smoke = Smoke(command=command, timeout=timeout, run_for=run_for, network=network, cores="all")
    imported = command_code(Path.cwd(), command).modules
    with scratch_folder(progress) as scratch:
        target = target_here()._replace(device=device)
        trials = Trials(interpreter, smoke, target, knowledge, scratch, progress, tell)
        return Verification(*_Search(trials, imported, attempts).run(), trials.done)


@dataclass
class _Search:
    trials: Trials
    imported: list[str]  # the modules that the command's own code imports
    attempts: int

    def __post_init__(self) -> None:
        self._start = Recipe(python=minor_of(self.trials.original.version))

    def run(self) -> tuple[str, Trial | None]:
        conclusion = search([self._start], self.trials, [self._propose], self.attempts + 1)
        last = conclusion.attempt
        if conclusion.ending == "works" and not last.recipe.history:
            return f"The command {last.success} as it is, so no fix was tried.", last
        if conclusion.ending == "works":
            last = self._smallest(last)
            return f"Proven: the command {last.success} in a copy of the environment after", last
        if conclusion.ending == "hopeless":
            so_far = f" after {' '.join(last.install)}" if last.install else ""
            return f"{_NO_FIX}. No version cures the error{so_far}. {self._remedy(last)}", None
        more = " --attempts allows more." if conclusion.ending == "budget spent" else ""
        return f"{_NO_FIX}: {_nothing_worked(len(self.trials.done) - 1)}.{more}", None

    def _propose(self, trial: Trial) -> Iterator[Repair | Conclusion[Trial]]:
        if not trial.interpreter:
            yield from build_repairs(_installation(self.trials.original), trial)
            return
        given = _installation(trial.interpreter)
        assert given.on_disk
        given.on_disk.read_all()  # the next trial changes the copy
        knowledge = replace(self.trials.knowledge, published=given.published)
        trial.findings, installation = diagnose(trial.log, given, knowledge)
        trial.installation = installation
        repairs = Repairs(installation, rules=knowledge.rules)
        if repairs.lack_of_the_machine(trial):
            yield Conclusion("hopeless", trial)
        yield from repairs.follow_doctor(trial)
        yield from repairs.add_the_missing_module(trial)
        odd_ones = moves_by_date(installation, self._involved(trial, installation))
        for name, version in islice(odd_ones, _MOST_GUESSES):
            yield Repair(None, Require(name, f"=={version}"), cost=GUESS)
        yield from Moves(installation, changes_between=knowledge.changes_between).propose(trial)

    def _involved(self, trial: Trial, installation: Installation) -> list[str]:
        names: list[str | None] = []
        if trial.cause:
            failure = analyse(trial.cause, self.trials.knowledge, installation)
            names += [failure.missing and lacking_package(failure.missing, failure, installation)]
            names += failure.packages
        names += map(installation.provider, self.imported)
        return list(dict.fromkeys(filter(None, (installation.name_of(x or "") for x in names))))

    def _remedy(self, trial: Trial) -> str:
        """What the machine lacks, and what the rule knows to supply it."""
        finding = trial.findings[0]
        sentences = [finding.explanation]
        supply = self.trials.knowledge.rules[finding.rule or ""].supply
        if supply and supply.is_display:  # the rule itself says what to do without a lock
            return finding.explanation
        if supply and supply.conda:
            settings = shlex.join(f"{name}={value}" for name, value in supply.env.items())
            install = shlex.join(["conda", "install", "-c", "conda-forge", *supply.conda])
            then = f", with {settings} set" if settings else ""
            sentences.append(f"In a conda environment, `{install}` supplies it{then}.")
        if supply and supply.prefix and shlex.join(supply.prefix) not in finding.explanation:
            sentences.append(f"Try starting the command with `{shlex.join(supply.prefix)}`.")
        return " ".join(sentences)

    def _try(self, repairs: Sequence[Repair]) -> Trial:
        return self.trials.attempt(reduce(Recipe.apply, repairs, self._start))

    def _smallest(self, working: Trial) -> Trial:
        repairs = list(working.recipe.history)
        for repair in repairs[:-1]:  # a later move may have made an earlier one needless
            fewer = [one for one in repairs if one is not repair]
            if (trial := self._try(fewer)).error is None:
                repairs, working = fewer, trial
        return self._nearest(repairs, working) if repairs[-1].cost >= GUESS else working

    def _nearest(self, repairs: list[Repair], working: Trial) -> Trial:
        """A guess may have gone much further than it had to, so halve the way."""
        installation, pin = _installation(self.trials.original), repairs[-1].changes[0]
        assert isinstance(pin, Require)
        now, target = (
            installation.version(pin.name),
            version_of(str(pin.versions).removeprefix("==")),
        )
        if not (now and target):
            return working
        low, high = sorted([now, target])
        way = installation.matching(pin.name, SpecifierSet(f">{low},<{high}"))
        way = [one for one in way if one.is_ordinary and one.is_built_for(self._start.python)]
        way = way if low == now else way[::-1]
        while way and len(self.trials.done) <= self.attempts:
            middle = len(way) // 2
            nearer = self.trials.planned(f"{pin.name}=={way[middle].version}", installation, GUESS)
            if (trial := self._try([*repairs[:-1], nearer])).error is None:
                working, way = trial, way[:middle]
            else:
                way = way[middle + 1 :]
        return working


def _installation(interpreter: Interpreter) -> Installation:
    """A registry that has failed answers from the cache alone, so each gets a new one."""
    published = Published(math.inf, _SECONDS_FOR_A_REPLY)
    return replace(Installation.from_interpreter(interpreter), published=published)


def _nothing_worked(changes: int) -> str:
    if changes > 1:
        return f"none of the {changes} changes of version that were tried made the command work"
    if changes:
        return "the one change of version that was tried did not make the command work"
    return "nothing suggests that another version would help"
