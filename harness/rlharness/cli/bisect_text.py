"""What `bisect` prints: each step as it ends, and then the answer."""

import math

import click

from rlharness.cli.display import Display
from rlharness.experiments.bisect.answer import SKIPPED_BECAUSE, Answer, Change, Step, changes
from rlharness.experiments.bisect.bisection import Listener
from rlharness.experiments.bisect.plan import ALL, Plan

_COLOURS = {"good": "green", "bad": "red"}


class PrintingListener(Listener):
    """Prints each step to standard error as it ends."""

    def __init__(self, display: Display) -> None:
        self._display, self._label, self._prefix = display, "bisect", ""
        self._held: dict[str, str] = {}
        self._package = ALL

    def progress(self, status: str) -> None:
        self._display.update(self._label, status)

    def search_began(self, answer: Answer, plan: Plan) -> None:
        self._package = answer.package
        if answer.package != ALL:
            self._prefix = f"{answer.package} "
            self._held = plan.lock.versions if plan.lock else {}
        most = math.ceil(math.log2(answer.candidates)) + 2 * plan.request.runs
        self._display.finish(
            self._label,
            f"{_candidates(answer)} on Python {answer.python}: about {most} probes. "
            f"Logs and locks go to {plan.work}",
        )

    def step_began(self, candidate: str) -> None:
        self._label = self._prefix + candidate

    def step_ended(self, step: Step) -> None:
        word = step.verdict if step.verdict in _COLOURS else "skipped"
        remarks = [
            SKIPPED_BECAUSE.get(step.verdict),
            step.seed and f"run {step.seed + 1}",
            step.resumed and "from before the interruption",
            step.same_as and f"the same packages as {step.same_as}",
            *step.notes,
        ]
        said = "; ".join(remark for remark in remarks if isinstance(remark, str))
        lines = [self._prefix + step.candidate + (f" ({said})" if said else "")]
        lines += [step.detail[:400]] if step.detail and not step.same_as else []
        if self._prefix and step.verdict == "good":
            self._held = self._held or step.packages
        if self._held and step.packages and not step.seed:
            moved = [c for c in changes(self._held, step.packages) if c.package != self._package]
            lines += [f"other packages that differ: {_listed(moved)}"] if moved else []
        head = click.style(f"{word:8}", fg=_COLOURS.get(word, "yellow"), bold=True)
        self._display.finish(self._label, head + f"\n{'':8}".join(map(_printable, lines)))


def as_text(answer: Answer) -> str:
    if answer.problem:
        return _printable(f"Nothing found: {answer.problem}")
    older, newer = answer.last_good, answer.first_bad
    if answer.direction == "fixed":
        older, newer = newer, older
    did, was = ("broke", "works") if answer.direction == "broke" else ("fixed", "fails")
    kind, at = ("day", "as of") if answer.package == ALL else ("release", f"with {answer.package}")
    if answer.undecided:
        lines = [f"It {was} {at} {older}; a later {kind}, up to {newer}, {did} it."]
    else:
        what = "A release on" if answer.package == ALL else answer.package
        lines = [f"{what} {newer} {did} it; it {was} {at} {older}."]
    if answer.package == ALL:
        lines.append(f"The change that matters (good -> bad): {_listed(answer.culprits)}")
    lines.append(f"Failure: {answer.failure}")
    if answer.moved:
        lines.append(f"Other packages that had to change (good -> bad): {_listed(answer.moved)}")
    for verdict, because in SKIPPED_BECAUSE.items():
        if skipped := [one.candidate for one in answer.skipped if one.verdict == verdict]:
            more = f" and {len(skipped) - 12} more" if len(skipped) > 12 else ""
            lines.append(f"Skipped, as it {because}: {', '.join(skipped[:12])}{more}")
    lines.append(f"{answer.probes} probes for {_candidates(answer)}, on Python {answer.python}.")
    if answer.known_rule:
        lines.append(f"`doctor` knows this failure as {answer.known_rule}.")
    if answer.rule is None:
        lines.append("No rule: nothing in the logs tells every bad run from every good one.")
    text = "\n".join(map(_printable, lines))
    return f"{text}\n\n{answer.rule.rstrip()}" if answer.rule else text


def _candidates(answer: Answer) -> str:
    kind = "days" if answer.package == ALL else f"releases of {answer.package}"
    return f"{answer.candidates} {kind}"


def _listed(moved: list[Change]) -> str:
    groups = {
        "": [f"{c.package} {c.good} -> {c.bad}" for c in moved if c.good and c.bad],
        "added ": [c.package for c in moved if not c.good],
        "dropped ": [c.package for c in moved if not c.bad],
    }
    return "; ".join(word + ", ".join(names) for word, names in groups.items() if names)


def _printable(line: str) -> str:
    return "".join(character if character.isprintable() else " " for character in line)
