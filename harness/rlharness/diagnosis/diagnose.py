"""The entry point: asks each source of findings in turn, from the surest to the least sure."""

from typing import NamedTuple

from rlharness.diagnosis.failure import AnalysedFailure, analyse
from rlharness.diagnosis.fixes import is_possible, smallest_first
from rlharness.diagnosis.installation import Installation
from rlharness.diagnosis.sources import (
    api_changes,
    atlas,
    imports,
    messages,
    pairs,
    rules,
    tracebacks,
)
from rlharness.knowledge.base import Knowledge
from rlharness.logs.tracebacks import Failure, read_log
from rlharness.model.results import Finding

_MOST_FAILURES = 12
_ERRORS_OF_MISMATCHED_COMPANIONS = ("ImportError", "NotFoundError", "AttributeError", "TypeError")


class Diagnosis(NamedTuple):
    findings: list[Finding]  # the best first
    installation: Installation  # the given one, completed with the versions in the log


def diagnose(log_text: str, installation: Installation, knowledge: Knowledge) -> Diagnosis:
    """Find what is wrong. If the log has no error, clashes are predicted from the versions."""
    log = read_log(log_text)
    installation = installation.completed_from(log)
    failures = [failure for failure in log.failures if not failure.is_harmless]
    # Beside a traceback, an error with no frames is prose, or one that the program survived.
    failures = ([failure for failure in failures if failure.frames] or failures)[:_MOST_FAILURES]
    rule_for_error: dict[str, Finding] = {}
    other_rules: list[Finding] = []
    warnings: list[Finding] = []  # such as the fall back to the CPU
    for failure, finding in rules.rules_matching_log(log, installation, knowledge):
        if failure and failure in failures:
            rule_for_error.setdefault(failure.line, finding)
        elif not (failure and failure.is_harmless):
            (warnings if finding.kind == "setup" else other_rules).append(finding)
    found = _explain(failures, rule_for_error, other_rules, installation, knowledge)
    if not failures:
        found += [*_predict(installation, knowledge), *messages.pip_conflicts(log)]
    found += [*pairs.overlapping_packages(installation), *warnings]
    return Diagnosis(_tidy(found, installation, knowledge), installation)


def _explain(
    failures: list[Failure],
    rule_for_error: dict[str, Finding],
    other_rules: list[Finding],
    installation: Installation,
    knowledge: Knowledge,
) -> list[Finding]:
    """All that the rules and the index are sure of, or else one guess."""
    analysed = [analyse(failure, knowledge) for failure in failures]
    known = [
        rule_for_error.get(raw.line)
        or api_changes.explain_missing_name(one, installation, knowledge)
        for raw, one in zip(failures, analysed, strict=True)
    ]
    if sure := [one for one in known if one and (one.rule or one.kind == "drift")] + other_rules:
        return sure
    without_clash = None
    for failure, finding in zip(analysed, known, strict=True):
        clash = _mismatched_companion(failure, installation)
        if not clash and not finding:
            clash = messages.version_named_in_error(failure, installation)
            clash = clash or atlas.explain_by_pair(failure, installation, knowledge)
            clash = clash or tracebacks.guess_clash(failure, installation, knowledge)
        if clash:
            return [clash]
        without_clash = (
            without_clash or finding or tracebacks.explain_without_clash(failure, installation)
        )
    return [without_clash] if without_clash else []


def _mismatched_companion(failure: AnalysedFailure, installation: Installation) -> Finding | None:
    """The mismatch between the package that raised the error and its companion, if any."""
    if not failure.type.endswith(_ERRORS_OF_MISMATCHED_COMPANIONS):
        return None
    mismatches = pairs.mismatched_companions(installation)
    return next((one for one in mismatches if failure.raised_by in one.packages), None)


def _predict(installation: Installation, knowledge: Knowledge) -> list[Finding]:
    """The clashes that the versions alone show. A rule replaces other findings on its packages."""
    by_rule = list(rules.rules_matching_versions(installation, knowledge))
    covered = [set(finding.packages) for finding in by_rule]
    others = list(pairs.mismatched_companions(installation))
    measured = list(atlas.failing_pairs(installation, knowledge))
    measured = [] if measured and atlas.is_a_working_stack(installation) else measured
    others += [finding for finding in measured if finding.confidence == "proven"]
    others += [*imports.failing_imports(installation, knowledge), *measured]
    return by_rule + [finding for finding in others if set(finding.packages) not in covered]


def _tidy(found: list[Finding], installation: Installation, knowledge: Knowledge) -> list[Finding]:
    """The findings without repeats, each with only its possible fixes, in the order to try."""
    distinct: dict[object, Finding] = {}
    for finding in found:
        pairs.add_jax_to_jaxlib_clash(finding)
        finding.fix = [fix for fix in dict.fromkeys(finding.fix) if is_possible(fix, installation)]
        if finding.source or finding.rule:  # a guess already has its likeliest fix first
            finding.fix = smallest_first(finding.fix, installation, knowledge)
        key = frozenset(finding.packages) if finding.kind == "drift" else finding.explanation
        distinct.setdefault(key, finding)
    return list(distinct.values())
