"""A whole search, from the request to the answer."""

import msgspec

from rlharness.experiments.bisect.answer import SKIPPED_BECAUSE, Answer, Skipped, Step, changes
from rlharness.experiments.bisect.bisection import Bisection, Candidate, Listener
from rlharness.experiments.bisect.boundary import WrongEnds
from rlharness.experiments.bisect.by_date import DateSearch
from rlharness.experiments.bisect.by_release import ReleaseSearch
from rlharness.experiments.bisect.plan import ALL, Request, make_plan
from rlharness.experiments.bisect.rule import as_toml, draft_rule
from rlharness.experiments.engine import Engine
from rlharness.experiments.journal import Journal
from rlharness.knowledge.rules import load_rules
from rlharness.matrix.model import Matrix
from rlharness.system.files import replace_file
from rlharness.system.output import claim_output


def bisect(request: Request, matrix: Matrix, listener: Listener) -> Answer:
    """Search, and return the answer, which is also written to the request's output folder."""
    plan = make_plan(request, matrix, listener.progress)
    engine = Engine(plan.work, plan.project, rules=load_rules(), progress=listener.progress)
    search = (DateSearch if plan.package == ALL else ReleaseSearch)(plan, engine)
    plan, candidates, work = search.plan, search.candidates(), plan.work
    answer = Answer(
        package=plan.package,
        python=plan.stack.python,
        direction="broke" if search.forwards else "fixed",
        candidates=len(candidates),
    )
    with claim_output(work), engine:
        journal = work / "unfinished.json"
        if request.restart:
            journal.unlink(missing_ok=True)
        engine.journal = Journal(journal)
        listener.search_began(answer, plan)
        bisection = Bisection(plan, engine, listener)
        try:
            _search(answer, bisection, search, candidates)
        except WrongEnds as ends:
            answer.problem = _wrong_ends(ends, candidates[0].name, candidates[-1].name, bisection)
        answer.history = bisection.history
        answer.probes = sum(step.counts for step in bisection.history)
        replace_file(work / "bisect.json", msgspec.json.encode(answer))
        (work / "rule.toml").unlink(missing_ok=True)
        if answer.rule:
            replace_file(work / "rule.toml", answer.rule)
        journal.unlink(missing_ok=True)
    return answer


def _search(
    answer: Answer,
    bisection: Bisection,
    search: DateSearch | ReleaseSearch,
    candidates: list[Candidate],
) -> None:
    boundary = bisection.search(candidates)
    good, bad = candidates[boundary.good], candidates[boundary.bad]
    answer.last_good, answer.first_bad = good.name, bad.name
    answer.undecided = [one.name for one in candidates[boundary.good + 1 : boundary.bad]]
    answer.skipped = [
        Skipped(candidates[number].name, verdict, bisection.step(candidates[number]).detail)
        for number, verdict in boundary.skipped.items()
    ]
    if isinstance(search, DateSearch):
        good, bad = search.narrow(bisection, good, bad)
    _explain(answer, bisection, bisection.step(good), bisection.step(bad))


def _explain(answer: Answer, bisection: Bisection, good: Step, bad: Step) -> None:
    """Add what differs between the two sides of the boundary, and a rule drafted from that."""
    differences, known = changes(good.packages, bad.packages), bisection.rule
    if answer.package == ALL:
        answer.culprits = [one for one in differences if one.good and one.bad] or differences
    else:
        answer.culprits = [one for one in differences if one.package == answer.package]
    answer.moved = [one for one in differences if one not in answer.culprits]
    answer.failure, answer.known_rule = bad.detail, known.id if known else None
    runs = [bad, *(step for step in bisection.history if step.counts and step is not bad)]
    rule = draft_rule(
        answer.culprits,
        [bisection.symptoms[step.log] for step in runs if step.verdict == "bad"],
        [bisection.symptoms[step.log].log for step in runs if step.verdict == "good"],
        known,
    )
    answer.rule = as_toml(rule) if rule else None


def _wrong_ends(ends: WrongEnds, good: str, bad: str, bisection: Bisection) -> str:
    """The answer's `problem`: what each end did, where that is not what the user said."""

    def describe(name: str, option: str, verdict: str) -> str:
        runs = [step for step in bisection.history if step.candidate == name]
        failed = next((step for step in runs if step.detail), runs[0])
        did = {"good": "works", "bad": "fails", "different": "fails"}.get(verdict)
        if verdict == "different" and option == "--bad" and bisection.rule:
            did = f"fails, but not by {bisection.rule.id}"
        cause = f": {failed.detail}" if failed.detail else ""
        log = f" (log: {failed.log})" if failed.detail and failed.log else ""
        return f"{option} {name} {did or SKIPPED_BECAUSE[verdict]}{cause}{log}"

    parts = [describe(good, "--good", ends.good)] if ends.good != "good" else []
    parts += [describe(bad, "--bad", ends.bad)] if ends.bad != "bad" else []
    if (ends.good, ends.bad) == ("bad", "good"):
        parts.append("swap them: --good is the one that works, whether it is older or newer")
    if any(step.same_as for step in bisection.history[:2]):
        parts.append("both ends give the same packages: is everything pinned?")
    return "; ".join(parts)
