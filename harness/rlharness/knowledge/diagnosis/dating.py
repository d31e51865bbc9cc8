"""Tells the versions that the user did not give, from the lines that a traceback quotes."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from packaging.version import Version

from rlharness.knowledge.base import Knowledge
from rlharness.knowledge.diagnosis.failure import AnalysedFailure
from rlharness.knowledge.diagnosis.installation import Installation
from rlharness.knowledge.source_history import is_telling

_MOST_PACKAGES = 2
_MOST_FRAMES = 3


def with_dates(
    installation: Installation, failure: AnalysedFailure, knowledge: Knowledge
) -> Installation:
    """A copy with the packages nearest to the error dated, where no version was given."""

    def versions_of(package: str) -> tuple[Version, Version] | None:
        own = [one for one in failure.frames if one.package == package and is_telling(one.frame)]
        frames = list(dict.fromkeys((one.file, one.frame) for one in reversed(own)))
        if not frames or not (history := knowledge.sources(package)):
            return None
        releases, python = history.releases, installation.python
        among = [place for place, one in enumerate(releases) if one.runs_on(python)]
        fit = history.quoted_by(frames[:_MOST_FRAMES], among)
        return (releases[fit[0]].version, releases[fit[-1]].version) if fit else None

    unknown = [name for name in failure.packages[:_MOST_PACKAGES] if not installation.version(name)]
    if not knowledge.published or not unknown:
        return installation
    with ThreadPoolExecutor() as pool:
        found = zip(unknown, pool.map(versions_of, unknown), strict=True)
    return replace(installation, dated={name: ends for name, ends in found if ends})
