"""A probe's script as a smoke."""

from pathlib import Path

from rlharness.model.stacks import Smoke
from rlharness.system.files import MIB, read_bytes
from rlharness.system.output import write_output


def probe_smoke(script: str | Path, name: str, arguments: list[str], folder: Path) -> Smoke:
    """Copy the script to `folder`, and return the smoke that runs it there."""
    copy = f"probe-{name}.py"  # under its own name it would hide the library that it imports
    write_output(folder / copy, read_bytes(Path(script), MIB))
    return Smoke(name=name, command=["python", copy, *arguments])
