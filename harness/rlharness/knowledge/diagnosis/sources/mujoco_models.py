"""Findings for a MuJoCo model whose XML the installed release refuses."""

import re
from functools import cache

import msgspec

from rlharness.knowledge.api_history import NameHistory, union
from rlharness.knowledge.base import Knowledge
from rlharness.knowledge.diagnosis.installation import Installation
from rlharness.knowledge.diagnosis.sources.findings import hedged
from rlharness.knowledge.diagnosis.sources.name_clashes import name_clash
from rlharness.knowledge.rules import DATA
from rlharness.logs.tracebacks import Log
from rlharness.model.results import Finding

SCHEMAS = DATA / "mujoco_schemas.json"
_REFUSED = re.compile(r"Schema violation: unrecognized (?:attribute: '(?P<attribute>\w+)'|element)")
_ELEMENT = re.compile(r"Element '(\w+)'")
_SOURCE = "the XML schemas of mujoco's releases"


class Schemas(msgspec.Struct):
    """As tools/mujoco_schemas.py writes it."""

    versions: list[str]
    # For `element` and `element.attribute`, a bit for each of `versions` that has it
    having: dict[str, int]


@cache
def _schemas() -> Schemas:
    return msgspec.json.decode(SCHEMAS.read_bytes(), type=Schemas)


def explain_refused_model(
    log: Log, installation: Installation, knowledge: Knowledge
) -> list[Finding]:
    """A clash, if other releases know the element or the attribute."""
    refused, element = _REFUSED.search(log.text), _ELEMENT.search(log.text)
    if not refused or re.search(r"mujoco_py|mj_loadXML", log.text):  # that has its own MuJoCo
        return []
    schemas, history, attribute = _schemas(), knowledge.history("mujoco"), refused["attribute"]
    if element:
        names = [".".join(filter(None, [element[1], attribute]))]
    else:
        names = [name for name in schemas.having if attribute and name.endswith(f".{attribute}")]
    places = {version: place for place, version in enumerate(schemas.versions)}
    read = history.those(lambda release: str(release.version) in places)
    suspects = history.release_set(installation.version("mujoco")) or read

    def releases_with(name: str) -> int:
        having = schemas.having.get(name, 0)
        return read & history.those(lambda x: bool(having >> places.get(str(x.version), 0) & 1))

    lacked = [found for found in map(releases_with, names) if found and suspects & read & ~found]
    present = union(lacked)
    if not (present and suspects & ~present):
        return []
    shown = f"The XML attribute {attribute}" if attribute else f"The XML element {names[0]}"
    found = NameHistory(history, shown, present, read & ~present)
    finding = name_clash(found, suspects & found.absent, None, installation, _SOURCE)
    return [finding if len(lacked) == len(names) else hedged(finding)]
