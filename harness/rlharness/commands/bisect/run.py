"""A whole search, from the request to the answer."""

from collections.abc import Callable, Mapping
from functools import partial
from itertools import chain, pairwise

import msgspec

from rlharness.commands.bisect.answer import Answer, Change, Found, Skipped, Step, Switched, changes
from rlharness.commands.bisect.bisection import Bisection, Candidate, Listener
from rlharness.commands.bisect.by_stack import StackSearch
from rlharness.commands.bisect.candidates import DateSearch, ReleaseSearch
from rlharness.commands.bisect.criteria import SameFailure, SameNumbers
from rlharness.commands.bisect.plan import ALL, Request, make_plan
from rlharness.commands.bisect.rule import as_toml, draft_rule
from rlharness.commands.bisect.subsets import Cause, Subset
from rlharness.commands.bisect.text import wrong_ends
from rlharness.commands.bisect.trials import Unconfirmed, WrongEnds
from rlharness.knowledge.base import Knowledge
from rlharness.knowledge.rules import load_rules
from rlharness.knowledge.switches import switches_between
from rlharness.matrix.model import Matrix
from rlharness.model.changes import in_brief
from rlharness.model.stacks import with_variables
from rlharness.search.engine import Engine
from rlharness.search.journal import Journal
from rlharness.system.output import claim_output, remove_output, write_output


def bisect(request: Request, matrix: Matrix, listener: Listener) -> Answer:
    """Search, and return the answer, which is also written to the request's output folder."""
    plan = make_plan(request, matrix, listener.progress)
    engine = Engine(
        plan.work, plan.project, rules=load_rules(), progress=listener.progress, spare=2
    )
    search: StackSearch | DateSearch | ReleaseSearch
    find: Callable[[Answer, Bisection], None]
    if plan.bad:
        search = StackSearch(plan, engine)
        good, bad, count = search.good, search.bad, len(search.everything)
        find = partial(_search_stacks, search)
    else:
        search = DateSearch(plan, engine) if plan.package == ALL else ReleaseSearch(plan, engine)
        candidates = search.candidates()
        good, bad, count = candidates[0], candidates[-1], len(candidates)
        find = partial(_search_line, search, candidates)
    plan, work = search.plan, plan.work
    answer = Answer(
        package=plan.package,
        between="stacks" if plan.bad else "days" if plan.package == ALL else "releases",
        good=good.name,
        bad=bad.name,
        python=plan.stack.python,
        direction="broke" if search.forwards else "fixed",
        candidates=count,
    )
    with claim_output(work, ("bisect.json", "rule.toml")), engine:
        journal = work / "unfinished.json"
        if request.restart:
            remove_output(journal)
        engine.journal = Journal(journal)
        listener.search_began(answer, plan)
        bisection = Bisection(plan, engine, listener, (good, bad))
        answer.hunt = bisection.criterion.hunt
        try:
            bisection.begin()
            find(answer, bisection)
        except WrongEnds as ends:
            answer.problem = wrong_ends(ends, bisection)
        except Unconfirmed as pair:
            answer.problem = _not_shown(pair, answer, bisection)
        doubts = [one.doubt for one in answer.evidence if one.doubt is not None]
        if doubts and len(doubts) == len(answer.evidence) and not answer.problem:
            answer.confidence = 1 - sum(doubts)
        answer.history = bisection.history
        answer.probes = sum(step.counts for step in bisection.history)
        write_output(work / "bisect.json", msgspec.json.encode(answer))
        remove_output(work / "rule.toml")
        if answer.rule:
            write_output(work / "rule.toml", answer.rule)
        remove_output(journal)
    return answer


def _not_shown(pair: Unconfirmed, answer: Answer, bisection: Bisection) -> str:
    assert isinstance(pair.bad, Candidate) and isinstance(pair.good, Candidate)
    answer.unconfirmed = contrast = bisection.contrast(pair.bad, pair.good)
    bad, good = (
        f"{answer.good} with the changes to {', '.join(x.changes)}" if x.changes else x.name
        for x in (pair.bad, pair.good)
    )
    return (
        f"the change may lie between {good} and {bad}, but chance can still explain their runs: "
        f"{contrast.counts}. Raise --seeds to run more"
    )


def _rests_on(answer: Answer, bisection: Bisection, bad: Candidate, good: Candidate) -> None:
    """Add the pair to the evidence, unless it is there under other names."""

    def content(*names: str) -> set[str | None]:
        return {step.content for step in bisection.history if step.candidate in names}

    known = [content(one.bad.candidate, one.good.candidate) for one in answer.evidence]
    if content(bad.name, good.name) not in known:
        answer.evidence.append(bisection.contrast(bad, good))


def _search_line(
    search: DateSearch | ReleaseSearch,
    candidates: list[Candidate],
    answer: Answer,
    bisection: Bisection,
) -> None:
    named = {one.name: one for one in candidates}
    found = _find(answer.package, named, answer, bisection)
    good, bad = named[found.last_good], named[found.first_bad]
    _rests_on(answer, bisection, bad, good)
    if isinstance(search, DateSearch):
        good, bad = search.narrow(bisection, good, bad)
        _rests_on(answer, bisection, bad, good)
    _record(answer, found)
    differences = changes(bisection.step(good).packages, bisection.step(bad).packages)
    if answer.package == ALL:
        answer.changes = [one for one in differences if one.good and one.bad] or differences
    else:
        answer.changes = [one for one in differences if one.package == answer.package]
    answer.culprits = answer.changes
    answer.moved = [one for one in differences if one not in answer.changes]
    _explain(answer, bisection, bad, candidates[-1], answer.changes)
    if answer.hunt != "failure":
        _switch(answer, bisection, [(good, bad)], (candidates[0], candidates[-1]))


def _search_stacks(search: StackSearch, answer: Answer, bisection: Bisection) -> None:
    causes, rest = search.find(bisection)
    blamed = frozenset[int]().union(*(cause.blamed for cause in causes))
    if problem := blamed == search.everything and _unexplained(search, bisection):
        answer.problem = problem
        return
    pairs = [(cause.changes, good) for cause in causes for good in cause.good_sets]
    pairs += [(causes[-1].changes, search.everything - blamed)] * (rest == "good")
    for pair in pairs:
        _rests_on(answer, bisection, *map(search.candidate, pair))
    answer.culprits = names = search.names(blamed)
    answer.changes = [search.mixtures.changes[name] for name in names]
    answer.causes = [search.names(cause.blamed) for cause in causes]
    answer.undoing_cures = True if rest == "good" else None
    needed = frozenset[int]().union(*(cause.changes for cause in causes)) - blamed
    answer.moved = [search.mixtures.changes[name] for name in search.names(needed)]
    for cause in causes:  # a new release may bring dependencies of its own
        sides = (bisection.step(x).packages for x in (search.good, search.candidate(cause.changes)))
        listed = {*names, *(one.package for one in answer.moved)}
        answer.moved += [one for one in changes(*sides) if one.package not in listed]
    boundaries = [pair for cause in causes for pair in _narrow(search, cause, answer, bisection)]
    if answer.releases:
        _record(answer, answer.releases[0])
    # Only the first cause is explained: a rule says that all its versions clash together.
    drafted = [Change(x.package, x.last_good, x.first_bad) for x in answer.releases] or [
        Change(name, *map(str, ends)) for name in names if (ends := search.mixtures.versions(name))
    ]
    drafted = [one for one in drafted if one.package in answer.causes[0]]
    bad_end = search.bad if len(causes) == 1 else None
    _explain(answer, bisection, boundaries[0][1], bad_end, drafted)
    _switch(answer, bisection, boundaries, (search.good, search.bad))


def _narrow(
    search: StackSearch, cause: Cause, answer: Answer, bisection: Bisection
) -> list[tuple[Candidate, Candidate]]:
    """Find the first release of each culprit, and return the good and bad sides of each."""
    pairs = []
    for package, named in search.releases(cause):
        try:
            answer.releases.append(found := _find(package, named, answer, bisection))
        except Unconfirmed as pair:
            why = _not_shown(pair, answer, bisection)
            answer.notes.append(f"No release of {package} is blamed: {why}.")
            continue
        good, bad = named[found.last_good], named[found.first_bad]
        _rests_on(answer, bisection, bad, good)
        pairs.append((good, bad))
    return pairs or [(search.good, search.candidate(cause.changes))]


def _unexplained(search: StackSearch, bisection: Bisection) -> str | None:
    """Every change is blamed, too, if the cause is in something that no mixture takes over."""
    ends: list[tuple[str, Subset, str]] = [
        (search.good.name, frozenset(), "good"),
        (search.bad.name, search.everything, "bad"),
    ]
    for name, subset, verdict in ends if len(search.everything) > 1 else []:
        if bisection.trials.verdict(search.mixture(f"mix-{verdict}", subset)) != verdict:
            return (
                f"{name} is not {verdict} once its versions are locked again, so they do not "
                "explain it: do the stacks have different files of the same version?"
            )
    return None


def _find(
    package: str, named: Mapping[str, Candidate], answer: Answer, bisection: Bisection
) -> Found:
    names = list(named)
    knowledge = Knowledge(project=bisection.plan.project)
    steps = [knowledge.changes_between({package: a}, {package: b}) for a, b in pairwise(names)]
    # A change of numbers does not explain a crash.
    is_crash = isinstance(bisection.criterion, SameFailure)
    measured = [[x for x in step if x.kind == "stops-working" or not is_crash] for step in steps]
    likely = [number for number, changes in enumerate(measured, 1) if changes]
    boundary = bisection.search(list(named.values()), likely)
    crossed = in_brief(chain(*measured[boundary.good : boundary.bad]), most_named=None)
    answer.notes += [f"The atlas has measured that {phrase}." for phrase in dict.fromkeys(crossed)]
    return Found(
        package=package,
        last_good=names[boundary.good],
        first_bad=names[boundary.bad],
        undecided=names[boundary.good + 1 : boundary.bad],
        skipped=[
            Skipped(names[number], verdict, bisection.telling_step(named[names[number]]).detail)
            for number, verdict in boundary.skipped.items()
        ],
    )


def _record(answer: Answer, found: Found) -> None:
    answer.last_good, answer.first_bad = found.last_good, found.first_bad
    answer.undecided, answer.skipped = found.undecided, found.skipped


def _explain(
    answer: Answer,
    bisection: Bisection,
    bad: Candidate,
    bad_end: Candidate | None,
    culprits: list[Change],
) -> None:
    """Add what went wrong at the boundary. Of a failure, draft a rule."""
    step, criterion = bisection.telling_step(bad), bisection.criterion
    answer.failure = step.detail
    if isinstance(criterion, SameFailure):
        answer.known_rule = criterion.rule.id if criterion.rule else None
        answer.rule = _rule(criterion, culprits, step, bisection.history)
    elif isinstance(criterion, SameNumbers) and bad_end:
        first, end = bisection.outcomes[step.log], bisection.step(bad_end, step.run)
        if criterion.are_alike(first, bisection.outcomes[end.log]):
            return
        if criterion.are_alike(first, bisection.sample(bad, step.seed, 1)):
            answer.notes.append(f"Later changes matter too: with {end.candidate}, {end.detail}.")
        else:
            answer.notes.append(
                "The bad side gives other numbers each time; the good side does not."
            )


def _rule(
    criterion: SameFailure, culprits: list[Change], bad: Step, history: list[Step]
) -> str | None:
    runs = [bad, *(step for step in history if step.counts and step is not bad)]
    rule = draft_rule(
        culprits,
        [criterion.symptoms[step.log] for step in runs if step.verdict == "bad"],
        [criterion.symptoms[step.log].log for step in runs if step.verdict == "good"],
        criterion.rule,
    )
    return as_toml(rule) if rule else None


def _switch(
    answer: Answer,
    bisection: Bisection,
    boundaries: list[tuple[Candidate, Candidate]],
    ends: tuple[Candidate, Candidate],
) -> None:
    """Try the known switches at each boundary, and if one works, at the bad end as well."""
    tries = [try_switches(bisection, *pair) for pair in boundaries]
    tried = {bisection.step(bad).content for _, bad in boundaries}
    if any(one and one.restores for one in tries) and tried != {bisection.step(ends[1]).content}:
        tries.append(try_switches(bisection, *ends))
    answer.switches = [one for one in tries if one]


def try_switches(bisection: Bisection, good: Candidate, bad: Candidate) -> Switched | None:
    """Run `bad` with each switch that lies between the two, and then with all of them.

    Returns the first try that was good, or else the last. None if no switch is known.
    """
    known = switches_between(bisection.step(good).packages, bisection.step(bad).packages)
    found = None
    for switches in [[one] for one in known] + [known] * (len(known) > 1):
        variables = with_variables({}, (item for one in switches for item in one.variables.items()))
        setting = " ".join(f"{name}={value}" for name, value in variables.items())
        switched = Candidate(f"{bad.name} with {setting}", bad.lock, tuple(variables.items()))
        try:
            restores = bisection.trials.confirm(bad, switched)
        except Unconfirmed:  # its runs show neither
            continue
        found = Switched(
            candidate=bad.name,
            variables=variables,
            restores=restores,
            detail=bisection.telling_step(switched).detail,
            why=" ".join(one.why for one in switches),
            sources=[one.source for one in switches],
        )
        if found.restores:
            break
    return found
