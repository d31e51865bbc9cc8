"""What must pass before a set of versions is handed over."""

import os
from pathlib import Path
from typing import NamedTuple

from rlharness.experiments.atlas.probes import probe_smoke
from rlharness.knowledge.atlas.choices import Choice
from rlharness.knowledge.atlas.store import Atlas
from rlharness.model.locks import Lock
from rlharness.model.stacks import Smoke
from rlharness.packages.distributions import base_name
from rlharness.system.files import bundled_folder, replace_file

COMMAND = "command"


class Proof(NamedTuple):
    smoke: Smoke
    about: list[str]  # the packages whose probe it is; none for imports or a user's command


def probes_for(atlas: Atlas, choice: Choice, lock: Lock, folder: Path) -> list[Proof]:
    """A probe for each library that was asked for, and an import of every other package.

    Their scripts are put in `folder`.
    """
    locked = set(map(base_name, lock.versions))
    required = [name for name, wish in choice.wishes.items() if wish.required]
    pairs = []
    for hub in choice.hubs:
        spokes = [name for name in atlas.spokes[hub] if name in required]
        # A hub that comes alone is probed with a package that it always has.
        spokes = (
            spokes
            or [x for x in atlas.spokes[hub] if x in locked and atlas.entry(x).standalone][:1]
        )
        pairs += [pair for pair in atlas.pairs for name in spokes if set(pair) == {hub, name}]
    proofs = []
    for library, partner in pairs:
        smoke = probe_smoke(atlas, library, partner, folder)
        smoke.name = f"{library}+{partner}"
        proofs.append(Proof(smoke, [library, partner]))
    probed = {name for pair in pairs for name in pair}
    if others := [choice.wishes[name].name for name in required if name not in probed]:
        script = bundled_folder() / "smoke/probes/imports.py"
        replace_file(folder / "probe-imports.py", script.read_bytes())
        proofs.append(
            Proof(Smoke(name="imports", command=["python", "probe-imports.py", *others]), [])
        )
    return proofs or [Proof(Smoke(name="python", command=["python", "-c", "pass"]), [])]


def from_elsewhere(smoke: Smoke, project: Path, matrix_folder: Path) -> Smoke:
    """A matrix runs a command in its own folder, so this one first changes to the project's."""
    way = os.path.relpath(project, matrix_folder)
    command = ["sh", "-c", 'cd "$0" && exec "$@"', way, *smoke.command]
    return Smoke(name=smoke.name, command=command, timeout=smoke.timeout, network=smoke.network)
