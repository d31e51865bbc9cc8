"""A library's probe as a smoke."""

from pathlib import Path

from rlharness.knowledge.atlas.store import Atlas
from rlharness.model.stacks import Smoke
from rlharness.system.files import MIB, read_bytes, replace_file


def probe_smoke(atlas: Atlas, library: str, partner: str, folder: Path) -> Smoke:
    """Copy the library's probe to `folder`, and return the smoke that runs it there."""
    script = f"probe-{library}.py"  # under its own name it would hide the library that it imports
    replace_file(folder / script, read_bytes(Path(atlas.entry(library).probe), MIB))
    return Smoke(name=library, command=["python", script, partner])
