"""Put the sources of knowledge together into one answer."""

from collections.abc import Collection, Iterator

from rlharness.diagnosis.forecast import failing_imports
from rlharness.diagnosis.from_index import from_index
from rlharness.diagnosis.from_rules import certain_rules, rules_in
from rlharness.diagnosis.inference import infer_clash, not_a_clash
from rlharness.diagnosis.installation import Installation
from rlharness.diagnosis.listings import mentioned_in
from rlharness.diagnosis.messages import from_message, pip_conflicts
from rlharness.diagnosis.pairs import add_jax, out_of_step, shared_files
from rlharness.diagnosis.places import places
from rlharness.diagnosis.remedy import is_possible, smallest_first
from rlharness.knowledge.rules import load_rules
from rlharness.logs.tracebacks import Failure, Log, read_log
from rlharness.model.results import Finding
from rlharness.model.rules import Rule

_FAILURES_EXAMINED = 12
_SIGNS_OF_A_BAD_PAIR = ("ImportError", "NotFoundError", "AttributeError", "TypeError")


def diagnose(
    log: str,
    packages: dict[str, str],
    python: str | None = None,
    rules: Collection[Rule] | None = None,
) -> list[Finding]:
    """What is wrong, best first. `rules` stands in for the shipped ones."""
    parsed = read_log(log)
    return examine(parsed, installation_of(parsed, Installation.of(packages, python)), rules)


def installation_of(log: Log, given: Installation) -> Installation:
    """What was given, filled in with what the log mentions."""
    mentioned = mentioned_in(log)
    unlisted = {name: text for name, text in mentioned.packages.items() if not given.version(name)}
    return Installation({**given.packages, **unlisted}, given.python or mentioned.python)


def examine(
    log: Log, installation: Installation, rules: Collection[Rule] | None = None
) -> list[Finding]:
    rules = load_rules().values() if rules is None else rules
    failures = [failure for failure in log.failures if not failure.is_harmless]
    # Beside a traceback, an error with no frames is prose, or noise that was survived.
    failures = [failure for failure in failures if failure.frames] or failures
    del failures[_FAILURES_EXAMINED:]
    ruled = [
        (failure if failure in failures else None, finding)
        for failure, finding in rules_in(log, rules, installation)
        if not (failure and failure.is_harmless)
    ]
    found = list(_explain(failures, ruled, installation))
    if not failures:
        found += [*_foresee(rules, installation), *pip_conflicts(log)]
    found += shared_files(installation)
    found += [finding for failure, finding in ruled if _is_aside(failure, finding)]
    distinct: dict[object, Finding] = {}
    for finding in found:
        add_jax(finding)
        finding.fix = [fix for fix in dict.fromkeys(finding.fix) if is_possible(fix, installation)]
        if finding.source or finding.rule:  # inference has put its own in order, the surest first
            finding.fix = smallest_first(finding.fix, installation)
        key = frozenset(finding.packages) if finding.kind == "drift" else finding.explanation
        distinct.setdefault(key, finding)
    return list(distinct.values())


def _is_aside(failure: Failure | None, finding: Finding) -> bool:
    """A mere warning, such as the fall back to the CPU."""
    return failure is None and finding.kind == "setup"


def _explain(
    failures: list[Failure],
    ruled: list[tuple[Failure | None, Finding]],
    installation: Installation,
) -> Iterator[Finding]:
    by_line = {failure.line: finding for failure, finding in reversed(ruled) if failure}
    known = [by_line.get(one.line) or from_index(one, installation) for one in failures]
    sure = [finding for finding in known if finding and (finding.rule or finding.kind == "drift")]
    sure += [one for failure, one in ruled if failure is None and not _is_aside(failure, one)]
    if sure:
        yield from sure
        return
    for failure, verdict in zip(failures, known, strict=True):
        clash = _bad_pair(failure, installation)
        if not clash and not verdict:
            clash = from_message(failure, installation) or infer_clash(failure, installation)
        if clash:
            yield clash
            return
    plain = [one or not_a_clash(f, installation) for f, one in zip(failures, known, strict=True)]
    yield from [finding for finding in plain if finding][:1]


def _bad_pair(failure: Failure, installation: Installation) -> Finding | None:
    inside = places(failure)[-1:] if failure.type.endswith(_SIGNS_OF_A_BAD_PAIR) else []
    last = inside[0].package if inside else None
    return next((pair for pair in out_of_step(installation) if last in pair.packages), None)


def _foresee(rules: Collection[Rule], installation: Installation) -> list[Finding]:
    by_rule = list(certain_rules(rules, installation))
    covered = [set(finding.packages) for finding in by_rule]
    general = [*out_of_step(installation), *failing_imports(installation)]
    return by_rule + [finding for finding in general if set(finding.packages) not in covered]
