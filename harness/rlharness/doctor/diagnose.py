"""Put the sources of knowledge together into one answer."""

from rlharness.doctor.logs import read_log
from rlharness.doctor.rules import load_rules
from rlharness.results import Finding


def diagnose(log: str, packages: dict[str, str], python: str | None = None) -> list[Finding]:
    """What is wrong, best first."""
    return [
        Finding(
            kind=rule.kind,
            packages=rule.packages,
            fix=rule.fix,
            confidence="reported",
            rule=rule.id,
            explanation=rule.explanation,
            source=rule.source,
        )
        for rule in load_rules().values()
        if rule.find_in(read_log(log))
    ]
