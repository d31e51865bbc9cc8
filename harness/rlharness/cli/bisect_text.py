"""What `bisect` prints: each step as it ends, and then the answer."""

import math

import click
from packaging.version import Version

from rlharness.cli.display import Display
from rlharness.experiments.bisect.answer import (
    SKIPPED_BECAUSE,
    Answer,
    Change,
    Found,
    Step,
    Switched,
    changes,
)
from rlharness.experiments.bisect.bisection import Listener
from rlharness.experiments.bisect.plan import ALL, Plan

_COLOURS = {"good": "green", "bad": "red"}
# What the newer side did and what the older one does, when the newer is the bad one and the good.
_WORDS = {
    "failure": [("broke it", "works"), ("fixed it", "fails")],
    "same": [
        ("changed the numbers", "gives the old ones"),
        ("changed the numbers", "gives other ones"),
    ],
    "bound": [("made it miss the bound", "meets the bound"), ("fixed it", "misses the bound")],
}


class PrintingListener(Listener):
    """Prints each step to standard error as it ends."""

    def __init__(self, display: Display) -> None:
        self._display, self._label, self._prefix = display, "bisect", ""
        self._held: dict[str, str] = {}
        self._package, self._good = ALL, ""

    def progress(self, status: str) -> None:
        self._display.update(self._label, status)

    def search_began(self, answer: Answer, plan: Plan) -> None:
        self._package, self._good = answer.package, answer.good
        if answer.package != ALL:
            self._prefix = f"{answer.package} "
            self._held = plan.lock.versions if plan.lock else {}
        halvings = math.ceil(math.log2(answer.candidates))
        usual = 9 if plan.hunt in ("failure", "same") else 4
        probes = halvings + max(2 * plan.limits.least, usual)
        size = f" on Python {answer.python}: about {probes} probes, or more if runs disagree"
        self._display.finish(
            self._label,
            f"{_candidates(answer)}{'' if plan.bad else size}. Logs and locks go to {plan.work}",
        )

    def step_began(self, candidate: str) -> None:
        self._label = self._prefix + candidate

    def step_ended(self, step: Step) -> None:
        word = step.verdict if step.verdict in _COLOURS else "skipped"
        remarks = [
            SKIPPED_BECAUSE.get(step.verdict),
            step.run and f"run {step.run + 1}",
            step.resumed and "from before the interruption",
            step.same_as and f"the same packages as {step.same_as}",
            *step.notes,
        ]
        said = "; ".join(remark for remark in remarks if isinstance(remark, str))
        lines = [self._prefix + step.candidate + (f" ({said})" if said else "")]
        if step.changes and not step.run:
            lines.append(f"{self._good} with the changes to {_some(step.changes)}")
        lines += [step.detail[:400]] if step.detail and not step.same_as else []
        if self._prefix and step.verdict == "good":
            self._held = self._held or step.packages
        if self._held and step.packages and not (step.run or step.variables):
            moved = [c for c in changes(self._held, step.packages) if c.package != self._package]
            lines += [f"other packages that differ: {_listed(moved)}"] if moved else []
        head = click.style(f"{word:8}", fg=_COLOURS.get(word, "yellow"), bold=True)
        self._display.finish(self._label, head + f"\n{'':8}".join(map(_printable, lines)))


def as_text(answer: Answer) -> str:
    if answer.problem:
        head = "Not sure" if answer.unconfirmed else "Nothing found"
        return _printable(f"{head}: {answer.problem}")
    lines = _between_stacks(answer) if answer.between == "stacks" else _along_a_line(answer)
    lines[0] = f"{lines[0].removesuffix('.')}. {_how_sure(answer)}"
    lines.append(f"{'Failure' if answer.hunt == 'failure' else 'Numbers'}: {answer.failure}")
    if answer.moved:
        lines.append(f"Other packages that had to change (good -> bad): {_listed(answer.moved)}")
    lines += answer.notes + _switches(answer.switches)
    for verdict, because in SKIPPED_BECAUSE.items():
        skipped = [
            f"{found.package} {one.candidate}" if answer.releases else one.candidate
            for found in answer.releases or [_boundary(answer)]
            for one in found.skipped
            if one.verdict == verdict
        ]
        lines += [f"Skipped, as it {because}: {_some(skipped)}"] if skipped else []
    python = "" if answer.between == "stacks" else f", on Python {answer.python}"
    lines.append(f"{answer.probes} probes for {_candidates(answer)}{python}.")
    if answer.known_rule:
        lines.append(f"`doctor` knows this failure as {answer.known_rule}.")
    if answer.rule is None and answer.hunt == "failure" and answer.first_bad:
        lines.append("No rule: nothing in the logs tells every bad run from every good one.")
    text = "\n".join(map(_printable, lines))
    return f"{text}\n\n{answer.rule.rstrip()}" if answer.rule else text


def _how_sure(answer: Answer) -> str:
    if answer.confidence is None:
        return "That is shown for one run, and not for other seeds: the seed changed nothing."
    percent = min(math.floor(1000 * answer.confidence), 999) / 10
    return f"That is {percent:g}% sure: {answer.evidence[0].counts}."


def _boundary(answer: Answer) -> Found:
    return Found(
        package=answer.package,
        last_good=answer.last_good or "",
        first_bad=answer.first_bad or "",
        undecided=answer.undecided,
        skipped=answer.skipped,
    )


def _along_a_line(answer: Answer) -> list[str]:
    lines = [_sentence(_boundary(answer), answer.hunt, is_fix=answer.direction == "fixed")]
    if answer.package == ALL:
        lines.append(f"The change that matters (good -> bad): {_listed(answer.changes)}")
    return lines


def _between_stacks(answer: Answer) -> list[str]:
    lines = []
    for number, names in enumerate(answer.causes):
        listed = _listed([one for one in answer.changes if one.package in names])
        which = "Another change that is enough alone" if number else "The change that matters"
        lines.append(f"{which} (good -> bad): {listed}")
    for found in answer.releases:
        is_fix = Version(found.last_good) > Version(found.first_bad)
        lines.append(_sentence(found, answer.hunt, is_fix=is_fix))
    if answer.undoing_cures:
        lines.append(f"With only that undone, {answer.bad} is good.")
    else:
        lines.append(f"With only that undone, {answer.bad} cannot be judged: more may matter.")
    return lines


def _sentence(found: Found, hunt: str, *, is_fix: bool) -> str:
    older, newer = found.last_good, found.first_bad
    if is_fix:
        older, newer = newer, older
    did, was = _WORDS.get(hunt, _WORDS["bound"])[is_fix]
    kind, at = ("day", "as of") if found.package == ALL else ("release", f"with {found.package}")
    if found.undecided:
        return f"It {was} {at} {older}; a later {kind}, up to {newer}, {did}."
    what = "A release on" if found.package == ALL else found.package
    return f"{what} {newer} {did}; it {was} {at} {older}."


def _switches(switches: list[Switched]) -> list[str]:
    lines = []
    for one in switches:
        setting = " ".join(f"{name}={value}" for name, value in one.variables.items())
        did = "makes {} good again" if one.restores else "does not make {} good"
        seen = f": {one.detail}" if one.detail else ""
        lines.append(f"{setting} {did.format(one.candidate)}{seen}.")
    reasons = [f"{one.why} See {' and '.join(one.sources)}" for one in switches if one.restores]
    return lines + list(dict.fromkeys(reasons))


def _candidates(answer: Answer) -> str:
    if answer.between == "stacks":
        kind = "change" if answer.candidates == 1 else "changes"
        return f"{answer.candidates} {kind} from {answer.good} to {answer.bad}"
    kind = "days" if answer.package == ALL else f"releases of {answer.package}"
    return f"{answer.candidates} {kind}"


def _some(names: list[str]) -> str:
    return ", ".join(names[:12]) + (f" and {len(names) - 12} more" if len(names) > 12 else "")


def _listed(moved: list[Change]) -> str:
    groups = {
        "": [f"{c.package} {c.good} -> {c.bad}" for c in moved if c.good and c.bad],
        "added ": [c.package for c in moved if not c.good],
        "dropped ": [c.package for c in moved if not c.bad],
    }
    return "; ".join(word + ", ".join(names) for word, names in groups.items() if names)


def _printable(line: str) -> str:
    return "".join(character if character.isprintable() else " " for character in line)
