"""Findings for a package that moved from gym to Gymnasium, while the code beside it did not."""

import re

from msgspec.structs import replace

from rlharness.knowledge.api_history import ranges_of
from rlharness.knowledge.base import Knowledge
from rlharness.knowledge.diagnosis.failure import AnalysedFailure
from rlharness.knowledge.diagnosis.installation import Installation
from rlharness.knowledge.diagnosis.sources.environment_ids import environment_in
from rlharness.knowledge.diagnosis.sources.findings import inferred
from rlharness.knowledge.diagnosis.sources.source_names import places_to_read
from rlharness.knowledge.source_lookup import ReleaseSource
from rlharness.model.results import Finding

# An environment is unknown to the one, or is not of its classes.
_REFUSED_BY = re.compile(
    r"\b(gym|gymnasium)\.error\.(?:Name|Namespace|Version)NotFound|\b(gym)\.error\.UnregisteredEnv"
    r"|\b(gym)\.error\.DeprecatedEnv: Env \w+/"
    r"|must inherit from (?:the )?`?(gym|gymnasium)\.Env|(?:[Ee]xpected|inherit|instance of)"
    r"[^.\n]{0,40}\b(gym|gymnasium)\.(?:spaces|Env|core)"
)
_MOST_ASKED = 12
_NEUTRAL = ("gym", "gymnasium", "shimmy", "stable-baselines3", "ray", "tianshou")


def explain_by_move_to_gymnasium(
    failure: AnalysedFailure, installation: Installation, knowledge: Knowledge
) -> Finding | None:
    """The one package of environments that needs the other of the two, and once needed this."""
    if not (refused := _REFUSED_BY.search(f"{failure.type}: {failure.message}")):
        return None
    used = refused[refused.lastindex or 0]
    other = "gym" if used == "gymnasium" else "gymnasium"
    is_cheap = installation.on_disk or len(installation.packages) <= _MOST_ASKED
    names = [name for name in installation.packages if is_cheap and name not in _NEUTRAL]
    suspects = [x for x in names if installation.requirements(x).keys() & {used, other} == {other}]
    if (named := environment_in(failure)) and named.packages:
        suspects = [x for x in named.packages if x not in _NEUTRAL]
    if len(suspects) != 1 or not (history := knowledge.sources(package := suspects[0])):
        return None
    # With no version it is taken to be the newest, unless a full list shows that it is absent.
    version = installation.likely_version(package)
    if not version and installation.is_complete:
        return None
    place = places_to_read(history, None, installation)[0]

    def needs_it(source: ReleaseSource) -> bool:
        return any(one.name == used and not one.marker for one in source.files.requirements)

    if needs_it(history.source(place)):
        return None
    spans = ranges_of(history.survey(needs_it, [place]).having)
    if used == "gym":
        edges = [f"<{history.releases[x.stop].version}" for x in spans if x.stop <= place][-1:]
    else:
        edges = [f">={history.releases[x.start].version}" for x in spans if x.start > place][:1]
    if not edges:
        return None
    explanation = (
        f"This code uses {used}, and {installation.describe(package)} is written for {other}. "
        "Neither of the two knows the other's environments."
    )
    source = f"the releases of {package}"
    caller = next((x for x in failure.packages if x not in (used, package)), None)
    finding = inferred("drift", [caller, package, used], explanation, [package + edges[0]], source)
    return finding if version else replace(finding, guess=True)
