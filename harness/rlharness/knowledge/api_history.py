"""When names came and went in the releases of a package, and which of its releases use them."""

import gzip
from functools import cache

import msgspec
from msgspec import Struct

from rlharness.knowledge.rules import DATA

INDEX = DATA / "index"

# A set of releases: bit n stands for the package's nth release in the catalogue.
Mask = int


class History(Struct):
    modules: dict[str, Mask] = {}
    dynamic: dict[str, Mask] = {}  # where a module may have names that were not seen
    names: dict[str, list[tuple[Mask, str]]] = {}  # by module; names are joined by spaces
    # `Class.member` and `function(keyword)`, with their owner's releases, where the two differ
    details: dict[str, tuple[Mask, Mask]] = {}
    bases: dict[str, list[str]] = {}
    # Names of other packages that were not always there: by name, then by the module that uses it
    uses: dict[str, dict[str, Mask]] = {}
    uses_on_import: dict[str, Mask] = {}

    def having(self, module: str, name: str) -> Mask:
        """The releases in which `module.name` can be had."""
        groups = self.names.get(module, [])
        return next((mask for mask, names in groups if f" {name} " in f" {names} "), 0)


@cache
def _text(package: str) -> bytes:
    path = INDEX / f"{package}.json.gz"
    return gzip.decompress(path.read_bytes()) if path.exists() else b"{}"


@cache
def history(package: str) -> History:
    """Empty if the package is not indexed. The name must be one of the catalogue's."""
    return msgspec.json.decode(_text(package), type=History)


class _Imports(Struct):
    uses_on_import: dict[str, Mask] = {}


@cache
def uses_on_import(package: str) -> dict[str, Mask]:
    """That part of its history alone, which is much quicker to decode."""
    return msgspec.json.decode(_text(package), type=_Imports).uses_on_import


def mentions(package: str, text: str) -> bool:
    """A quick test, to spare the decoding of a history that cannot hold the text."""
    return text.encode(errors="replace") in _text(package)
