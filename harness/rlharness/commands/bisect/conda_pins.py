"""Moving a package from conda-forge to another version, with the kind of build that it had."""

from packaging.version import Version

from rlharness.model.package_lists import package_name, pypi_name
from rlharness.model.stacks import Packages


def conda_spec(name: str, packages: Packages) -> str:
    """The stack's own spec for what PyPI calls `name`, or else that name."""
    return next((spec for spec in packages.conda if pypi_name(spec) == name), name)


def named_build(spec: str) -> str | None:
    """Such as `cpu_generic*`. A spec that cannot be read is left for the solver to refuse."""
    from rattler import MatchSpec, exceptions

    try:
        build = MatchSpec(spec).build
    except exceptions.InvalidMatchSpecError:
        return None
    return None if build == "*" else build


def conda_pin(spec: str, version: Version | str) -> str:
    pin = f"{package_name(spec)}=={version}"
    return f"{pin} {build}" if (build := named_build(spec)) else pin
