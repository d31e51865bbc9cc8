"""The packages that a report shows for each stack or user's Python, and their order by age."""

import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from packaging.utils import canonicalize_name
from packaging.version import Version

from rlharness.model.numbers import DETERMINISTIC_XLA
from rlharness.model.results import EXTERNAL, CellResult, PairResult
from rlharness.model.targets import Target
from rlharness.reports.text import natural
from rlharness.system.files import digest_of

# A column's heading, and the distributions that can fill it.
COLUMNS = {
    "Python": ("python",),
    "Acme": ("dm-acme",),
    "Dopamine": ("dopamine-rl",),
    "ray": ("ray",),
    "stable-baselines3": ("stable-baselines3",),
    "brax": ("brax",),
    "gymnax": ("gymnax",),
    "jax": ("jax",),
    "jaxlib": ("jaxlib",),
    "flax": ("flax",),
    "TFP": ("tensorflow-probability", "tfp-nightly"),
    "Haiku": ("dm-haiku",),
    "Launchpad": ("dm-launchpad", "dm-launchpad-nightly"),
    "Reverb": ("dm-reverb", "dm-reverb-nightly"),
    "TensorFlow": ("tensorflow", "tensorflow-cpu", "tensorflow-gpu", "tf-nightly"),
    "torch": ("torch",),
}
# What people call a package, and what a framework's name may call it.
NICKNAMES = {heading.lower(): names for heading, names in COLUMNS.items()} | {
    "py": COLUMNS["Python"],
    "tf": COLUMNS["TensorFlow"],
    "rllib": COLUMNS["ray"],
    "pytorch": COLUMNS["torch"],
    "sb3": COLUMNS["stable-baselines3"],
}
_MAIN_NAMES = {name: names[0] for names in COLUMNS.values() for name in names}
_HEADINGS = {names[0]: heading for heading, names in COLUMNS.items()}
_OWN_PACKAGE = {
    "acme_jax": "jax",
    "acme_tf": "jax",  # Acme's stacks are named and dated by their jax
    "dopamine_jax": "jax",
    "flax_jax": "flax",
    "plain_jax": "jax",
    "rllib": "ray",
}
WELL_KNOWN = ("jax", "ray", "torch", "tensorflow", "gymnasium", "gym")
_MOST_SHOWN = 3
_NUMBER = re.compile(r"\d+(?:\.\d+)*")

_canonical = cache(canonicalize_name)  # the same hundred names come with every run


def installed(run: CellResult | PairResult) -> dict[str, str]:
    """Every package of a run by its canonical name, and Python among them."""
    packages: dict[str, str] = {_canonical(n): v for n, v in run.packages.items()}
    return {"python": run.python, **packages} if run.python else packages


def libraries(framework: str, packages: Collection[str]) -> list[str]:
    """The packages that a framework is named after: dm-acme and tensorflow for `acme_tf`."""
    words = [canonicalize_name(framework), *framework.split("_")]
    named = (NICKNAMES.get(word, (word,)) for word in words)
    return list(dict.fromkeys(x[0] for x in named if any(name in packages for name in x)))


def under_headings(names: Iterable[str], packages: dict[str, str]) -> dict[str, str]:
    found = _by_main_name(packages)
    return {_HEADINGS.get(name, name): found[name] for name in names if name in found}


def headline(packages: dict[str, str]) -> dict[str, str]:
    """The versions under the headings of COLUMNS, for those that are installed."""
    return {
        heading: packages[name]
        for heading, names in COLUMNS.items()
        for name in reversed(names)
        if name in packages
    }


@dataclass(frozen=True)
class StackOrder:
    """Sort keys for some stacks, oldest first."""

    leading: list[str]  # the packages that tell them apart, the weightiest first
    ages: dict[str, tuple[object, ...]]
    tie_breaks: dict[str, tuple[int, list[str]]]

    def key(self, stack: str) -> tuple[object, ...]:
        return self.ages[stack], self.tie_breaks[stack]

    def versions(self, packages: dict[str, str]) -> dict[str, str]:
        """The versions of the leading packages, under their headings."""
        return under_headings(self.leading, packages)


def order_stacks(framework: str, stacks: dict[str, dict[str, str]]) -> StackOrder:
    """Order stacks, given as their ids and packages, by the packages in which they differ.

    The framework's own package counts first, then those that the ids name, then well-known
    frameworks. Where none of these differs, the stack with more of the later versions is newer.
    Python counts last.
    """
    stacks = {stack: _by_main_name(packages) for stack, packages in stacks.items()}
    built = {stack: found for stack, found in stacks.items() if found.keys() - {"python"}}
    seen = {
        name: {found.get(name) for found in built.values()}
        for name in sorted({name for found in built.values() for name in found} - {"python"})
    }
    differing = [name for name, versions in seen.items() if len(versions) > 1]
    shared = [name for name in differing if None not in seen[name]]
    own = [_OWN_PACKAGE[framework]] if framework in _OWN_PACKAGE else libraries(framework, seen)[:1]
    # A second framework beside the own one does not make a stack newer.
    named = [name for name in (shared if own else differing) if _is_in_ids(name, built)]
    known = [name for name in own or WELL_KNOWN if name in differing]
    leading = list(dict.fromkeys([*own, *(n for n in known if n in named), *named, *known]))
    ascending = {name: sorted({_version(v or "") for v in seen[name]}) for name in shared}
    ages, tie_breaks = {}, {}
    for stack, found in stacks.items():
        later = sum(bisect_left(ascending[name], _version(found.get(name, ""))) for name in shared)
        by_leading = [_version(found.get(name, "")) for name in leading]
        age = by_leading if set(leading) & set(differing) else [later]
        ages[stack] = (*age, _version(found.get("python", "")))
        tie_breaks[stack] = later, natural(stack)
    return StackOrder(leading or shared[:_MOST_SHOWN], ages, tie_breaks)


def _by_main_name(packages: dict[str, str]) -> dict[str, str]:
    """With tensorflow-cpu, say, filed as tensorflow."""
    return {_MAIN_NAMES.get(name, name): version for name, version in packages.items()}


def _is_in_ids(name: str, stacks: dict[str, dict[str, str]]) -> bool:
    """Whether an id holds the package's name, or every id its version, as with an axis."""
    word = re.compile(rf"(?<![a-z]){re.escape(name)}(?![a-z])", re.IGNORECASE)
    return any(map(word.search, stacks)) or all(
        any(f"{found.get(name)}.".startswith(f"{number}.") for number in _NUMBER.findall(stack))
        for stack, found in stacks.items()
    )


@cache
def _version(text: str) -> Version:
    try:
        return Version(text)
    except ValueError:
        return Version("0")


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
