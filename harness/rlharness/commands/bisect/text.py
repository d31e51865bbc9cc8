"""The answer of `bisect` in words, and what its ends did where the user said otherwise."""

import math

from packaging.version import Version

from rlharness.commands.bisect.answer import (
    SKIPPED_BECAUSE,
    Answer,
    Change,
    Found,
    Step,
    Switched,
)
from rlharness.commands.bisect.bisection import Bisection
from rlharness.commands.bisect.criteria import SameFailure, SameNumbers
from rlharness.commands.bisect.plan import ALL
from rlharness.commands.bisect.trials import WrongEnds
from rlharness.logs.lines import printable_line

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


_DID = {
    "failure": {"good": "works", "bad": "fails", "different": "fails"},
    "same": {"good": "does not differ", "bad": "differs", "different": "gives no number"},
    "bound": {"good": "meets the bound", "bad": "misses the bound", "different": "gives no number"},
}
_NOT_VERSIONS = (
    "so other numbers say nothing of the versions. Seed it from {seed} or RLHARNESS_SEED, or "
    "search with "
    "--at-least, which allows for chance"
)


def wrong_ends(ends: WrongEnds, bisection: Bisection) -> str:
    good, bad = bisection.good.name, bisection.bad.name
    criterion, request = bisection.criterion, bisection.plan.request
    steps = {
        option: [step for step in bisection.history if step.candidate == name]
        for option, name in (("--good", good), ("--bad", bad))
    }
    if isinstance(criterion, SameNumbers) and not criterion.repeats_in_full and ends.bad != "bad":
        advice = " or --deterministic" * (request.device == "cuda" and not request.deterministic)
        if ends.bad in (None, "good"):
            why = steps["--good"][-1].detail
            return f"--good {good} does not repeat itself ({why}), {_NOT_VERSIONS}{advice}"
    if ends.bad and [*map(bisection.trials.seen, (bisection.good, bisection.bad))] == [
        "good",
        "bad",
    ]:
        return "more runs overturned a verdict that the search had built on: raise --runs"
    if ends.good == "flaky" and not criterion.error_rate:
        first, second = map(bisection.side, (bisection.good, bisection.bad))
        return (
            f"--good {good} is bad in {first.share} runs, and --bad {bad} in {second.share}, so "
            f"the fault did not come between them: {_failed(steps['--good']).detail}"
        )
    parts = [
        f"{option} {steps[option][0].candidate} {_did(bisection, option, verdict, steps[option])}"
        for option, verdict in (("--good", ends.good), ("--bad", ends.bad))
        if verdict and f"--{verdict}" != option
    ]
    if (ends.good, ends.bad) == ("bad", "good"):
        parts.append("swap them: --good is the one that works, whether it is older or newer")
    elif ends.bad == "good" and ends.good == "good" and not criterion.error_rate:
        runs = bisection.side(bisection.bad)
        parts[-1] = (
            f"--bad {bad} {_DID.get(criterion.hunt, _DID['bound'])['good']} in {runs.good} runs"
            + f", and fails in another way in {runs.other}" * bool(runs.other)
            + "; if it is bad only seldom, raise --seeds or give a --seed with which it is"
        )
    if any(step.same_as for runs in steps.values() for step in runs[:1]):
        parts.append("both ends give the same packages: is everything pinned?")
    if "unclear" in (ends.good, ends.bad):
        parts.append("put the bound halfway between the two ends' scores, or raise --seeds")
    if criterion.hunt != "failure" and (ends.good, ends.bad) == ("good", "different"):
        parts.append("add --any-failure to count that as bad")
    return "; ".join(parts)


def _failed(runs: list[Step]) -> Step:
    return next((step for step in runs if step.verdict != "good"), runs[0])


def _did(bisection: Bisection, option: str, verdict: str, runs: list[Step]) -> str:
    criterion = bisection.criterion
    did = _DID.get(criterion.hunt, _DID["bound"]).get(verdict) or SKIPPED_BECAUSE[verdict]
    rule = criterion.rule if isinstance(criterion, SameFailure) else None
    if verdict == "different" and option == "--bad" and rule:
        did = f"fails, but not by {rule.id}"
    failed = _failed(runs)
    cause = f": {failed.detail}" if failed.detail else ""
    log = f" (log: {failed.log})" if failed.detail and failed.log else ""
    return f"{did}{cause}{log}"
