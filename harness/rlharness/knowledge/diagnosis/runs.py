"""Adds a diagnosis to the result of a run that failed."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from rlharness.knowledge.base import Knowledge
from rlharness.knowledge.diagnosis.diagnose import diagnose
from rlharness.knowledge.diagnosis.installation import Installation
from rlharness.logs.signatures import shows_in
from rlharness.logs.tracebacks import root_cause
from rlharness.model.results import CellResult
from rlharness.model.rules import Rule
from rlharness.packages.published import Published


def add_findings(
    result: CellResult,
    log: str,
    scrub: Callable[[str], str],
    rules: Mapping[str, Rule],
    published: Published | None = None,
) -> None:
    """Give `result` its three best findings. Those that do not explain its failure come last."""
    if not result.traceback and result.reason in ("no-learning", "not-finite"):
        return  # a run that only learned too little has no error to diagnose
    if result.device == "cpu":
        rules = {name: rule for name, rule in rules.items() if not rule.gpu_only}
    installation, knowledge = Installation.of(result.packages, result.python), Knowledge(rules)
    findings = diagnose(log, installation, replace(knowledge, published=published)).findings
    from_versions_alone = diagnose("", installation, knowledge).findings
    for finding in findings:
        if rule := rules.get(finding.rule or ""):
            finding.explains = shows_in(rule, (result.detail or "") if rule.warning else log)
        elif finding in from_versions_alone:
            finding.explains = finding.kind == "drift" and root_cause(log) is not None
        finding.explanation = scrub(finding.explanation)
    result.findings = sorted(findings, key=lambda finding: not finding.explains)[:3]
    if result.findings and result.findings[0].explains:
        result.rule = result.rule or result.findings[0].rule
