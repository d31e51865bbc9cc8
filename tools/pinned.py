"""Running a script on exact releases, through the engine: for the proofs and the API index."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import date
from pathlib import Path

from msgspec import structs

from rlharness.model.errors import Unresolvable
from rlharness.model.locks import Lock
from rlharness.model.package_lists import package_name
from rlharness.model.stacks import Packages, Smoke, Stack
from rlharness.packages.registry import Registry
from rlharness.registries.sources import Sources
from rlharness.search.engine import Engine, Probe
from rlharness.search.journal import Outcome
from rlharness.system.files import replace_file

# jax is left to choose its own device, as it is for a user.
_SCRIPT = Smoke(
    name="script", command=["python", "main.py"], env={"JAX_PLATFORMS": ""}, timeout=900
)


@contextmanager
def scratch_engine() -> Iterator[Engine]:
    with tempfile.TemporaryDirectory() as work, Engine(Path(work), Path(work, "script")) as engine:
        yield engine


def _stack(python: str, packages: Packages) -> Stack:
    return Stack(id="pins", python=python, folder=Path.cwd(), packages=packages)


def lock_pins(
    engine: Engine, python: str, pins: list[str], conda: list[str], as_of: date | None
) -> Lock:
    """Lock the pins, which win over their dependencies' bounds. `as_of` binds all but the pins."""
    stack = _stack(python, Packages(requirements=pins, overrides=pins, conda=conda))
    if as_of is None:
        return engine.lock(Probe(stack=stack))
    with suppress(Unresolvable):
        return engine.lock(Probe(stack=replace(stack, as_of=as_of)))
    # A pin was uploaded after that day, so the other packages' later releases are barred by name.
    registry, checked = Registry(Sources(stack.folder)), set(map(package_name, pins))
    while True:
        lock = engine.lock(Probe(stack=stack))
        if not (names := {package.name for package in lock.pypi} - checked):
            return lock
        checked |= names
        for name in names:
            later = [one for one in registry.of(name) if one.day and one.day > as_of]
            stack.packages.constraints += [f"{name}!={one.version}" for one in later]


def replace_pins(engine: Engine, lock: Lock, pins: list[str]) -> Lock:
    """The lock with these releases in place of their namesakes, and with no other change."""
    names = set(map(package_name, pins))
    packages = Packages(requirements=pins, overrides=pins, exclude=[*lock.versions.keys() - names])
    new = engine.lock(Probe(stack=_stack(lock.python_minor, packages))).pypi
    kept = [package for package in lock.pypi if package.name not in names]
    return structs.replace(lock, pypi=kept + [package for package in new if package.name in names])


def run_script(engine: Engine, lock: Lock, code: str) -> Outcome:
    """Run the code in the engine's emptied project folder. Raises BuildFailed if it cannot be."""
    shutil.rmtree(engine.project, ignore_errors=True)
    replace_file(engine.project / "main.py", code)
    outcome = engine.run(Probe(stack=_stack(lock.python, Packages()), lock=lock, smoke=_SCRIPT))
    if outcome.error:
        raise outcome.error
    return outcome
