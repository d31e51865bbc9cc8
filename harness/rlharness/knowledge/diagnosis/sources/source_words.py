"""Findings from the releases that spell out a word of the error, such as a key or an option."""

import re
from collections.abc import Callable

from rlharness.knowledge.api_history import NameHistory
from rlharness.knowledge.base import Knowledge
from rlharness.knowledge.diagnosis.failure import AnalysedFailure
from rlharness.knowledge.diagnosis.installation import Installation
from rlharness.knowledge.diagnosis.sources.findings import guessed
from rlharness.knowledge.diagnosis.sources.name_clashes import name_clash, possibly_installed
from rlharness.knowledge.diagnosis.sources.source_names import places_to_read
from rlharness.knowledge.source_lookup import ReleaseSource
from rlharness.model.results import Finding

_KEY = re.compile(r"""['"]([\w-]{4,60})['"]""")
_REFUSED = re.compile(
    r"(?i)(?:unknown|unrecogni[sz]ed|unsupported|invalid|not a valid|no such)\b[\w ]{0,30}?"
    r"""(?:: | ['"`])['"`]?([A-Za-z][\w-]{3,60})"""
)
_MOST_FILES = 300  # in a release that is searched whole
_MOST_SEARCHED = 2
_FEW = 5


def clash_over_word(
    package: str,
    word: str,
    has_it: Callable[[ReleaseSource], bool | None],
    failure: AnalysedFailure,
    installation: Installation,
    knowledge: Knowledge,
) -> Finding | None:
    """A clash, if some releases have the word and the installed one may be among the others."""
    if not (history := knowledge.sources(package)):
        return None
    places = places_to_read(history, None, installation)
    if installation.version(package) and has_it(history.source(places[0])):
        return None
    found = NameHistory(history, word, *history.survey(has_it, places))
    suspects = possibly_installed(found, failure, installation) & found.absent
    low, high = installation.dated.get(package, (None, None))
    if low and high:
        suspects &= history.those(lambda one: low <= one.version <= high)
    if not (found.present and suspects):
        return None
    finding = name_clash(found, suspects, None, installation, f"the releases of {package}")
    callers = [one for one in failure.packages if one not in (package, "gym", "gymnasium")]
    finding.packages = [*callers[:1], package]
    return finding


def explain_by_word(
    failure: AnalysedFailure, installation: Installation, knowledge: Knowledge
) -> Finding | None:
    """A guess: that a release has a word does not show that it means the same there."""
    asking = failure, installation, knowledge
    finding = _in_the_raising_file(*asking) or _anywhere_in_a_package(*asking)
    if finding:
        finding.guess = True
    return finding


def _in_the_raising_file(
    failure: AnalysedFailure, installation: Installation, knowledge: Knowledge
) -> Finding | None:
    is_key = failure.type == "KeyError"
    found = _KEY.fullmatch(failure.message) if is_key else _REFUSED.search(failure.message)
    if not found or not (package := failure.raised_by):
        return None
    word, frame = found[1], failure.frames[-1]

    def quotes_it(source: ReleaseSource) -> bool | None:
        code = source.text_of(frame.module)
        return None if code is None else word in _KEY.findall(code)

    if word not in _KEY.findall(frame.frame.source):
        return clash_over_word(package, word, quotes_it, failure, installation, knowledge)
    # The library itself asks for the key, so what it was given may be older than that.
    if not is_key or not (history := knowledge.sources(package)):
        return None
    place = places_to_read(history, None, installation)[0]
    asks = history.survey(quotes_it, [place])
    place = place if installation.likely_version(package) else asks.having.bit_length() - 1
    if not (first := history.start_of_run(asks, place)):
        return None
    explanation = f"This file of {package} has asked for the key '{word}' since {first.version}."
    return guessed(failure.packages[1::-1], explanation, [f"{package}<{first.version}"])


def _anywhere_in_a_package(
    failure: AnalysedFailure, installation: Installation, knowledge: Knowledge
) -> Finding | None:
    """For a keyword or an attribute whose class was not found."""
    missing = failure.missing
    if not missing or missing.kind not in ("keyword", "member") or "_" not in missing.name[1:]:
        return None
    if missing.scope == "NoneType":
        return None
    caller = failure.caller.package if failure.caller else None
    listed = installation.packages if len(installation.packages) <= _FEW else []
    root = installation.provider(missing.module_in_source or "")
    near = dict.fromkeys(filter(None, [root, *failure.packages, *listed]))
    unindexed = [x for x in near if x != caller and not knowledge.history(x).is_indexed]

    def has_it(source: ReleaseSource) -> bool | None:
        return source.files.has_text(rf"\b{missing.name}\b")

    for history in filter(None, map(knowledge.sources, unindexed[:_MOST_SEARCHED])):
        files = history.source(places_to_read(history, None, installation)[0]).files
        asking = has_it, failure, installation, knowledge
        if 0 < len(files.checksums) <= _MOST_FILES and (
            finding := clash_over_word(history.package, missing.name, *asking)
        ):
            return finding
    return None
