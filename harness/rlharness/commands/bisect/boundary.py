"""The search along a line of candidates: the first is good, and the last is bad."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from rlharness.commands.bisect.trials import T, Trials, Verdict, WrongEnds


class Boundary(NamedTuple):
    good: int
    bad: int
    skipped: Mapping[int, Verdict]  # every candidate between the two is among them


def find_boundary(
    candidates: Sequence[T], trials: Trials[T], likely: Collection[int] = ()
) -> Boundary:
    """Find the last good and the first bad candidate, and confirm them.

    A fault that always strikes takes at most ceil(log2 count) + 9 probes that are not skipped.
    The `likely` candidates are searched first, which adds ceil(log2 their count) + 2 at most.
    """
    last, tried = len(candidates) - 1, set[int]()
    while True:
        trials.require_ends()
        ends = trials.verdict(candidates[0]), trials.verdict(candidates[last])
        if ends != ("good", "bad"):
            raise WrongEnds(*ends)
        seen = {number: trials.seen(candidates[number]) for number in sorted(tried)}
        bad = min((n for n in seen if seen[n] == "bad"), default=last)
        good = max((n for n in seen if seen[n] == "good" and n < bad), default=0)
        if unjudged := [n for n in range(good + 1, bad) if seen.get(n) is None]:
            first = [n for n in unjudged if n in likely]
            first = first or [n for n in unjudged if n == bad - 1 and bad in likely]
            choices = first or unjudged
            tried.add(middle := choices[len(choices) // 2])
            trials.verdict(candidates[middle])
        elif trials.confirm(candidates[bad], candidates[good]):
            skipped = {n: v for n, v in seen.items() if v and v not in ("good", "bad")}
            return Boundary(good, bad, skipped)
