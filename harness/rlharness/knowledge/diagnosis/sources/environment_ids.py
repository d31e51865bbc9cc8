"""Findings for an environment's id, such as Hopper-v2, that other releases of a package have."""

import re
from typing import NamedTuple

from rlharness.knowledge.base import Knowledge
from rlharness.knowledge.diagnosis.failure import AnalysedFailure
from rlharness.knowledge.diagnosis.installation import Installation
from rlharness.knowledge.diagnosis.sources.source_words import clash_over_word
from rlharness.knowledge.source_lookup import ReleaseSource
from rlharness.model.results import Finding
from rlharness.packages.distributions import name_table

_NAME, _NUMBER = r"`?(?P<name>[\w/-]+?)`?", r"v(?P<number>\d+)"
_FORMS = [
    rf"Environment version `?{_NUMBER}`? for (?:environment )?{_NAME} (?:is deprecated|doesn't)",
    rf"(?:Env |No registered env with id: |^KeyError: '){_NAME}-{_NUMBER}\b",
    rf"(?:Environment|Namespace) {_NAME} (?:doesn't exist|does not exist|not found)",
]
# PettingZoo has a module for each version of an environment.
_AS_MODULE = re.compile(r"DeprecatedEnv: (\w+_v\d+) is now deprecated")
_REGISTERS = re.compile(r"\w+/(?:envs/)?(?:__init__|registration)\.py")


class EnvironmentId(NamedTuple):
    name: str
    number: str | None
    packages: list[str]  # those that may register it


def environment_in(failure: AnalysedFailure) -> EnvironmentId | None:
    """The environment that the error says is unknown."""
    line = f"{failure.type}: {failure.message}"
    if not (found := next(filter(None, (re.search(form, line) for form in _FORMS)), None)):
        return None
    name, families = found["name"], name_table().environments
    packages = [one for one, starts in families.items() if name.startswith(tuple(starts))]
    raisers = (failure.raised_by, line.partition(".")[0])
    packages = packages or [one for one in ("gym", "gymnasium") if one in raisers]
    return EnvironmentId(name, found.groupdict().get("number"), packages)


def explain_unknown_id(
    failure: AnalysedFailure, installation: Installation, knowledge: Knowledge
) -> Finding | None:
    """A clash, if other releases register that version of the environment."""
    asking = failure, installation, knowledge
    if module := _AS_MODULE.search(f"{failure.type}: {failure.message}"):

        def has_module(source: ReleaseSource) -> bool:
            return any(path.endswith(f"/{module[1]}.py") for path in source.files.checksums)

        return clash_over_word("pettingzoo", module[1], has_module, *asking)
    if not (wanted := environment_in(failure)) or not wanted.number or not wanted.packages:
        return None
    if installation.is_complete and not installation.name_of(wanted.packages[0]):
        return None
    # A family's ids are often put together, as in f"Panda{task}-v3".
    whole = "|".join(re.escape(wanted.name[:end]) for end in range(4, len(wanted.name) + 1))
    pattern = rf"""["'](?:{re.escape(wanted.name)}|(?:{whole})\{{[\w{{}}-]*)-v{wanted.number}["']"""

    def registers(source: ReleaseSource) -> bool:
        paths = filter(_REGISTERS.fullmatch, source.files.checksums)
        return any(re.search(pattern, source.files.read(path) or "") for path in paths)

    shown = f"{wanted.name}-v{wanted.number}"
    finding = clash_over_word(wanted.packages[0], shown, registers, *asking)
    # Unless the error names another version, the package may just not have been imported.
    is_outdated = re.search(r"deprecated|valid versions|provides versioned", failure.message)
    if finding and not is_outdated and not installation.version(wanted.packages[0]):
        finding.guess = True
    return finding
