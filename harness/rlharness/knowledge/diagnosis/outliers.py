"""Guesses for an unexplained error: the packages that are not of their environment's time."""

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import date, timedelta
from itertools import pairwise

from rlharness.knowledge.diagnosis.installation import Bounds, Installation
from rlharness.knowledge.diagnosis.sources.declared import spelt
from rlharness.knowledge.survey import AT_ONCE
from rlharness.packages.catalogue import main_names

Period = tuple[date, date]
_TIME_TO_ADAPT = timedelta(days=60)


def moves_by_date(installation: Installation, involved: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Packages with the version to try for each, the likeliest first.

    `involved` are in the traceback or imported by the command, the nearest to the error first.
    """
    periods = _periods(installation)
    if not periods:
        return
    day = busiest_day(list(periods.values()))
    off = {name: max(start - day, day - end) for name, (start, end) in periods.items()}
    needs = {name: installation.requirements(name) for name in installation.packages}
    odd = sorted((name for name in off if off[name] > timedelta(0)), key=off.__getitem__)[::-1]
    # A package that others hold at its version is not odd: no installer would have moved it.
    of_the_day = {name: _release_of(day, name, installation, needs) for name in odd}
    odd = [name for name in odd if of_the_day[name]]
    in_conflict = {
        party
        for user, bounds in needs.items()
        for name, wanted in bounds.items()
        if installation.meets(spelt(name, wanted)) is False
        for party in (user, installation.name_of(name))
    }
    near = {name for package in involved for name in needs.get(package, ())}
    suspects = [name for name in odd if name in in_conflict and name in involved]
    suspects += [name for name in odd if name in in_conflict][:2]
    suspects += [name for name in involved if name in odd]
    suspects += [name for name in odd if name in near][:4] + odd[:1]
    moves = [(name, of_the_day[name]) for name in suspects]
    for callee, caller in pairwise([name for name in involved if name in periods][:3]):
        adapted = periods[callee][0] + _TIME_TO_ADAPT
        for name, then in ((callee, periods[caller][0]), (caller, adapted)):
            moves.append((name, _release_of(then, name, installation, {})))
    moves += [(name, of_the_day[name]) for name in odd[:4]]
    yield from ((name, version) for name, version in dict.fromkeys(moves) if version)


def _release_of(
    day: date, package: str, installation: Installation, needs: Mapping[str, Bounds]
) -> str | None:
    """The one to install on that day, within the others' `needs`. None if it is installed."""
    python, name = installation.python, main_names().get(package, package)
    usable = [one for one in installation.releases(package) if one.is_ordinary]
    usable = [one for one in usable if one.is_built_for(python)] if python else usable
    bounds = [wanted[name] for wanted in needs.values() if name in wanted]
    allowed = [one for one in usable if all(one.version in wanted for wanted in bounds)]
    # What came only later is no excuse: the package that demands it may be the odd one.
    then = [one for one in allowed if one.day <= day] or [x for x in usable if x.day <= day]
    release = then[-1] if then else next(iter(usable), None)
    return str(release.version) if release and release != installation.release(package) else None


def _periods(installation: Installation) -> dict[str, Period]:
    """For each package, the days on which an installer would have taken the installed release."""

    def period(package: str) -> Period | None:
        if not (installed := installation.release(package)):
            return None
        later = (
            one for one in installation.releases(package) if one > installed and one.is_ordinary
        )
        end = min((one.day for one in later if one.runs_on(installation.python)), default=date.max)
        return installed.day, max(end, installed.day)

    with ThreadPoolExecutor(AT_ONCE) as pool:
        found = zip(installation.packages, pool.map(period, installation.packages), strict=True)
    return {name: days for name, days in found if days}


def busiest_day(periods: Sequence[Period]) -> date:
    """The day that lies in the most periods: the one on which most of it was installed."""
    starts = sorted(start for start, _ in periods)
    return max(starts, key=lambda day: sum(start <= day <= end for start, end in periods))
