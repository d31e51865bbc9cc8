"""Trying the variables that are known to bring back a package's old behaviour."""

from rlharness.commands.bisect.answer import Switched
from rlharness.commands.bisect.bisection import Bisection, Candidate
from rlharness.commands.bisect.trials import Unconfirmed
from rlharness.knowledge.switches import switches_between
from rlharness.model.variables import with_variables


def try_switches(bisection: Bisection, good: Candidate, bad: Candidate) -> Switched | None:
    """Run `bad` with each switch that lies between the two, and then with all of them.

    Returns the first try that was good, or else the last. None if no switch is known.
    """
    known = switches_between(bisection.step(good).packages, bisection.step(bad).packages)
    found = None
    for switches in [[one] for one in known] + [known] * (len(known) > 1):
        variables = with_variables({}, (item for one in switches for item in one.variables.items()))
        setting = " ".join(f"{name}={value}" for name, value in variables.items())
        switched = Candidate(f"{bad.name} with {setting}", bad.lock, tuple(variables.items()))
        try:
            restores = bisection.trials.confirm(bad, switched)
        except Unconfirmed:  # its runs show neither
            continue
        found = Switched(
            candidate=bad.name,
            variables=variables,
            restores=restores,
            detail=bisection.telling_step(switched).detail,
            why=" ".join(one.why for one in switches),
            sources=[one.source for one in switches],
        )
        if found.restores:
            break
    return found
