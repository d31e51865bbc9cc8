"""Record which XML elements and attributes each release of mujoco accepts, for doctor.

Run it after `nox -s index`: python -m tools.mujoco_schemas
It asks each release's own library for its schema, and reads only the releases that are new.
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

import msgspec

from rlharness.knowledge.diagnosis.sources.mujoco_models import SCHEMAS, Schemas
from rlharness.packages.catalogue import BUNDLED
from rlharness.packages.registry import Registry, archive_of
from rlharness.packages.releases import Release
from rlharness.registries import wheels
from rlharness.registries.sources import Sources

# Two releases of one library cannot be loaded in one process.
_PRINT_SCHEMA = """
import ctypes, sys
text = ctypes.create_string_buffer(2**20)
ctypes.CDLL(sys.argv[1]).mj_printSchema(None, text, len(text), 0, 0)
print(text.value.decode())
"""


def names_in(schema: str) -> set[str]:
    """An element has a mark such as (*) after it, and then its attributes."""
    names, element = set(), ""
    for word, mark in re.findall(r"([\w()]*\w)( *\(.\))?", schema.replace("(world)", "")):
        element = word if mark else element
        names.add(word if mark else f"{element}.{word}")
    return names


def schema_of(release: Release) -> str:
    file = archive_of(release)
    members = wheels.members(file) if file else []
    library = next(member for member in members if "/libmujoco.so" in member.path)
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "libmujoco.so")).write_bytes(library.read())
        return subprocess.check_output([sys.executable, "-Ic", _PRINT_SCHEMA, path], text=True)


def main() -> None:
    schemas = Schemas([], {})
    if SCHEMAS.exists():
        schemas = msgspec.json.decode(SCHEMAS.read_bytes(), type=Schemas)
    registry = Registry(Sources(Path.cwd()))  # from 4.0 on, mujoco-core has the library
    listed = {x.version: x for name in ("mujoco", "mujoco-core") for x in registry.of(name)}
    for version in (release.version for release in BUNDLED.of("mujoco")):
        if str(version) not in schemas.versions:
            for name in names_in(schema_of(listed[version])):
                schemas.having[name] = schemas.having.get(name, 0) | 1 << len(schemas.versions)
            schemas.versions.append(str(version))
            SCHEMAS.write_bytes(msgspec.json.encode(schemas, order="sorted") + b"\n")


if __name__ == "__main__":
    main()
