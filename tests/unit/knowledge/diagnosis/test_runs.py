from types import SimpleNamespace

import pytest

from rlharness.knowledge.diagnosis.diagnose import add_findings
from rlharness.knowledge.rules import load_rules
from rlharness.model.rules import Rule


def result_of(log, detail, rules, device="cuda"):
    """Only the fields of a cell's result that a diagnosis reads and writes."""
    result = SimpleNamespace(
        traceback=None, reason="crash", packages={}, python=None, detail=detail, rule=None
    )
    result.device = device
    add_findings(result, log, str, rules)
    return result


@pytest.mark.parametrize(
    ("warning", "detail", "explains"),
    [(False, "exit code 1", True), (True, "exit code 1", False), (True, "low on fuel", True)],
)
def test_a_warning_explains_a_failure_only_if_the_run_ended_with_it(warning, detail, explains):
    rule = Rule(
        id="mine", kind="setup", signature=["low on fuel"], warning=warning, explanation="."
    )
    result = result_of("low on fuel\n", detail, {"mine": rule})
    assert [finding.explains for finding in result.findings] == [explains]
    assert result.rule == ("mine" if explains else None)


def test_falling_back_to_the_cpu_is_only_a_warning():
    result = result_of("No GPU/TPU found, falling back to CPU.\n", "exit code 1", load_rules())
    assert [(one.rule, one.explains) for one in result.findings] == [("jax-cpu-fallback", False)]


def test_a_run_that_asked_for_the_cpu_has_not_fallen_back_to_it():
    log = "No GPU/TPU found, falling back to CPU.\n"
    assert result_of(log, "exit code 1", load_rules(), device="cpu").findings == []
