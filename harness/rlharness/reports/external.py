"""Runs under --python. No lock names their environment, so what they recorded must."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from rlharness.model.numbers import DETERMINISTIC_XLA
from rlharness.model.results import EXTERNAL, CellResult
from rlharness.model.targets import Target
from rlharness.reports.versions import WELL_KNOWN, installed
from rlharness.system.files import digest_of

ABOUT_EXTERNAL = (
    "These ran in an existing interpreter. They show what trains with those versions, and say "
    "nothing of any stack's lock."
)


class Environment(NamedTuple):
    packages: tuple[tuple[str, str], ...]
    gpu: str
    is_deterministic: bool

    @property
    def name(self) -> str:
        versions = dict(self.packages)
        main = [name + versions[name] for name in WELL_KNOWN if name in versions][:1]
        return "-".join([EXTERNAL, *main, *["deterministic"] * self.is_deterministic])


def is_external(run: CellResult) -> bool:
    return run.stack == EXTERNAL or run.nearest_lock is not None


def is_deterministic(run: CellResult) -> bool:
    return bool(run.numerics and DETERMINISTIC_XLA in run.numerics.settings.get("XLA_FLAGS", ""))


def environment_of(run: CellResult) -> Environment | None:
    """None for a stack's run, and for one that never started."""
    if run.stack != EXTERNAL or run.outcome == "not-run":
        return None
    packages = tuple(sorted(installed(run).items()))
    return Environment(packages, run.hardware.gpu or "", is_deterministic(run))


def stack_names(runs: Iterable[CellResult]) -> list[str]:
    """What to call each run's stack. Where a target has several environments, each gets a name."""
    found = [(run, environment_of(run)) for run in runs]
    by_target: dict[Target, set[Environment]] = defaultdict(set)
    for run, environment in found:
        by_target[run.target] |= {environment} if environment else set()
    names = {}
    for target, environments in by_target.items():
        uses = Counter(environment.name for environment in environments)
        for one in environments if len(environments) > 1 else ():
            names[target, one] = one.name + f"-{digest_of(one)[:6]}" * (uses[one.name] > 1)
    return [names.get((run.target, one), run.stack) if one else run.stack for run, one in found]


def card_of(run: CellResult) -> str:
    """The GPU that it trained on, if any, and how."""
    return ", ".join(filter(None, (run.hardware.gpu, "deterministic" * is_deterministic(run))))
