"""Saying what the two ends did, where that is not what the user said of them."""

from rlharness.commands.bisect.answer import SKIPPED_BECAUSE, Step
from rlharness.commands.bisect.bisection import Bisection
from rlharness.commands.bisect.criteria import SameFailure, SameNumbers
from rlharness.commands.bisect.trials import WrongEnds

_DID = {
    "failure": {"good": "works", "bad": "fails", "different": "fails"},
    "same": {"good": "does not differ", "bad": "differs", "different": "gives no number"},
    "bound": {"good": "meets the bound", "bad": "misses the bound", "different": "gives no number"},
}
_NOT_VERSIONS = (
    "so other numbers say nothing of the versions. Seed it from RLHARNESS_SEED, or search with "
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
