"""The files in a release. Of a wheel, only those that are read are downloaded."""

import tarfile
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from pypi_simple import DistributionPackage
from remotezip import RemoteZip
from requests import Session
from requests.adapters import HTTPAdapter, Retry

from rlharness.model.targets import DEFAULT_PLATFORM
from rlharness.packages.registry import wheel_pythons
from rlharness.packages.releases import Release
from rlharness.system.files import MIB

_TIMEOUT = 120


class Member(NamedTuple):
    path: str
    checksum: int  # the same in two releases if the file did not change
    read: Callable[[], bytes]


def archive_of(release: Release, platform: str = DEFAULT_PLATFORM) -> DistributionPackage | None:
    """The file to read: a pure wheel, one for the platform, any other, or else the source."""

    def rank(file: DistributionPackage) -> tuple[bool, ...]:
        name = file.filename
        is_foreign = not wheel_pythons(name, platform)
        return not name.endswith(".whl"), "-py2-" in name, "-any." not in name, is_foreign

    readable = [file for file in release.files if file.filename.endswith((".whl", ".tar.gz"))]
    return min(readable, key=rank, default=None)


def members(release: Release) -> Iterator[Member]:
    """Its files, by the paths that they are installed under. Read each before taking the next."""
    if (file := archive_of(release)) is None:
        return
    with Session() as session:
        retry = Retry(total=5, backoff_factor=1, status_forcelist=(429, 500, 502, 503, 504))
        session.mount("https://", HTTPAdapter(max_retries=retry))
        yield from (_in_wheel if file.filename.endswith(".whl") else _in_source)(file.url, session)


def _in_wheel(url: str, session: Session) -> Iterator[Member]:
    # Not every index serves a range that counts from the end of the file.
    with RemoteZip(
        url, MIB, session, support_suffix_range=False, allow_redirects=True, timeout=_TIMEOUT
    ) as wheel:
        for entry in wheel.infolist():
            path = entry.filename.rpartition(".data/purelib/")[2]
            yield Member(path, entry.CRC, partial(wheel.read, entry))


def _in_source(url: str, session: Session) -> Iterator[Member]:
    with session.get(url, stream=True, timeout=_TIMEOUT) as reply:
        reply.raise_for_status()
        with tarfile.open(fileobj=reply.raw, mode="r|gz") as archive:
            for item in archive:
                if item.name.endswith(".py") and (content := archive.extractfile(item)):
                    data = content.read()
                    path = item.name.partition("/")[2].removeprefix("src/")
                    yield Member(path, hash(data), partial(bytes, data))
