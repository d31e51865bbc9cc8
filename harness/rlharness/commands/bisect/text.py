"""The answer of `bisect`, in words."""

import math

from packaging.version import Version

from rlharness.commands.bisect.answer import (
    SKIPPED_BECAUSE,
    Answer,
    Change,
    Found,
    Switched,
)
from rlharness.commands.bisect.plan import ALL

# What the newer side did and what the older one does, when the newer is the bad one and the good.
_WORDS = {
    "failure": [("broke it", "works"), ("fixed it", "fails")],
    "same": [
        ("changed the numbers", "gives the old ones"),
        ("changed the numbers", "gives other ones"),
    ],
    "bound": [("made it miss the bound", "meets the bound"), ("fixed it", "misses the bound")],
}


def as_text(answer: Answer) -> str:
    if answer.problem:
        head = "Not sure" if answer.unconfirmed else "Nothing found"
        return printable_line(f"{head}: {answer.problem}")
    lines = _between_stacks(answer) if answer.between == "stacks" else _along_a_line(answer)
    lines[0] = f"{lines[0].removesuffix('.')}. {_how_sure(answer)}"
    lines.append(f"{'Failure' if answer.hunt == 'failure' else 'Numbers'}: {answer.failure}")
    if answer.moved:
        lines.append(
            f"Other packages that had to change (good -> bad): {listed_changes(answer.moved)}"
        )
    lines += answer.notes + _switches(answer.switches)
    for verdict, because in SKIPPED_BECAUSE.items():
        skipped = [
            f"{found.package} {one.candidate}" if answer.releases else one.candidate
            for found in answer.releases or [_boundary(answer)]
            for one in found.skipped
            if one.verdict == verdict
        ]
        lines += [f"Skipped, as it {because}: {some_of(skipped)}"] if skipped else []
    python = "" if answer.between == "stacks" else f", on Python {answer.python}"
    lines.append(f"{answer.probes} probes for {candidates_of(answer)}{python}.")
    if answer.known_rule:
        lines.append(f"`doctor` knows this failure as {answer.known_rule}.")
    if answer.rule is None and answer.hunt == "failure" and answer.first_bad:
        lines.append("No rule: nothing in the logs tells every bad run from every good one.")
    text = "\n".join(map(printable_line, lines))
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
        lines.append(f"The change that matters (good -> bad): {listed_changes(answer.changes)}")
    return lines


def _between_stacks(answer: Answer) -> list[str]:
    lines = []
    for number, names in enumerate(answer.causes):
        listed = listed_changes([one for one in answer.changes if one.package in names])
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


def candidates_of(answer: Answer) -> str:
    if answer.between == "stacks":
        kind = "change" if answer.candidates == 1 else "changes"
        return f"{answer.candidates} {kind} from {answer.good} to {answer.bad}"
    kind = "days" if answer.package == ALL else f"releases of {answer.package}"
    return f"{answer.candidates} {kind}"


def some_of(names: list[str]) -> str:
    return ", ".join(names[:12]) + (f" and {len(names) - 12} more" if len(names) > 12 else "")


def listed_changes(moved: list[Change]) -> str:
    groups = {
        "": [f"{c.package} {c.good} -> {c.bad}" for c in moved if c.good and c.bad],
        "added ": [c.package for c in moved if not c.good],
        "dropped ": [c.package for c in moved if not c.bad],
    }
    return "; ".join(word + ", ".join(names) for word, names in groups.items() if names)


def printable_line(line: str) -> str:
    return "".join(character if character.isprintable() else " " for character in line)
