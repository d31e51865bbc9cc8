"""Any package's releases and their files, read from the registry on demand, and cached."""

import re
import tarfile
import threading
import time
import zipfile
import zlib
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import msgspec
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import is_normalized_name
from packaging.version import Version

from rlharness.model.errors import HarnessError, NeedsWsl
from rlharness.packages.catalogue import Row, from_row, to_row
from rlharness.packages.releases import DatedRelease, Release, Releases
from rlharness.system import mirrors
from rlharness.system.cache import DOWNLOADS, cache_folder
from rlharness.system.files import digest_of, replace_file

if TYPE_CHECKING:
    from rlharness.registries.wheels import Member

T = TypeVar("T")
_A_DAY = 24 * 3600
_ON_WINDOWS = "on Windows, reading releases works only inside WSL"
_WORTH_LISTING = re.compile(
    r"\.(?:pyi?|so|pyd)$|/include/\w+/\w+\.h$|^[^/]+-info/(?:METADATA|requires\.txt)$"
)
_UNREADABLE = (OSError, EOFError, zipfile.BadZipFile, tarfile.TarError, zlib.error)


class _Undated(Exception):
    """The index gives no upload times for a package, so it cannot be checked. Others still can."""


class Published(Releases[DatedRelease]):
    """An index behind a cache and a deadline.

    No method raises: a package that cannot be read is put in `unchecked`.

    Only the names of packages and of their files are sent. After `seconds` of asking, or once the
    registry has failed, the cache alone answers.
    """

    def __init__(self, seconds: float = 60, seconds_for_a_reply: float = 15) -> None:
        self._seconds_for_a_reply = seconds_for_a_reply
        self.unchecked: dict[str, None] = {}
        self._why_stopped = "rlharness is offline" if mirrors.is_offline() else ""
        self._has_undated = False
        self._deadline = time.monotonic() + seconds
        self._place = digest_of([mirrors.uv_settings(), mirrors.index_variables()])
        self._locks: dict[object, threading.Lock] = {}
        self._listed: dict[str, list[Release]] = {}
        self._remembered = cache(self._releases)
        self.files = cache(self._files)

    @property
    def why_unchecked(self) -> str:
        return self._why_stopped or "the index gives no upload times" * self._has_undated

    def of(self, name: str) -> list[DatedRelease]:
        """Without pre-releases."""
        return self._remembered(name)

    def _releases(self, package: str) -> list[DatedRelease]:
        def ask() -> list[Row]:
            found = [one for one in self.listed(package) if not one.version.is_prerelease]
            if found and not any(one.day for one in found):
                raise _Undated
            return [to_row(DatedRelease(**vars(one))) for one in found if one.day]

        if not is_normalized_name(package):
            return []
        rows = self.remember(package, "releases", list[Row], ask, fresh_for=_A_DAY)
        return list(map(from_row, rows or []))

    def _files(self, package: str, version: Version) -> "ReleaseFiles":
        return ReleaseFiles(self, package, version)

    def listed(self, package: str) -> list[Release]:
        """With their files' addresses, which may hold a login, and so are never stored."""
        from rlharness.packages.registry import Registry
        from rlharness.registries.sources import Sources

        with self._locks.setdefault(package, threading.Lock()):
            if package not in self._listed:
                self._listed[package] = Registry(Sources(Path.cwd())).of(package)
            return self._listed[package]

    def remember(
        self,
        package: str,
        key: object,
        kind: type[T],
        ask: Callable[[], T],
        fresh_for: float = float("inf"),
    ) -> T | None:
        """What `ask` gets from the registry, or has got before."""
        path = cache_folder() / DOWNLOADS / "releases" / package / digest_of([self._place, key])
        with self._locks.setdefault(path, threading.Lock()):
            known = None
            with suppress(OSError, zlib.error, msgspec.DecodeError):
                known = msgspec.json.decode(zlib.decompress(path.read_bytes()), type=kind)
                if time.time() - path.stat().st_mtime < fresh_for:
                    return known
            if (answer := self._in_time(ask)) is not None:
                with suppress(OSError):  # a read-only cache only makes the next answer slower
                    replace_file(path, zlib.compress(msgspec.json.encode(answer), 1))
                return answer
            if known is None:
                self.unchecked[package] = None
            return known

    def _in_time(self, ask: Callable[[], T]) -> T | None:
        """A thread that may be left behind is the one way to put a limit on a whole request."""
        if not self._why_stopped and time.monotonic() > self._deadline:
            self._why_stopped = "the time ran out; ask again to go on"
        if self._why_stopped:
            return None
        future: Future[T] = Future()

        def work() -> None:
            try:
                future.set_result(ask())
            except Exception as error:
                future.set_exception(error)

        threading.Thread(target=work, daemon=True).start()
        try:
            return future.result(self._seconds_for_a_reply)
        except TimeoutError:
            self._why_stopped = "the registry was too slow"
        except HarnessError as error:
            is_windows = isinstance(error, NeedsWsl)
            self._why_stopped = _ON_WINDOWS if is_windows else str(error).rstrip(".")
        except _Undated:
            self._has_undated = True
        except _UNREADABLE:
            pass
        return None


class ReleaseFiles:
    """The Python files of one release."""

    def __init__(self, published: Published, package: str, version: Version) -> None:
        self.package, self.version, self._published = package, version, published
        self._reading = threading.RLock()  # a remote wheel has one position
        self._opened: dict[bool, dict[str, Member]] = {}
        self._checksums: dict[str, int] | None = None

    @property
    def checksums(self) -> dict[str, int]:
        """By path. Empty if the release cannot be read."""
        if self._checksums is None:
            self._checksums = self._remember(
                str(self.version),
                dict[str, int],
                lambda: {path: one.checksum for path, one in self._members().items()},
            )
        return self._checksums or {}

    def read(self, path: str) -> str | None:
        if (checksum := self.checksums.get(path)) is None:
            return None
        return self._remember([path, checksum], str, lambda: self._text(self._members()[path]))

    def containing(self, pattern: str) -> list[str]:
        """The source files that match. Empty for a release that is too large to download whole."""

        def search() -> list[str]:
            sources = (x for x in self._members(whole=True).values() if ".py" in x.path[-4:])
            return [one.path for one in sources if re.search(pattern, self._text(one), re.M)]

        return self._remember([str(self.version), pattern], list[str], search) or []

    def has_text(self, pattern: str) -> bool | None:
        """None if the release cannot be searched."""
        return bool(self.containing(pattern)) or (False if self.containing("import") else None)

    @cached_property
    def requirements(self) -> list[Requirement]:
        """What it declares, with markers and extras."""
        from rlharness.registries.wheels import is_metadata, requirements_in

        lines: list[str] = []
        for path in self.checksums:
            if is_metadata(path):
                lines = requirements_in(self.read(path) or "")
            elif path.endswith(".egg-info/requires.txt"):  # extras come after the first heading
                lines = re.split(r"(?m)^\[", self.read(path) or "")[0].splitlines()
        return parsed_requirements(lines)

    def _remember(self, key: object, kind: type[T], ask: Callable[[], T]) -> T | None:
        return self._published.remember(self.package, key, kind, ask)

    def _text(self, member: "Member") -> str:
        with self._reading:
            return member.read().decode(errors="replace")

    def _members(self, *, whole: bool = False) -> dict[str, "Member"]:
        from rlharness.packages.registry import archive_of
        from rlharness.registries import wheels

        with self._reading:
            whole = whole or bool(self._opened.get(True))
            if whole not in self._opened:
                listed = self._published.listed(self.package)
                file = next((archive_of(x) for x in listed if x.version == self.version), None)
                read = wheels.whole_members if whole else wheels.members
                found = read(file) if file else []
                self._opened[whole] = {x.path: x for x in found if _WORTH_LISTING.search(x.path)}
            return self._opened[whole]


def parsed_requirements(lines: list[str]) -> list[Requirement]:
    """Those that today's installers understand."""
    found = []
    for line in lines:
        with suppress(InvalidRequirement):
            found.append(Requirement(line))
    return found
