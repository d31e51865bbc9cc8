"""How often each candidate runs, and how sure its runs make a verdict."""

from collections.abc import Callable, Hashable
from fractions import Fraction
from math import comb, log
from typing import Generic, Literal, NamedTuple, TypeVar

# `bad` is the failure that the search is about, and `different` is any other.
# `unclear` is a score so near its bound that the seeds do not tell.
Verdict = Literal["good", "bad", "different", "uninstallable", "flaky", "unclear"]
T = TypeVar("T", bound=Hashable)

MOST_DOUBT = 0.01
_ODDS_TO_GO_ON = 10  # a verdict that misleads the search is met again at its boundary
# A candidate is confirmed because of its runs so far, which flatter it. These factors on the doubt
# keep the share of wrong answers in benchmarks/bisections.py under MOST_DOUBT.
_STEADY_LUCK, _LUCK = 2, 3
_ALWAYS = 4  # a good end that is bad so often in a row is not bad by chance


class Count(NamedTuple):
    bad: int
    good: int
    other: int = 0  # runs that failed in another way

    @property
    def judged(self) -> int:
        return self.bad + self.good


def _count(runs: list[Verdict]) -> Count:
    bad, good = runs.count("bad"), runs.count("good")
    return Count(bad, good, len(runs) - bad - good)


class Limits(NamedTuple):
    least: int = 2  # runs on each side of a boundary
    most: int = 300  # runs of one candidate
    wait: int = 30  # runs in which a fault must show, and show again


class WrongEnds(Exception):
    """The ends are not as they were said to be, so there is nothing to search between."""

    def __init__(self, good: Verdict, bad: Verdict | None) -> None:
        super().__init__(good, bad)
        self.good, self.bad = good, bad  # None: it was not run


class Unconfirmed(Exception):
    """The runs ended while chance could still explain why one candidate is bad and one good."""

    def __init__(self, bad: Hashable, good: Hashable) -> None:
        super().__init__(bad, good)
        self.bad, self.good = bad, good


class Trials(Generic[T]):
    """The runs of one search. The same verdicts lead to the same runs, which is how it resumes."""

    def __init__(
        self,
        judge: Callable[[T, int], Verdict],  # from a candidate, and how often it has run before
        ends: tuple[T, T],
        limits: Limits,
        original: Callable[[T], T] = lambda candidate: candidate,  # whose runs stand for its own
    ) -> None:
        self._judge, self._limits, self._original = judge, limits, original
        self._good_end, self._bad_end = ends
        self._runs: dict[T, list[Verdict]] = {}

    def seen(self, candidate: T) -> Verdict | None:
        """What its runs so far say, or None if it takes more."""
        raise NotImplementedError

    def doubt(self, bad: T, good: T) -> float:
        """The chance of runs like theirs, if the change did not lie between the two."""
        raise NotImplementedError

    def _next_to_run(self, bad: T, good: T) -> T | None:
        raise NotImplementedError

    def verdict(self, candidate: T) -> Verdict:
        """Sure enough to search on. Later runs may overturn it."""
        while (verdict := self.seen(candidate)) is None:
            self._run(candidate)
        return verdict

    def confirm(self, bad: T, good: T) -> bool:
        """Run the two until little doubt is left. False if one of them changes its verdict."""
        while (self.verdict(bad), self.verdict(good)) == ("bad", "good"):
            if (candidate := self._next_to_run(bad, good)) is not None:
                self._run(candidate)
            elif self.doubt(bad, good) > MOST_DOUBT:
                raise Unconfirmed(bad, good)
            else:
                return True
        return False

    def require_ends(self) -> None:
        for end in (self._bad_end, self._good_end):
            self._runs_of(end)
        if (good := self.verdict(self._good_end)) != "good":
            raise WrongEnds(good, self._runs_of(self._bad_end)[-1])
        if (bad := self.verdict(self._bad_end)) != "bad":
            raise WrongEnds(good, bad)

    def count(self, candidate: T) -> Count:
        return _count(self._runs_of(candidate))

    def _runs_of(self, candidate: T) -> list[Verdict]:
        if (candidate := self._original(candidate)) not in self._runs:
            self._runs[candidate] = [self._judge(candidate, 0)]
        return self._runs[candidate]

    def _run(self, candidate: T) -> None:
        runs = self._runs_of(candidate)
        runs.append(self._judge(self._original(candidate), len(runs)))


class SingleRuns(Trials[T]):
    """Each verdict is one seed's, and a fault may strike only some of the seeds.

    One bad run makes a candidate bad. It takes more good ones to make it good, the more seldom
    the fault has struck. If the good end is bad now and then too, the search is for a rise in
    that rate, and each candidate gets a sequential test between the rates of the two ends.
    """

    def seen(self, candidate: T) -> Verdict | None:
        runs, count = self._runs_of(candidate), self.count(candidate)
        if count.other > count.judged:
            return next(one for one in runs if one not in ("good", "bad"))
        if runs is self._runs_of(self._good_end):
            return self._of_good_end()
        if runs is self._runs_of(self._bad_end):
            return "bad" if count.bad else "good" if len(runs) >= self._limits.wait else None
        is_spent = len(runs) >= self._limits.most
        if self._has_background:
            odds = self._log_odds_of_bad(count)
            is_clear = abs(odds) >= log(_ODDS_TO_GO_ON) or is_spent
            return ("bad" if odds > 0 else "good") if is_clear else None
        if self._is_fluke(count):
            return "flaky"
        if count.bad:  # once a fluke has misled the search, no single run is believed
            is_doubted = count.bad == 1 and any(map(self._is_fluke, self._counts_of_bad()))
            return None if is_doubted and not is_spent else "bad"
        missed = (1 - self._rate()) ** count.good
        return "good" if missed * _ODDS_TO_GO_ON <= 1 or is_spent else None

    def doubt(self, bad: T, good: T) -> float:
        """Where chance is at work, each candidate that was tried could have misled the search."""
        counts = self.count(bad), self.count(good)
        is_steady = not any("good" in runs and "bad" in runs for runs in self._runs.values())
        chances = _STEADY_LUCK if is_steady else _LUCK * len(self._runs)
        return min(1, chances * _doubt_of_rise(*counts, from_zero=not self._has_background))

    def require_ends(self) -> None:
        super().require_ends()
        if self._has_background and not self.confirm(self._bad_end, self._good_end):
            super().require_ends()

    def confirm(self, bad: T, good: T) -> bool:
        had_background = self._has_background
        return super().confirm(bad, good) and had_background == self._has_background

    def _next_to_run(self, bad: T, good: T) -> T | None:
        of_bad, of_good = len(self._runs_of(bad)), len(self._runs_of(good))
        least, most = self._limits.least, self._limits.most
        if of_good < of_bad:  # it must meet every seed that the other failed with
            return good
        if of_bad >= most or (of_bad >= least and self.doubt(bad, good) <= MOST_DOUBT):
            return None
        # A rare fault is shown soonest with two runs of the good side for one of the bad side.
        passes = 0 if self._has_background else self.count(bad).good
        return good if of_good < min(max(of_bad + 1, 2 * passes), most) else bad

    @property
    def _has_background(self) -> bool:
        return self.count(self._good_end).bad > 0

    def _of_good_end(self) -> Verdict | None:
        count = self.count(self._good_end)
        if not count.good:
            return "bad" if count.bad >= min(_ALWAYS, self._limits.most) else None
        if count.bad and count.judged >= self._limits.wait:
            end = self.count(self._bad_end)
            if count.bad * end.judged >= end.bad * count.judged:
                return "flaky"
        return "good"

    def _counts_of_bad(self) -> list[Count]:
        return [_count(runs) for runs in self._runs.values() if "bad" in runs]

    def _rate(self) -> float:
        """How often the fault strikes, among the candidates that have shown it."""
        counts = self._counts_of_bad()
        counts = [one for one in counts if not self._is_fluke(one)] or counts
        return sum(one.bad for one in counts) / sum(one.judged for one in counts) if counts else 1

    def _is_fluke(self, count: Count) -> bool:
        """It was bad once and never again, and far more seldom than the bad end."""
        if count.bad != 1 or count.judged < max(self._limits.wait, 2):
            return False
        end = self.count(self._bad_end)
        return count.judged * end.bad >= self._limits.wait * end.judged

    def _log_odds_of_bad(self, count: Count) -> float:
        ends = self.count(self._good_end), self.count(self._bad_end)
        low, high = ((end.bad + 0.5) / (end.judged + 1) for end in ends)
        return count.bad * log(high / low) + count.good * log((1 - high) / (1 - low))


def _doubt_of_rise(bad: Count, good: Count, *, from_zero: bool) -> float:
    """How likely the counts are if both sides have one rate, against the bad side's being higher.

    It is a Bayes factor, with every rate equally likely, so it holds however the runs are
    stopped. With `from_zero`, the other side of the question is that the good side is never bad.
    """
    alike = _chance(bad.bad + good.bad, bad.good + good.good)
    apart = _chance(bad.bad, bad.good)
    if not (from_zero and good.bad == 0):
        apart *= 2 * _chance(good.bad, good.good) * _chance_of_higher(bad, good)
    return float(alike / apart)


def _chance(bad: int, good: int) -> Fraction:
    """Of one sequence with these counts, at an unknown rate."""
    return Fraction(1, (bad + good + 1) * comb(bad + good, bad))


def _chance_of_higher(one: Count, other: Count) -> Fraction:
    """That `one` has the higher rate: a tail of the hypergeometric law (Altham 1969)."""
    size, all_bad = one.judged + 1, one.bad + other.bad + 1
    ways = (comb(size, n) * comb(other.judged + 1, all_bad - n) for n in range(one.bad + 1))
    return Fraction(sum(ways), comb(size + other.judged + 1, all_bad))


class Batches(Trials[T]):
    """Each verdict rests on a test of many seeds, which may err either way."""

    def __init__(
        self,
        judge: Callable[[T, int], Verdict],
        ends: tuple[T, T],
        limits: Limits,
        original: Callable[[T], T] = lambda candidate: candidate,
        *,
        error_rate: float,
    ) -> None:
        super().__init__(judge, ends, limits, original)
        self._error_rate = error_rate

    def seen(self, candidate: T) -> Verdict:
        runs = self._runs_of(candidate)
        return "flaky" if "good" in runs and "bad" in runs else runs[-1]

    def doubt(self, bad: T, good: T) -> float:
        return sum(self._error_rate ** len(self._runs_of(side)) for side in (bad, good))

    def _next_to_run(self, bad: T, good: T) -> T | None:
        least = self._limits.least
        return next((side for side in (bad, good) if len(self._runs_of(side)) < least), None)
