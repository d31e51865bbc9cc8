"""Choosing the one Python that every probe of a search runs on."""

from collections.abc import Sequence
from datetime import UTC, date, datetime

from rlharness.commands.bisect.plan import Plan
from rlharness.model.errors import BadInput
from rlharness.model.interpreter import PythonVersion
from rlharness.packages.releases import Release, python_of

_OLDEST = 7


def usual_python(day: date | None) -> str:
    return f"3.{max(python_of(day or datetime.now(UTC).date()), _OLDEST)}"


def choose_python(plan: Plan, ends: Sequence[Release]) -> str:
    """The Python that was asked for, else the stack's, else the nearest that runs both ends."""
    asked = plan.request.python_version
    days = [end.day for end in ends if end.day]
    wanted = asked or plan.stack.python or usual_python(min(days, default=None))
    fits = Release.runs_on if asked else Release.is_built_for
    if all(fits(end, wanted) for end in ends):
        return wanted
    shared = set.intersection(*(set(end.wheels or end.source) for end in ends))
    usable = sorted(x for x in map(PythonVersion, shared) if x.minor >= _OLDEST)
    both = f"both {plan.package} {' and '.join(str(end.version) for end in ends)}"
    if not usable:
        raise BadInput(f"no Python runs {both}: choose ends that are closer together")
    nearest = min(usable, key=lambda one: abs(one.minor - PythonVersion(wanted).minor)).series
    if asked:
        raise BadInput(f"Python {asked} does not run {both}; the nearest that does is {nearest}")
    return nearest
