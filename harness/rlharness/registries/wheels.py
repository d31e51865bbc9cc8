"""Reading a wheel's metadata from its index, without installing it."""

import email
import io
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from pypi_simple import DistributionPackage
from remotezip import RangeNotSupported, RemoteIOError, RemoteZip

from rlharness.registries.indexes import asking, get
from rlharness.system.files import MIB, is_remote

_SMALL = 16 * MIB


def declared_requirements(wheels: Sequence[DistributionPackage]) -> list[str]:
    """What the smallest of these wheels requires. Empty if that cannot be read cheaply."""
    wheel = min(wheels, key=lambda one: one.size or 0, default=None)
    if wheel is None or not is_remote(wheel.url):
        return []
    with suppress(zipfile.BadZipFile, RangeNotSupported), _opened(wheel) as archive:
        for name in archive.namelist():
            folder, _, file = name.partition("/")
            if folder.endswith(".dist-info") and file == "METADATA":
                return email.message_from_bytes(archive.read(name)).get_all("Requires-Dist", [])
    return []


@contextmanager
def _opened(wheel: DistributionPackage) -> Iterator[zipfile.ZipFile]:
    if (wheel.size or 0) <= _SMALL:
        with get(wheel.url, "*/*") as reply:
            yield zipfile.ZipFile(io.BytesIO(reply.content))
        return
    with asking(wheel.url) as (session, options):
        try:  # not every index serves a range that counts from the end of the file
            yield RemoteZip(
                wheel.url, MIB, session, support_suffix_range=False, allow_redirects=True, **options
            )
        except RemoteIOError as error:
            raise OSError(error) from error
