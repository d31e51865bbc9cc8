"""What `revive` prints: each attempt as it ends, and then an account of the revival."""

import shlex
from dataclasses import dataclass
from pathlib import Path

from rlharness.cli.display import Display, was_exposed
from rlharness.experiments.revive.outcome import Revival
from rlharness.experiments.revive.search import Attempt, Listener
from rlharness.model.stacks import Smoke


@dataclass
class PrintingListener(Listener):
    """Prints each attempt to standard error as it ends."""

    display: Display

    def progress(self, status: str) -> None:
        self.display.update("revive", status)

    def revival_began(self, project: Path, command: list[str], attempts: int) -> None:
        self.display.finish(
            "revive",
            f"This runs the code of {project}, and of the packages that it installs, with your "
            f"rights: `{shlex.join(command)}`, up to {attempts} times, each in a fresh copy.",
        )

    def attempt_ended(self, number: int, attempt: Attempt) -> None:
        label = f"attempt {number}" if number else "no environment"
        error = "".join(filter(str.isprintable, (attempt.error or "no failure")[:300]))
        versions = f"Python {attempt.recipe.python}, as of {attempt.recipe.as_of}"
        self.display.finish("revive", f"{label} ({versions}): {error}")
        if attempt.result and was_exposed(Smoke(), attempt.result) and number == 1:
            self.display.finish("revive", "warning: the command ran with the network in reach")


def account(revival: Revival) -> str:
    count = f"{revival.attempts} attempt{'s' * (revival.attempts != 1)}"
    verdict = "the project's own bug" if revival.verdict == "own bug" else revival.verdict
    lines = [f"{verdict}, after {count}: {revival.why}", ""]
    heading = "The furthest attempt" if revival.error else "The stack"
    lines.append(f"{heading}: Python {revival.python}, PyPI as of {revival.as_of}")
    lines += [f"  - {choice}" for choice in revival.choices]
    if revival.moved:
        lines += ["", "Requirements of the project that were not kept:"]
        lines += [f"  - {x.package} {x.asked} -> {x.locked or 'left out'}" for x in revival.moved]
    lines.append("")
    if revival.error:
        lines.append(f"What stopped it: {revival.error}")
        lines += [f"doctor: {finding.explanation}" for finding in revival.findings[:1]]
    places = {"log": revival.log, "matrix": revival.matrix, "lock": revival.lock}
    places["activate"] = revival.environment and f"{revival.environment}/bin/activate"
    places["then run"] = revival.command
    lines += [f"{label}: {path}" for label, path in places.items() if path]
    return "\n".join("".join(c if c.isprintable() else " " for c in line) for line in lines) + "\n"
