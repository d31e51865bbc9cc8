"""A package's releases, and the files in one, fetched without the rest of its wheel."""

import io
import tarfile
import zipfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from datetime import date
from functools import partial
from typing import Any, NamedTuple

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import InvalidVersion, Version
from pypi_simple import ACCEPT_JSON_ONLY, DistributionPackage, PyPISimple
from requests import Session
from requests.adapters import HTTPAdapter, Retry

SINCE = date(2018, 1, 1)
_PYTHONS = range(5, 20)
_BLOCK = 2**20


class Upload(NamedTuple):
    """One release, and the file of it that is best to read."""

    version: Version
    day: date
    pythons: list[int]  # minor versions of Python 3
    is_yanked: bool
    file: DistributionPackage


class Member(NamedTuple):
    path: str
    checksum: int  # the same in two releases if the file did not change
    read: Callable[[], bytes]


def new_session() -> Session:
    session = Session()
    retry = Retry(total=5, backoff_factor=1, status_forcelist=(429, 500, 502, 503, 504))
    session.mount("https://", HTTPAdapter(max_retries=retry))
    return session


def uploads(package: str, session: Session) -> list[Upload]:
    """Its final releases, oldest version first."""
    page = PyPISimple(session=session, accept=ACCEPT_JSON_ONLY).get_project_page(package, 120)
    by_version: dict[Version, list[DistributionPackage]] = defaultdict(list)
    for file in page.packages:
        try:
            version = Version(file.version or "")
        except InvalidVersion:
            continue
        if not version.is_prerelease and file.filename.endswith((".whl", ".tar.gz")):
            by_version[version].append(file)
    found = [_upload(version, files) for version, files in sorted(by_version.items())]
    return [upload for upload in found if upload.day >= SINCE]


def _upload(version: Version, files: list[DistributionPackage]) -> Upload:
    day = min(file.upload_time for file in files if file.upload_time).date()
    best = min(files, key=_preference)
    return Upload(version, day, _pythons(files), all(file.is_yanked for file in files), best)


def _preference(file: DistributionPackage) -> tuple[bool, ...]:
    name = file.filename
    is_linux = "linux" in name and "x86_64" in name
    return not name.endswith(".whl"), "-py2-" in name, "-any." not in name, not is_linux


def _pythons(files: list[DistributionPackage]) -> list[int]:
    try:
        allowed = SpecifierSet(files[0].requires_python or "")
    except InvalidSpecifier:
        allowed = SpecifierSet()
    minors = [minor for minor in _PYTHONS if f"3.{minor}.99" in allowed]
    wheels = [file.filename for file in files if file.filename.endswith(".whl")]
    if any("-abi3-" in wheel or "py3-none-" in wheel for wheel in wheels):
        return minors
    return [minor for minor in minors if any(f"-cp3{minor}-" in w for w in wheels)] or minors


class _RemoteFile(io.RawIOBase):
    def __init__(self, file: DistributionPackage, session: Session) -> None:
        self._url, self._size, self._session = file.url, file.size or 0, session
        self._blocks: dict[int, bytes] = {}
        self._position = 0

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def read(self, size: int = -1) -> bytes:
        end = self._size if size < 0 else min(self._position + size, self._size)
        parts = []
        while self._position < end:
            number, offset = divmod(self._position, _BLOCK)
            parts.append(self._block(number)[offset : offset + end - self._position])
            self._position += len(parts[-1])
        return b"".join(parts)

    def _block(self, number: int) -> bytes:
        if number not in self._blocks:
            first, end = number * _BLOCK, min((number + 1) * _BLOCK, self._size)
            headers = {"Range": f"bytes={first}-{end - 1}"}
            reply = self._session.get(self._url, headers=headers, timeout=300)
            reply.raise_for_status()
            is_partial = reply.status_code == 206
            self._blocks[number] = reply.content if is_partial else reply.content[first:end]
        return self._blocks[number]


def members(file: DistributionPackage, session: Session) -> Iterator[Member]:
    """The files of a wheel or a source archive, by the paths that they are installed under."""
    remote: Any = _RemoteFile(file, session)
    if file.filename.endswith(".whl"):
        wheel = zipfile.ZipFile(remote)
        for entry in wheel.infolist():
            path = entry.filename.rpartition(".data/purelib/")[2]
            yield Member(path, entry.CRC, partial(wheel.read, entry))
        return
    with tarfile.open(fileobj=remote, mode="r|gz") as archive:
        for item in archive:
            if item.name.endswith(".py") and (content := archive.extractfile(item)):
                data = content.read()
                path = item.name.partition("/")[2].removeprefix("src/")
                yield Member(path, hash(data), partial(bytes, data))
