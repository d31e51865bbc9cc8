"""A lock in another ecosystem's format. Each format says what it cannot carry."""

from importlib import import_module

from rlharness.environments.export.common import Export
from rlharness.model.locks import Lock
from rlharness.registries.sources import Sources

FORMATS = ("requirements", "pylock", "conda")


def export(lock: Lock, sources: Sources, form: str) -> Export:
    result: Export = import_module(f"{__name__}.{form}").export(lock, sources)
    return result
