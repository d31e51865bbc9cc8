"""The answers of `solve` and `constraints`, as text."""

import os
import shlex
from collections.abc import Iterator
from typing import TYPE_CHECKING

from rlharness.knowledge.atlas.clash import Clash
from rlharness.knowledge.atlas.constraints import Constraints
from rlharness.logs.lines import printable_line
from rlharness.model.changes import CROSSING, in_brief
from rlharness.system.privacy import without_credentials

if TYPE_CHECKING:  # `constraints` should not wait for the engine to be imported
    from rlharness.commands.solve.run import Solution
    from rlharness.commands.solve.search import Build

_LABELS = {
    "trained": "Trained",
    "used": "Used",
    "imported": "Only imported",
    "installed": "Only installed",
}


def attempt_line(number: int, attempt: "Build") -> str:
    lines = [f"attempt {number} ({_set(attempt)}): {(attempt.error or 'passed')[:300]}"]
    return _printable([*lines, f"  next: {attempt.learned}"] if attempt.learned else lines)


def solution_text(solution: "Solution", *, by_command: bool) -> str:
    if solution.clash:
        return clash_text(solution.clash)
    last, builds = solution.runs[-1], f"{solution.attempts} build{'s' * (solution.attempts != 1)}"
    if not solution.solved:
        lines = [f"Not solved after {builds}. The last one had {_set(last)}."]
        lines.append(f"What stopped it: {solution.error}")
        lines += [f"doctor: {finding.explanation}" for finding in solution.findings[:1]]
        return _printable([*lines, f"log: {last.log}"] if last.log else lines)
    out = os.path.relpath(f"{solution.environment}/..")
    lines = [" ".join([f"Solved after {builds}.", *_how_far(solution, by_command)])]
    lines += [f"Known clash: {explanation}" for explanation in solution.known_clashes]
    lines += [f"Added {name}: {why}." for name, why in solution.added.items()]
    lines += [f"Note: {note.removesuffix('.')}." for note in solution.notes]
    lines.append(f"The environment has {_set(last)}. These passed in it:")
    lines += [f"  {shlex.join(command)}" for command in solution.proofs]
    lines.append(
        f"{out} also holds requirements.txt, matrix.toml and a hashed lock. To work in it:"
    )
    return _printable([*lines, f"  source {shlex.quote(f'{out}/.venv/bin/activate')}"])


def _how_far(solution: "Solution", by_command: bool) -> Iterator[str]:
    if by_command:
        yield "Your command passed."
    for reach, label in _LABELS.items():
        if names := [name for name, one in solution.proved.items() if one == reach]:
            yield f"{reach.capitalize() if by_command else label}: {_few(names)}."
    if solution.left_out:
        yield f"Required, but left out: {_few(solution.left_out)}."
    if solution.known_clashes:
        yield "The set has a known clash."


def clash_text(clash: Clash) -> str:
    *others, last = clash.pins
    met = (
        f"{', '.join(others)} and {last} cannot be had together"
        if others
        else f"{last} cannot be had"
    )
    # The atlas speaks only of its probes, while an installer's refusal is final.
    headline = "No set is known to work" if clash.basis else "No such set exists"
    lines = [f"{headline}: {met}.", clash.reason]
    if clash.change:
        lines.append(f"The smallest change is {clash.change} in place of {clash.replace}.")
    if clash.crosses:
        lines.append(f"{CROSSING} {'; '.join(in_brief(clash.crosses))}.")
    return _printable(lines)


def constraints_text(found: Constraints) -> str:
    install = " ".join(f'"{without_credentials(one)}"' for one in found.install)
    comments = [f"For Python {found.python}, from the atlas. This very set was not built or run."]
    comments.append("Save this as constraints.txt, and then run:")
    comments += [f"  pip install -c constraints.txt {install}", *found.warnings]
    comments += [f"{reason}." for reason in found.reasons]
    return _printable([*(f"# {line}" for line in comments), *found.lines])


def _set(attempt: "Build") -> str:
    packages = [f"{name} {version}" for name, version in attempt.packages.items()]
    return ", ".join(filter(None, [f"Python {attempt.python}", _few(packages)]))


def _few(items: list[str]) -> str:
    return ", ".join([*items[:8], f"{len(items) - 8} more"] if len(items) > 8 else items)


def _printable(lines: list[str]) -> str:
    return "\n".join(map(printable_line, lines))
