"""The packages that a report shows for each stack, and the order of stacks by age."""

from functools import cache

from packaging.utils import canonicalize_name
from packaging.version import Version

from rlharness.reports.text import natural
from rlharness.results import CellResult

# A column's heading, and the distributions that can fill it.
COLUMNS = {
    "Python": ("python",),
    "jax": ("jax",),
    "jaxlib": ("jaxlib",),
    "TFP": ("tensorflow-probability", "tfp-nightly"),
    "Haiku": ("dm-haiku",),
    "Launchpad": ("dm-launchpad", "dm-launchpad-nightly"),
    "Reverb": ("dm-reverb", "dm-reverb-nightly"),
    "TensorFlow": ("tensorflow", "tensorflow-cpu", "tensorflow-gpu", "tf-nightly"),
    "ray": ("ray",),
}

_canonical = cache(canonicalize_name)  # the same hundred names come with every run


def installed(run: CellResult) -> dict[str, str]:
    """Every package of a run by its canonical name, and Python among them."""
    packages: dict[str, str] = {_canonical(n): v for n, v in run.packages.items()}
    return {"python": run.python, **packages} if run.python else packages


def headline(packages: dict[str, str]) -> dict[str, str]:
    """The versions under the headings of COLUMNS, for those that are installed."""
    return {
        heading: packages[name]
        for heading, names in COLUMNS.items()
        for name in reversed(names)
        if name in packages
    }


def _age(framework: str, packages: dict[str, str]) -> tuple[Version, ...]:
    """A sort key, oldest first: the framework's own package, then Python."""
    own = "ray" if framework == "rllib" or "jax" not in packages else "jax"
    return _version(packages.get(own, "")), _version(packages.get("python", ""))


def stack_order(
    framework: str, stack: str, packages: dict[str, str]
) -> tuple[tuple[Version, ...], list[str]]:
    return _age(framework, packages), natural(stack)


def _version(text: str) -> Version:
    try:
        return Version(text)
    except ValueError:
        return Version("0")
