"""Where a stack's packages come from, and how a lock writes those addresses."""

import os
import re
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, unquote

from rlharness.model.locks import Lock
from rlharness.model.package_lists import local_project, packages_on
from rlharness.model.stacks import Packages, Stack
from rlharness.model.targets import Device
from rlharness.system import privacy
from rlharness.system.files import local_path
from rlharness.system.variables import PROJECT_ROOT, expanded, expanded_where_set

_ADDRESS = re.compile(r"""(?<![\w+])[\w+]+://[^\s"`]+|(?<![^\s@"])\$\{[A-Z0-9_]+\}[^\s"`]*""")


class Places(NamedTuple):
    indexes: list[str]  # in the order in which uv tries them, so the default one is last
    find_links: list[str]


@dataclass(frozen=True)
class Sources:
    """Where a stack's packages come from. The addresses are as written, with any `${NAME}`."""

    folder: Path  # what relative `find-links` start from
    find_links: list[str] = field(default_factory=list)
    indexes: list[str] = field(default_factory=list)
    direct_urls: list[str] = field(default_factory=list)
    no_default_index: bool = False
    trusted_hosts: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, stack: Stack, device: Device) -> "Sources":
        return cls.named_in(packages_on(stack, device), stack.folder)

    @classmethod
    def named_in(cls, packages: Packages, folder: Path) -> "Sources":
        lines = [*packages.requirements, *packages.overrides, *packages.constraints]
        return cls(
            folder,
            packages.find_links,
            packages.indexes,
            _ADDRESS.findall(" ".join([*lines, *packages.build_constraints])),
            packages.no_default_index,
            packages.trusted_hosts,
        )

    @property
    def addresses(self) -> list[str]:
        return [*self.indexes, *self.find_links, *self.direct_urls]

    @property
    def _root(self) -> dict[str, str]:
        return {PROJECT_ROOT: os.environ.get(PROJECT_ROOT) or quote(str(self.folder.absolute()))}

    def expanded(self, text: str) -> str:
        """With the values of its variables, which are from then on kept out of messages."""
        for address in _ADDRESS.findall(text):
            privacy.conceal_variables(address)
        return expanded(text, self._root)

    def local_path(self, place: str) -> Path | None:
        """The file or folder of an address, if it is on this machine."""
        place = expanded_where_set(place, self._root)
        is_here = place.startswith("file:") or not _ADDRESS.match(place)
        return self.folder / local_path(place) if is_here else None

    def arguments(self) -> list[str]:
        links = (x if "://" in x else self.folder / x for x in map(self.expanded, self.find_links))
        indexes = (
            x if "://" in x else (self.folder / x).as_uri()
            for x in map(self.expanded, self.indexes)
        )
        arguments = [f"--index={url}" for url in indexes]
        if self.no_default_index:
            last = arguments.pop().replace("--", "--default-", 1) if arguments else "--no-index"
            arguments.append(last)
        return [
            *(f"--find-links={link}" for link in links),
            *arguments,
            *(f"--allow-insecure-host={self.expanded(host)}" for host in self.trusted_hosts),
        ]

    def absolute(self, requirement: str) -> str:
        """The requirement as uv needs it in another folder."""
        if (project := local_project(requirement)) is None:
            return requirement
        url = (self.folder / project.path).resolve().as_uri()
        return f"{'-e ' * project.editable}{url}{project.extras}"

    def local_folders(self) -> list[Path]:
        """The find-links that are on this machine."""
        return list(filter(None, map(self.local_path, self.find_links)))

    @cached_property
    def _shared(self) -> dict[str, str]:
        return privacy.shared_addresses(map(_without_fragment, self.addresses), self.indexes)

    def public(self, text: str) -> str:
        """The text as a lock or a matrix holds it: with variables for these sources' tokens.

        It is the same for any user.
        """

        def shared(found: re.Match[str]) -> str:
            address, mark, fragment = found[0].partition("#")
            return self._shared.get(address, address) + mark + fragment

        return _ADDRESS.sub(shared, text)

    def as_locked(self, url: str) -> str:
        """What a lock holds for the address at which uv found a file or a git repository."""
        address, mark, fragment = url.partition("#")
        for written, shared in self._shared.items():
            if _plain(expanded_where_set(written, self._root)) == _plain(address):
                return _without_revision(shared) + mark + fragment
        return privacy.without_secrets(url, self.addresses)  # another package requires it

    def revision_as_written(self, revision: str | None) -> str | None:
        """A branch or a tag, or the variable that gave it."""
        written = (url.partition("#")[0].rpartition("@")[2] for url in self.direct_urls)
        return next((one for one in written if expanded_where_set(one) == revision), revision)

    def gave(self, lock: Lock) -> bool:
        """Whether the lock names these very places, and so can be installed from them."""
        own, locked = [*self.find_links, *self.indexes], [*lock.find_links, *lock.indexes]
        named = [one.url for one in lock.pypi if one.url]
        has_any = own or (named and self.direct_urls)
        return bool(has_any) and len(own) == len(locked) and all(map(_stands_for, locked, own))

    def without_secrets(self, text: str) -> str:
        """Without the secrets of these sources, and of the user's variables and mirrors."""
        return privacy.without_secrets(self.public(text), self.addresses)

    def with_credentials(self, text: str) -> str:
        """Put the matrix's credentials back into the direct URLs of `text`. Locks hold none."""
        own = list(map(_without_fragment, self.direct_urls))

        def private(found: re.Match[str]) -> str:
            address, mark, fragment = found[0].partition("#")
            same = [url for url in own if address in (url, self._shared[url])]
            same += [url for url in own if _stands_for(address, url)]
            return next(iter(same), address) + mark + fragment

        text = _ADDRESS.sub(private, text)
        for url in own:  # a git URL, which the lock gives another ending
            server = "://" + url.partition("://")[2].partition("/")[0] + "/"
            text = text.replace(privacy.without_login(server), server)
        return self.expanded(text)


def _without_fragment(url: str) -> str:
    return url.partition("#")[0]


def _without_revision(url: str) -> str:
    return re.sub(r"^(git\+\w+://[^/]*/[^@]*)@.*", r"\1", url)


def _plain(url: str) -> str:
    """Without what uv may spell in another way."""
    url = unquote(privacy.without_login(_without_revision(url)))
    return local_path(url).resolve().as_uri() if url.startswith("file:") else url.lower()


def _stands_for(locked: str, written: str) -> bool:
    """Whether an address in a lock is `written`, but for secrets that were hidden or dropped."""
    path, _, query = privacy.without_login(locked).partition("?")
    own_path, _, own_query = privacy.without_login(written).partition("?")

    def fits(text: str, own: str) -> bool:
        known = re.split(r"\*\*\*|\$\{TOKEN_\w+\}", text)
        return re.fullmatch("[^/]+".join(map(re.escape, known)), own) is not None

    if "/t/${" in path:  # `without_login` has dropped this kind of token from the other
        own_path = privacy.shown_address(written, str).partition("?")[0]
    parameters = filter(None, query.split("&"))
    return fits(path, own_path) and all(
        any(fits(one, quote(own, safe="=%${}")) or one == own for own in own_query.split("&"))
        for one in parameters
    )
