"""A whole search, from the request to the answer."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from rlharness.cli.display import Display
from rlharness.experiments.bisect.answer import Answer, Probe, Skipped, changes
from rlharness.experiments.bisect.boundary import WrongEnds
from rlharness.experiments.bisect.by_date import DateSearch
from rlharness.experiments.bisect.by_release import ReleaseSearch
from rlharness.experiments.bisect.rule import as_toml, draft_rule
from rlharness.experiments.bisect.setting import ALL, Request, read_request
from rlharness.experiments.bisect.text import Watcher, wrong_ends
from rlharness.experiments.bisect.trials import Candidate, Trials, symptom_of
from rlharness.experiments.probe import Prober
from rlharness.matrix.model import Matrix
from rlharness.model.errors import BadInput
from rlharness.system.cache import try_lock
from rlharness.system.files import replace_file
from rlharness.system.output import prepare_output


def bisect(request: Request, matrix: Matrix) -> Answer:
    with Display() as display:
        watcher = Watcher(display)
        setting = read_request(request, matrix, watcher.progress)
        kind = DateSearch if setting.package == ALL else ReleaseSearch
        search = kind(setting, watcher.progress)
        setting, candidates = search.setting, search.candidates()
        answer = Answer(
            package=setting.package,
            python=setting.stack.python,
            direction="broke" if search.forwards else "fixed",
            candidates=len(candidates),
        )
        with _alone_in(work := setting.work), Prober(work, setting.project, watcher.progress) as it:
            watcher.begin(answer, setting)
            trials = Trials(setting, it, watcher.start, watcher.end)
            try:
                _search(answer, trials, search, candidates)
            except WrongEnds as ends:
                answer.problem = wrong_ends(ends, candidates[0].name, candidates[-1].name, trials)
            answer.history = trials.history
            answer.probes = sum(probe.counts for probe in trials.history)
            replace_file(work / "bisect.json", msgspec.json.encode(answer))
            (work / "rule.toml").unlink(missing_ok=True)
            if answer.rule:
                replace_file(work / "rule.toml", answer.rule)
            trials.journal.close()
    return answer


@contextmanager
def _alone_in(work: Path) -> Iterator[None]:
    prepare_output(work)
    with try_lock(work / ".lock") as free:
        if not free:
            raise BadInput(f"another search is using {work}: choose a folder with --out")
        yield


def _search(
    answer: Answer, trials: Trials, search: DateSearch | ReleaseSearch, candidates: list[Candidate]
) -> None:
    boundary = trials.search(candidates)
    good, bad = candidates[boundary.good], candidates[boundary.bad]
    answer.last_good, answer.first_bad = good.name, bad.name
    answer.undecided = [one.name for one in candidates[boundary.good + 1 : boundary.bad]]
    answer.skipped = [
        Skipped(candidates[number].name, verdict, trials.probe(candidates[number]).detail)
        for number, verdict in boundary.skipped.items()
    ]
    if isinstance(search, DateSearch):
        good, bad = search.narrow(trials, good, bad)
    _explain(answer, trials, trials.probe(good), trials.probe(bad))


def _explain(answer: Answer, trials: Trials, good: Probe, bad: Probe) -> None:
    differences = changes(good.packages, bad.packages)
    if answer.package == ALL:
        answer.culprits = [one for one in differences if one.good and one.bad] or differences
    else:
        answer.culprits = [one for one in differences if one.package == answer.package]
    answer.moved = [one for one in differences if one not in answer.culprits]
    answer.failure, answer.known_rule = bad.detail, trials.rule.id if trials.rule else None
    runs = [probe for probe in trials.history if probe.counts and probe is not bad]
    rule = draft_rule(
        answer.culprits,
        [symptom_of(probe) for probe in [bad, *runs] if probe.verdict == "bad"],
        [symptom_of(probe).log for probe in runs if probe.verdict == "good"],
        trials.rule,
    )
    answer.rule = as_toml(rule) if rule else None
