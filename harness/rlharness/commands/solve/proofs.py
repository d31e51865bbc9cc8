"""What must pass before a set of versions is handed over, and how far that proves each package."""

import os
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import NamedTuple, get_args

from packaging.version import Version

from rlharness.knowledge.atlas.choices import Choice
from rlharness.knowledge.atlas.scripts import Proved, probe_names, probe_reach
from rlharness.knowledge.atlas.store import Atlas
from rlharness.knowledge.atlas.wishes import Wish
from rlharness.model.locks import Lock
from rlharness.model.stacks import Smoke
from rlharness.packages.distributions import base_name
from rlharness.search.engine import probe_smoke
from rlharness.system.files import bundled_folder

COMMAND = "command"
IMPORTED_LIST = "IMPORTED_LIST"  # the variable that tells the probe of imports where to list them


class Proof(NamedTuple):
    smoke: Smoke
    about: list[str]  # the packages whose probe it is; none for imports or a user's command
    proves: dict[str, Proved]  # by each package's main name


def requested(wishes: dict[str, Wish], lock: Lock) -> list[str]:
    """The packages that were asked for, by name or by address."""
    named = [wish.name for wish in wishes.values() if wish.required]
    return list(dict.fromkeys([*named, *(one.name for one in lock.pypi if one.url or one.path)]))


def probes_for(atlas: Atlas, choice: Choice, lock: Lock, folder: Path) -> list[Proof]:
    """A probe for each library that was asked for, and an import of every other package.

    Their scripts are put in `folder`.
    """
    proofs = []
    for library, partner in _pairs(atlas, choice, lock):
        entry = atlas.entry(library)
        smoke = probe_smoke(entry.probe, library, [partner], folder)
        smoke.name = f"{library}+{partner}"
        reached = [library, partner] if probe_names(entry, partner) else [library]
        proofs.append(Proof(smoke, [library, partner], dict.fromkeys(reached, probe_reach(entry))))
        for script in map(Path, entry.solve_probes):
            smoke = probe_smoke(script, script.stem, [partner], folder)
            proofs.append(Proof(smoke, [library, partner], {}))
    probed = {name for proof in proofs for name in proof.proves}
    if others := [x for x in requested(choice.wishes, lock) if base_name(x) not in probed]:
        proofs.append(Proof(imports_smoke(others, folder), [], {}))
    return proofs or [Proof(Smoke(name="python", command=["python", "-c", "pass"]), [], {})]


def _pairs(atlas: Atlas, choice: Choice, lock: Lock) -> list[tuple[str, str]]:
    locked = {base_name(name): Version(version).public for name, version in lock.versions.items()}
    required = [name for name, wish in choice.wishes.items() if wish.required]
    pairs = []
    for hub in choice.hubs:
        spokes = [
            name
            for name in atlas.spokes[hub]
            if name in locked and atlas.is_together((name, locked[name]), (hub, locked[hub]))
        ]
        # A hub that comes alone is probed with a package that it always has.
        usual = [name for name in spokes if atlas.entry(name).standalone][:1]
        spokes = [name for name in spokes if name in required] or usual
        pairs += [pair for pair in atlas.pairs for name in spokes if set(pair) == {hub, name}]
    return pairs


def imports_smoke(packages: list[str], folder: Path) -> Smoke:
    return probe_smoke(bundled_folder() / "smoke/probes/imports.py", "imports", packages, folder)


def how_far(
    packages: Iterable[str], passed: Collection[Proof], imported: Collection[str]
) -> dict[str, Proved]:
    def furthest(name: str) -> Proved:
        reached = [proof.proves.get(base_name(name), "installed") for proof in passed]
        reached.append("imported" if name in imported else "installed")
        return min(reached, key=get_args(Proved).index)

    return {name: furthest(name) for name in packages}


def from_elsewhere(smoke: Smoke, project: Path, matrix_folder: Path) -> Smoke:
    """A matrix runs a command in its own folder, so this one first changes to the project's."""
    way = os.path.relpath(project, matrix_folder)
    command = ["sh", "-c", 'cd "$0" && exec "$@"', way, *smoke.command]
    return Smoke(name=smoke.name, command=command, timeout=smoke.timeout, network=smoke.network)
