"""Reads numpy and scipy by importing them: their names come from compiled code."""

import json
from collections.abc import Iterator
from datetime import date, timedelta
from itertools import groupby

from rlharness.model.errors import BuildFailed
from rlharness.packages.releases import DatedRelease
from tools.api_index.modules import Module
from tools.pinned import lock_pins, run_script, scratch_engine

_OLDEST_PYTHON = 7
_WHEELS_FOR_IT = date(2018, 9, 1)
_SURVEY = r"""
import importlib, json, os, re, sys, warnings

warnings.simplefilter("ignore")
skipped = re.compile(r"\.(tests?|conftest|setup|__main__|distutils|f2py|_pyinstaller)\b")
top = os.path.dirname(importlib.import_module(PACKAGE).__file__)
found = {}
for folder, _, files in os.walk(top):
    for file in files:
        path = os.path.relpath(os.path.join(folder, file.split(".")[0]), os.path.dirname(top))
        name = path.replace(os.sep, ".").replace(".__init__", "")
        if file.endswith((".py", ".so")) and not skipped.search(name):
            found[name] = None
for name in sorted(found):
    if name.count(".") <= 1 and "._" not in name:
        try:
            importlib.import_module(name)
        except ImportError:
            del found[name]
for name in found:
    if name not in sys.modules and name in EARLIER and "._" not in name:
        try:
            importlib.import_module(name)  # kept for old users, and loaded by nothing else
        except ImportError:
            pass
    if name in sys.modules:
        # A deprecated name is served, but not listed.
        candidates = set(dir(sys.modules[name])).union(EARLIER.get(name, ()))
        found[name] = []
        for candidate in sorted(candidates):
            try:
                getattr(sys.modules[name], candidate)
            except Exception:
                continue
            found[name].append(candidate)
with open("found", "w") as file:
    json.dump(found, file)
"""


def import_releases(package: str, releases: list[DatedRelease]) -> Iterator[dict[str, Module]]:
    """The names of these two change only in minor releases, so one of each series is imported."""
    earlier: dict[str, list[str]] = {}
    for _, group in groupby(releases, key=lambda release: release.version.release[:2]):
        series = list(group)
        found = _survey(package, max(reversed(series), key=lambda one: not one.yanked), earlier)
        modules = {}
        for name, names in found.items():
            modules[name] = Module(dict.fromkeys(names or [], True), is_dynamic=names is None)
            if names:
                earlier[name] = sorted({*names, *earlier.get(name, [])})
        yield from (modules for _ in series)


def importable(releases: list[DatedRelease]) -> list[DatedRelease]:
    """Those with a wheel for a Python that we can install."""
    return [release for release in releases if release.python_range[1] >= _OLDEST_PYTHON]


def _survey(
    package: str, release: DatedRelease, earlier: dict[str, list[str]]
) -> dict[str, list[str] | None]:
    python = f"3.{max(release.python_range[0], _OLDEST_PYTHON)}"
    day = max(release.day + timedelta(days=14), _WHEELS_FOR_IT)  # wheels can lag the source
    with scratch_engine() as engine:
        lock = lock_pins(engine, python, [f"{package}=={release.version}"], [], day)
        run = run_script(engine, lock, f"PACKAGE, EARLIER = {package!r}, {earlier!r}\n{_SURVEY}")
        if not run.passed:
            raise BuildFailed(f"cannot import {package} {release.version}", run.read_log())
        found: dict[str, list[str] | None] = json.loads((engine.project / "found").read_bytes())
    return found
