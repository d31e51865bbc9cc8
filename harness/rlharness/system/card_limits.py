"""Which cards a set of packages can run on, known before any of them is downloaded.

`cards.json` holds what the committed dry runs read from the binaries, and `tools/card_ranges.py`
writes it. `card_limits.toml` covers the versions that none has seen, and cards that NVIDIA has
dropped though some of their kernels remain.
"""

from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec import Struct, field
from packaging.requirements import Requirement

from rlharness.model.cards import Capability, CardCode, generation

MEASURED = Path(__file__).with_name("cards.json")
Measurement = dict[str, CardCode]  # by pin; it says nothing unless all of them are installed


class Limit(NamedTuple):
    package: str  # with its version
    oldest: str | None
    newest: str | None

    def is_too_old(self, card: str) -> bool:
        return self.oldest is not None and float(card) < float(self.oldest)

    def is_too_new(self, card: str) -> bool:
        return self.newest is not None and generation(card) > generation(self.newest)


class _Documented(Struct, kw_only=True, forbid_unknown_fields=True):
    installed: list[str] = field(name="with")
    unless: list[str] = []
    oldest: Capability | None = None
    newest: Capability | None = None


def limits_of(packages: Mapping[str, str]) -> list[Limit]:
    return [*measured_limits(packages), *documented_limits(packages)]


def measured_limits(packages: Mapping[str, str]) -> Iterator[Limit]:
    pins = {f"{name}=={version}" for name, version in packages.items()}
    for measurement in _measurements():
        if measurement.keys() <= pins:
            for pin, code in measurement.items():
                yield Limit(pin.replace("==", " "), code.oldest, code.newest)


def documented_limits(packages: Mapping[str, str]) -> Iterator[Limit]:
    def is_installed(text: str) -> bool:
        wanted = Requirement(text)
        version = packages.get(wanted.name)
        return version is not None and wanted.specifier.contains(version, prereleases=True)

    for limit in _documented():
        if all(map(is_installed, limit.installed)) and not any(map(is_installed, limit.unless)):
            name = Requirement(limit.installed[0]).name
            yield Limit(f"{name} {packages[name]}", limit.oldest, limit.newest)


@cache
def _measurements() -> list[Measurement]:
    return msgspec.json.decode(MEASURED.read_bytes(), type=list[Measurement])


@cache
def _documented() -> list[_Documented]:
    text = MEASURED.with_name("card_limits.toml").read_bytes()
    return msgspec.toml.decode(text, type=dict[str, list[_Documented]])["limits"]
