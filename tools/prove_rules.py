"""Prove rules by installing their failing and their passing pair: `nox -s rules -- [RULE...]`."""

import sys
from typing import NamedTuple

import click
import msgspec
from packaging.utils import canonicalize_name

from rlharness.knowledge.diagnosis.installation import Installation, requirement
from rlharness.knowledge.rules import RECORD, ProofResult, digest, is_proven, load_rules, recorded
from rlharness.logs.signatures import find_signature, shows_in
from rlharness.logs.tracebacks import read_log, root_cause
from rlharness.model import names
from rlharness.model.errors import BuildFailed, HarnessError
from rlharness.model.locks import Lock
from rlharness.model.rules import Proof, Rule, fill
from rlharness.search.engine import Engine
from rlharness.system.files import replace_file
from tools.pinned import lock_pins, replace_pins, run_script, scratch_engine


class Disproved(Exception):
    """The experiment did not go as the rule says."""


class Run(NamedTuple):
    passed: bool
    output: str


def prove(rule: Rule, proof: Proof) -> ProofResult:
    """Run the rule's experiment, and return what it showed. Raises Disproved or BuildFailed."""
    with scratch_engine() as engine:
        lock = lock_pins(engine, proof.python, proof.failing, proof.conda, proof.as_of)
        before, failed = _run(engine, lock, proof.code)
        values = check_failing(rule, before, failed)
        if proof.passing:
            lock = replace_pins(engine, lock, proof.passing)
        after, passed = _run(engine, lock, proof.passing_code or proof.code)
    check_passing(rule, [fill(fix, values) for fix in rule.fix], before, after, passed)
    named = {canonicalize_name(requirement(one).name) for one in rule.clash + proof.passing}
    shown = sorted({"python", *named, *rule.packages} & {*before, *after})
    cause = root_cause(failed.output)
    return ProofResult(
        digest=digest(rule),
        error=cause.type if cause else "",
        failing={name: before[name] for name in shown if name in before},
        passing={name: after[name] for name in shown if name in after},
    )


def _run(engine: Engine, lock: Lock, code: str) -> tuple[dict[str, str], Run]:
    """The versions that were installed, Python's among them, and how the code ran."""
    outcome = run_script(engine, lock, code)
    assert outcome.result and outcome.result.python
    versions = {"python": outcome.result.python, **outcome.result.packages}
    return versions, Run(outcome.passed, outcome.read_log())


def check_failing(rule: Rule, versions: dict[str, str], run: Run) -> dict[str, str]:
    """Returns what the signature's groups caught."""
    installation = Installation(versions, versions["python"])
    if unmet := [one for one in rule.clash if not installation.meets(one)]:
        raise Disproved(f"the failing pair is outside {', '.join(unmet)}")
    if run.passed:
        raise Disproved("the failing pair works")
    if not (sighting := find_signature(rule, read_log(run.output))):
        raise Disproved(f"the failing pair fails in another way:\n{run.output[-1500:]}")
    return sighting.values


def check_passing(
    rule: Rule, fixes: list[str], before: dict[str, str], after: dict[str, str], run: Run
) -> None:
    if not run.passed or shows_in(rule, run.output):
        raise Disproved(f"the passing pair fails:\n{run.output[-1500:]}")
    old, new = Installation(before), Installation(after)
    if fixes and not any(new.meets(fix) and not old.meets(fix) for fix in fixes):
        raise Disproved("the passing pair is not one of the rule's fixes")


def _write(record: dict[str, ProofResult]) -> None:
    rows = [msgspec.json.encode({name: record[name]})[1:-1] for name in sorted(record)]
    replace_file(RECORD, b"{\n" + b",\n".join(rows) + b"\n}\n")


@click.command()
@click.argument("chosen", nargs=-1, metavar="[RULE]...")
@click.option("--new", is_flag=True, help="Only the rules whose proof is not on record.")
def main(chosen: tuple[str, ...], new: bool) -> None:
    """Run the rules' experiments, and record which went as the rule says."""
    proofs = {name: rule.proof for name, rule in load_rules().items() if rule.proof}
    record = {name: seen for name, seen in recorded().items() if name in proofs}
    disproved = 0
    for name in [names.choose(name, proofs, "rule with a proof") for name in chosen] or proofs:
        if new and is_proven(load_rules()[name]):
            continue
        try:
            record[name] = prove(load_rules()[name], proofs[name])
            click.echo(f"proven     {name}")
        except (Disproved, BuildFailed) as error:
            record.pop(name, None)
            disproved += 1
            click.echo(f"NOT PROVEN {name}: {error}")
        _write(record)
    sys.exit(1 if disproved else 0)


if __name__ == "__main__":
    try:
        main()
    except HarnessError as error:
        click.echo(f"error: {error}", err=True)
        sys.exit(error.exit_code)
