"""What the runs so far show, and the sentence that says how much that is."""

from collections.abc import Iterator
from typing import NamedTuple

from rlharness.commands.compare.runs import Runs, Side
from rlharness.model.numbers import describe_copies
from rlharness.scores import curves, decision
from rlharness.scores.decision import FAILING_SHARE, FIRST_LOOK, Margin, Verdict
from rlharness.scores.statistics import difference_interval


class Answer(NamedTuple):
    verdict: Verdict
    why: str


def early_answer(runs: Runs, margin: Margin, level: float) -> Answer | None:
    """What more seeds could not undo. None asks for them."""
    return _without_numbers(runs) or _change(runs, margin, level)


def last_answer(runs: Runs, margin: Margin, repeatable: bool | None) -> Answer:
    """What is left to say when the last look has found no change."""
    if not (answer := _same_numbers(runs, repeatable)):
        answer = _same_scores(runs, margin)
        numbered = [pair for pair in runs.by_seed if all(map(curves.has_numbers, pair))]
        # Since a seed repeats itself, what differs between the sides is no chance.
        if repeatable and (changed := sum(not curves.are_close(*pair) for pair in numbered)):
            where = _how_often(changed, len(runs.of_a))
            answer = answer._replace(why=f"the numbers change {where}; {answer.why}")
    return answer._replace(why="; ".join([answer.why, *_reservations(runs)]))


def _without_numbers(runs: Runs) -> Answer | None:
    count, (a, b) = len(runs.of_a), runs.sides
    sides: tuple[tuple[Side, Side, Verdict], ...] = (b, a, "worse"), (a, b, "better")
    for side, other, verdict in sides:
        if len(side.lost) == count and not other.lost and (verdict == "worse" or other.passed):
            return Answer(verdict, _describe_lost(side))
    if any(len(side.silent) == count for side in (a, b)) or len(a.lost) == len(b.lost) == count:
        return Answer("inconclusive", "; ".join(_missing_numbers(runs)))
    return None


def _change(runs: Runs, margin: Margin, level: float) -> Answer | None:
    if not (change := decision.find_change(runs.pairs, margin, level)):
        return None
    (a, b), metric = runs.sides, runs.smoke.metric
    if change.is_in_failures:
        why = (
            f"B fails {'more' if change.verdict == 'worse' else 'less'} often than chance explains"
        )
    elif metric and metric.expected is not None:
        where = "further from" if change.verdict == "worse" else "nearer to"
        why = f"B lies {where} the expected {metric.expected:g} than chance explains"
    else:
        why = f"B does {change.verdict} than chance explains"
    verdict = change.verdict
    is_sound = b.passed and b.passed >= a.passed and len(b.lost) + len(b.silent) <= len(a.lost)
    if verdict == "better" and not is_sound:
        verdict = "inconclusive"
        why = f"B gains on some seeds, but {'fails on others' if b.passed else 'passes on none'}"
    return Answer(verdict, "; ".join([why, *_reservations(runs)]))


def _same_numbers(runs: Runs, repeatable: bool | None) -> Answer | None:
    if not runs.could_have_differed or any(a.state != b.state for a, b in runs.pairs):
        return None
    if repeatable is not False and all(curves.are_identical(*pair) for pair in runs.by_seed):
        return Answer("identical", f"every number is the same on {_seeds(runs)}")
    if all(curves.are_close(*pair) for pair in runs.by_seed):
        return Answer("close", f"the numbers differ by rounding at most on {_seeds(runs)}")
    return None


def _same_scores(runs: Runs, margin: Margin) -> Answer:
    within, count = f"within ±{margin.size:.3g}", len(runs.of_a)
    a, b = decision.scores_of(runs.pairs)
    are_at_limits = not runs.could_have_differed and bool(a) and a == b
    if any(x.silent or len(x.lost) >= FAILING_SHARE * count for x in runs.sides):
        why = "too many runs have no score"
    elif not a:
        why = "the losses differ, and this smoke measures no return to judge by"
    elif any(side.copies for side in runs.sides) or len(a) < FIRST_LOOK:
        why = f"too few runs to show that the score changes, or that it stays {within}"
        if are_at_limits:
            why = "the scores are equal, but may just be the task's limit"
        elif any(side.copies for side in runs.sides):
            why = "copies of a run show neither a change nor its absence"
    elif not decision.fail_alike(runs.pairs, margin):
        why = "the sides fail or collapse on different seeds, and one may do so more often"
    elif decision.score_alike(a, b, margin):
        why = f"the same performance {within} on {_seeds(runs)}"
        why += ", all at the task's limit" * (are_at_limits and len(set(a)) == 1)
        if count < decision.SEEDS_TO_SEE_FAILURES:
            why += ", which could miss a failure on a fifth of all seeds"
        return Answer("equivalent", why)
    else:
        low, high = difference_interval(a, b)
        why = f"too few seeds to show that the score changes, or that it stays {within}"
        if low > margin.size or high < -margin.size:
            why = f"the scores are not {within}, but neither side is shown to be the better"
    return Answer("inconclusive", why)


def _reservations(runs: Runs) -> Iterator[str]:
    """What a reader of the first line alone must also know."""
    count, (a, b) = len(runs.of_a), runs.sides
    yield from _missing_numbers(runs)
    copied = [side for side in (a, b) if side.copies]
    if len(copied) == 2 and a.copies == b.copies and len(a.scores) == len(b.scores):
        yield f"on each side {describe_copies(len(a.scores) + a.copies, len(a.scores) or 1)}"
    else:
        for side in copied:
            different = len(side.scores) or 1
            yield f"in {side.name} {describe_copies(different + side.copies, different)}"
    if a.passed == b.passed == 0:
        yield "no run passes"
    elif {a.passed, b.passed} == {0, count}:
        yield "A passes and B fails" if a.passed else "B passes and A fails"
    elif min(a.passed, b.passed) < count:
        yield f"A passes on {a.passed} of {_seeds(runs)} and B on {b.passed}"


def _missing_numbers(runs: Runs) -> Iterator[str]:
    for side in runs.sides:
        if side.lost:
            yield _describe_lost(side)
        if side.silent:
            yield f"{side.name} gave no number {_how_often(len(side.silent), len(side.runs))}"


def _describe_lost(side: Side) -> str:
    reasons = ", ".join(sorted({run.reason or "" for run in side.lost}))
    return f"{side.name} broke down {_how_often(len(side.lost), len(side.runs))} ({reasons})"


def _how_often(count: int, total: int) -> str:
    return "in its one run" if total == 1 else f"on {count} of {total} seeds"


def _seeds(runs: Runs) -> str:
    return f"{len(runs.of_a)} seeds" if len(runs.of_a) > 1 else "one seed"
