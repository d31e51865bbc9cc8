"""Which package on PyPI provides a module, or stands in for another. Nothing is guessed."""

from functools import cache

import msgspec

from rlharness.packages.catalogue import PACKAGE_DATA, main_names, owner_of


class NameTable(msgspec.Struct, rename="kebab"):
    """data/distributions.toml, which explains each field."""

    plain: list[str]
    slow_to_compile: list[str]
    modules: dict[str, str]
    classes: dict[str, list[str]]
    environments: dict[str, list[str]]
    conda: dict[str, str]
    plain_builds: dict[str, str]
    nightlies: dict[str, str]


@cache
def name_table() -> NameTable:
    return msgspec.toml.decode((PACKAGE_DATA / "distributions.toml").read_bytes(), type=NameTable)


def distribution_of_module(module: str) -> str | None:
    top = module.partition(".")[0]
    inner = name_table().modules.get(".".join(module.split(".")[:2]))
    return inner or owner_of(module) or name_table().modules.get(top) or _plain_modules().get(top)


@cache
def _plain_modules() -> dict[str, str]:
    return {name.replace("-", "_"): name for name in name_table().plain}


def distribution_of_conda_package(name: str) -> str | None:
    if name in ("pip", "wheel", "setuptools"):  # conda adds them to every environment
        return None
    return name if is_known(name) else name_table().conda.get(name)


@cache
def known_names() -> frozenset[str]:
    return frozenset({*main_names(), *name_table().plain, *name_table().modules.values()})


def is_known(name: str) -> bool:
    return name in known_names()


@cache
def base_name(name: str) -> str:
    """One name for all builds of the same code: tensorflow, for tensorflow-cpu and tf-nightly."""
    return (name_table().nightlies | name_table().plain_builds | main_names()).get(name, name)
