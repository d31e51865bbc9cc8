"""Calling uv with the user's mirrors, and with none of their other settings."""

import base64
import hashlib
import json
import os
import re
import subprocess
import sysconfig
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

from rlharness.model.errors import CannotRun
from rlharness.model.locks import Lock
from rlharness.model.package_lists import local_project, packages_on
from rlharness.model.progress import Progress
from rlharness.model.stacks import Packages, Stack
from rlharness.model.targets import Device
from rlharness.model.toml import toml_value
from rlharness.process.supervised import Supervised
from rlharness.system import privacy
from rlharness.system.cache import cache_folder
from rlharness.system.files import local_path, replace_file
from rlharness.system.mirrors import uv_settings, uv_variables
from rlharness.system.variables import PROJECT_ROOT, expanded, expanded_where_set

# Finding uv reads these. In Python 3.11, a second thread can see them while they are half filled.
sysconfig.get_config_vars()

_ADDRESS = re.compile(r"""(?<![\w+])[\w+]+://[^\s"`]+|(?<![^\s@"])\$\{[A-Z0-9_]+\}[^\s"`]*""")
FOR_FOLDERS = {"PYTHONPATH": str(Path(__file__).with_name("for_builds"))}
_WORTH_SHOWING = re.compile(r"^\s*((?:Downloading|Building|Updating) \S+(?: \(\S+\))?)", re.M)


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


@dataclass(frozen=True)
class Uv:
    """`uv pip`, for one interpreter."""

    python: Path
    platform: str  # that of the packages, in uv's spelling
    sources: Sources
    scratch: Path
    progress: Progress
    packages: Sequence[str] = ()  # those in play: an index that lists one is known to work
    settings: dict[str, Any] = field(default_factory=dict)  # ours, as in a uv.toml
    variables: dict[str, str] = field(default_factory=dict)  # for the source builds

    def file(self, name: str, lines: Sequence[str]) -> Path:
        path = self.scratch / name
        text = self.sources.with_credentials("\n".join(map(self.sources.absolute, lines)))
        path.write_text(text + "\n", encoding="utf-8")
        return path

    def run(self, doing: str, verb: str, *arguments: str | Path) -> str:
        """Run `uv pip VERB` and return its output. Raises BuildFailed or CannotRun."""
        return self._checked(doing, *self.attempt(doing, verb, *arguments))

    def attempt(self, doing: str, verb: str, *arguments: str | Path) -> tuple[bool, str]:
        """Run `uv pip VERB`, and return whether it worked and what it printed."""
        return self._call(doing, ["pip", verb, f"--python-platform={self.platform}"], arguments)

    def build(self, doing: str, *arguments: str | Path) -> str:
        """As `run`, for `uv build`."""
        return self._checked(doing, *self._call(doing, ["build"], arguments))

    def building_apart(self) -> "Uv":
        """For a user's folder. setuptools would leave a `build` there, and reuse its old files."""
        build = Path(tempfile.mkdtemp(dir=self.scratch))
        config = self.file(
            f"{build.name}.cfg", ["[build]", f"build_base = {str(build).replace('%', '%%')}"]
        )
        return replace(self, variables={**FOR_FOLDERS, "DIST_EXTRA_CONFIG": str(config)})

    def uninstall(self, names: Sequence[str]) -> None:
        doing = "remove the packages"
        self._checked(doing, *self._call(doing, ["pip", "uninstall"], ["--", *names]))

    def _checked(self, doing: str, worked: bool, printed: str) -> str:
        if not worked:
            from rlharness.registries.uv_errors import explain_failure

            raise explain_failure(self, doing, printed)
        return printed

    def _call(
        self, doing: str, verbs: list[str], arguments: Sequence[str | Path]
    ) -> tuple[bool, str]:
        from uv import find_uv_bin

        # Given a file of settings, uv reads no other.
        settings = (uv_settings() | self.settings).items()
        text = "".join(f"{key} = {toml_value(value)}\n" for key, value in settings)
        replace_file(config := self.scratch / "settings.toml", text)
        command: list[str | Path] = [
            *(find_uv_bin(), *verbs, "--color=never", "--no-python-downloads"),
            *(f"--config-file={config}", f"--python={self.python}"),
            *([] if "uninstall" in verbs else self.sources.arguments()),
            *arguments,
        ]
        # Where hashes decide, no stranger's file can get in, so any index may serve a pin.
        if {"--require-hashes", "--require-build-hashes"} & set(arguments):
            command.insert(len(verbs) + 1, "--index-strategy=unsafe-first-match")
        output, status, variables = "", doing, uv_variables() | self.variables
        # A source build may need a program, such as swig, that the lock takes from conda-forge.
        if (self.python.parents[1] / "conda-meta").is_dir():
            variables["PATH"] = os.pathsep.join(
                [variables.get("PATH", ""), str(self.python.parent)]
            )
        with Supervised(command, variables=variables, folder=self.scratch) as process:
            for chunk in process.output():
                output += (text := chunk.decode(errors="replace"))
                if steps := _WORTH_SHOWING.findall(text):
                    status = f"{doing}: {privacy.without_credentials(steps[-1]).lower()}"
                self.progress(status)
        return process.exit_code == 0, output


def evict_from_cache(names: Sequence[str]) -> None:
    """Drop these packages from uv's cache. It waits for other uv processes to finish."""
    from uv import find_uv_bin

    command = [find_uv_bin(), "cache", "clean", "--quiet", "--no-config", "--", *names]
    if subprocess.run(command, env=uv_variables(), cwd=cache_folder(), check=False).returncode:
        raise CannotRun(
            "damaged-cache", f"the files of {', '.join(names)} stay damaged: run `rlharness clean`"
        )


def hide_secrets_of_origins(site_packages: Path) -> None:
    """uv notes the address of each file that it installs by URL, with any token in it."""
    for path in site_packages.glob("*.dist-info/direct_url.json"):
        origin = json.loads(old := path.read_bytes())
        if (shown := privacy.without_credentials(origin["url"])) != origin["url"]:
            replace_file(path, new := json.dumps(origin | {"url": shown}).encode())
            record = path.with_name("RECORD")
            replace_file(record, record.read_bytes().replace(_as_recorded(old), _as_recorded(new)))


def _as_recorded(content: bytes) -> bytes:
    digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=")
    return b"sha256=%b,%d" % (digest, len(content))
