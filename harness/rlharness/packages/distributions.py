"""The names that are known for certain: of an import's distribution, and of its stand-ins."""

import tomllib
from functools import cache

from msgspec import Struct, convert

from rlharness.packages.catalogue import PACKAGE_DATA, main_names, owner_of


class Known(Struct, rename="kebab"):
    plain: list[str]
    modules: dict[str, str]
    conda: dict[str, str]
    plain_builds: dict[str, str]
    nightlies: dict[str, str]


@cache
def known() -> Known:
    return convert(tomllib.loads((PACKAGE_DATA / "distributions.toml").read_text("utf-8")), Known)


def distribution_of_module(module: str) -> str | None:
    top = module.partition(".")[0]
    plain = {name.replace("-", "_"): name for name in known().plain}
    return owner_of(module) or known().modules.get(top) or plain.get(top)


def distribution_of_conda_package(name: str) -> str | None:
    if name in ("pip", "wheel", "setuptools"):  # conda adds them to every environment
        return None
    return name if is_known(name) else known().conda.get(name)


def is_known(name: str) -> bool:
    return name in {*main_names(), *known().plain, *known().modules.values()}


def family(name: str) -> str:
    """The same for distributions that hold the same code, such as tensorflow-cpu and -gpu."""
    return (known().nightlies | known().plain_builds | main_names()).get(name, name)
