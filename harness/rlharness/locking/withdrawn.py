"""Locked files that a registry has removed or yanked since."""

from collections.abc import Iterator
from functools import cache, partial

from pypi_simple import DistributionPackage

from rlharness.model.locks import Lock, PypiPackage
from rlharness.model.progress import Progress
from rlharness.packages.locked_files import best_wheel, locked_among
from rlharness.process.workers import Workers
from rlharness.registries import conda, indexes
from rlharness.registries.sources import Places, Sources
from rlharness.registries.uv import places_of
from rlharness.system.cache import scratch_folder

_AT_ONCE = 8


def withdrawn_files(lock: Lock, sources: Sources, progress: Progress) -> list[str]:
    """A sentence for each package that is affected. A registry that does not work raises."""
    progress("ask the registries")
    with scratch_folder(progress):
        gone = conda.unlisted(lock.conda, lock.platform, progress)
    found = [f"{conda.CHANNEL} has removed {package.file}" for package in gone]
    places = places_of(sources, progress)
    every = [one for package in lock.pypi for one in (package, *package.build) if not one.path]
    packages = list({package.hashed_pin: package for package in every}.values())
    with Workers(_AT_ONCE) as pool:
        problems = [
            x
            for some in pool.map(partial(_problems, lock, sources, places), packages)
            for x in some
        ]
    if problems:  # a wrong address would make every file seem removed
        indexes.require_working(places, [package.name for package in packages])
    return found + list(map(sources.without_secrets, problems))


@cache  # most locks have the same packages
def _listed(name: str, urls: tuple[str, ...], links: tuple[str, ...]) -> list[DistributionPackage]:
    return indexes.files_anywhere(name, Places(list(urls), list(links)))


def _problems(lock: Lock, sources: Sources, places: Places, package: PypiPackage) -> list[str]:
    if package.url:
        return list(_missing_at_url(sources.with_credentials(package.url)))
    listed = _listed(package.name, tuple(places.indexes), tuple(places.find_links))
    files = locked_among(listed, package)
    file = next(iter(files), None) if package.source else best_wheel(files, lock)
    if file is None:
        return [
            f"{package.pin} has been removed: no index lists a file of it that the lock can use"
        ]
    reason = f" ({' '.join(file.yanked_reason.split())[:200]})" if file.yanked_reason else ""
    return [f"{file.filename} has been yanked{reason}"] if file.is_yanked else []


def _missing_at_url(url: str) -> Iterator[str]:
    if url.startswith("http"):
        with indexes.get(url, "*/*", allowed=[404, 410]) as reply:
            if not reply.ok:
                yield f"{url} has been removed"
