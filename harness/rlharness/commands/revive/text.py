"""An account of a revival, in words."""

from rlharness.commands.revive.run import Revival
from rlharness.logs.lines import printable_line
from rlharness.model.changes import CROSSING, in_brief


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
    if revival.crosses:
        lines += ["", CROSSING, *(f"  - {phrase}" for phrase in in_brief(revival.crosses))]
    lines.append("")
    if revival.error:
        lines.append(f"What stopped it: {revival.error}")
        lines += [f"doctor: {finding.explanation}" for finding in revival.findings[:1]]
    places = {"log": revival.log, "matrix": revival.matrix, "lock": revival.lock}
    places["its lock"] = revival.furthest_lock
    places["activate"] = revival.environment and f"{revival.environment}/bin/activate"
    places["then run"] = revival.command
    lines += [f"{label}: {path}" for label, path in places.items() if path]
    return "\n".join(map(printable_line, lines)) + "\n"
