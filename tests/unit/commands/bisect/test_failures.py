import pytest

from rlharness.commands.bisect.answer import Change
from rlharness.commands.bisect.failures import Symptom
from rlharness.commands.bisect.rule import as_toml, draft_rule
from rlharness.execution.job import Fault
from rlharness.knowledge.rules import read_rules
from rlharness.logs.signatures import shows_in
from rlharness.logs.tracebacks import root_cause
from rlharness.model.rules import Rule

GONE = "AttributeError: module 'lib.old' has no attribute 'make_table'"
REWORDED = "AttributeError: lib.old.make_table was removed in v0.7.0. Use lib.new.table_for."


def crash(error, source="lib.old.make_table()", line=3, before=""):
    log = (
        f'{before}Traceback (most recent call last):\n  File "train.py", line 1, in <module>\n'
        f'    go()\n  File "<env>/lib/python3.12/site-packages/user/ops.py", line {line}, in go\n'
        f"    {source}\n{error}\n"
    )
    return Symptom(Fault("crash", error), log, root_cause(log))


def ended(reason, detail, log=""):
    return Symptom(Fault(reason, detail), log, root_cause(log))


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        (crash(GONE), crash(REWORDED, line=9), True),
        (crash(GONE), crash(GONE, source="moved()"), True),
        (crash("OSError: no /tmp/a1/x at 0x7f"), crash("OSError: no <scratch>/y at 0x1b"), True),
        (crash("ValueError: got 3, not 4.5"), crash("ValueError: got 12, not 1"), True),
        (crash("TypeError: got float32"), crash("TypeError: got float64"), False),
        (crash(GONE), crash(GONE.replace("make_table", "make_chair")), False),
        (crash(GONE), crash(REWORDED, source="other()"), False),
        (crash(GONE), crash(GONE.replace("Attribute", "Import")), False),
        (crash("AssertionError"), crash("AssertionError", line=8), True),
        (crash("AssertionError"), crash("AssertionError", source="assert other"), False),
        (ended("no-learning", "the return 9"), ended("no-learning", "the return 21"), True),
        (ended("no-learning", "the return 9"), ended("hang", "no progress"), False),
        (ended("crash", "it exited with code 1"), ended("crash", "it exited with code 1"), True),
        (ended("crash", "it exited with code 1"), ended("crash", "it died: Aborted"), False),
        (ended("crash", "it exited with code 1"), crash(GONE), False),
    ],
)
def test_tells_one_failure_from_another(one, other, same):
    assert one.resembles(other) is same
    assert other.resembles(one) is same


def test_a_rule_counts_for_what_a_run_died_of_whatever_versions_it_names():
    rule = Rule(id="r", signature=["make_table"], clash=["lib<0"], explanation="")
    assert crash(REWORDED).matches(rule)
    assert not crash("KeyError: 1", "x", before="make_table is deprecated\n").matches(rule)


def test_a_drafted_rule_covers_each_wording_and_survives_its_file(tmp_path):
    bad = [crash(REWORDED), crash(GONE), crash('ValueError: "a\\b" (in <env>/x.py) is [1]')]
    rule = draft_rule([Change("lib", "0.6.2", "0.7.0")], bad, ["all is well"], None)
    assert (rule.clash, rule.fix) == (["lib>=0.7.0"], ["lib<=0.6.2"])
    assert rule.packages == ["lib", "user"]
    assert shows_in(rule, crash('ValueError: "a\\b" (in /opt/venv/x.py) is [22]').log)
    assert not shows_in(rule, crash(GONE.replace("make_table", "make_chair")).log)
    (path := tmp_path / "rule.toml").write_text(as_toml(rule))
    assert read_rules(path) == {rule.id: rule}


def test_a_rule_for_a_silent_failure_takes_a_line_that_good_runs_lack():
    fixed, good = [Change("lib", "2.4", "2.3")], ["step 1 of 9\nall done now"]
    bad = ended("no-updates", "no update", "step 1 of 9\nthe queue holds 0 items\nall done now")
    rule = draft_rule(fixed, [bad], good, None)
    assert rule.signature == [r"the queue holds \S+ items"]
    assert (rule.clash, rule.fix) == (["lib<=2.3"], ["lib>=2.4"])
    assert draft_rule(fixed, [ended("no-updates", "no update", good[0])], good, None) is None
