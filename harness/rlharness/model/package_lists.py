"""What a stack takes from its parent, and what the CUDA device adds."""

import posixpath
import re
from functools import lru_cache
from itertools import chain
from typing import Any, NamedTuple

from msgspec.structs import asdict, replace
from packaging.utils import canonicalize_name

from rlharness.model.stacks import Packages, Stack
from rlharness.model.targets import Device


def inherit(parent: Packages, child: Packages) -> Packages:
    """The lists of both. Where both name a package, only the child's entry is kept."""

    def unless_named(entries: list[str], *newer: list[str]) -> list[str]:
        named = {pypi_name(entry) for group in newer for entry in group}
        return [entry for entry in entries if pypi_name(entry) not in named]

    sources = (child.requirements, child.conda, child.exclude)
    # A requirement with no version says nothing against a constraint.
    versioned = [entry for entry in child.requirements if re.match(r"[^;]*[<>=@]", entry)]
    # An override leaves the parent's requirement in place: that is what pulls the package in.
    kept = replace(
        parent,
        requirements=unless_named(parent.requirements, *sources),
        overrides=unless_named(parent.overrides, *sources, child.overrides),
        constraints=unless_named(parent.constraints, versioned, child.overrides, child.constraints),
        build_constraints=unless_named(parent.build_constraints, child.build_constraints),
        conda=unless_named(parent.conda, *sources, child.overrides),
        exclude=unless_named(parent.exclude, *sources, child.overrides),
    )
    return combine(kept, child)


def combine(*groups: Packages) -> Packages:
    """The lists of all, and every switch that one of them sets."""
    merged: dict[str, Any] = {}
    for key, default in asdict(Packages()).items():
        values = [getattr(group, key) for group in groups]
        merged[key] = any(values) if default is False else list(dict.fromkeys(chain(*values)))
    return Packages(**merged)


def options_of(packages: Packages) -> Packages:
    """Where packages come from and which files may be chosen, without the packages themselves."""
    lists = ("requirements", "overrides", "constraints", "build_constraints", "conda", "exclude")
    return replace(combine(packages), **{key: [] for key in lists})


def packages_on(stack: Stack, device: Device) -> Packages:
    """The stack's lists for a device. CUDA's add to them, so `jax[cuda12]` keeps jax's version."""
    if device == "cpu" or stack.cuda is None:
        return stack.packages
    cuda = combine(stack.cuda)
    # A CUDA build from PyPI takes the place of the CPU build from conda-forge.
    from_pypi = set(map(package_name, cuda.requirements))
    conda = [spec for spec in stack.packages.conda if pypi_name(spec) not in from_pypi]
    base = inherit(replace(stack.packages, conda=conda), replace(cuda, requirements=[]))
    return combine(base, cuda)


@lru_cache(maxsize=1024)
def package_name(requirement: str) -> str:
    """The package that a requirement or a conda spec names. A URL or a folder is its own name."""
    if project := local_project(requirement):
        return project.path
    if BARE_URL.fullmatch(requirement):
        return requirement
    return canonicalize_name(re.split(r"[^\w.-]", requirement.strip(), maxsplit=1)[0])


def pypi_name(spec: str) -> str:
    """`package_name`, but PyPI's where conda-forge has another for the same package."""
    return {"pytorch": "torch"}.get(name := package_name(spec), name)


VARIABLE = re.compile(r"\$\{([A-Z0-9_]+)\}")  # as pip spells one
# An address, a variable that holds one, or the address of a folder that is used where it lies.
BARE_URL = re.compile(r"((git\+)?(https?|ssh|file)://|-e file://)\S+|\$\{[A-Z0-9_]+\}\S*")
_LOCAL = re.compile(r"((?:-e|--editable)[ =]?)?(\.\.?(?:/[^\x00-\x1f\[]*)?)(\[[\w, .-]*\])?")


class LocalProject(NamedTuple):
    path: str  # from the matrix's folder, and beginning with a dot
    extras: str  # with their brackets
    editable: bool


def local_project(requirement: str) -> LocalProject | None:
    """The folder that a requirement such as `-e .` or `./library[extra]` names, if it names one."""
    if not (found := _LOCAL.fullmatch(requirement.strip())):
        return None
    return LocalProject(dotted(found[2].strip()), found[3] or "", bool(found[1]))


def dotted(relative_path: str) -> str:
    path = posixpath.normpath(relative_path)
    return path if path.partition("/")[0] in (".", "..") else f"./{path}"
